// Where a buffer's elements lie. `Number` is ExprId in a recording, and int64_t for a real buffer.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>
#include <reprise/reprise.h>

namespace reprise {

inline constexpr size_t kMaxRank = RP_MAX_RANK;

// In elements.
template <class Number>
struct AxisOf {
  friend bool operator==(const AxisOf&, const AxisOf&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const AxisOf& axis) {
    return Hash::combine(std::move(hash), axis.extent, axis.stride);
  }

  Number extent;
  Number stride;
};

template <class Number>
using AxesOf = absl::InlinedVector<AxisOf<Number>, 3>;
template <class Number>
using ExtentsOf = absl::InlinedVector<Number, 4>;

using PlainAxis = AxisOf<int64_t>;
using PlainAxes = AxesOf<int64_t>;

template <class Number>
struct Arrangement {
  // Of the element at index 0 of every axis.
  Number offset;
  Number width;
  AxesOf<Number> axes;
  // It is not contiguous by construction, though it may happen to be at some sizes.
  bool is_strided = false;
};

// What is known of strides, from most to least.
enum class Strides : uint8_t { kContiguous, kUnitLast, kAny };

template <class Number>
ExtentsOf<Number> extents_of(const AxesOf<Number>& axes) {
  ExtentsOf<Number> extents;
  for (const AxisOf<Number>& axis : axes) extents.push_back(axis.extent);
  return extents;
}

// As in "(2, 3)" and "(5,)".
template <class Extents, class Add, class AddExtent>
void spell_shape(const Extents& extents, Add add, AddExtent add_extent) {
  add("(");
  for (size_t k = 0; k < extents.size(); ++k) {
    if (k > 0) add(", ");
    add_extent(extents[k]);
  }
  add(extents.size() == 1 ? ",)" : ")");
}

inline std::string shape_text(std::span<const int64_t> extents) {
  std::string text;
  const auto add = [&](const auto& part) { absl::StrAppend(&text, part); };
  spell_shape(extents, add, add);
  return text;
}

}  // namespace reprise
