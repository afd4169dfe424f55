// Tries out the driver's device-side updates on a small graph.
#include <absl/cleanup/cleanup.h>

#include "backends/cuda/conditional.h"
#include "backends/cuda/device/instructions_abi.h"
#include "backends/cuda/schedule.h"
#include "backends/cuda/steering.h"

namespace reprise::cuda {
namespace {

// The cells of a trial's frames. Its steered kernel adds the value for each block.
enum TrialCell : Cell { kTrialBlocks, kTrialOne, kTrialValue, kTrialCells };

bool succeeds(absl::FunctionRef<bool()> trial) try { return trial(); } catch (const Error& error) {
  if (error.status() == RP_ERROR_OUT_OF_MEMORY) throw;
  return false;
}

}  // namespace

class Steering::Trial {
 public:
  struct Data {
    i64 frames[3][kTrialCells] = {{3, 1, 5}, {0, 1, 1000}, {2, 1, 100}};
    u64 total = 0;
    u64 refusal = 0;
  };

  explicit Trial(Gpu& gpu)
      : gpu_(gpu),
        stream_(gpu.context(), nullptr),
        memory_(gpu.context()),
        steering_(gpu,
                  {{.grid = {{kTrialBlocks, 3, 1}, {kTrialOne, 1, 1}, {kTrialOne, 1, 1}},
                    .parameter_count = 1}},
                  {{kTrialValue, sizeof(CUdeviceptr), sizeof(i64)}}),
        graph_(gpu.context()),
        exec_(gpu.context()) {
    RP_CUDA(cuMemAlloc, memory_.out(), sizeof(data_));
    steering_.refusal_ = on_device(&data_.refusal);
    RP_CUDA(cuGraphCreate, graph_.out(), 0);
  }

  // Queues launches as replays do, each after an update of an ordinary node. Each has a frame of
  // its own.
  bool run_replays() {
    CUgraphNode root = add_steered(graph_.get()).first;
    return has_total(3 * 5 + 2 * 100, [&] {
      for (const i64* frame : data_.frames) {
        steering_.visit(header(frame), 0, 1, [&](const auto& update) {
          RP_CUDA(cuGraphExecKernelNodeSetParams, exec_.get(), root, &update);
        });
        RP_CUDA(cuGraphLaunch, exec_.get(), stream_.get());
      }
    });
  }

  // Each trip has one block fewer.
  bool run_loop() {
    InstructionBatch batch{.condition = kTrialBlocks, .handle = make_condition(gpu_, graph_.get())};
    Header first = header(data_.frames[0]);
    void* parameters[] = {&first, &batch};
    const CUDA_KERNEL_NODE_PARAMS test =
        make_call(gpu_.primitive("conditions", "execute"), 1, parameters);
    CUgraphNode node = nullptr;
    RP_CUDA(cuGraphAddKernelNode, &node, graph_.get(), nullptr, 0, &test);
    CUgraph body =
        add_conditional(gpu_, graph_.get(), {&node, 1}, batch.handle, Control::kWhile).bodies[0];
    CUgraphNode steered = add_steered(body).second;
    batch.entries[batch.count++] = {{{SizeOp::kSub}, kTrialBlocks, kTrialBlocks, kTrialOne}};
    RP_CUDA(cuGraphAddKernelNode, &node, body, &steered, 1, &test);
    return has_total((3 + 2 + 1) * 5, [&] { RP_CUDA(cuGraphLaunch, exec_.get(), stream_.get()); });
  }

 private:
  CUdeviceptr on_device(const void* field) const {
    return memory_.get() + (device_address(field) - device_address(&data_));
  }

  Header header(const i64* frame) const { return {reinterpret_cast<i64*>(on_device(frame))}; }

  // Returns the node that steers, and the one that it steers.
  std::pair<CUgraphNode, CUgraphNode> add_steered(CUgraph graph) {
    CUgraphNode steer = nullptr;
    CUgraphNode steered = nullptr;
    steering_.visit(header(data_.frames[0]), 0, 1, [&](const auto& call) {
      RP_CUDA(cuGraphAddKernelNode, &steer, graph, nullptr, 0, &call);
    });
    CUdeviceptr total = on_device(&data_.total);
    i64 value = 0;
    void* parameters[] = {&total, &value};
    const CUDA_KERNEL_NODE_PARAMS call =
        make_call(gpu_.primitive("steer", "add_for_each_block"), 1, parameters);
    RP_CUDA(cuGraphAddKernelNode, &steered, graph, &steer, 1, &call);
    steering_.attach(0, steered);
    return {steer, steered};
  }

  bool has_total(u64 total, absl::FunctionRef<void()> launch) {
    RP_CUDA(cuGraphInstantiateWithFlags, exec_.out(), graph_.get(), 0);
    const absl::Cleanup finish = [&] { drain(stream_.get()); };
    stream_.write(memory_.get(), &data_, sizeof(data_));
    steering_.upload(exec_.get(), stream_.get());
    launch();
    stream_.read(&data_, memory_.get(), sizeof(data_));
    return data_.total == total && data_.refusal == 0;
  }

  Gpu& gpu_;
  Data data_;
  const NativeStream stream_;
  OwnedMemory memory_;
  Steering steering_;
  OwnedGraph graph_;
  OwnedExec exec_;
};

bool Steering::works(Gpu& gpu) {
  return succeeds([&] { return Trial(gpu).run_replays(); });
}

bool Steering::works_in_a_loop(Gpu& gpu) {
  return succeeds([&] { return Trial(gpu).run_loop(); });
}

}  // namespace reprise::cuda
