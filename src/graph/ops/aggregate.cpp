#include "graph/ops/aggregate.h"

#include <algorithm>

#include "graph/limits.h"

namespace reprise {
namespace {

void check_layout(Declaration& op, const Aggregate& aggregate) {
  if (aggregate.bytes > limits::kAggregateBytes ||
      aggregate.fields.size() > limits::kAggregateFields) {
    op.fail(RP_ERROR_LIMIT, "an aggregate has at most ", limits::kAggregateBytes, " bytes and ",
            limits::kAggregateFields, " fields");
  }
  std::vector<Field> fields = aggregate.fields;
  std::ranges::sort(fields, {}, &Field::offset);
  int64_t end = 0;
  for (const Field& field : fields) {
    const auto refuse = [&](const auto&... why) {
      op.fail(RP_ERROR_ARGUMENT, "the field at offset ", field.offset, why...);
    };
    const int64_t alignment = std::min<int64_t>(field.bytes(), 8);
    if (field.offset % alignment != 0) refuse(" is not aligned to ", alignment, " bytes");
    if (field.offset < end) refuse(" overlaps the one before it");
    end = field.offset + field.bytes();
    if (end > static_cast<int64_t>(aggregate.bytes)) refuse(" ends past byte ", aggregate.bytes);
  }
}

// Takes the operands that the fields were declared with.
std::shared_ptr<const Packing> packing_of(Declaration& op, const Aggregate& aggregate) {
  Packing packing{aggregate.bytes};
  packing.fields.reserve(aggregate.fields.size());
  for (size_t i = 0; i < aggregate.fields.size(); ++i) {
    PackedField& field = packing.fields.emplace_back(PackedField{aggregate.fields[i]});
    const Operand& operand = op.declared.operands[i];
    if (field.holds_address()) field.target = op.packing(operand);
    if (field.kind != FieldKind::kValue || is_float(field.type)) continue;
    field.is_null = size_of(field.type) == 8 && operand.size == kZero;
    field.is_count = operand.kind == Kind::kSize && op.sizes()[operand.size].never_negative;
  }
  std::ranges::sort(packing.fields, {}, &Field::offset);
  return std::make_shared<const Packing>(std::move(packing));
}

}  // namespace

void Aggregate::declare(Declaration& op) const {
  op.expect_args(fields.size());
  check_layout(op, *this);
  std::vector<Operand> targets;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    const std::string role = absl::StrCat("field ", i);
    if (is_record(field.type) && !field.holds_address()) {
      op.fail(RP_ERROR_TYPE, role, " holds records, so it can only be a pointer or a ref");
    }
    if (field.kind == FieldKind::kValue) {
      op.use(op.number(i, role, field.type));
      continue;
    }
    Operand buffer = op.buffer(i, role, field.type);
    if (field.kind == FieldKind::kElement) {
      op.require(SizeOp::kRequireEq, buffer.size, kOne, [&] {
        return Failure(RP_ERROR_GUARD, role, " is one element but ", op.name(buffer), " has width ",
                       Blank::kFirst);
      });
      op.use(buffer, Access::kRead);
      continue;
    }
    // A direct call copies a strided buffer here, or refuses it.
    op.slot(buffer).is_reshaped = true;
    if (field.is_mutable()) {
      op.use(buffer, Access::kAddress);
    } else {
      op.use_aggregate(buffer, Access::kAddress);
    }
    buffer.access = field.is_mutable() ? Access::kScatter : Access::kRead;
    op.add_targets({&buffer, 1}, targets);
    op.add_targets(op.slot(buffer).targets, targets);
    if (targets.size() > limits::kAggregateTargets) {
      op.fail(RP_ERROR_LIMIT, "an aggregate reaches at most ", limits::kAggregateTargets,
              " buffers");
    }
  }
  const Operand out = op.new_buffer(Type::kU8, op.constant(static_cast<int64_t>(bytes)));
  op.use(out, Access::kWrite);
  op.slot(out).targets = std::move(targets);
  op.slot(out).packing = packing_of(op, *this);
}

}  // namespace reprise
