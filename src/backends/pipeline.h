// One or more kernels that run in turn on each element, compiled as a unit. A plain launch is a
// pipeline of one stage; fusion makes longer ones.
#pragma once

#include <memory>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "backends/kernel_fault.h"
#include "graph/kernel.h"

namespace reprise {

// A value that the stages share.
struct Port {
  enum class Mode : uint8_t {
    kValue,    // A scalar from the frame.
    kLiteral,  // A scalar that is compiled in.
    kElement,  // This element of a buffer. With no load and no store, it stays in a register.
    kSpan,
    kStruct,
  };

  bool is_in_memory() const { return mode == Mode::kElement && (load || store); }

  Item item() const { return {type, item_rank, item_extent}; }

  Mode mode;
  Type type;
  // Of a span that is a view, or 0.
  uint8_t rank = 0;
  // The buffer's width and strides count numbers also where an element is a vector or a matrix. Its
  // axes leave out those of the item.
  uint8_t item_rank = 0;
  uint8_t item_extent = 1;
  // Every load of an element comes before the first stage and every store after the last, because
  // a port that is loaded and one that is stored may be the same memory.
  bool load = false;
  bool store = false;
  // The loaded buffer has the launch's width or else width 1, which only the replay knows.
  bool may_broadcast = false;
  // The element is the input of the step's reduction, and has no buffer.
  bool feeds_reduction = false;
  int64_t literal = 0;
};

struct Stage {
  std::shared_ptr<const Kernel> kernel;
  // For each of the kernel's arguments, its port.
  absl::InlinedVector<uint32_t, 6> ports;
};

struct Pipeline {
  std::vector<Stage> stages;
  std::vector<Port> ports;
  // Of the launch's shape, or 0 if every buffer is sure to be contiguous or one element.
  uint8_t rank = 0;

  // A step's ports go on with axes, each a stride and an extent: those of the views, those of the
  // launch, and as many as that for each element in memory.
  uint32_t first_axis(size_t port) const;
  uint32_t first_shape_axis() const { return first_axis(ports.size()); }
  uint32_t axis_count() const;
  // Whether a stage takes rp::Index2 or rp::Index3.
  bool takes_point() const;

  // Equal for pipelines that generate the same source.
  Digest digest() const;
  // These hold only for a single stage, as such kernels are not fused.
  bool raises() const { return stages[0].kernel->signature().raises; }
  bool fast_math() const { return stages[0].kernel->source().fast_math; }
};

}  // namespace reprise
