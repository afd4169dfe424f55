#include "backends/cpu/shaped_launch.h"

#include "backends/cpu/primitives/split.h"
#include "backends/cpu/strided.h"

namespace reprise::cpu {
namespace {

// All of a run's tiles together, which stay in the first-level cache.
constexpr int64_t kGatheredBytes = 16 << 10;
constexpr int64_t kTileAlignment = 64;
// Shorter rows cost more in calls than gathering them does.
constexpr int64_t kShortestRow = 48;

}  // namespace

class ShapedLaunch::Run {
 public:
  Run(const ShapedLaunch& launch, const int64_t* frame, int64_t begin) {
    for (size_t k = 0; k < launch.own_ports_.size(); ++k) {
      const Arg port = launch.step_.ports[k];
      frame_.insert(frame_.end(), {frame[port.value], frame[port.width]});
    }
    for (const Element& element : launch.elements_) {
      if (!launch.is_flat(element, frame)) add(launch, element, frame, begin);
    }
    int64_t bytes = 0;
    for (const Walked& each : walked_) bytes += each.is_gathered ? each.bytes : 0;
    if (bytes == 0) return;
    const int64_t room = kGatheredBytes - kTileAlignment * std::ssize(walked_);
    tile_width_ = std::max<int64_t>(room / bytes, 1);
    tiles_.resize(tile_width_ * bytes / kTileAlignment + walked_.size());
    std::byte* next = tiles_.front().bytes;
    for (Walked& each : walked_) {
      if (!each.is_gathered) continue;
      each.tile = next;
      next += (tile_width_ * each.bytes + kTileAlignment - 1) & -kTileAlignment;
    }
  }

  // Points the frame at as many of the elements from `first` as it can, and returns how many.
  int64_t load(int64_t first, int64_t count) {
    count = std::min(count, tile_width_);
    for (const Walked& each : walked_) {
      if (!each.is_gathered) count = std::min(count, each.cursor.left_in_row());
    }
    for (Walked& each : walked_) {
      if (each.is_gathered && each.port->load) {
        each.port->store ? Cursor(each.cursor).gather(each.tile, count, each.bytes)
                         : each.cursor.gather(each.tile, count, each.bytes);
      }
      // The entry adds the index of the first element, unless the buffer broadcasts.
      const auto address =
          reinterpret_cast<int64_t>(each.is_gathered ? each.tile : each.cursor.address());
      frame_[2 * each.index] = address - (each.repeats ? 0 : first * each.bytes);
      frame_[2 * each.index + 1] = each.repeats ? each.port->item().count() : 0;
    }
    return count;
  }

  void store(int64_t count) {
    for (Walked& each : walked_) {
      if (!each.is_gathered) {
        each.cursor.advance(count);
      } else if (each.port->store) {
        each.cursor.scatter(each.tile, count, each.bytes);
      }
    }
  }

  const int64_t* frame() const { return frame_.data(); }

 private:
  struct Walked {
    Cursor cursor;
    const Port* port;
    size_t index;
    int64_t bytes;
    // Each row is one element over and over.
    bool repeats;
    bool is_gathered;
    std::byte* tile = nullptr;
  };

  // It is left as it is found, and not zeroed.
  struct alignas(kTileAlignment) Line {
    Line() {}  // NOLINT(modernize-use-equals-default)
    std::byte bytes[kTileAlignment];
  };

  void add(const ShapedLaunch& launch, const Element& element, const int64_t* frame,
           int64_t begin) {
    const int64_t bytes = element.port->item().bytes();
    Walk walk;
    for (int k = 0; k < launch.rank_; ++k) {
      const Arg axis = element.axes[k];
      walk.add(frame[launch.shape_[k].width],
               frame[axis.width] == 1 ? 0 : frame[axis.value] * size_of(element.port->type));
    }
    const auto [extent, stride] = walk.last();
    const bool repeats = extent >= kShortestRow && stride == 0 && element.port->may_broadcast;
    const bool is_gathered = !repeats && (extent < kShortestRow || stride != bytes);
    auto* const first = reinterpret_cast<std::byte*>(frame[element.cells.value]);
    walked_.push_back(
        {{walk, first, begin}, element.port, element.index, bytes, repeats, is_gathered});
  }

  absl::InlinedVector<int64_t, 128> frame_;
  absl::InlinedVector<Walked, 8> walked_;
  absl::InlinedVector<Line, kGatheredBytes / kTileAlignment> tiles_;
  int64_t tile_width_ = INT64_MAX;
};

ShapedLaunch::ShapedLaunch(const Pipeline& pipeline, const Step& step)
    : step_(step), rank_(pipeline.rank), shape_(&step.ports[pipeline.first_shape_axis()]) {
  for (uint32_t k = 0; k < pipeline.ports.size(); ++k) {
    const Port& port = pipeline.ports[k];
    if (port.feeds_reduction) fed_bytes_ = size_of(port.type);
    if (port.is_in_memory()) {
      elements_.push_back({&port, k, step.ports[k], &step.ports[pipeline.first_axis(k)]});
    }
  }
  for (Cell k = 0; k < pipeline.first_shape_axis() + pipeline.rank; ++k) {
    own_ports_.push_back({2 * k, 2 * k + 1});
  }
}

uint32_t ShapedLaunch::run(Entry entry, const int64_t* frame, int64_t begin, int64_t end,
                           void* tile, const Cancellation& cancellation) const {
  Run run(*this, frame, begin);
  uint32_t code = kNoFault;
  for (int64_t first = begin; first < end && !cancellation.is_requested();) {
    const int64_t count = run.load(first, end - first);
    void* const fed = tile != nullptr ? advance(tile, (first - begin) * fed_bytes_) : nullptr;
    code = std::min(
        code, entry(run.frame(), own_ports_.data(), first, first + count, fed, &cancellation));
    run.store(count);
    first += count;
  }
  return code;
}

}  // namespace reprise::cpu
