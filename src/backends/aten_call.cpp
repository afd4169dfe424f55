#include "backends/aten_call.h"

#include <charconv>
#include <cstring>
#include <memory>
#include <sstream>

#include <absl/container/inlined_vector.h>

#include "backends/backend.h"
#include "backends/shared_library.h"

namespace reprise {
namespace {

// From torch/csrc/inductor/aoti_torch/c/shim.h and torch/csrc/stable/c/shim.h. A value on the
// dispatcher's stack is 64 bits, and the dispatcher takes over whatever it points at.
class Libtorch {
  const SharedLibrary library_{"libtorch_cpu.so", "libtorch",
                               "; add PyTorch's torch/lib folder to LD_LIBRARY_PATH"};

 public:
  static const Libtorch& get() {
    static const Libtorch instance;
    return instance;
  }

  int32_t code_of(const std::string& name) const {
    return library_.find<int32_t (*)()>(("aoti_torch_" + name).c_str())();
  }

  void check(int32_t status) const {
    if (status == 0) return;
    fail(RP_ERROR_CALL, last_error != nullptr ? last_error() : "it failed, as PyTorch has logged");
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `member`.
#define RP_SHIM(member, name, ...) \
  int32_t (*const member)(__VA_ARGS__) = library_.find<int32_t (*)(__VA_ARGS__)>(name)
  RP_SHIM(dispatch, "torch_call_dispatcher", const char*, const char*, uint64_t*, uint64_t);
  RP_SHIM(wrap, "aoti_torch_create_tensor_from_blob", void*, int64_t, const int64_t*,
          const int64_t*, int64_t, int32_t, int32_t, int32_t, void**);
  RP_SHIM(delete_tensor, "aoti_torch_delete_tensor_object", void*);
  RP_SHIM(data, "aoti_torch_get_data_ptr", void*, void**);
  RP_SHIM(rank, "aoti_torch_get_dim", void*, int64_t*);
  RP_SHIM(extents, "aoti_torch_get_sizes", void*, const int64_t**);
  RP_SHIM(strides, "aoti_torch_get_strides", void*, const int64_t**);
  RP_SHIM(dtype, "aoti_torch_get_dtype", void*, int32_t*);
  RP_SHIM(device_type, "aoti_torch_get_device_type", void*, int32_t*);
  RP_SHIM(new_list, "torch_new_list_reserve_size", size_t, void**);
  RP_SHIM(append, "torch_list_push_back", void*, uint64_t);
  RP_SHIM(list_size, "torch_list_size", void*, size_t*);
  RP_SHIM(list_item, "torch_list_get_item", void*, size_t, uint64_t*);
  RP_SHIM(delete_list, "torch_delete_list", void*);
  RP_SHIM(new_string, "torch_new_string_handle", const char*, size_t, void**);
#undef RP_SHIM

  // Older releases lack these two, and take an optional from `new`.
  int32_t (*const new_optional)(uint64_t**) =
      library_.find_optional<int32_t (*)(uint64_t**)>("torch_new_stable_ivalue");
  const char* (*const last_error)() =
      library_.find_optional<const char* (*)()>("torch_exception_get_what_without_backtrace");

  // By rp_type.
  const std::array<int32_t, RP_BF16 + 1> dtypes{
      code_of("dtype_bool"),    code_of("dtype_int8"),    code_of("dtype_uint8"),
      code_of("dtype_int16"),   code_of("dtype_uint16"),  code_of("dtype_int32"),
      code_of("dtype_uint32"),  code_of("dtype_int64"),   code_of("dtype_uint64"),
      code_of("dtype_float16"), code_of("dtype_float32"), code_of("dtype_float64"),
      code_of("dtype_bfloat16")};
};

void release_aten_tensor(void* tensor) { Libtorch::get().delete_tensor(tensor); }

class AtenOperator {
 public:
  explicit AtenOperator(const rp_call_frame& frame) {
    const std::string& device = from_handle(frame.device)->name();
    const size_t colon = device.find(':');
    device_type_ = torch_.code_of("device_type_" + device.substr(0, colon));
    if (colon != std::string::npos) device_index_ = std::stoi(device.substr(colon + 1));

    std::istringstream text(
        std::string(static_cast<const char*>(frame.attributes), frame.attribute_bytes));
    text >> name_ >> overload_;
    if (overload_ == "default") overload_.clear();
    for (std::string word; text >> word && word != "->";) {
      arguments_.push_back(parse(word, "tnised?[", text, frame, 0));
    }
    for (std::string word; text >> word;) results_.push_back(parse(word, "rx_[", text, frame, 0));
  }

  void run(const rp_call_frame& frame) const {
    absl::InlinedVector<uint64_t, 32> stack;
    for (const Value& argument : arguments_) stack.push_back(box(argument, frame));
    stack.resize(std::max(stack.size(), results_.size()));
    torch_.check(torch_.dispatch(name_.c_str(), overload_.c_str(), stack.data(), kAbiVersion));

    Tensors tensors;
    for (size_t i = 0; i < results_.size(); ++i) collect(results_[i], stack[i], tensors);
    for (auto& [result, tensor] : tensors) {
      if (result->kind == 'r') give(frame, result->number, std::move(tensor));
    }
  }

 private:
  // That of PyTorch 2.11, whose encodings later releases keep for callers that name it.
  static constexpr uint64_t kAbiVersion = uint64_t{2} << 56 | uint64_t{11} << 48;
  static constexpr int kDeepestValue = 8;

  struct Value {
    char kind;
    uint64_t number = 0;
    std::string text;
    std::vector<Value> parts;
  };
  using Tensor = std::unique_ptr<void, void (*)(void*)>;
  using Tensors = absl::InlinedVector<std::pair<const Value*, Tensor>, 16>;

  static void expect(bool is_sound) {
    if (!is_sound) fail(RP_ERROR_CALL, "its attributes are malformed");
  }

  static uint64_t number_in(std::string_view digits, int base) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
    expect(error == std::errc() && end == digits.end());
    return number;
  }

  Value parse(const std::string& word, std::string_view kinds, std::istream& text,
              const rp_call_frame& frame, int depth) const {
    Value value{word[0]};
    const auto is_one_of = [&](std::string_view some) { return some.find(word[0]) != some.npos; };
    const std::string rest = word.substr(1);
    expect(is_one_of(kinds) && depth < kDeepestValue);
    if (is_one_of("tnir[")) value.number = number_in(rest, 10);
    if (is_one_of("tnr")) {
      expect(value.number < frame.arg_count);
      const rp_call_arg& arg = frame.args[value.number];
      expect(arg.kind != RP_KIND_NONE && (arg.kind == RP_KIND_BUFFER) != (value.kind == 'n') &&
             arg.type <= RP_BF16);
    }
    if (value.kind == 'e') return {'i', static_cast<uint64_t>(torch_.code_of(rest))};
    if (value.kind == 'd') {
      return {'i',
              static_cast<uint64_t>(device_type_) << 32 | static_cast<uint32_t>(device_index_)};
    }
    for (size_t i = 0; value.kind == 's' && i < rest.size(); i += 2) {
      value.text += static_cast<char>(number_in(rest.substr(i, 2), 16));
    }
    const uint64_t count = value.kind == '[' ? value.number : (value.kind == '?' ? 1 : 0);
    for (std::string part; value.parts.size() < count;) {
      expect(static_cast<bool>(text >> part));
      value.parts.push_back(parse(part, kinds, text, frame, depth + 1));
    }
    return value;
  }

  uint64_t box(const Value& value, const rp_call_frame& frame) const {
    void* handle = nullptr;
    switch (value.kind) {
      case 'i': return value.number;
      case 'n': return *static_cast<const uint64_t*>(frame.args[value.number].data);
      case 't': {
        const rp_call_arg& arg = frame.args[value.number];
        torch_.check(torch_.wrap(arg.width > 0 ? arg.data : nullptr, arg.rank, arg.extents,
                                 arg.strides, 0, torch_.dtypes[arg.type], device_type_,
                                 device_index_, &handle));
        break;
      }
      case 's':
        torch_.check(torch_.new_string(value.text.data(), value.text.size(), &handle));
        break;
      case '[':
        torch_.check(torch_.new_list(value.parts.size(), &handle));
        for (const Value& part : value.parts) torch_.check(torch_.append(handle, box(part, frame)));
        break;
      default: {
        const uint64_t inner = box(value.parts[0], frame);
        uint64_t* optional = nullptr;
        if (torch_.new_optional == nullptr) return reinterpret_cast<uint64_t>(new uint64_t(inner));
        torch_.check(torch_.new_optional(&optional));
        *optional = inner;
        handle = optional;
      }
    }
    return reinterpret_cast<uint64_t>(handle);
  }

  void collect(const Value& result, uint64_t bits, Tensors& tensors) const {
    if (result.kind == '_') return;
    void* const handle = reinterpret_cast<void*>(bits);
    if (result.kind != '[') {
      tensors.emplace_back(&result, Tensor(handle, release_aten_tensor));
      return;
    }
    const std::unique_ptr<void, int32_t (*)(void*)> list(handle, torch_.delete_list);
    size_t size = 0;
    torch_.check(torch_.list_size(handle, &size));
    static const Value surplus{'x'};
    for (size_t i = 0; i < size; ++i) {
      torch_.check(torch_.list_item(handle, i, &bits));
      collect(i < result.parts.size() ? result.parts[i] : surplus, bits, tensors);
    }
    if (size != result.parts.size()) {
      fail(RP_ERROR_CALL, "it returns ", size, " tensors, not ", result.parts.size());
    }
  }

  void give(const rp_call_frame& frame, size_t arg, Tensor tensor) const {
    rp_call_arg own{RP_KIND_BUFFER};
    int64_t rank = 0;
    int32_t dtype = 0;
    int32_t device_type = 0;
    torch_.check(torch_.device_type(tensor.get(), &device_type));
    if (device_type != device_type_) fail(RP_ERROR_CALL, "it returns another device's tensor");
    torch_.check(torch_.data(tensor.get(), &own.data));
    torch_.check(torch_.rank(tensor.get(), &rank));
    torch_.check(torch_.extents(tensor.get(), &own.extents));
    torch_.check(torch_.strides(tensor.get(), &own.strides));
    torch_.check(torch_.dtype(tensor.get(), &dtype));
    const auto type = std::ranges::find(torch_.dtypes, dtype);
    own.type = type != torch_.dtypes.end() ? type - torch_.dtypes.begin() : -1;
    own.rank = rank;
    // A refusal fails the call by itself.
    rp_call_return(&frame, arg, &own, release_aten_tensor, tensor.release());
  }

  const Libtorch& torch_ = Libtorch::get();
  int32_t device_type_ = 0;
  int32_t device_index_ = -1;
  std::string name_;
  std::string overload_;
  std::vector<Value> arguments_;
  std::vector<Value> results_;
};

}  // namespace

rp_call_definition aten_definition(const char* platform) {
  return {.struct_size = sizeof(rp_call_definition),
          .name = "reprise.aten",
          .version = 1,
          .platform = platform,
          .run = [](void* state, const rp_call_frame* frame) -> rp_status {
            static_cast<const AtenOperator*>(state)->run(*frame);
            return RP_OK;
          },
          .prepare = [](void*, const rp_call_frame* frame, void** state) -> rp_status {
            *state = new AtenOperator(*frame);
            return RP_OK;
          },
          .release = [](void* state) { delete static_cast<AtenOperator*>(state); }};
}

}  // namespace reprise
