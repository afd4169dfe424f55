#include "graph/declaration.h"

namespace reprise {

std::string name_of(const Operand& buffer, const Slots& slots) {
  const Slot& slot = slots[buffer.slot];
  return is_whole(buffer, slot) ? slot.name : "a view of " + slot.name;
}

const char* name_of(Kind kind) {
  constexpr const char* kNames[] = {"missing", "a buffer", "a scalar", "a size", "a new buffer"};
  return kNames[static_cast<int>(kind)];
}

std::string Declaration::name(const Operand& buffer) const { return name_of(buffer, slots_); }

void Declaration::expect_args(size_t count) const {
  if (args_.size() != count) {
    fail(RP_ERROR_ARGUMENT, "takes ", count, " arguments but was given ", args_.size());
  }
}

void Declaration::refuse_records() const {
  for (const Operand& arg : args_) {
    if (arg.is_buffer() && is_record(arg.type)) {
      fail(RP_ERROR_TYPE, "takes only numbers, but ", name(arg), " holds records");
    }
  }
}

Operand Declaration::buffer(size_t arg, const std::string& role) const {
  if (!args_[arg].is_buffer()) {
    fail(RP_ERROR_TYPE, role, " must be a buffer but is ", name_of(kind(arg)));
  }
  return args_[arg];
}

Operand Declaration::buffer(size_t arg, const std::string& role, Type type) const {
  const Operand found = buffer(arg, role);
  if (found.type != type) {
    const std::string holder = name(found) == role ? "it" : name(found);
    fail(RP_ERROR_TYPE, role, " must hold ", name_of(type), " but ", holder, " holds ",
         name_of(found.type));
  }
  return found;
}

ExprId Declaration::size(size_t arg, const std::string& role) const {
  if (kind(arg) != Kind::kSize) {
    fail(RP_ERROR_TYPE, role, " must be a size but is ", name_of(kind(arg)));
  }
  return args_[arg].size;
}

Operand Declaration::number(size_t arg, const std::string& role) const {
  if (kind(arg) != Kind::kScalar && kind(arg) != Kind::kSize) {
    fail(RP_ERROR_TYPE, role, " must be a scalar or a size but is ", name_of(kind(arg)));
  }
  return args_[arg];
}

Operand Declaration::number(size_t arg, const std::string& role, Type type) {
  const Operand found = number(arg, role);
  if (found.type == type) return found;
  if (!is_convertible(found.type, type)) {
    fail(RP_ERROR_TYPE, role, " must be ", name_of(type), " but is ", name_of(found.type));
  }
  const ExprId converted = apply({SizeOp::kConvert, type, found.type}, found.size, kZero, [&] {
    return Failure(RP_ERROR_OVERFLOW, role, " is ", Blank::kFirst, ", which does not fit in ",
                   name_of(type))
        .showing(found.type);
  });
  return {.type = type, .kind = Kind::kScalar, .size = converted};
}

Operand Declaration::destination(size_t arg, const std::string& role, Type type, ExprId width) {
  if (kind(arg) == Kind::kNew) return new_buffer(type, width);
  const Operand given = buffer(arg, role, type);
  require(SizeOp::kRequireEq, given.size, width, [&] {
    return Failure(RP_ERROR_GUARD, name(given), " has width ", Blank::kFirst,
                   " but is to be written with width ", Blank::kSecond);
  });
  return given;
}

Operand Declaration::new_buffer(Type type, ExprId width, AxesId shape) {
  const Operand made{.type = type,
                     .kind = Kind::kBuffer,
                     .slot = static_cast<SlotId>(slots_.size()),
                     .size = width,
                     .axes = shape};
  slots_.push_back({Slot::Origin::kTemporary, type, width, absl::StrCat("the result of ", title_)});
  yield(made);
  return made;
}

Operand Declaration::new_scratch(Type type, ExprId width) {
  const auto slot = static_cast<SlotId>(slots_.size());
  slots_.push_back(
      {Slot::Origin::kTemporary, type, width, absl::StrCat("the scratch of ", title_)});
  return {.type = type, .kind = Kind::kBuffer, .slot = slot, .size = width};
}

Operand Declaration::new_buffer(Type type, const Extents& extents) {
  const Operand shape = arranged({}, Arranger(*this).contiguous(extents));
  return new_buffer(type, shape.size, shape.axes);
}

AxesId Declaration::shape_of(const Operand& buffer) {
  if (!buffer.is_strided()) return buffer.axes;
  return arranged({}, Arranger(*this).contiguous(extents_of(buffer, sizes_), buffer.size)).axes;
}

Operand Declaration::arranged(Operand buffer, const Arrangement<ExprId>& arrangement) {
  const bool is_flat = arrangement.axes.size() == 1 && !arrangement.is_strided;
  buffer.offset = arrangement.offset;
  buffer.size = arrangement.width;
  buffer.axes = is_flat ? kFlat : sizes_.axes_id(arrangement.axes);
  if (buffer.is_strided() != arrangement.is_strided) {
    buffer.spacing = arrangement.is_strided ? Spacing::kStrided : Spacing::kContiguous;
  }
  return buffer;
}

void Declaration::require_shape(const Operand& buffer, const Extents& extents) {
  const Extents own = extents_of(buffer, sizes_);
  if (own.size() <= 1 || extents.size() <= 1) return;
  for (size_t back = 1; back <= std::max(own.size(), extents.size()); ++back) {
    require(SizeOp::kRequireEq, extent_from_end(own, back), extent_from_end(extents, back), [&] {
      Failure failure(RP_ERROR_GUARD, name(buffer), " has shape ");
      sizes_.show_shape(own, failure);
      failure.add(" but is to be written with shape ");
      sizes_.show_shape(extents, failure);
      return failure;
    });
  }
}

ExprId Declaration::new_count(ExprId bound, bool never_negative) {
  const std::string op = title_.substr(0, title_.find(" ("));
  return declared.count = sizes_.count("count(" + op + ")", bound, never_negative);
}

void Declaration::use(Operand buffer, Access access, bool per_element) {
  if (!slot(buffer).targets.empty()) {
    fail(RP_ERROR_ARGUMENT, name(buffer),
         " holds addresses, so it can only be a kernel's struct or be addressed by an aggregate");
  }
  buffer.per_element = per_element;
  use_aggregate(buffer, access);
}

void Declaration::use_aggregate(Operand buffer, Access access) {
  const Slot& used = slot(buffer);
  if (writes(access) && used.origin == Slot::Origin::kConstant) {
    fail(RP_ERROR_STATE, "writes ", name(buffer), "; pass it as an input, or write to a copy");
  }
  const bool needs_contents = access == Access::kRead || access == Access::kReadWrite;
  if (needs_contents && used.origin == Slot::Origin::kTemporary && !used.written &&
      used.width != kZero && buffer.slot >= first_slot_of_trip) {
    fail(RP_ERROR_STATE, "reads ", name(buffer), ", which nothing has written");
  }
  if (writes(access) && buffer.is_strided() &&
      (used.has_free_views || used.origin == Slot::Origin::kCarried)) {
    require_distinct_elements(buffer);
  }
  buffer.access = access;
  declared.operands.push_back(buffer);
}

void Declaration::require_distinct_elements(const Operand& buffer) {
  require(
      SizeOp::kRequireGt, Arranger(*this).separation(arrangement_of(buffer, sizes_)), kZero, [&] {
        return Failure(RP_ERROR_GUARD, "writes ", name(buffer), ", whose elements share memory");
      });
}

void Declaration::add_targets(std::span<const Operand> more, std::vector<Operand>& targets) {
  charge(more.size() * (2 * sizeof(Operand) + (targets.size() + more.size() / 2) / 16));
  reprise::add_targets(more, targets);
}

void Declaration::may_fail(Failure failure) {
  failure.prepend(title_ + ": ");
  charge(sizeof(failure) + failure.bytes());
  declared.failure = std::make_shared<const Failure>(std::move(failure));
  declared.can_fault = true;
}

ExprId Declaration::apply(TypedOp typed, ExprId a, ExprId b, Sizes::Wording wording) {
  return sizes_.apply(typed, a, b, [&] {
    Failure failure = wording();
    failure.prepend(title_ + ": ");
    return failure;
  });
}

ExprId Declaration::apply(SizeOp op, ExprId a, ExprId b) {
  return apply({op}, a, b, [&] {
    const bool divides = op >= SizeOp::kFloorDiv && op <= SizeOp::kRem;
    return Failure(RP_ERROR_OVERFLOW, "(", sizes_.text(a), ") ", symbol_of(op), " (",
                   sizes_.text(b), divides ? ") divides by zero or overflows" : ") overflows",
                   ", with operands ", Blank::kFirst, " and ", Blank::kSecond)
        .because(divides ? RP_CAUSE_ARITHMETIC : RP_CAUSE_OTHER);
  });
}

void Declaration::require_not_negative(ExprId size, const char* role) {
  require(SizeOp::kRequireGe, size, kZero, [&] {
    const std::string source = sizes_.is_constant(size) ? "" : ", " + sizes_.text(size) + ",";
    return Failure(RP_ERROR_GUARD, role, source, " is ", Blank::kFirst, " but cannot be negative");
  });
}

void Declaration::require_width_at_most(const Operand& buffer, int64_t limit) {
  require(SizeOp::kRequireLe, buffer.size, constant(limit), [&] {
    return Failure(RP_ERROR_LIMIT, name(buffer), " has width ", Blank::kFirst, " but the limit is ",
                   Blank::kSecond);
  });
}

void Declaration::require_apart(const Operand& a, const Operand& b, bool or_identical) {
  const Arranger arranger(*this);
  const bool are_ranges = !a.is_strided() && !b.is_strided();
  if (a.slot != b.slot) {
    if (slot(a).origin != Slot::Origin::kCarried && slot(b).origin != Slot::Origin::kCarried)
      return;
    charge(sizeof(Rivals));
    const auto hull = [&](const Operand& buffer) {
      const auto [offset, width] = arranger.hull_of(arrangement_of(buffer, sizes_));
      return std::pair(offset, width);
    };
    std::optional<ExprId> difference;
    if (or_identical) {
      difference = are_ranges || a.axes == b.axes
                       ? kZero
                       : arranger.difference(arrangement_of(a, sizes_), arrangement_of(b, sizes_));
    }
    return declared.rivals.push_back({a, b, difference, {hull(a), hull(b)}});
  }
  if (or_identical && a.same_range(b)) return;
  const auto overlap = [&] {
    return Failure(RP_ERROR_GUARD, "writes a range of ", slots_[a.slot].name,
                   " that overlaps another of its arguments");
  };
  if (!are_ranges) {
    const ExprId distance =
        arranger.distance(arrangement_of(a, sizes_), arrangement_of(b, sizes_), or_identical);
    return require(SizeOp::kRequireGt, distance, kZero, overlap);
  }
  const ExprId a_end = apply(SizeOp::kAdd, a.offset, a.size);
  const ExprId b_end = apply(SizeOp::kAdd, b.offset, b.size);
  const ExprId start = apply(SizeOp::kMax, a.offset, b.offset);
  const ExprId end = apply(SizeOp::kMin, a_end, b_end);
  ExprId shared = apply(SizeOp::kSub, end, start);
  if (or_identical) {
    const ExprId first = apply(SizeOp::kMin, a.offset, b.offset);
    const ExprId hull = apply(SizeOp::kSub, apply(SizeOp::kMax, a_end, b_end), first);
    shared = apply(SizeOp::kMin, shared, apply(SizeOp::kSub, hull, shared));
  }
  require(SizeOp::kRequireLe, shared, kZero, overlap);
}

}  // namespace reprise
