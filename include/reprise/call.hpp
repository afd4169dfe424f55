// A thin layer over call.h, which holds the contracts.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

// What a function is given.
class CallFrame {
 public:
  explicit CallFrame(const rp_call_frame& frame) : frame_(frame) {}

  const rp_call_frame& get() const { return frame_; }
  std::span<const rp_call_arg> args() const { return {frame_.args, frame_.arg_count}; }
  std::string_view attributes() const {
    return {static_cast<const char*>(frame_.attributes), frame_.attribute_bytes};
  }

  // These two throw unless the argument is of that kind and type. A span needs a buffer that lies
  // in C order with no gaps, and T is const for one that is only read.
  template <class T>
  std::span<T> buffer(size_t index) const {
    const rp_call_arg& found = arg(index, true, type_of<std::remove_const_t<T>>());
    if (!std::is_const_v<T> && found.access == RP_ACCESS_READ) refuse(index, " is only to be read");
    int64_t step = 1;
    for (int32_t axis = found.rank - 1; axis >= 0 && found.width > 0; --axis) {
      if (found.extents[axis] > 1 && found.strides[axis] != step) refuse(index, " is strided");
      step *= found.extents[axis];
    }
    return {static_cast<T*>(found.data), static_cast<size_t>(found.width)};
  }
  // A size is an int64_t.
  template <class T>
  T number(size_t index) const {
    return *static_cast<const T*>(arg(index, false, type_of<T>()).data);
  }

 private:
  [[noreturn]] static void refuse(size_t index, const std::string& why) {
    throw Error(RP_ERROR_TYPE, ("argument " + std::to_string(index) + why).c_str());
  }

  const rp_call_arg& arg(size_t index, bool is_buffer, rp_type type) const {
    if (index >= frame_.arg_count || args()[index].kind == RP_KIND_NONE)
      refuse(index, " is missing");
    if ((args()[index].kind == RP_KIND_BUFFER) != is_buffer || args()[index].type != type) {
      refuse(index, std::string(is_buffer ? " must be a buffer of " : " must be one ") +
                        rp_type_name(type));
    }
    return args()[index];
  }

  const rp_call_frame& frame_;
};

struct RegisterOptions {
  uint32_t version = 0;
  std::string platform = "cpu";
  bool runs_each_time = false;
};

// `function(const CallFrame&)` fails by throwing, and is kept for the life of the process.
template <class Function>
void register_call(const std::string& name, Function function,
                   const RegisterOptions& options = {}) {
  auto kept = std::make_unique<Function>(std::move(function));
  rp_call_definition definition = RP_INIT(rp_call_definition);
  definition.name = name.c_str();
  definition.version = options.version;
  definition.platform = options.platform.c_str();
  definition.runs_each_time = options.runs_each_time;
  definition.user_data = kept.get();
  definition.run = [](void* state, const rp_call_frame* frame) -> rp_status {
    try {
      (*static_cast<const Function*>(state))(CallFrame(*frame));
      return RP_OK;
    } catch (const Error& error) {
      return rp_call_fail(frame, error.status(), error.what());
    }
  };
  check(rp_call_register(&definition));
  static_cast<void>(kept.release());
}

// An argument of a call. A plain value is read, and {} is one that is left out.
struct CallOperand {
  CallOperand() = default;
  template <class T>
    requires std::is_convertible_v<const T&, Value>
  CallOperand(const T& value, rp_access access = RP_ACCESS_READ)
      : operand{Value(value).get(), access} {}

  rp_call_operand operand{};
};

inline CallOperand write(const Buffer& buffer) { return {buffer, RP_ACCESS_WRITE}; }
inline CallOperand update(const Buffer& buffer) { return {buffer, RP_ACCESS_UPDATE}; }
inline CallOperand returned(const Buffer& buffer) { return {buffer, RP_ACCESS_RETURN}; }

struct CallOptions {
  uint32_t version = 0;
  std::string attributes{};
  std::optional<Size> scratch_bytes{};
  bool takes_strides = false;
  bool may_overlap = false;
  std::string needs{};
};

inline void call(Stream& stream, const std::string& name, const std::vector<CallOperand>& args,
                 const CallOptions& chosen = {}) {
  std::vector<rp_call_operand> operands;
  operands.reserve(args.size());
  for (const CallOperand& arg : args) operands.push_back(arg.operand);
  const rp_call_options options{sizeof(options),
                                chosen.version,
                                chosen.attributes.data(),
                                chosen.attributes.size(),
                                detail::unwrap(chosen.scratch_bytes),
                                chosen.takes_strides,
                                chosen.may_overlap,
                                chosen.needs.c_str()};
  check(rp_call(stream.get(), name.c_str(), operands.data(), operands.size(), &options));
}

}  // namespace rp
