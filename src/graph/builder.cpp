#include "graph/builder.h"

#include "graph/aliases.h"
#include "graph/arithmetic.h"
#include "graph/limits.h"
#include "graph/region_builder.h"
#include "graph/views.h"

namespace reprise {
namespace {

void define(const Guard& guard, const std::string& label, Declaration& scope, Sizes& sizes) {
  scope.expect_args(2);
  const Operand a = scope.number(0, "the left side");
  const Operand b = scope.number(1, "the right side");
  const auto wording = [&] {
    const std::string where = place_of(label);
    if (guard.cause == Guard::Cause::kRead) {
      return Failure(RP_ERROR_GUARD, sizes.text(a.size), " was read as ", Blank::kSecond, where,
                     ", now ", Blank::kFirst)
          .showing(a.type)
          .because(RP_CAUSE_ASSUMPTION);
    }
    const bool is_required = guard.cause == Guard::Cause::kRequired;
    return Failure(RP_ERROR_GUARD, sizes.text(a.size), " ", symbol_of(guard.op), " ",
                   sizes.text(b.size), is_required ? " is required" : " held when compared", where,
                   ", but the sides are now ", Blank::kFirst, " and ", Blank::kSecond)
        .because(is_required ? RP_CAUSE_OTHER : RP_CAUSE_ASSUMPTION);
  };
  if (guard.cause == Guard::Cause::kRequired)
    return scope.require(guard.op, a.size, b.size, wording);
  sizes.assume(guard.op, a.size, b.size, [&] {
    Failure failure = wording();
    failure.prepend(scope.title() + ": ");
    return failure;
  });
}

void check_room(size_t count, size_t limit, const char* what) {
  if (count >= limit) fail(RP_ERROR_LIMIT, "a recording has at most ", limit, " ", what);
}

}  // namespace

std::string place_of(const std::string& label) {
  if (label.empty()) return "";
  const size_t last = label.find_last_not_of("0123456789");
  const bool is_line = last < label.size() - 1 && label[last] == ':';
  return is_line ? " at " + label : " at \"" + label + "\"";
}

Builder Builder::for_direct_call(std::optional<size_t> number) {
  Builder builder;
  builder.direct_ = true;
  builder.first_number_ = number;
  builder.values_.reserve(8);
  builder.recording_.inputs.reserve(8);
  return builder;
}

Builder Builder::taking_late_inputs() {
  Builder builder;
  builder.takes_late_inputs_ = true;
  return builder;
}

std::string Builder::title_of(const Statement& statement, size_t ops_before) const {
  const size_t number = first_number_.value_or(0) + recording_.ops.size() + ops_before;
  const auto before_op = [&](const char* what) {
    return absl::StrCat(what, " before op ", number);
  };
  const auto op_title = [&](const OpKind& kind) {
    return std::visit(
        [&](const auto& op) {
          absl::string_view detail = statement.label;
          if constexpr (requires { op.kernel; }) {
            if (detail.empty()) detail = op.kernel->name();
          }
          if constexpr (requires { op.site; }) {
            if (detail.empty()) detail = op.site->name;
          }
          const char* const space = detail.empty() ? "" : " ";
          return first_number_ ? absl::StrCat("op ", number, " (", op.kName, space, detail, ")")
                               : absl::StrCat(op.kName, space, detail);
        },
        kind);
  };
  return std::visit(Overloaded{op_title, [&](const Guard&) { return before_op("guard"); },
                               [&](const Arithmetic& arithmetic) {
                                 return before_op(is_scalar_op(arithmetic.op) ? "scalar" : "size");
                               },
                               [&](const Create&) { return before_op("the buffer created"); },
                               [&](const View&) { return before_op("view"); },
                               [&](const Rearrange&) { return before_op("view"); },
                               [](const auto&) { return std::string("value"); }},
                    statement.action);
}

void Builder::check_name(const std::string& name, const char* what, HashSet<std::string>& used) {
  if (direct_) return;
  limits::check_name(name);
  if (name.empty()) fail(RP_ERROR_ARGUMENT, "an ", what, " has an empty name");
  if (!used.insert(name).second) fail(RP_ERROR_ARGUMENT, "two ", what, "s are named ", name);
}

Operand Builder::resolve(ValueId id) const {
  if (id == kAbsentValue) return {.kind = Kind::kAbsent};
  if (id == kNewValue) return {.kind = Kind::kNew};
  if (id >= values_.size()) fail(RP_ERROR_ARGUMENT, "value ", id, " is used before it is defined");
  if (id < value_scopes_.size() && !recording_.sizes.is_open(value_scopes_[id])) {
    const Operand& value = values_[id];
    fail(RP_ERROR_STATE, value.is_buffer() ? name_of(value, recording_.slots) : name_of(value.kind),
         " was made inside a loop or a branch and is used after it; return it from there");
  }
  return values_[id];
}

SlotId Builder::first_slot_of_trip() const {
  SlotId first = 0;
  for (const uint32_t open : open_) {
    if (recording_.regions[open].is_loop) first = recording_.regions[open].first_slot;
  }
  return first;
}

void Builder::add_op(const OpKind& kind, Declaration& scope, std::string& title) {
  scope.declared.operands.reserve(scope.arg_count());
  scope.first_slot_of_trip = first_slot_of_trip();
  const uint32_t stage = recording_.sizes.stages();
  uint32_t region = open_region();
  std::vector<std::pair<Operand, Operand>> copies_after;
  std::visit(
      [&]<class T>(const T& op) {
        if constexpr (ControlOp<T>) {
          region = RegionBuilder(recording_, open_, scope).declare(op);
        } else {
          if constexpr (!requires { T::kTakesRecords; }) scope.refuse_records();
          op.declare(scope);
        }
      },
      kind);
  if (!scope.declared.is_control) copies_after = pack_operands(scope, stage);
  std::ranges::move(scope.open_structs, std::back_inserter(recording_.open_structs));
  push_op({std::move(scope.declared), kind, std::move(title), stage, region});
  for (const auto& [out, in] : copies_after) add_packing_copy(out, in, recording_.sizes.stages());
}

void Builder::push_op(Op op) {
  check_room(recording_.ops.size(), limits::kOps, "ops");
  for (const Operand& operand : op.operands) {
    if (writes(operand.access)) recording_.slots[operand.slot].written = true;
  }
  const uint32_t region = op.region;
  op.statement = static_cast<uint32_t>(recording_.statements.size());
  recording_.ops.push_back(std::move(op));

  if (recording_.regions.empty() || !open_.empty()) return;
  region != kNone ? resolve_region(recording_, region)
                  : resolve_op(recording_, recording_.ops.back());
}

Operand Builder::input_axes(const TakeInput& input, Operand buffer, Declaration& scope) {
  const bool is_strided = input.strides != Strides::kContiguous;
  if (input.rank == kAnyRank || (input.rank == 1 && !is_strided)) return buffer;
  const auto leaf = [&](const char* what, size_t axis, bool never_negative) {
    recording_.sizes.charge(input.name.size());
    return recording_.sizes.input(absl::StrCat(what, "(", input.name, ")[", axis, "]"),
                                  never_negative);
  };
  Extents extents;
  for (size_t k = 0; k < input.rank; ++k) {
    extents.push_back(input.rank == 1 ? buffer.size : leaf("shape", k, true));
  }
  Arrangement<ExprId> arrangement = Arranger(scope).contiguous(extents, buffer.size);
  arrangement.is_strided = is_strided;
  for (size_t k = 0; is_strided && k < input.rank; ++k) {
    if (k + 1 < input.rank || input.strides == Strides::kAny) {
      arrangement.axes[k].stride = leaf("strides", k, false);
    }
  }
  return scope.arranged(buffer, arrangement);
}

void Builder::define(const TakeInput& input, const Statement& statement, Declaration& scope) {
  check_room(recording_.inputs.size(), limits::kInputs, "inputs");
  check_name(input.name, "input", input_names_);
  // So input i is value i.
  if (values_.size() != recording_.inputs.size()) {
    if (!takes_late_inputs_) scope.fail(RP_ERROR_STATE, "inputs come first");
    has_late_inputs_ = true;
  }

  Input added{input.name, {.type = input.type, .kind = input.kind}, kNone, input.rank};
  if (!statement.args.empty()) {
    scope.expect_args(1);
    added.value = scope.buffer(0, "the same input", input.type);
    added.same_as = statement.args[0];
    if (added.same_as < recording_.inputs.size())
      added.rank = recording_.inputs[added.same_as].rank;
  } else if (input.kind == Kind::kBuffer) {
    added.value.slot = static_cast<SlotId>(recording_.slots.size());
    added.value.size =
        input.rank == 0 ? kOne : recording_.sizes.input("width(" + input.name + ")", true);
    added.value = input_axes(input, added.value, scope);
    recording_.slots.push_back({Slot::Origin::kInput, input.type, added.value.size, input.name});
    if (input.type == Type::kU8 && !direct_) {
      set_packing(added.value.slot,
                  std::make_shared<const Packing>(Packing{.input = recording_.inputs.size()}));
    }
  } else {
    added.value.size = recording_.sizes.input(input.name, false);
  }
  scope.yield(added.value);
  recording_.inputs.push_back(std::move(added));
}

void Builder::define(const Constant& constant, Declaration& scope) {
  const auto bytes = static_cast<int64_t>(constant.bytes->size());
  if (bytes % size_of(constant.type) != 0) {
    scope.fail(RP_ERROR_ARGUMENT, "a constant ends inside an element");
  }
  const ExprId width = scope.constant(bytes / size_of(constant.type));
  Arrangement<ExprId> shape{kZero, width, {{width, kOne}}};
  if (constant.is_shaped) {
    Extents extents;
    for (const int64_t extent : constant.extents) extents.push_back(scope.constant(extent));
    shape = Arranger(scope).apply({Rearrange::How::kReshape}, shape, extents);
  }
  Slot& slot = scope.slot(scope.new_buffer(constant.type, width, scope.arranged({}, shape).axes));
  slot.origin = Slot::Origin::kConstant;
  slot.name = absl::StrCat("constant ", constant_count_++);
  slot.bytes = constant.bytes;
}

ValueId Builder::add(Statement statement) {
  check_room(recording_.statements.size(), limits::kStatements, "ops, views and sizes");
  limits::check_name(statement.label);
  absl::InlinedVector<Operand, 8> args;
  args.reserve(statement.args.size());
  for (const ValueId id : statement.args) args.push_back(resolve(id));

  const ValueId first_result = value_count();
  size_t packs = 0;
  if (std::ranges::any_of(args, &Operand::is_strided)) [[unlikely]] {
    if (args[0].is_strided() && reshapes(statement.action, rank_of(args[0], recording_.sizes))) {
      args[0] = packed_to_reshape(args[0], statement);
    }
    packs = count_packs(statement, args);
  }
  std::string title = title_of(statement, packs);
  Declaration scope(recording_.sizes, recording_.slots, args, title, values_);
  std::visit(
      Overloaded{[&](const OpKind& kind) { add_op(kind, scope, title); },
                 [&](const TakeInput& input) { define(input, statement, scope); },
                 [&](const Constant& constant) { define(constant, scope); },
                 [&](const Guard& guard) {
                   reprise::define(guard, statement.label, scope, recording_.sizes);
                 },
                 [&](const View& view) { define_view(view, scope); },
                 [&](const Rearrange& change) { define_view(change, scope); },
                 [&](const Measure& measure) { define_axes(measure, scope); },
                 [&](const Literal& literal) {
                   scope.yield({.type = literal.type,
                                .kind = literal.kind,
                                .size = scope.constant(literal.bits)});
                 },
                 [&](const Width&) {
                   scope.expect_args(1);
                   scope.yield({.kind = Kind::kSize, .size = scope.buffer(0, "the buffer").size});
                 },
                 [&](const Arithmetic& arithmetic) { define_arithmetic(arithmetic, scope); },
                 [&](const Create& create) {
                   scope.expect_args(1);
                   const ExprId width = scope.size(0, "the width");
                   scope.require_not_negative(width, "the width");
                   scope.slot(scope.new_buffer(create.type, width)).name = title;
                 }},
      statement.action);
  const bool lasts = std::holds_alternative<TakeInput>(statement.action) ||
                     std::holds_alternative<Literal>(statement.action) ||
                     std::holds_alternative<Constant>(statement.action);
  if (!open_.empty() && !lasts) {
    check_room(values_.size(), limits::kStatements, "values");
    value_scopes_.resize(first_result);
    value_scopes_.resize(values_.size(), recording_.sizes.scope());
  }
  recording_.statements.push_back(std::move(statement));
  recording_.first_results.push_back(first_result);
  return first_result;
}

Builder::Mark Builder::mark() const {
  return {recording_.statements.size(),   values_.size(),        recording_.inputs.size(),
          recording_.slots.size(),        recording_.ops.size(), recording_.regions.size(),
          recording_.open_structs.size(), constant_count_,       open_.size(),
          recording_.sizes.mark()};
}

void Builder::roll_back(const Mark& mark) {
  const auto cut = [](auto& items, size_t size) {
    while (items.size() > size) items.pop_back();
  };
  for (const Input& input : std::span(recording_.inputs).subspan(mark.inputs)) {
    input_names_.erase(input.name);
  }
  cut(recording_.statements, mark.statements);
  cut(recording_.first_results, mark.statements);
  cut(recording_.inputs, mark.inputs);
  cut(recording_.slots, mark.slots);
  cut(recording_.ops, mark.ops);
  cut(recording_.regions, mark.regions);
  cut(recording_.open_structs, mark.open_structs);
  cut(values_, mark.values);
  cut(value_scopes_, mark.values);
  cut(open_, mark.depth);
  constant_count_ = mark.constants;
  recording_.sizes.roll_back(mark.sizes);
}

void Builder::check_ended() const {
  if (open_.empty()) return;
  fail(RP_ERROR_STATE, recording_.ops[innermost().ops[Region::kBegin]].title, " has not ended");
}

Recording Builder::finish() && {
  check_ended();
  for (size_t id = 0; !recording_.regions.empty() && id < recording_.slots.size(); ++id) {
    const Slot& carried = recording_.slots[id];
    for (const SlotId root : carried.roots) {
      recording_.slots[root].is_reshaped |= carried.is_reshaped;
      recording_.slots[root].shows_strides |= carried.shows_strides;
      recording_.slots[root].alignment =
          std::max(recording_.slots[root].alignment, carried.alignment);
    }
  }
  return std::move(recording_);
}

void Builder::add_output(std::string name, ValueId id) {
  check_ended();
  check_room(recording_.outputs.size(), limits::kOutputs, "outputs");
  check_name(name, "output", output_names_);
  const Operand value = resolve(id);
  if (!value.is_buffer()) fail(RP_ERROR_TYPE, "output ", name, " is not a buffer");
  const Slot& slot = recording_.slots[value.slot];
  if (!slot.targets.empty() && !direct_) {
    fail(RP_ERROR_STATE, "output ", name, " holds addresses, which cannot leave a recording");
  }
  if (slot.origin == Slot::Origin::kTemporary && !slot.written && slot.width != kZero) {
    fail(RP_ERROR_STATE, "output ", name, " is ", slot.name, ", which nothing has written");
  }
  // Outputs belong to the caller, who must get hold of neither the recording's own copy nor
  // scratch.
  if (slot.origin == Slot::Origin::kConstant || slot.origin == Slot::Origin::kCarried) {
    const auto [copy, is_new] = output_copies_.try_emplace(id);
    if (is_new || slot.origin == Slot::Origin::kConstant)
      copy->second = add({OpKind(Copy{}), {kNewValue, id}});
    id = copy->second;
  }
  recording_.outputs.push_back({std::move(name), id, values_[id]});
}

void Builder::set_metadata(std::string text) {
  if (text.size() > limits::kMetadataBytes) {
    fail(RP_ERROR_LIMIT, "a recording's metadata has at most ", limits::kMetadataBytes, " bytes");
  }
  recording_.metadata = std::move(text);
}

void Builder::add_target(ValueId aggregate, ValueId target, bool is_mutable) {
  Operand operand = values_[target];
  operand.access = is_mutable ? Access::kScatter : Access::kRead;
  add_targets({&operand, 1}, recording_.slots[values_[aggregate].slot].targets);
}

}  // namespace reprise
