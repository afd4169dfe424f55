// A recording in progress: turns the caller's buffers, scalars and sizes into the builder's values.
#pragma once

#include <span>

#include "graph/builder.h"
#include "graph/hash_map.h"
#include "graph/stand_in.h"
#include "record/argument.h"
#include "record/direct_plans.h"
#include "record/identity_map.h"
#include "record/owned_value.h"
#include "record/reservations.h"

namespace reprise {

// It holds no temporary, so they are freed as they would be in a direct run.
class Recorder {
 public:
  // `queue` is that of its stream.
  explicit Recorder(const Queue& queue);

  // Returns the value as it tracks it.
  rp_value add_input(const rp_input& input, bool is_shared);

  // Returns the first result.
  ValueId add(Action action, std::span<const Argument> args, const std::string& label = {});

  // Those of a statement that was added, with its buffers named as the recording knows them.
  Arguments renamed(Arguments args) const;

  // As add(), for the first and the last op of a region.
  ValueId begin_region(Action action, std::span<const Argument> args, const std::string& label);
  ValueId end_region(Action action, std::span<const Argument> args, const std::string& label);
  // The real values that the latest outermost region used.
  HashMap<ValueId, OwnedValue> take_outer_values() { return std::exchange(outer_values_, {}); }

  // Unless it `is_new`, the buffer is a view of memory that is tracked already.
  void track(Buffer& buffer, ValueId id, bool is_new = true);
  rp_size stand_in(ValueId id) const { return {0, epoch_ << 32 | kStandInOrigin | id}; }
  rp_size tracked(int64_t bits, ValueId id) const { return {bits, epoch_ << 32 | id}; }

  // Whether the buffer is unknown, or is a constant that calls may have written during a pause. Any
  // other gives what a direct run would.
  bool may_lack_contents(Buffer& buffer) const;
  // From here on the buffer stands for these contents.
  void capture(Buffer& buffer, const Constant& contents, bool may_change);
  void pause();
  void resume() { reservations_.set_paused(false); }
  // Constants with equal contents are one value.
  ValueId add_constant(const Constant& constant);

  // `what` names the value in the error that an unknown one gets.
  const Operand& operand(const rp_value& value, const std::string& what);
  bool depends_on_data(const rp_value& number, const std::string& what);
  const Recording& recording() const { return builder_.recording(); }
  ValueId value_count() const { return builder_.value_count(); }
  const Operand& value(ValueId id) const { return builder_.value(id); }
  size_t last_op() const { return issued_op(builder_.recording()); }
  // For running its ops. They go with it, as a kernel of a nested replay may have no handle.
  DirectPlans& plans() { return plans_; }

  Recording finish(std::span<const rp_output> outputs, const rp_freeze_options& options) &&;

 private:
  ValueId find(const rp_value& value, absl::FunctionRef<std::string()> what);

  Statement statement_of(Action action, std::span<const Argument> args, const std::string& label);
  void keep_if_real(rp_value value, ValueId id);

  const uint64_t epoch_;
  Builder builder_ = Builder::taking_late_inputs();
  Reservations reservations_;
  DirectPlans plans_;
  IdentityMap<ValueId> buffers_;
  HashMap<uint64_t, ValueId> inputs_;
  HashMap<std::tuple<std::string_view, Type, bool, std::vector<int64_t>>, ValueId> constants_;
  // For each captured buffer, the last value of `pauses_` at which its contents were known to hold.
  HashMap<uint64_t, int64_t> captured_;
  int64_t pauses_ = 0;
  HashMap<std::tuple<Kind, Type, int64_t>, ValueId> literals_;
  // Set while a region has not ended.
  std::optional<Builder::Mark> region_start_;
  HashMap<ValueId, OwnedValue> outer_values_;
};

}  // namespace reprise
