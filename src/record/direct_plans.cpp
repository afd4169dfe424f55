#include "record/direct_plans.h"

#include <cstring>
#include <mutex>

#include <absl/strings/str_replace.h>

#include "graph/builder.h"
#include "graph/hash_map.h"
#include "record/reservations.h"
#include "replay/profile/profiler.h"
#include "replay/replayer.h"

namespace reprise {
namespace {

struct OpCall {
  const OpKind& op;
  std::span<const Argument> args;
  const std::string& label;
  const DirectPlans::Recorded* recorded;

  // Each op of a recording has its own number and names. Such ops share a plan whose messages have
  // blanks for them.
  bool has_blanks() const { return recorded != nullptr; }
  std::string title() const {
    return Builder::for_direct_call(has_blanks() ? std::optional(recorded->number) : std::nullopt)
        .title_of({op, {}, label});
  }
};

constexpr const char* kBlankLabel = "\1";
std::string blank_name(size_t arg) { return absl::StrCat("\2", arg, "\2"); }

bool is_input(const Argument& arg) {
  return arg.value.kind != RP_KIND_NONE && arg.value.kind != RP_KIND_NEW;
}

// The first argument over the very same range as a buffer, which may be that buffer.
size_t first_alias(std::span<const Argument> args, size_t index) {
  Buffer& buffer = args[index].buffer();
  for (size_t i = 0; buffer.width() > 0 && i < index; ++i) {
    if (args[i].value.kind == RP_KIND_BUFFER && buffer.is_alias_of(args[i].buffer())) return i;
  }
  return index;
}

// Such a call wrote nothing, so it can be made again.
bool is_refusal(const Error& error) {
  const rp_status status = error.status();
  return status == RP_ERROR_ARGUMENT || status == RP_ERROR_TYPE || status == RP_ERROR_GUARD ||
         status == RP_ERROR_OVERFLOW || status == RP_ERROR_LIMIT;
}

// A call's form, as bytes.
class Form {
 public:
  explicit Form(const OpCall& call) : has_data_(std::holds_alternative<Upload>(call.op)) {
    put(static_cast<uint16_t>(call.op.index()));
    std::visit(
        [&](const auto& op) {
          if constexpr (requires { op.attributes(*this, op); }) op.attributes(*this, op);
        },
        call.op);
    if (!call.has_blanks()) put_text(call.label);
    for (size_t i = 0; i < call.args.size() && !is_rare_; ++i) {
      put_argument(call.args, i);
      if (!call.has_blanks()) put_text(call.args[i].name);
    }
  }

  // It depends on data of the call's own, such as the bytes of an upload, or is very long.
  bool is_rare() const { return is_rare_; }
  std::string_view key() const { return {bytes_, size_}; }
  const KernelBase* launched() const { return kernel_; }

  // See graph/attributes.h.
  void number(const char*, auto value) { put(value); }
  void flag(const char*, bool value) { put(value); }
  void choice(const char*, auto value, auto, auto) { put(value); }
  void text(const char*, std::string_view value, size_t) { put_text(value); }
  void bytes(const char*, const auto&) { is_rare_ = true; }
  void list(const char*, const auto&, size_t) { is_rare_ = true; }
  void blob(const char*, const Bytes& bytes) {
    is_rare_ |= has_data_;
    put_text(*bytes);
  }
  // The plan holds the kernel, so no other gets its address.
  void kernel(const char*, const auto& kernel) {
    kernel_ = kernel.get();
    put(reinterpret_cast<uintptr_t>(kernel_));
  }

 private:
  void put_argument(std::span<const Argument> args, size_t index) {
    const rp_value& value = args[index].value;
    put(static_cast<uint8_t>(value.kind));
    if (value.kind == RP_KIND_SCALAR) put(static_cast<uint8_t>(value.type));
    if (value.kind != RP_KIND_BUFFER) return;
    Buffer& buffer = args[index].buffer();
    is_rare_ |= buffer.holds_addresses() || buffer.packing() != nullptr;
    put(buffer.type());
    put(static_cast<uint8_t>(buffer.rank() | static_cast<size_t>(buffer.strides()) << 4));
    put(static_cast<uint16_t>(first_alias(args, index)));
  }

  void put_text(std::string_view text) {
    put(static_cast<uint16_t>(text.size()));
    if (!text.empty()) append(text.data(), text.size());
  }

  void put(auto value) { append(&value, sizeof(value)); }

  void append(const void* data, size_t size) {
    if (size > sizeof(bytes_) - size_) {
      is_rare_ = true;
      return;
    }
    std::memcpy(bytes_ + size_, data, size);
    size_ += size;
  }

  const bool has_data_;
  char bytes_[2048];
  size_t size_ = 0;
  const KernelBase* kernel_ = nullptr;
  bool is_rare_ = false;
};

Recording record_form(const OpCall& call) {
  Builder builder = Builder::for_direct_call(std::nullopt);
  Statement statement{call.op, {}, call.has_blanks() ? kBlankLabel : call.label};
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Argument& arg = call.args[i];
    if (!is_input(arg)) {
      statement.args.push_back(arg.value.kind == RP_KIND_NEW ? kNewValue : kAbsentValue);
      continue;
    }
    const bool is_buffer = arg.value.kind == RP_KIND_BUFFER;
    std::string name = call.has_blanks() ? blank_name(i) : name_of(arg, i, &call.op);
    Statement input{is_buffer ? direct_input(std::move(name), arg.buffer())
                              : TakeInput{std::move(name), static_cast<Kind>(arg.value.kind),
                                          literal_of(arg.value).type}};
    if (const size_t first = is_buffer ? first_alias(call.args, i) : i; first != i) {
      input.args = {statement.args[first]};
    }
    statement.args.push_back(builder.add(std::move(input)));
  }
  for (ValueId id = builder.add(std::move(statement)); id < builder.value_count(); ++id) {
    if (builder.value(id).is_buffer()) builder.add_output({}, id);
  }
  return std::move(builder).finish();
}

// The plan of one form, with the state of its replays.
class FormPlan {
 public:
  FormPlan(const Form& form, const OpCall& call, const Executor& executor)
      : key(form.key()),
        kernel(form.launched()),
        recording_(record_form(call)),
        plan_(plan_direct(recording_, executor)),
        prepared_(plan_, executor, {}),
        replayer_(recording_, prepared_, /*reused=*/false) {}

  // Returns false, with nothing written, for a call that run_direct() has to make.
  bool run(const OpCall& call, const Executor& executor, Results& results) {
    // An error that comes after the call has returned could not get its blanks filled.
    const Op& op = recording_.ops[issued_op(recording_)];
    if (executor.defers_work && call.has_blanks() && (op.can_fault || op.count != kNone)) {
      return false;
    }
    inputs_.clear();
    for (const Argument& arg : call.args) {
      if (is_input(arg)) inputs_.push_back(arg.value);
    }
    if (plan_.writes_inputs && Reservations::any() && writes_reserved(executor)) return false;
    results.resize(outputs_.size());
    try {
      replayer_.run(executor, inputs_, nullptr, outputs_.data());
    } catch (const Error& error) {
      if (is_refusal(error)) return false;
      throw with_title(filled_in(error, call), call.title());
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      results[i] = BufferRef::adopt(from_handle(outputs_[i]));
    }
    return true;
  }

  const std::string key;
  const KernelBase* const kernel;

 private:
  bool writes_reserved(const Executor& executor) const {
    try {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!plan_.inputs[i].written) continue;
        Reservations::check_write(*from_handle(inputs_[i].as.buffer), executor.queue);
      }
      return false;
    } catch (const Error&) {
      return true;
    }
  }

  Error filled_in(const Error& error, const OpCall& call) const {
    if (!call.has_blanks()) return error;
    std::vector<std::pair<std::string, std::string>> words = {
        {recording_.ops[issued_op(recording_)].title, call.title()}};
    const Arguments args = call.recorded->renamed_args();
    for (size_t i = 0; i < args.size(); ++i) {
      words.emplace_back(blank_name(i), name_of(args[i], i, &call.op));
    }
    return {error.status(), absl::StrReplaceAll(error.what(), words), error.cause()};
  }

  const Recording recording_;
  const Plan plan_;
  const Prepared prepared_;
  Replayer replayer_;
  absl::InlinedVector<rp_value, 8> inputs_;
  absl::InlinedVector<rp_buffer*, 2> outputs_{recording_.outputs.size(), nullptr};
};

struct AllDirectPlans {
  std::mutex mutex;
  std::list<DirectPlans*> entries;
};

// Never destroyed: streams and kernels may be released by static destructors.
AllDirectPlans& all_direct_plans() {
  static AllDirectPlans& instance = *new AllDirectPlans;
  return instance;
}

}  // namespace

struct DirectPlans::Table {
  // Null for a call that its op's declaration refuses.
  FormPlan* plan_for(const Form& form, const OpCall& call, const Executor& executor) {
    if (const auto found = plans.find(form.key()); found != plans.end()) return found->second.get();
    if (plans.size() == kMostPlans) plans.clear();
    try {
      auto plan = std::make_unique<FormPlan>(form, call, executor);
      const std::string_view key = plan->key;
      return plans.emplace(key, std::move(plan)).first->second.get();
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      return nullptr;
    }
  }

  HashMap<std::string_view, std::unique_ptr<FormPlan>> plans;
};

// Has the table to itself, and puts it back unless another thread has asked for it meanwhile.
class DirectPlans::Lease {
 public:
  explicit Lease(std::atomic<Table*>& place)
      : place_(place), table_(owned(place.exchange(mark()))) {}
  Lease(const Lease&) = delete;
  ~Lease() {
    Table* expected = mark();
    if (place_.compare_exchange_strong(expected, table_.get())) std::ignore = table_.release();
  }

  Table& table() {
    if (table_ == nullptr) table_ = std::make_unique<Table>();
    return *table_;
  }

  // Takes the table. If it is on lease, this gives null, and the lease destroys it.
  static std::unique_ptr<Table> seize(std::atomic<Table*>& place) {
    return owned(place.exchange(nullptr));
  }

 private:
  static Table* mark() { return reinterpret_cast<Table*>(alignof(Table)); }
  static std::unique_ptr<Table> owned(Table* table) {
    return std::unique_ptr<Table>(table != mark() ? table : nullptr);
  }

  std::atomic<Table*>& place_;
  std::unique_ptr<Table> table_;
};

DirectPlans::DirectPlans() {
  const std::lock_guard lock(all_direct_plans().mutex);
  entry_ = all_direct_plans().entries.insert(all_direct_plans().entries.end(), this);
}

DirectPlans::~DirectPlans() {
  std::unique_ptr<Table> table;
  const std::lock_guard lock(all_direct_plans().mutex);
  all_direct_plans().entries.erase(entry_);
  table = Lease::seize(table_);
}

Results DirectPlans::run(const Executor& executor, const OpKind& op, std::span<const Argument> args,
                         const std::string& label, const Recorded* recorded) {
  const OpCall call{op, args, label, recorded};
  const Form form(call);
  // A profile takes its labels from the plan.
  if (!form.is_rare() && !(call.has_blanks() && profiling.load(std::memory_order_relaxed))) {
    Lease lease(table_);
    FormPlan* const plan = lease.table().plan_for(form, call, executor);
    if (Results results; plan != nullptr && plan->run(call, executor, results)) return results;
  }
  if (recorded == nullptr) return run_direct(executor, op, args, label, std::nullopt);
  return run_direct(executor, op, recorded->renamed_args(), label, recorded->number);
}

void DirectPlans::forget(const KernelBase& kernel) noexcept {
  const std::lock_guard lock(all_direct_plans().mutex);
  for (DirectPlans* each : all_direct_plans().entries) {
    std::unique_ptr<Table> table = Lease::seize(each->table_);
    if (table == nullptr) continue;
    std::erase_if(table->plans, [&](const auto& entry) { return entry.second->kernel == &kernel; });
    // Its thread may have started another table by now.
    Table* none = nullptr;
    if (each->table_.compare_exchange_strong(none, table.get())) std::ignore = table.release();
  }
}

void DirectPlans::forget_all() noexcept {
  const std::lock_guard lock(all_direct_plans().mutex);
  for (DirectPlans* each : all_direct_plans().entries) Lease::seize(each->table_);
}

}  // namespace reprise
