#include "graph/region_builder.h"

namespace reprise {
namespace {

bool are_alike(const Operand& a, const Operand& b, const Sizes& sizes) {
  return a.kind == b.kind && a.type == b.type && rank_of(a, sizes) == rank_of(b, sizes);
}

std::string description_of(const Operand& value, const Sizes& sizes) {
  return description_of(value.kind, value.type, rank_of(value, sizes));
}

}  // namespace

Variation difference(const Operand& a, const Operand& b, const Sizes& sizes) {
  const Axes of_a = axes_of(a, sizes);
  const Axes of_b = axes_of(b, sizes);
  const bool rows_differ = !of_a.empty() && !of_b.empty() && of_a[0].extent != of_b[0].extent;
  const bool strides_differ =
      a.spacing != b.spacing ||
      (a.is_strided() && !std::ranges::equal(of_a, of_b, {}, &Axis::stride, &Axis::stride));
  return {a.slot != b.slot, a.offset != b.offset, a.size != b.size || rows_differ, strides_differ};
}

std::string description_of(Kind kind, Type type, size_t rank) {
  if (kind == Kind::kSize) return name_of(kind);
  return absl::StrCat(name_of(kind), " of ", name_of(type),
                      rank == 1 ? "" : absl::StrCat(" with ", rank, " axes"));
}

Failure changed_extent(const std::string& role, size_t axis) {
  return Failure(RP_ERROR_GUARD, "axis ", axis, " of ", role, " has extent ", Blank::kFirst,
                 " but the body gives ", Blank::kSecond, "; only the first axis may change");
}

std::string entry_name(size_t index) { return absl::StrCat("entry ", index, " of the state"); }

Failure past_bound(const std::string& role, Kind kind) {
  return Failure(RP_ERROR_GUARD, role, kind == Kind::kBuffer ? " has width " : " is ",
                 Blank::kFirst, " but its bound is ", Blank::kSecond, " (see `bounds`)");
}

Region& RegionBuilder::begin(bool is_loop) {
  limits::check_nesting(open_.size() + 1);
  Region& region =
      recording_.regions.emplace_back(Region{is_loop, open_.empty() ? kNone : open_.back()});
  open_.push_back(static_cast<uint32_t>(recording_.regions.size() - 1));
  region.first_slot = static_cast<SlotId>(recording_.slots.size());
  region.first_size = sizes_.size();
  sizes_.enter_scope();
  return resume(is_loop, Region::kBegin);
}

Region& RegionBuilder::resume(bool is_loop, int part) {
  Region* region = open_.empty() ? nullptr : &recording_.regions[open_.back()];
  if (region == nullptr || region->is_loop != is_loop || region->ops[part] != kNone ||
      (part > 0 && region->ops[part - 1] == kNone)) {
    op_.fail(RP_ERROR_STATE, "it is out of place");
  }
  region->statements[part] = static_cast<uint32_t>(recording_.statements.size());
  region->ops[part] = static_cast<uint32_t>(recording_.ops.size());
  op_.declared.is_control = op_.declared.can_fault = true;
  op_.declared.first_unpassed = 0;
  return *region;
}

uint32_t RegionBuilder::end() {
  const uint32_t index = open_.back();
  open_.pop_back();
  recording_.regions[index].end_slot = static_cast<SlotId>(recording_.slots.size());
  sizes_.leave_scope();
  sizes_.begin_stage();
  return index;
}

const BeginLoop& RegionBuilder::loop_of(const Region& region) const {
  return std::get<BeginLoop>(op_of(region, Region::kBegin).kind);
}

// It need not have been written yet, as the region may do that.
Operand RegionBuilder::take(size_t arg, const std::string& role) {
  Operand value = op_.argument(arg);
  if (!value.is_buffer()) {
    op_.number(arg, role);
  } else if (op_.slot(value).targets.empty()) {
    value.access = Access::kRead;
  } else {
    op_.fail(RP_ERROR_ARGUMENT, role, " holds addresses, so it cannot be carried");
  }
  op_.use(value);
  return op_.argument(arg);
}

void RegionBuilder::take_condition() {
  op_.expect_args(1);
  const Operand condition = op_.argument(0);
  if (!condition.is_buffer()) {
    if (is_float(op_.number(0, "the condition").type)) {
      op_.fail(RP_ERROR_TYPE, "the condition is a float; compare it with something");
    }
    return op_.use(condition);
  }
  if (is_record(condition.type)) op_.fail(RP_ERROR_TYPE, "the condition holds records");
  op_.require(SizeOp::kRequireEq, condition.size, kOne, [&] {
    return Failure(RP_ERROR_GUARD, "the condition is one element but ", op_.name(condition),
                   " has width ", Blank::kFirst);
  });
  op_.use(condition, Access::kRead);
}

void RegionBuilder::require_within(const Operand& value, ExprId bound, const std::string& role) {
  if (!value.is_buffer()) op_.require_not_negative(value.size, role.c_str());
  op_.require(SizeOp::kRequireLe, value.size, bound, [&] { return past_bound(role, value.kind); });
}

// A buffer with several axes changes its width by whole rows, so that its bound also bounds them.
ExprId RegionBuilder::bound_on_rows(const Operand& value, ExprId bound) {
  const Extents extents = extents_of(value, sizes_);
  const ExprId row = Arranger(op_).contiguous(std::span(extents).subspan(1)).width;
  return op_.apply(SizeOp::kMax, extents[0],
                   op_.apply(SizeOp::kFloorDiv, bound, op_.apply(SizeOp::kMax, row, kOne)));
}

void RegionBuilder::require_same_rows(const Operand& state, const Operand& next, ExprId most_rows,
                                      const std::string& role) {
  const Extents before = extents_of(state, sizes_);
  const Extents after = extents_of(next, sizes_);
  for (size_t k = 1; k < before.size(); ++k) {
    op_.require(SizeOp::kRequireEq, before[k], after[k], [&] { return changed_extent(role, k); });
  }
  if (before[0] == after[0]) return;
  // Only rows with no elements get this far.
  op_.require(SizeOp::kRequireLe, after[0], most_rows, [&] {
    return Failure(RP_ERROR_GUARD, role, " has ", Blank::kFirst, " rows but their bound is ",
                   Blank::kSecond, " (see `bounds`)");
  });
}

// The value with new leaves for those parts.
Operand RegionBuilder::vary(Operand value, Variation parts, Bound bound,
                            std::span<const std::optional<Bound>> extent_bounds,
                            const std::string& name) {
  const std::string of = absl::StrCat("(", name, ")");
  Axes axes = axes_of(value, sizes_);
  op_.charge(sizeof(Slot) + 3 * of.size());
  if (parts.size) {
    value.size =
        sizes_.carried(bound.leaf, value.is_buffer() ? "width" + of : name, bound.a, bound.b);
  }
  if (!value.is_buffer()) return value;
  if (parts.offset) value.offset = sizes_.carried(SizeOp::kAny, "offset" + of, kZero, kZero);
  if (value.axes != kFlat || parts.strides) {
    op_.charge(2 * axes.size() * of.size());
    for (size_t k = 0; k < axes.size(); ++k) {
      const std::string index = absl::StrCat(of, "[", k, "]");
      if (axes.size() == 1) {
        axes[k].extent = value.size;
      } else if (const auto most = k < extent_bounds.size() ? extent_bounds[k] : std::nullopt) {
        axes[k].extent = sizes_.carried(most->leaf, "shape" + index, most->a, most->b);
      }
      if (parts.strides)
        axes[k].stride = sizes_.carried(SizeOp::kAny, "strides" + index, kZero, kZero);
    }
    if (parts.strides) value.spacing = Spacing::kEither;
    if (!value.is_strided()) axes = Arranger(op_).contiguous(extents_of(axes), value.size).axes;
    value.axes = sizes_.axes_id(axes);
  }
  if (parts.buffer) {
    value.slot = static_cast<SlotId>(recording_.slots.size());
    recording_.slots.push_back({Slot::Origin::kCarried, value.type, value.size, name});
    recording_.slots.back().stage = sizes_.stages();
  }
  value.access = Access::kAddress;
  return value;
}

// Yields each. `name` is followed by the entry's number.
std::vector<Operand> RegionBuilder::vary_state(const Region& region,
                                               std::span<const Operand> values,
                                               const BeginLoop& loop, const std::string& name) {
  std::vector<Operand> state;
  for (size_t i = 0; i < loop.state.size(); ++i) {
    const ExprId bound = region.bounds[i];
    std::optional<Bound> rows;
    if (loop.state[i].size && region.row_bounds[i] != kNone) {
      rows = Bound{SizeOp::kCount, region.row_bounds[i]};
    }
    state.push_back(vary(values[i], loop.state[i],
                         bound == kNone ? Bound{SizeOp::kAny} : Bound{SizeOp::kCount, bound},
                         {&rows, 1},
                         absl::StrCat(name, " ", i, " of op ", region.ops[Region::kBegin])));
    op_.yield(state.back());
  }
  return state;
}

uint32_t RegionBuilder::declare(const BeginLoop& loop) {
  const size_t count = loop.state.size();
  op_.expect_args(1 + 2 * count);
  const char* limit_role = loop.is_counted ? "the number of trips" : "max_trips";
  const ExprId limit = op_.size(0, limit_role);
  op_.require_not_negative(limit, limit_role);

  std::vector<Operand> initial;
  ExprId widest = kNone;
  for (size_t i = 0; i < count; ++i) {
    const Operand& value = initial.emplace_back(take(1 + i, entry_name(i)));
    if (!value.is_buffer()) continue;
    widest = widest == kNone ? value.size : op_.apply(SizeOp::kMax, widest, value.size);
  }
  std::vector<ExprId> bounds;
  for (size_t i = 0; i < count; ++i) {
    const size_t arg = 1 + count + i;
    if (op_.kind(arg) == Kind::kAbsent) {
      bounds.push_back(initial[i].is_buffer() ? widest : kNone);
      continue;
    }
    if (initial[i].kind == Kind::kScalar) {
      op_.fail(RP_ERROR_TYPE, entry_name(i), " is a scalar, so it has no bound");
    }
    bounds.push_back(op_.size(arg, "the bound of " + entry_name(i)));
    require_within(initial[i], bounds.back(), entry_name(i));
  }

  std::vector<ExprId> row_bounds(count, kNone);
  for (size_t i = 0; i < count; ++i) {
    if (rank_of(initial[i], sizes_) > 1) row_bounds[i] = bound_on_rows(initial[i], bounds[i]);
  }

  Region& region = begin(/*is_loop=*/true);
  region.row_bounds = std::move(row_bounds);
  region.bounds = std::move(bounds);
  region.trip_limit = limit;
  region.state = vary_state(region, initial, loop, "state");
  region.trip = sizes_.carried(
      SizeOp::kCount, absl::StrCat("trip(op ", region.ops[Region::kBegin], ")"), limit, kZero);
  return open_.back();
}

uint32_t RegionBuilder::declare(const TestLoop& /*test*/) {
  const Region& region = resume(/*is_loop=*/true, Region::kMiddle);
  if (loop_of(region).is_counted) {
    op_.expect_args(0);
    if (region.statements[Region::kMiddle] != region.statements[Region::kBegin] + 1) {
      op_.fail(RP_ERROR_STATE, "a counted loop has no predicate");
    }
    op_.use_size(op_.apply(SizeOp::kSub, region.trip_limit, region.trip));
    sizes_.enter_scope();
    return open_.back();
  }
  take_condition();
  sizes_.enter_scope();
  op_.require(SizeOp::kRequireLt, region.trip, region.trip_limit, [&] {
    return Failure(RP_ERROR_DATA, "the condition still holds, but max_trips is ", Blank::kSecond);
  });
  return open_.back();
}

uint32_t RegionBuilder::declare(const EndLoop& /*end*/) {
  Region& region = resume(/*is_loop=*/true, Region::kEnd);
  const BeginLoop& loop = loop_of(region);
  if (op_.arg_count() != loop.state.size()) {
    op_.fail(RP_ERROR_TYPE, "the state has ", loop.state.size(), " entries but the body gives ",
             op_.arg_count());
  }
  for (size_t i = 0; i < loop.state.size(); ++i) {
    const Operand next = take(i, entry_name(i));
    if (!are_alike(next, region.state[i], sizes_)) {
      op_.fail(RP_ERROR_TYPE, entry_name(i), " is ", description_of(region.state[i], sizes_),
               " but the body gives ", description_of(next, sizes_));
    }
    const Variation found = difference(next, region.state[i], sizes_);
    const Variation& allowed = loop.state[i];
    if (found.buffer > allowed.buffer || found.offset > allowed.offset ||
        found.size > allowed.size || (found.strides > allowed.strides && !loop.is_draft)) {
      op_.fail(RP_ERROR_STATE, entry_name(i), " varies in a way that the loop does not list");
    }
    if (found.size && region.bounds[i] != kNone)
      require_within(next, region.bounds[i], entry_name(i));
    if (region.row_bounds[i] != kNone) {
      require_same_rows(region.state[i], next, region.row_bounds[i], entry_name(i));
    }
  }
  sizes_.leave_scope();
  const uint32_t index = end();
  region.results = vary_state(region, region.state, loop, "result");
  return index;
}

uint32_t RegionBuilder::declare(const If& /*first*/) {
  take_condition();
  begin(/*is_loop=*/false);
  return open_.back();
}

uint32_t RegionBuilder::declare(const Else& /*second*/) {
  resume(/*is_loop=*/false, Region::kMiddle);
  limits::check_state_entries(op_.arg_count());
  for (size_t i = 0; i < op_.arg_count(); ++i) take(i, absl::StrCat("result ", i));
  sizes_.leave_scope();
  sizes_.enter_scope();
  return open_.back();
}

uint32_t RegionBuilder::declare(const EndIf& /*end*/) {
  Region& region = resume(/*is_loop=*/false, Region::kEnd);
  const std::vector<Operand>& firsts = op_of(region, Region::kMiddle).operands;
  if (op_.arg_count() != firsts.size()) {
    op_.fail(RP_ERROR_TYPE, "the first branch gives ", firsts.size(),
             " results but the second gives ", op_.arg_count());
  }
  const uint32_t index = end();
  for (size_t i = 0; i < firsts.size(); ++i) {
    const std::string role = absl::StrCat("result ", i);
    const Operand second = take(i, role);
    if (!are_alike(firsts[i], second, sizes_)) {
      op_.fail(RP_ERROR_TYPE, role, " is ", description_of(firsts[i], sizes_),
               " in the first branch but ", description_of(second, sizes_), " in the second");
    }
    const Extents first_extents = extents_of(firsts[i], sizes_);
    std::vector<std::optional<Bound>> extents;
    for (const ExprId extent : extents_of(second, sizes_)) {
      const Bound either{SizeOp::kEither, first_extents[extents.size()], extent};
      extents.push_back(either.a != either.b ? std::optional(either) : std::nullopt);
    }
    region.results.push_back(vary(second, difference(firsts[i], second, sizes_),
                                  {SizeOp::kEither, firsts[i].size, second.size}, extents,
                                  absl::StrCat(role, " of op ", region.ops[Region::kBegin])));
    op_.yield(region.results.back());
  }
  return index;
}

}  // namespace reprise
