// One replay's mutable state on one device, and the replay itself.
#pragma once

#include <span>
#include <vector>

#include "alloc/scratch.h"
#include "replay/checker.h"
#include "replay/sparse_results.h"
#include "replay/steady_layout.h"

namespace reprise {

// Once warm it allocates only from the executor's pool.
class alignas(64) Replayer {
 public:
  // Both must outlive this. A replayer that is `reused` keeps its scratch between runs, and lets
  // the back end keep state.
  Replayer(const Recording& recording, const Prepared& prepared, bool reused);

  Device& device() const { return prepared_.device; }

  // `into` is null, or has null or a buffer for each output. `outputs` receives references, and
  // only on success. An output that cannot be computed in its `into` buffer is returned as if none
  // had been given, for the caller to copy.
  void run(const Executor& executor, std::span<const rp_value> inputs, rp_buffer* const* into,
           rp_buffer** outputs);

  // Throws what run() would before it runs anything. It also takes strided inputs that run()
  // cannot.
  void check(const Executor& executor, std::span<const rp_value> inputs, rp_buffer* const* into);
  const Plan& plan() const { return plan_; }

  // Whether run() computes an output in the buffer that `into` has for it.
  bool writes_directly(size_t output, rp_buffer* const* into) const;

 private:
  struct Range {
    int64_t begin;
    int64_t end;
    bool written;
    // An input, or the number of inputs plus an output.
    uint32_t owner;
    Buffer* buffer;
  };

  void check_supplied(size_t output, Buffer& buffer) const;
  void check_overlap(std::span<const rp_value> inputs, rp_buffer* const* into);
  void check_pairs() const;
  PlainAxes axes_of(const Plan::Output& output) const;
  BufferRef view_for(const Executor& executor, const Plan::Output& output, Buffer& source,
                     ResultRange range) const;
  BufferRef take_steady_scratch(Pool& pool, int64_t bytes);
  void bind_scratch(const Executor& executor, int64_t bytes);
  void allocate_outputs(const Executor& executor, std::span<const rp_value> inputs,
                        rp_buffer* const* into);
  void prepare_results(const Executor& executor, std::span<const rp_value> inputs);
  void list_uses(const Executor& executor, std::span<const rp_value> inputs,
                 rp_buffer* const* into);
  Buffer& source_of(const Plan::Output& output, std::span<const rp_value> inputs) const;
  void narrow_results(const Executor& executor, std::span<const rp_value> inputs,
                      rp_buffer* const* into, const std::shared_ptr<LateSizes>& exports);
  // These two take the late results that lie in one buffer.
  void narrow_now(const Executor& executor, std::span<const uint32_t> results, BufferRef memory,
                  bool may_move);
  void narrow_later(const std::shared_ptr<LateSizes>& exports, std::span<const uint32_t> results,
                    BufferRef memory, bool may_move);

  const Prepared& prepared_;
  const Plan& plan_;
  const bool reused_;
  Checker checker_;
  std::unique_ptr<RunState> state_;
  Scratch kept_scratch_;
  std::unique_ptr<SteadyLayout> steady_layout_;
  // These hold nothing between runs.
  BufferRef scratch_;
  std::vector<BufferRef> allocations_;
  std::vector<BufferRef> results_;
  std::vector<uint32_t> late_results_;
  std::vector<ResultRange> late_ranges_;
  std::vector<Use> uses_;
  std::vector<Range> ranges_;
};

}  // namespace reprise
