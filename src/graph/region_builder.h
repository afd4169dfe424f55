// Declares the ops that mark regions, for Builder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/recording.h"

namespace reprise {

// It lasts for one statement, which is about to be added to the recording with its op.
class RegionBuilder {
 public:
  // `open` has the regions that have not ended, outermost first.
  RegionBuilder(Recording& recording, std::vector<uint32_t>& open, Declaration& op)
      : recording_(recording), sizes_(recording.sizes), open_(open), op_(op) {}

  // Each returns the region that the op marks.
  uint32_t declare(const BeginLoop& loop);
  uint32_t declare(const TestLoop& test);
  uint32_t declare(const EndLoop& end);
  uint32_t declare(const If& first);
  uint32_t declare(const Else& second);
  uint32_t declare(const EndIf& end);

 private:
  struct Bound {
    SizeOp leaf;
    ExprId a = kZero;
    ExprId b = kZero;
  };

  Region& begin(bool is_loop);
  Region& resume(bool is_loop, int part);
  uint32_t end();
  const Op& op_of(const Region& region, int part) const { return recording_.ops[region.ops[part]]; }
  const BeginLoop& loop_of(const Region& region) const;
  Operand take(size_t arg, const std::string& role);
  void take_condition();
  void require_within(const Operand& value, ExprId bound, const std::string& role);
  void require_same_rows(const Operand& state, const Operand& next, ExprId most_rows,
                         const std::string& role);
  ExprId bound_on_rows(const Operand& value, ExprId bound);
  // `extent_bounds` has a bound for each of the first extents, unless that one stays.
  Operand vary(Operand value, Variation parts, Bound bound,
               std::span<const std::optional<Bound>> extent_bounds, const std::string& name);
  std::vector<Operand> vary_state(const Region& region, std::span<const Operand> values,
                                  const BeginLoop& loop, const std::string& name);

  Recording& recording_;
  Sizes& sizes_;
  std::vector<uint32_t>& open_;
  Declaration& op_;
};

// The parts in which two values of one kind differ.
Variation difference(const Operand& a, const Operand& b, const Sizes& sizes);

// For messages, which a loop on the host words alike.
std::string description_of(Kind kind, Type type, size_t rank);
std::string entry_name(size_t index);
Failure past_bound(const std::string& role, Kind kind);
Failure changed_extent(const std::string& role, size_t axis);

}  // namespace reprise
