// A result whose width depends on data gets memory for its bound. If it then takes up little of
// that, it moves to memory of its own size, so that keeping it costs in proportion.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "replay/prepared.h"

namespace reprise {

struct ResultRange {
  int64_t offset;
  int64_t width;
};

// Replaces `memory` and shifts the ranges, if that pays and there is room. They are those of all
// the results in it, which may overlap, and no queued work uses it. `executor` may be null for a
// device that defers work.
void move_if_sparse(BufferRef& memory, std::span<ResultRange> ranges,
                    const Executor* executor) noexcept;

class LateResults final : public LateMemory {
 public:
  // Where `sizes` has a result's offset, its width, and then the extent and stride of each axis.
  struct Exports {
    uint32_t first;
    uint32_t axes;
  };

  LateResults(BufferRef memory, bool may_move, std::shared_ptr<LateSizes> sizes,
              std::vector<Exports> exports)
      : memory_(std::move(memory)),
        may_move_(may_move),
        sizes_(std::move(sizes)),
        exports_(std::move(exports)) {}

  void place(Buffer& result, uint32_t index) override;
  void finish(bool has_succeeded) noexcept override;

 private:
  // Needs the lock.
  void find_ranges();

  std::mutex mutex_;
  BufferRef memory_;
  const bool may_move_;
  // Null once the ranges are known.
  std::shared_ptr<LateSizes> sizes_;
  const std::vector<Exports> exports_;
  std::vector<ResultRange> ranges_;
  std::vector<PlainAxes> axes_;
};

}  // namespace reprise
