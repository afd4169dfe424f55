// A CUDA stream, and what its queued runs hold on to.
#pragma once

#include <list>

#include "backends/cuda/graph.h"

namespace reprise::cuda {

class CudaQueue final : public Queue {
 public:
  CudaQueue(Gpu& gpu, const rp_stream_options& options);

  std::byte* allocate(int64_t bytes) override;
  void deallocate(std::byte* memory, int64_t bytes) noexcept override;
  void reclaim() override;

  std::shared_ptr<LateSizes> run(const Run& run) override;
  void run_timed(const Run& run, std::span<TimedStep> steps) override;
  void read(void* host, const std::byte* device, int64_t bytes) override;
  void write(std::byte* device, const void* host, int64_t bytes) override;
  void wait() override;
  void close() noexcept override;
  int64_t default_pool_bytes() const override;

 private:
  // A run that may not have finished.
  struct Ticket {
    std::shared_ptr<Completion> completion;
    std::shared_ptr<const Schedule> schedule;
    std::shared_ptr<Graph> graph;
    std::vector<BufferRef> buffers;
  };
  using Tickets = std::list<Ticket>;
  struct State;

  // These need a Scope.
  bool is_capturing() const noexcept;
  void refuse_capture() const;
  void follow_earlier_run(const State& state);
  Binding bind(const Schedule& schedule, const int64_t* frame, const int64_t* report);
  // Waits, copies the device's frame to `frame`, and returns whether no step has faulted.
  bool catch_up(const Schedule& schedule, int64_t* frame);
  // Plain launches. `around` is given each step's number and a function that launches it.
  using StepWrapper = absl::FunctionRef<void(uint32_t, absl::FunctionRef<void()>)>;
  void launch_steps(const Schedule& schedule, int64_t* frame, const int64_t* report,
                    StepWrapper around);
  void issue(const Run& run, Ticket& ticket);
  void retire_oldest(Tickets& finished);
  void free_parked() noexcept;

  // Runs the caller's release functions, so it comes after the Scope has ended.
  void release(Tickets& tickets) noexcept;

  Gpu& gpu_;
  OwnedStream own_stream_;
  CUstream stream_;
  const bool plain_launches_;
  // For runs without a graph, which take turns with it in stream order.
  std::optional<DeviceFrame> frame_;
  std::vector<i64> scratch_;
  // Oldest first.
  Tickets queued_;
  Tickets spare_;
  std::optional<Error> fault_;

  // Guards what deallocate() uses from other threads.
  std::mutex mutex_;
  bool is_open_ = true;
  // Memory that came back while the stream could not be waited for.
  std::vector<CUdeviceptr> parked_;
};

}  // namespace reprise::cuda
