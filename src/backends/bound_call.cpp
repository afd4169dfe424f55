#include "backends/bound_call.h"

#include <cxxabi.h>

#include <absl/container/fixed_array.h>

#include "backends/call_registry.h"

namespace reprise {
namespace {

// One run of a function, or of its `prepare`.
struct Invocation : rp_call_frame {
  static Invocation& of(const rp_call_frame* frame) {
    return *static_cast<Invocation*>(const_cast<rp_call_frame*>(frame));
  }

  // Gives the status, which an exception or a refused return overrides.
  rp_status run(auto function) {
    try {
      const rp_status status = function();
      return refusal != RP_OK ? refusal : status;
    } catch (const abi::__forced_unwind&) {
      throw;
    } catch (...) {
      return note_exception();
    }
  }

  rp_status note(rp_status status, const char* text) noexcept {
    try {
      if (refusal == RP_OK) message = std::make_unique<std::string>(text != nullptr ? text : "");
    } catch (const std::bad_alloc&) {
      message = nullptr;
    }
    return status;
  }

  rp_status note_exception() noexcept {
    try {
      throw;
    } catch (const Error& error) {
      return note(error.status(), error.what());
    } catch (const std::bad_alloc&) {
      return note(RP_ERROR_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
      return note(RP_ERROR_CALL, error.what());
    } catch (...) {
      return note(RP_ERROR_CALL, "the function threw an exception");
    }
  }

  std::string reason(rp_status status) const {
    return message != nullptr ? *message : absl::StrCat("the function gave status ", status);
  }

  const BoundCall::Taker* take = nullptr;
  std::vector<Returned::Hold>* holds = nullptr;
  std::unique_ptr<std::string> message;
  rp_status refusal = RP_OK;
};

rp_status note_failure(const rp_call_frame* frame, rp_status status, const char* message) {
  return Invocation::of(frame).note(status, message);
}

std::string layout_text(const rp_call_arg& buffer) {
  const auto rank = static_cast<size_t>(buffer.rank);
  return absl::StrCat(rp_type_name(buffer.type), " of shape ", shape_text({buffer.extents, rank}),
                      " and strides ", shape_text({buffer.strides, rank}));
}

void check_layout(size_t arg, const rp_call_arg& own, const rp_call_arg& declared) {
  if (own.rank < 0 || own.rank > RP_MAX_RANK ||
      (own.rank > 0 && (own.extents == nullptr || own.strides == nullptr)) ||
      (own.data == nullptr && declared.width > 0)) {
    fail(RP_ERROR_CALL, "what it returns as argument ", arg, " is malformed");
  }
  bool fits = own.type == declared.type && own.rank == declared.rank;
  for (int32_t k = 0; fits && k < own.rank; ++k) {
    fits = own.extents[k] == declared.extents[k] &&
           (own.strides[k] == declared.strides[k] || own.extents[k] == 1 || declared.width == 0);
  }
  if (!fits) {
    fail(RP_ERROR_CALL, "it returns ", layout_text(own), " as argument ", arg, ", which is ",
         layout_text(declared));
  }
}

// The range of bytes that has all the elements, from the one at index 0.
struct ByteRange {
  int64_t first;
  int64_t bytes;
};

ByteRange range_of(const rp_call_arg& buffer) {
  Arrangement<int64_t> arrangement{0, buffer.width, {}, true};
  for (int32_t k = 0; k < buffer.rank; ++k) {
    arrangement.axes.push_back({buffer.extents[k], buffer.strides[k]});
  }
  PlainMath math("return");
  const auto [offset, width] = Arranger(math).hull_of(arrangement);
  const int64_t bytes = size_of(static_cast<Type>(buffer.type));
  return {offset * bytes, width * bytes};
}

bool is_borrowed(const rp_call_frame& frame, const void* data, ByteRange range) {
  const int64_t begin = reinterpret_cast<int64_t>(data) + range.first;
  const auto meets = [&](const void* other, ByteRange its) {
    const int64_t first = reinterpret_cast<int64_t>(other) + its.first;
    return first < begin + range.bytes && begin < first + its.bytes;
  };
  return meets(frame.scratch, {0, frame.scratch_bytes}) ||
         std::ranges::any_of(std::span(frame.args, frame.arg_count), [&](const rp_call_arg& arg) {
           return arg.kind == RP_KIND_BUFFER && arg.width > 0 && meets(arg.data, range_of(arg));
         });
}

void take_memory(const Invocation& invocation, size_t arg, const rp_call_arg* own,
                 Returned::Hold hold) {
  if (invocation.take == nullptr || own == nullptr || arg >= invocation.arg_count ||
      invocation.args[arg].access != RP_ACCESS_RETURN) {
    fail(RP_ERROR_CALL, "it returns memory as argument ", arg, ", which is not RP_ACCESS_RETURN");
  }
  const rp_call_arg& declared = invocation.args[arg];
  check_layout(arg, *own, declared);
  if (declared.width == 0 || own->data == declared.data) return;
  const ByteRange range = range_of(declared);
  Returned returned{arg,
                    declared,
                    own->data,
                    std::move(hold),
                    range.first,
                    range.bytes,
                    range.bytes == declared.width * size_of(static_cast<Type>(declared.type)),
                    is_borrowed(invocation, own->data, range)};
  (*invocation.take)(returned);
}

rp_status give_memory(const rp_call_frame* frame, size_t arg, const rp_call_arg* own,
                      void (*release)(void*), void* owner) {
  Invocation& invocation = Invocation::of(frame);
  try {
    Returned::Hold hold(release != nullptr ? owner : nullptr, release);
    if (hold != nullptr && invocation.holds != nullptr)
      invocation.holds->push_back(std::move(hold));
    take_memory(invocation, arg, own, std::move(hold));
    return RP_OK;
  } catch (...) {
    return invocation.refusal = invocation.note_exception();
  }
}

const rp_call_definition& definition_for(const Call& call, const Device& device) {
  const CallSite& site = *call.site;
  const rp_call_definition* definition = find_call(site, device);
  if (definition != nullptr) return *definition;
  fail(RP_ERROR_UNAVAILABLE, call.settled->title, ": version ", site.version, " of \"", site.name,
       "\" is not registered for ", platform_of(device), site.needs.empty() ? "" : "; it needs ",
       site.needs);
}

// The other statuses promise that nothing was written, or say that Reprise is at fault.
rp_status status_of_replay(rp_status status) {
  const bool passes = status == RP_ERROR_DATA || status == RP_ERROR_OUT_OF_MEMORY ||
                      status == RP_ERROR_UNAVAILABLE || status == RP_ERROR_DEVICE;
  return passes ? status : RP_ERROR_CALL;
}

}  // namespace

BoundCall::BoundCall(const Step& step, Device& device)
    : step_(step),
      call_(std::get<Call>(step.op)),
      definition_(definition_for(call_, device)),
      frame_{.struct_size = sizeof(rp_call_frame),
             .args = call_.settled->args.data(),
             .arg_count = call_.arg_count(),
             .attributes = call_.site->attributes->data(),
             .attribute_bytes = call_.site->attributes->size(),
             .device = to_handle(&device),
             .fail = note_failure,
             .give = give_memory},
      state_(definition_.user_data) {
  if (definition_.prepare == nullptr) return;
  Invocation invocation{frame_};
  state_ = nullptr;
  const rp_status status = invocation.run(
      [&] { return definition_.prepare(definition_.user_data, &invocation, &state_); });
  if (status != RP_OK) fail(status_of_replay(status), title(), ": ", invocation.reason(status));
}

BoundCall::~BoundCall() {
  if (definition_.prepare != nullptr && definition_.release != nullptr) definition_.release(state_);
}

[[gnu::hot]] void BoundCall::run(const int64_t* cells, void* native_stream, Taker take,
                                 std::vector<Returned::Hold>* holds) const {
  const size_t axis_count = step_.ports.size();
  absl::FixedArray<int64_t, 128> axes(2 * axis_count);
  int64_t* extents = axes.data();
  for (size_t k = 0; k < axis_count; ++k) {
    extents[k] = cells[step_.ports[k].width];
    extents[axis_count + k] = cells[step_.ports[k].value];
  }
  absl::FixedArray<rp_call_arg, 24> args(frame_.arg_count);
  for (size_t i = 0; i < args.size(); ++i) {
    rp_call_arg& arg = args[i] = frame_.args[i];
    const int64_t& value = cells[step_.args[i].value];
    if (arg.kind == RP_KIND_BUFFER) {
      arg.data = reinterpret_cast<void*>(value);
      arg.width = cells[step_.args[i].width];
      arg.extents = extents;
      arg.strides = extents + axis_count;
      extents += arg.rank;
    } else if (arg.kind != RP_KIND_NONE) {
      arg.data = const_cast<int64_t*>(&value);
      arg.width = value;
    }
  }

  Invocation invocation{frame_, &take, holds};
  invocation.args = args.data();
  invocation.native_stream = native_stream;
  if (step_.args.size() > args.size()) {
    invocation.scratch = reinterpret_cast<void*>(cells[step_.args[args.size()].value]);
    invocation.scratch_bytes = cells[step_.args[args.size()].width];
  } else if (step_.workspace != kNone) {
    invocation.scratch = reinterpret_cast<void*>(cells[step_.workspace]);
    invocation.scratch_bytes = from_handle(frame_.device)->backend().workspace_bytes(step_, cells);
  }
  const rp_status status = invocation.run([&] { return definition_.run(state_, &invocation); });
  if (status != RP_OK) [[unlikely]] {
    fail(status_of_replay(status), title(), ": ", invocation.reason(status));
  }
}

}  // namespace reprise
