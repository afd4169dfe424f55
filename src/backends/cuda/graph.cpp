#include "backends/cuda/graph.h"

#include <algorithm>

namespace reprise::cuda {

Graph::Graph(Gpu& gpu, std::shared_ptr<const Schedule> schedule, const int64_t* frame)
    : schedule_(std::move(schedule)), frame_(gpu), source_(gpu.context()), exec_(gpu.context()) {
  frame_.resize(*schedule_);
  frame_.stage(*schedule_, 0, frame, nullptr);
  RP_CUDA(cuGraphCreate, source_.out(), 0);
  add_nodes(frame);
  RP_CUDA(cuGraphInstantiateWithFlags, exec_.out(), source_.get(), 0);
}

// A step's launches form a chain, whose first follows the last of each step before it.
void Graph::add_nodes(const int64_t* frame) {
  const Program& program = schedule_->program();
  std::vector<CUgraphNode> after;
  const auto append = [&](const CUDA_KERNEL_NODE_PARAMS& call) {
    CUgraphNode node = nullptr;
    RP_CUDA(cuGraphAddKernelNode, &node, source_.get(), after.data(), after.size(), &call);
    after = {node};
  };
  frame_.visit_loads(program.constant_cells, schedule_->fault_cell() + 1, [&](const auto& call) {
    append(call);
    roots_.push_back(after[0]);
  });

  const Binding binding{frame_.address(), frame, program.constant_cells};
  const auto steps = static_cast<uint32_t>(program.steps.size());
  std::vector<CUgraphNode> ends;
  std::vector<bool> is_followed(steps);
  std::vector<i64> scratch;
  for (uint32_t step = 0; step < steps; ++step) {
    after.clear();
    for (const uint32_t earlier : program.steps[step].after) {
      after.push_back(ends[earlier]);
      is_followed[earlier] = true;
    }
    if (after.empty()) after = {roots_.back()};
    schedule_->visit_step(step, binding, scratch, append);
    ends.push_back(after[0]);
  }
  for (const auto& [step, call] : schedule_->foreign_calls()) {
    foreign_nodes_.push_back({call, ends[step]});
  }

  after.clear();
  for (uint32_t step = 0; step < steps; ++step) {
    if (!is_followed[step]) after.push_back(ends[step]);
  }
  schedule_->visit_step(steps, binding, scratch, append);
}

void Graph::update(ForeignNode& foreign, const int64_t* frame) {
  const bool has_work = !foreign.call.is_empty(frame);
  if (has_work != foreign.is_enabled) {
    RP_CUDA(cuGraphNodeSetEnabled, exec_.get(), foreign.node, has_work);
    foreign.is_enabled = has_work;
  }
  const auto value = [&](Cell cell) { return frame[cell]; };
  if (!has_work || std::ranges::equal(foreign.call.cells(), foreign.values, {}, value)) return;
  foreign.values.clear();
  foreign.call.visit(frame, [&](const auto& call) {
    RP_CUDA(cuGraphExecKernelNodeSetParams, exec_.get(), foreign.node, &call);
  });
  for (const Cell cell : foreign.call.cells()) foreign.values.push_back(frame[cell]);
}

void Graph::launch(CUstream stream, const int64_t* frame, const int64_t* report) {
  const Cell constants = schedule_->program().constant_cells;
  if (!has_constants_) {
    frame_.visit_loads(0, constants, [&](const auto& call) { cuda::launch(call, stream); });
    has_constants_ = true;
  }
  if (frame_.stage(*schedule_, constants, frame, report) || !roots_are_current_) {
    roots_are_current_ = false;
    auto root = roots_.begin();
    frame_.visit_loads(constants, schedule_->fault_cell() + 1, [&](const auto& call) {
      RP_CUDA(cuGraphExecKernelNodeSetParams, exec_.get(), *root++, &call);
    });
    roots_are_current_ = true;
  }
  for (ForeignNode& foreign : foreign_nodes_) update(foreign, frame);
  RP_CUDA(cuGraphLaunch, exec_.get(), stream);
}

}  // namespace reprise::cuda
