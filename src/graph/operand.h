// What ops work on: slots, and symbolic buffers, scalars and sizes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/long_list.h"
#include "graph/packing.h"
#include "graph/sizes.h"

namespace reprise {

using SlotId = uint32_t;
using Bytes = std::shared_ptr<const std::string>;

// In the order of rp_kind.
enum class Kind : uint8_t { kAbsent, kBuffer, kScalar, kSize, kNew };

enum class Access : uint8_t {
  kAddress,    // Only its address is taken.
  kRead,       // Some or all elements are read.
  kWrite,      // Every element is overwritten, and none is read.
  kReadWrite,  // Every element is read and written.
  kScatter,    // Any elements may be read or written.
};

constexpr bool reads(Access access) {
  return access != Access::kAddress && access != Access::kWrite;
}
constexpr bool writes(Access access) { return access >= Access::kWrite; }

// GCC 12 cannot give a bit-field of a scoped enum a default in braces.
namespace spacings {
enum Spacing : uint8_t {
  kContiguous,
  kStrided,
  kEither,  // A loop, a branch or the step of a slice decides.
};
}  // namespace spacings
using spacings::Spacing;

// A long recording has millions of these, so they are packed tightly.
struct Operand {
  Type type = Type::kI64;
  Kind kind = Kind::kAbsent;
  // How the op uses a buffer.
  Access access = Access::kAddress;
  // How many of its last axes make up one element to a kernel, as those of a vector or a matrix do.
  uint8_t item_rank = 0;
  // Element i of the op's work touches only element i of the buffer, or broadcasts element 0.
  bool per_element : 1 = false;
  // It is no argument, but memory that a carried one may point at or that a region uses.
  bool is_implied : 1 = false;
  // The op follows its strides. For any other op the builder packs a strided buffer.
  bool takes_strides : 1 = false;
  Spacing spacing : 2 = Spacing::kContiguous;
  // Were its slot a strided input, it would be a copy.
  bool is_reshaped : 1 = false;
  // It may share memory with the op's other operands that say so.
  bool may_overlap : 1 = false;
  SlotId slot = kNone;
  ExprId offset = kZero;
  // A buffer's width, or the value of a scalar or a size.
  ExprId size = kZero;
  AxesId axes = kFlat;

  bool is_buffer() const { return kind == Kind::kBuffer; }
  bool is_strided() const { return spacing != Spacing::kContiguous; }
  bool same_range(const Operand& other) const {
    return slot == other.slot && offset == other.offset && size == other.size && axes == other.axes;
  }
};

inline size_t rank_of(const Operand& buffer, const Sizes& sizes) {
  return buffer.axes == kFlat ? 1 : sizes.axes(buffer.axes).size();
}
inline Axes axes_of(const Operand& buffer, const Sizes& sizes) {
  return buffer.axes == kFlat ? Axes{{buffer.size, kOne}} : sizes.axes(buffer.axes);
}
inline Extents extents_of(const Operand& buffer, const Sizes& sizes) {
  return extents_of(axes_of(buffer, sizes));
}
// Whether its width or any of its axes does.
inline bool depends_on_data(const Operand& buffer, const Sizes& sizes) {
  return sizes[buffer.size].stage > 0 ||
         std::ranges::any_of(axes_of(buffer, sizes), [&](Axis axis) {
           return sizes[axis.extent].stage > 0 || sizes[axis.stride].stage > 0;
         });
}
inline Arrangement<ExprId> arrangement_of(const Operand& buffer, const Sizes& sizes) {
  return {buffer.offset, buffer.size, axes_of(buffer, sizes), buffer.is_strided()};
}

// Two ranges of an op that must not overlap, which only their addresses can tell.
struct Rivals {
  Operand a;
  Operand b;
  // They may be the same elements in the same order. They are if their hulls agree and this is 0.
  std::optional<ExprId> difference;
  // The offset and the width of a range that has all the elements of each.
  std::array<std::pair<ExprId, ExprId>, 2> hulls;
};

// A buffer's identity within a recording.
struct Slot {
  // A carried slot has no memory of its own: a loop or a branch points it at one of its `roots`.
  enum class Origin : uint8_t { kInput, kConstant, kTemporary, kCarried };

  Origin origin;
  Type type;
  ExprId width;
  std::string name;
  bool written = false;
  // A kernel reads it as a struct, so an input's address must be aligned for any struct.
  bool read_as_struct = false;
  // In bytes. A foreign kernel needs this of its address.
  uint8_t alignment = 1;
  // A recording takes its inputs to be contiguous. These say where that could show.
  bool is_reshaped = false;
  bool shows_strides = false;
  // It has a view with strides of the user's choosing, whose elements may share memory.
  bool has_free_views = false;
  // The contents of a constant.
  Bytes bytes;
  // For an aggregate, all it addresses, directly or through other aggregates.
  std::vector<Operand> targets;
  // For an aggregate, a copy of one, or an input that may be one.
  std::shared_ptr<const Packing> packing;
  // Ascending. Known once the outermost region has ended.
  std::vector<SlotId> roots;
  // The stage at which its address is set, if that changes during a replay.
  uint32_t stage = 0;
};

using Slots = LongList<Slot>;

inline constexpr int64_t kStructAlignment = 16;

inline bool is_whole(const Operand& buffer, const Slot& slot) {
  return buffer.offset == kZero && buffer.size == slot.width && !buffer.is_strided();
}

// Lists each range once, as written if any mention of it is.
inline void add_targets(std::span<const Operand> more, std::vector<Operand>& targets) {
  for (const Operand& target : more) {
    const auto known = std::ranges::find_if(targets, [&](auto& t) { return t.same_range(target); });
    if (known == targets.end()) {
      targets.push_back(target);
    } else if (writes(target.access)) {
      known->access = target.access;
    }
  }
}

}  // namespace reprise
