#include "backends/cuda/graph.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "backends/cuda/conditional.h"
#include "backends/cuda/instructions.h"

namespace reprise::cuda {

// A step's launches form a chain, whose first follows the last of each step before it. Foreign
// kernels are steered in batches, each as soon as every earlier step that decides has run. A flow
// is a conditional node, and so is a call that may follow a fault.
class Graph::Builder {
 public:
  Builder(Gpu& gpu, Graph& graph, const int64_t* frame, const CallSet* calls)
      : gpu_(gpu),
        graph_(graph),
        schedule_(*graph.schedule_),
        program_(schedule_.program()),
        frame_(frame),
        calls_(calls) {}

  void add_nodes() {
    graph_.frame_.visit_loads(schedule_, program_.constant_cells,
                              [&](const auto& call) { graph_.roots_.push_back(append(call)); });
    deciders_ = {graph_.roots_.back()};
    add_steps(0, program_.steps.size());
    if (!graph_.inherits_ && !schedule_.can_fault() && !schedule_.counts()) return;
    follow(last_steps(program_));
    graph_.frame_.visit_report(schedule_, graph_.binding(frame_),
                               [&](const auto& call) { append(call); });
  }

 private:
  struct End {
    // Null for the start of a body.
    CUgraphNode node;
    // The latest batch whose steering it follows, from 1.
    uint32_t batch;
  };

  CUgraphNode append(const CUDA_KERNEL_NODE_PARAMS& call) {
    CUgraphNode node = nullptr;
    RP_CUDA(cuGraphAddKernelNode, &node, target_, after_.data(), after_.size(), &call);
    after_ = {node};
    return node;
  }

  // Returns the latest batch that they follow.
  uint32_t follow(std::span<const uint32_t> steps) {
    uint32_t batch = 0;
    after_.clear();
    for (const uint32_t step : steps) {
      if (ends_[step].node != nullptr) after_.push_back(ends_[step].node);
      batch = std::max(batch, ends_[step].batch);
    }
    if (steps.empty()) after_ = {graph_.roots_.back()};
    return batch;
  }

  void add_steps(uint32_t first, size_t end) {
    for (uint32_t step = first; step < end; ++step) {
      if (!program_.steps[step].traits.is_control) {
        add_step(step);
        continue;
      }
      const Flow& flow = program_.flows[program_.steps[step].flow];
      const CUgraphConditionalHandle handle = make_condition(gpu_, graph_.source_.get());
      CUgraphNode node = flow.is_loop ? add_loop(flow, handle) : add_branches(flow, handle);
      step = flow.end;
      ends_[step] = {node, 0};
      deciders_ = {node};
    }
  }

  // The instructions of steps that run one right after the other.
  void add_control(std::initializer_list<uint32_t> steps,
                   std::optional<CUgraphConditionalHandle> handle = {}) {
    InstructionList list(program_);
    for (const uint32_t step : steps) list.add_step(step);
    follow(program_.steps[*steps.begin()].after);
    for (const KernelLaunch& launch : list.launches(gpu_, handle)) {
      schedule_.visit(std::max(steps), launch, graph_.binding(frame_), 1, graph_.scratch_,
                      [&](const auto& call) { append(call); });
    }
  }

  // Calls `fill(i)` to add the nodes of each body.
  CUgraphNode add_bodies(const Flow& flow, CUgraphConditionalHandle handle,
                         absl::FunctionRef<void(size_t)> fill) {
    const auto [node, bodies] = add_conditional(gpu_, target_, after_, handle,
                                                flow.is_loop ? Control::kWhile : Control::kIfElse);
    CUgraph outer = target_;
    for (size_t i = 0; i < bodies.size(); ++i) {
      target_ = bodies[i];
      deciders_.clear();
      fill(i);
    }
    target_ = outer;
    return node;
  }

  // From the start of the loop or the end of a trip, up to the condition.
  void add_test(const Flow& flow, uint32_t from, CUgraphConditionalHandle handle) {
    if (flow.middle == flow.begin + 1) return add_control({from, flow.middle}, handle);
    add_control({from});
    ends_[flow.begin] = {after_[0], 0};
    add_steps(flow.begin + 1, flow.middle);
    add_control({flow.middle}, handle);
  }

  // The predicate comes before the node, and again at the end of its body.
  CUgraphNode add_loop(const Flow& flow, CUgraphConditionalHandle handle) {
    add_test(flow, flow.begin, handle);
    return add_bodies(flow, handle, [&](size_t) {
      ends_[flow.middle] = {};
      add_steps(flow.middle + 1, flow.end);
      add_test(flow, flow.end, handle);
    });
  }

  CUgraphNode add_branches(const Flow& flow, CUgraphConditionalHandle handle) {
    add_control({flow.begin}, handle);
    const uint32_t bounds[] = {flow.begin, flow.middle, flow.end};
    return add_bodies(flow, handle, [&](size_t i) {
      ends_[bounds[i]] = {};
      add_steps(bounds[i] + 1, bounds[i + 1]);
      add_control({bounds[i + 1]});
    });
  }

  void add_step(uint32_t step) {
    const ForeignCall* foreign = schedule_.foreign_call(step);
    const bool is_steered = foreign != nullptr && graph_.is_steered();
    if (is_steered && schedule_.waits_before(step, /*inherits=*/true)) start_batch(step);
    uint32_t batch = follow(program_.steps[step].after);
    if (is_steered && batch != batches_) {
      after_.push_back(steer_);
      batch = batches_;
    }

    for (const KernelLaunch& launch : schedule_.launches(step)) {
      graph_.grids_.add(step, launch, frame_, [&](unsigned blocks) {
        schedule_.visit(step, launch, graph_.binding(frame_), blocks, graph_.scratch_,
                        [&](const auto& call) { append(call); });
        return after_[0];
      });
    }
    if (foreign != nullptr) add_foreign(step, *foreign);
    if (const CallStep* call = schedule_.call(step)) add_call(step, *call);
    ends_[step] = {after_[0], batch};
    if (schedule_.decides(step)) deciders_.push_back(after_[0]);
  }

  void start_batch(uint32_t step) {
    const auto& calls = schedule_.foreign_calls();
    const auto first = calls.find(step);
    const auto end = std::find_if(std::next(first), calls.end(), [&](const auto& call) {
      return schedule_.waits_before(call.first, /*inherits=*/true);
    });
    after_ = deciders_;
    graph_.steering_->visit(schedule_.header(std::prev(end)->first, graph_.binding(frame_)),
                            graph_.foreign_nodes_.size(), std::distance(first, end),
                            [&](const auto& call) { steer_ = append(call); });
    deciders_ = {steer_};
    ++batches_;
  }

  void add_foreign(uint32_t step, const ForeignCall& call) {
    const auto add_kernel = [&](const auto& launch) { append(launch); };
    const auto stage = [&](const KernelLaunch& launch) {
      schedule_.visit(step, launch, graph_.binding(frame_), 1, graph_.scratch_, add_kernel);
    };
    const auto copy = [&](CUdeviceptr to, CUdeviceptr from, size_t bytes) {
      after_ = {add_copy_node(gpu_.context(), target_, after_, to, from, bytes)};
    };
    CUfunction function = call.prepare(graph_.module_owner_, {stage, copy});
    call.visit(function, frame_, call.least_grid(), add_kernel);
    ForeignNode& added = graph_.foreign_nodes_.emplace_back(ForeignNode{call, function, after_[0]});
    const auto varies = [&](Cell cell) { return cell >= program_.constant_cells; };
    graph_.watches_foreign_ |=
        !graph_.is_steered() || std::ranges::any_of(graph_.host_cells(call), varies);
    if (!graph_.is_steered()) return;
    graph_.steering_->attach(graph_.foreign_nodes_.size() - 1, added.node);
    for (const Cell cell : graph_.host_cells(call)) added.values.push_back(frame_[cell]);
  }

  // Returns the body of a node that runs unless an earlier step has faulted.
  CUgraph add_gate(uint32_t step) {
    const CUgraphConditionalHandle handle = make_condition(gpu_, graph_.source_.get());
    InstructionList list(program_);
    list.add_gate();
    schedule_.visit(step, list.launches(gpu_, handle)[0], graph_.binding(frame_), 1,
                    graph_.scratch_, [&](const auto& call) { append(call); });
    const ConditionalNode gate = add_conditional(gpu_, target_, after_, handle, Control::kIf);
    after_ = {gate.node};
    return gate.bodies[0];
  }

  void add_call(uint32_t step, const CallStep& call) {
    const CapturedCall& captured = *calls_->calls[call.index()];
    if (!captured.is_empty()) {
      const bool is_gated = call.needs_gate(graph_.inherits_);
      std::vector<CUgraphNode> in_body;
      graph_.call_nodes_.push_back(
          {call.index(), captured.serial(),
           is_gated ? captured.add_to(add_gate(step), in_body) : captured.add_to(target_, after_)});
      if (after_.size() == 1) return;
    }
    // A step ends in one node of its own.
    CUgraphNode end = nullptr;
    RP_CUDA(cuGraphAddEmptyNode, &end, target_, after_.data(), after_.size());
    after_ = {end};
  }

  Gpu& gpu_;
  Graph& graph_;
  const Schedule& schedule_;
  const Program& program_;
  const int64_t* frame_;
  const CallSet* calls_;
  // The graph or body that the next node goes in, and what it follows.
  CUgraph target_ = graph_.source_.get();
  std::vector<CUgraphNode> after_;
  std::vector<End> ends_ = std::vector<End>(program_.steps.size());
  // What the next batch's steering follows.
  std::vector<CUgraphNode> deciders_;
  CUgraphNode steer_ = nullptr;
  uint32_t batches_ = 0;
};

Graph::Graph(Gpu& gpu, std::shared_ptr<const Schedule> schedule, Options options,
             const int64_t* frame, const CallSet* calls, CUstream stream)
    : schedule_(std::move(schedule)),
      inherits_(options.inherits),
      frame_(gpu),
      grids_(schedule_->program()),
      source_(gpu.context()),
      exec_(gpu.context()) {
  frame_.resize(*schedule_);
  frame_.stage(*schedule_, 0, frame, nullptr);
  if (options.is_steered) {
    std::vector<SteeredNode> nodes;
    std::vector<SteeredParameter> parameters;
    for (const auto& [step, call] : schedule_->foreign_calls())
      nodes.push_back(call.steered(step, parameters));
    steering_.emplace(gpu, std::move(nodes), std::move(parameters));
  }
  RP_CUDA(cuGraphCreate, source_.out(), 0);
  Builder(gpu, *this, frame, calls).add_nodes();
  RP_CUDA(cuGraphInstantiateWithFlags, exec_.out(), source_.get(), 0);
  ++graph_counts.instantiations;

  absl::Cleanup finish_copies = [&] { drain(stream); };
  if (steering_) steering_->upload(exec_.get(), stream);
  frame_.visit_constants(*schedule_, [&](const auto& call) { cuda::launch(call, stream); });
  std::move(finish_copies).Cancel();
}

void Graph::set(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& call) {
  RP_CUDA(cuGraphExecKernelNodeSetParams, exec_.get(), node, &call);
}

// CUDA does not promise that a node in a body can be updated. It is right with the grid that it
// has.
void Graph::resize(const FittedGrids::Node& node, const CUDA_KERNEL_NODE_PARAMS& call) {
  if (schedule_->program().steps[node.step].flow == kNone) return set(node.handle, call);
  const CUresult result =
      attempt(driver().cuGraphExecKernelNodeSetParams, exec_.get(), node.handle, &call);
  has_stale_grids_ |= result == CUDA_ERROR_NOT_SUPPORTED;
  if (result != CUDA_ERROR_NOT_SUPPORTED) check(result, "cuGraphExecKernelNodeSetParams");
}

// The device cannot change a node's block or its shared memory.
std::span<const Cell> Graph::host_cells(const ForeignCall& call) const {
  const std::span all(call.cells());
  return is_steered() ? all.subspan(Geometry::kBlock, Geometry::kArguments - Geometry::kBlock)
                      : all;
}

bool Graph::is_current(const ForeignNode& foreign, const int64_t* frame) const {
  const auto value = [&](Cell cell) { return frame[cell]; };
  return std::ranges::equal(host_cells(foreign.call), foreign.values, {}, value);
}

bool Graph::needs_wait(const int64_t* frame) const {
  return is_steered() && watches_foreign_ &&
         !std::ranges::all_of(foreign_nodes_, [&](const ForeignNode& foreign) {
           return is_current(foreign, frame);
         });
}

void Graph::update(ForeignNode& foreign, const int64_t* frame) {
  const ForeignCall& call = foreign.call;
  const bool has_work = is_steered() || !call.is_empty(frame);
  if (has_work != foreign.is_enabled) {
    RP_CUDA(cuGraphNodeSetEnabled, exec_.get(), foreign.node, has_work);
    foreign.is_enabled = has_work;
  }
  if (!has_work || is_current(foreign, frame)) return;
  if (const std::shared_ptr<Completion> latest = latest_.lock()) latest->wait();
  foreign.values.clear();
  needs_upload_ = is_steered();
  call.visit(foreign.function, frame, is_steered() ? call.least_grid() : call.grid(frame),
             [&](const auto& launch) { set(foreign.node, launch); });
  for (const Cell cell : host_cells(call)) foreign.values.push_back(frame[cell]);
}

bool Graph::set_calls(const CallSet& calls) {
  for (CallNodes& each : call_nodes_) {
    const CapturedCall& captured = *calls.calls[each.call];
    if (captured.serial() == each.serial) continue;
    each.serial = 0;
    if (!captured.update(exec_.get(), each.nodes)) return false;
    each.serial = captured.serial();
  }
  return true;
}

void Graph::launch(const int64_t* frame, const std::shared_ptr<Completion>& run) {
  const Cell constants = schedule_->program().constant_cells;
  if (frame_.stage(*schedule_, constants, frame, run.get()) || !roots_are_current_) {
    roots_are_current_ = false;
    auto root = roots_.begin();
    frame_.visit_loads(*schedule_, constants, [&](const auto& call) { set(*root++, call); });
    roots_are_current_ = true;
  }
  grids_.fit(frame, [&](const FittedGrids::Node& node, unsigned blocks) {
    schedule_->visit(node.step, *node.launch, binding(frame), blocks, scratch_,
                     [&](const auto& call) { resize(node, call); });
  });
  if (watches_foreign_) {
    for (ForeignNode& foreign : foreign_nodes_) update(foreign, frame);
  }
  if (needs_upload_) RP_CUDA(cuGraphUpload, exec_.get(), run->stream().get());
  needs_upload_ = false;
  RP_CUDA(cuGraphLaunch, exec_.get(), run->stream().get());
  if (is_steered()) latest_ = run;
}

}  // namespace reprise::cuda
