#include "record/direct.h"

#include "graph/builder.h"
#include "graph/hash_map.h"
#include "record/reservations.h"
#include "replay/replayer.h"

namespace reprise {
namespace {

class DirectCall {
 public:
  explicit DirectCall(std::optional<size_t> number) : builder_(Builder::for_direct_call(number)) {}

  Results run(const Executor& executor, const OpKind& op, std::span<const Argument> args,
              const std::string& label) {
    Statement statement{op, ValueIds(args.size()), label};
    // Inputs come before all other values.
    for (size_t i = 0; i < args.size(); ++i) {
      if (args[i].value.kind != RP_KIND_BUFFER) continue;
      statement.args[i] = take_with_targets(args[i].buffer(), name_of(args[i], i, &op));
    }
    for (size_t i = 0; i < args.size(); ++i) {
      if (args[i].value.kind != RP_KIND_BUFFER) statement.args[i] = literal(args[i].value);
    }
    const ValueId first = builder_.add(std::move(statement));
    for (ValueId id = first; id < builder_.value_count(); ++id) {
      if (builder_.value(id).is_buffer()) builder_.add_output({}, id);
    }
    return replay(executor);
  }

 private:
  // Buffers over the very same range share a slot, which is what lets an op work in place.
  ValueId take(Buffer& buffer, std::string name) {
    Statement statement{direct_input(std::move(name), buffer)};
    std::vector<ValueId>& candidates = by_address_[buffer.data()];
    const auto same = std::ranges::find_if(candidates, [&](ValueId input) {
      return buffer.width() > 0 && buffer.is_alias_of(*from_handle(inputs_[input].as.buffer));
    });
    if (same == candidates.end()) {
      candidates.push_back(static_cast<ValueId>(inputs_.size()));
      slot_buffers_.push_back(&buffer);
    } else {
      statement.args = {*same};
    }
    inputs_.push_back(value_of(buffer));
    const ValueId id = builder_.add(std::move(statement));
    if (auto packing = buffer.packing()) builder_.set_packing(builder_.value(id).slot, packing);
    return id;
  }

  // An aggregate lists all that it reaches, so one inside it need only be marked as an aggregate.
  ValueId take_with_targets(Buffer& buffer, const std::string& name) {
    const ValueId id = take(buffer, name);
    if (!buffer.holds_addresses()) return id;
    for (const Target& target : buffer.targets()) {
      const ValueId target_id = take(*target.buffer, "a buffer that " + name + " addresses");
      builder_.add_target(id, target_id, target.is_mutable);
      if (target.buffer->holds_addresses()) builder_.add_target(target_id, target_id, false);
    }
    return id;
  }

  ValueId literal(const rp_value& value) {
    if (value.kind == RP_KIND_NONE) return kAbsentValue;
    if (value.kind == RP_KIND_NEW) return kNewValue;
    return builder_.add({literal_of(value)});
  }

  Results replay(const Executor& executor) {
    const Recording& recording = builder_.recording();
    for (size_t slot = 0; Reservations::any() && slot < slot_buffers_.size(); ++slot) {
      if (recording.slots[slot].written)
        Reservations::check_write(*slot_buffers_[slot], executor.queue);
    }
    const Plan plan = plan_direct(recording, executor);
    const Prepared prepared(plan, executor, {});
    absl::InlinedVector<rp_buffer*, 2> outputs(recording.outputs.size());
    Results results(outputs.size());
    try {
      Replayer(recording, prepared, /*reused=*/false)
          .run(executor, inputs_, nullptr, outputs.data());
    } catch (const Error& error) {
      throw with_title(error, recording.ops[issued_op(recording)].title);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      results[i] = BufferRef::adopt(from_handle(outputs[i]));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      keep_targets(recording.slots[recording.outputs[i].value.slot], *results[i]);
    }
    return results;
  }

  void keep_targets(const Slot& slot, Buffer& aggregate) const {
    if (slot.targets.empty()) return;
    std::vector<Target> targets;
    targets.reserve(slot.targets.size());
    for (const Operand& target : slot.targets) {
      targets.push_back({BufferRef::share(*slot_buffers_[target.slot]), writes(target.access)});
    }
    aggregate.set_targets(std::move(targets));
  }

  Builder builder_;
  absl::InlinedVector<rp_value, 8> inputs_;
  absl::InlinedVector<Buffer*, 8> slot_buffers_;
  HashMap<const std::byte*, std::vector<ValueId>> by_address_;
};

}  // namespace

Plan plan_direct(const Recording& recording, const Executor& executor) {
  const OpKind& op = recording.ops[issued_op(recording)].kind;
  const auto* call = std::get_if<Call>(&op);
  const bool inputs_overlap =
      std::holds_alternative<Copy>(op) || (call != nullptr && call->site->may_overlap);
  return make_plan(recording, executor.device.backend(), {RP_PASS_ALL, inputs_overlap});
}

Error with_title(const Error& error, const std::string& title) {
  if (std::string_view(error.what()).starts_with(title)) return error;
  return {error.status(), title + ": " + error.what(), error.cause()};
}

Results run_direct(const Executor& executor, const OpKind& op, std::span<const Argument> args,
                   const std::string& label, std::optional<size_t> number) {
  return DirectCall(number).run(executor, op, args, label);
}

}  // namespace reprise
