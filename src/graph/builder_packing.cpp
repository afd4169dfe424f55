// An op that follows no strides gets a contiguous copy of a strided buffer, made just before it if
// it reads that, and copied back just after it if it writes.
#include "graph/builder.h"
#include "graph/limits.h"

namespace reprise {
namespace {

bool needs_packing(const Operand& operand) {
  return operand.is_strided() && !operand.takes_strides;
}

}  // namespace

// The op's title has its number, so it is declared on trial.
size_t Builder::count_packs(const Statement& statement, std::span<const Operand> args) {
  const auto* kind = std::get_if<OpKind>(&statement.action);
  if (kind == nullptr || direct_) return 0;
  const Mark before = mark();
  const std::string title = title_of(statement);
  Declaration trial(recording_.sizes, recording_.slots, args, title, values_);
  trial.first_slot_of_trip = first_slot_of_trip();
  std::visit(
      [&]<class T>(const T& op) {
        if constexpr (!ControlOp<T>) op.declare(trial);
      },
      *kind);
  roll_back(before);
  return std::ranges::count_if(trial.declared.operands, [](const Operand& operand) {
    return needs_packing(operand) && reads(operand.access);
  });
}

Operand Builder::room_to_pack(const Operand& buffer, Declaration& scope) {
  Operand room{.type = buffer.type,
               .kind = Kind::kBuffer,
               .slot = static_cast<SlotId>(recording_.slots.size()),
               .size = buffer.size,
               .axes = scope.shape_of(buffer)};
  std::string name = "a packed copy of " + scope.name(buffer).substr(0, limits::kNameBytes);
  scope.charge(sizeof(Slot) + sizeof(Op) + 2 * name.size());
  recording_.slots.push_back({Slot::Origin::kTemporary, buffer.type, buffer.size, std::move(name)});
  return room;
}

void Builder::add_packing_copy(const Operand& out, const Operand& in, uint32_t stage) {
  std::string title = title_of({OpKind(Copy{}), {}, out.is_strided() ? "to unpack" : "to pack"});
  Declaration scope(recording_.sizes, recording_.slots, {}, title, values_);
  // The op has been checked for what it reads.
  scope.first_slot_of_trip = kNone;
  Copy::use_with_strides(scope, out, in);
  push_op({std::move(scope.declared), Copy{}, std::move(title), stage, open_region(), 0, true});
}

std::vector<std::pair<Operand, Operand>> Builder::pack_operands(Declaration& scope,
                                                                uint32_t stage) {
  std::vector<std::pair<Operand, Operand>> copies_after;
  std::vector<Operand>& operands = scope.declared.operands;
  for (size_t i = 0, count = operands.size(); i < count; ++i) {
    if (!needs_packing(operands[i])) continue;
    const Operand strided = operands[i];
    if (strided.access == Access::kAddress) {
      scope.fail(RP_ERROR_ARGUMENT, scope.name(strided),
                 " is not contiguous, so it has no address");
    }
    Operand room = room_to_pack(strided, scope);
    if (reads(strided.access)) add_packing_copy(room, strided, stage);
    if (writes(strided.access)) copies_after.emplace_back(strided, room);
    room.access = strided.access;
    room.per_element = strided.per_element;
    room.item_rank = strided.item_rank;
    operands[i] = room;
    if (scope.declared.rivals.empty()) continue;
    // Its address is still compared with those of the others.
    scope.declared.first_unpassed = std::min<size_t>(scope.declared.first_unpassed, count);
    Operand& rival = operands.emplace_back(strided);
    rival.access = Access::kAddress;
    rival.per_element = false;
    rival.is_implied = true;
  }
  return copies_after;
}

Operand Builder::packed_to_reshape(const Operand& buffer, const Statement& statement) {
  const std::string title = title_of(statement);
  Declaration scope(recording_.sizes, recording_.slots, {}, title, values_);
  if (buffer.spacing == Spacing::kEither) {
    scope.fail(RP_ERROR_STATE, "the strides of ", scope.name(buffer),
               " depend on a loop, a branch or a step, so reshaping it may or may not copy; ",
               "copy it first");
  }
  const Operand room = room_to_pack(buffer, scope);
  add_packing_copy(room, buffer, recording_.sizes.stages());
  return room;
}

}  // namespace reprise
