#include "record/reissue.h"

#include <algorithm>

namespace reprise {
namespace {

class Reissuer {
 public:
  // It issues the statements from `first` on. `given` has the inputs, and any other values that
  // those take but may not make.
  Reissuer(Stream& stream, const Recording& recording, size_t first,
           const HashMap<ValueId, OwnedValue>& given, const std::string& label)
      : stream_(stream), recording_(recording), given_(given), label_(label) {
    for (size_t i = first; i < recording.statements.size(); ++i) {
      for (const ValueId id : recording.statements[i].args) last_use_[id] = i;
    }
    for (const Output& output : recording.outputs) last_use_[output.id] = SIZE_MAX;
  }

  void run(size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      begin_statement(i);
      const Statement& statement = *statement_;
      const size_t at = i;
      if (const Region* region = region_at(i)) {
        run(*region);
        i = region->statements[Region::kEnd];
      } else {
        std::visit([&](const auto& action) { issue(action); }, statement.action);
      }
      for (const ValueId id : statement.args) {
        if (id >= first_of_trip_ && last_use_[id] == at) values_.erase(id);
      }
    }
  }

  OwnedValues run(const Region& region) {
    OwnedValues results = region.is_loop ? run_loop(region) : run_branches(region);
    define(region.statements[Region::kEnd], results);
    return results;
  }

  void begin_statement(size_t index) {
    statement_ = &recording_.statements[index];
    next_ = recording_.first_results[index];
    const Action& action = statement_->action;
    if (std::holds_alternative<OpKind>(action) || std::holds_alternative<Guard>(action)) {
      stream_.set_label(statement_->label.empty() ? label_ : statement_->label);
    }
  }

  const OwnedValue& value(ValueId id) const {
    const auto found = values_.find(id);
    return found != values_.end() ? found->second : given_.at(id);
  }

 private:
  const Region* region_at(size_t statement) const {
    const auto begin = [](const Region& region) { return region.statements[Region::kBegin]; };
    const auto found = std::ranges::lower_bound(recording_.regions, statement, {}, begin);
    return found != recording_.regions.end() && begin(*found) == statement ? &*found : nullptr;
  }

  void define(size_t statement, const OwnedValues& results) {
    next_ = recording_.first_results[statement];
    for (const OwnedValue& result : results) yield(result);
  }

  // Runs what follows one of the region's ops, and returns the arguments of the next.
  OwnedValues run_part(const Region& region, int part) {
    const uint32_t end = region.statements[part + 1];
    run(region.statements[part] + 1, end);
    OwnedValues results;
    for (const ValueId id : recording_.statements[end].args) results.push_back(value(id));
    return results;
  }

  OwnedValues run_loop(const Region& region) {
    const uint32_t begin = region.statements[Region::kBegin];
    const auto& loop = std::get<BeginLoop>(std::get<OpKind>(statement_->action));
    const auto predicate = [&](const OwnedValues& state) {
      define(begin, state);
      return run_part(region, Region::kBegin);
    };
    const auto body = [&](const OwnedValues& state) {
      if (loop.is_counted) define(begin, state);
      return run_part(region, Region::kMiddle);
    };
    LoopCall call{loop.is_counted, size(0), {}, {}, predicate, body};
    for (size_t i = 0; i < loop.state.size(); ++i) {
      call.initial.emplace_back(arg(1 + i));
      call.bounds.push_back(arg(1 + loop.state.size() + i));
    }
    const ValueId outer = std::exchange(first_of_trip_, recording_.first_results[begin]);
    OwnedValues results = stream_.loop(call);
    first_of_trip_ = outer;
    return results;
  }

  OwnedValues run_branches(const Region& region) {
    return stream_.branch(
        OwnedValue(arg(0)), [&](const OwnedValues&) { return run_part(region, Region::kBegin); },
        [&](const OwnedValues&) { return run_part(region, Region::kMiddle); });
  }

  rp_value arg(size_t index) const {
    const ValueId id = statement_->args[index];
    if (id < kNewValue) return value(id).get();
    return {.kind = id == kNewValue ? RP_KIND_NEW : RP_KIND_NONE};
  }

  rp_size size(size_t index) const { return arg(index).as.size; }
  Buffer& buffer(size_t index) const { return *from_handle(arg(index).as.buffer); }

  void yield(OwnedValue value) { values_[next_++] = std::move(value); }
  void yield(BufferRef buffer) { yield(OwnedValue(std::move(buffer))); }
  void yield(const rp_value& number) { yield(OwnedValue(number)); }
  void yield(rp_size size) { yield(rp_value_size(size)); }

  void issue(const OpKind& op) {
    if (std::holds_alternative<ReadCount>(op)) {
      return yield(stream_.size_from_element(buffer(0), size(1), size(2)));
    }
    Arguments args;
    for (size_t i = 0; i < statement_->args.size(); ++i) args.push_back({arg(i)});
    for (BufferRef& result : stream_.issue(op, args)) yield(std::move(result));
  }

  void issue(const TakeInput&) {}

  void issue(const Literal& literal) {
    yield(rp_value{static_cast<rp_kind>(literal.kind),
                   static_cast<rp_type>(literal.type),
                   {.size = rp_size_constant(literal.bits)}});
  }

  void issue(const Constant& constant) {
    if (stream_.is_recording()) yield(stream_.constant(constant));
  }

  void issue(const Width&) { yield(stream_.width(buffer(0))); }
  void issue(const Arithmetic& action) {
    const size_t count = statement_->args.size();
    const rp_value operands[] = {arg(0), arg(count - 1)};
    yield(stream_.compute(action, {operands, count}));
  }
  void issue(const Guard& guard) { stream_.guard(guard, arg(0), arg(1)); }
  void issue(const Create& create) { yield(stream_.create(create.type, size(0))); }
  void issue(const View&) { yield(stream_.view(buffer(0), size(1), size(2))); }
  void issue(const Rearrange& change) {
    absl::InlinedVector<rp_size, kMaxRank> sizes;
    for (size_t i = 1; i < statement_->args.size(); ++i) sizes.push_back(size(i));
    yield(stream_.rearrange(change, buffer(0), sizes));
  }
  void issue(const Measure& what) {
    std::array<rp_size, kMaxRank> sizes{};
    stream_.measure(buffer(0), what, sizes.data());
    for (const rp_size size : std::span(sizes).first(buffer(0).rank())) yield(size);
  }

  Stream& stream_;
  const Recording& recording_;
  const HashMap<ValueId, OwnedValue>& given_;
  const std::string& label_;
  const Statement* statement_ = nullptr;
  // The number of its next result.
  ValueId next_ = 0;
  // The innermost loop needs the values before this one again on its next trip.
  ValueId first_of_trip_ = 0;
  HashMap<ValueId, OwnedValue> values_;
  HashMap<ValueId, size_t> last_use_;
};

}  // namespace

std::vector<BufferRef> reissue(Stream& stream, const Recording& recording,
                               std::span<const rp_value> inputs, const std::string& label) {
  HashMap<ValueId, OwnedValue> given;
  for (const rp_value& input : inputs) given.emplace(given.size(), input);
  Reissuer reissuer(stream, recording, 0, given, label);
  reissuer.run(0, recording.statements.size());
  std::vector<BufferRef> outputs;
  outputs.reserve(recording.outputs.size());
  for (const Output& output : recording.outputs) {
    outputs.push_back(BufferRef::share(reissuer.value(output.id).buffer()));
  }
  return outputs;
}

OwnedValues run_last_region(Stream& stream, const Recording& recording,
                            const HashMap<ValueId, OwnedValue>& outer_values) {
  const Region& region = recording.regions[recording.ops.back().region];
  const uint32_t begin = region.statements[Region::kBegin];
  const std::string no_label;
  Reissuer reissuer(stream, recording, begin, outer_values, no_label);
  reissuer.begin_statement(begin);
  return reissuer.run(region);
}

}  // namespace reprise
