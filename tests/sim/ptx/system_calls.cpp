#include "ptx/system_calls.h"

#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "ptx/access.h"

namespace reprise::sim {
namespace {

// One thread's view of a call.
struct Caller {
  Warp& warp;
  int lane;

  template <class T>
  T load(uint64_t address, Space space = Space::kGeneric) const {
    T value;
    std::memcpy(&value, locate(warp, lane, space, address, sizeof(T), Access::kRead), sizeof(T));
    return value;
  }

  template <class T>
  T parameter(int index) const {
    const Frame& frame = warp.frame();
    return load<T>(frame.local_base[0] + frame.function->parameters[index].offset, Space::kLocal);
  }

  std::string string_at(uint64_t address) const {
    std::string text;
    while (const char c = load<char>(address++)) text += c;
    return text;
  }

  // Reads from a packed list of arguments, each at its own alignment.
  template <class T>
  T next(uint64_t& cursor) const {
    cursor = (cursor + 2 * sizeof(T) - 1) / sizeof(T) * sizeof(T);
    return load<T>(cursor - sizeof(T));
  }
};

std::string convert(const Caller& caller, const std::string& field, uint64_t& cursor) {
  const auto has = [&](const char* any) { return field.find_first_of(any) != field.npos; };
  if (field.back() == '%') return "%";
  if (has("*nL")) return field;
  if (has("s"))
    return format(field.c_str(), caller.string_at(caller.next<uint64_t>(cursor)).c_str());
  if (has("aAeEfFgG")) return format(field.c_str(), caller.next<double>(cursor));
  if (has("lpz")) return format(field.c_str(), caller.next<uint64_t>(cursor));
  return format(field.c_str(), caller.next<uint32_t>(cursor));
}

void print(Warp& warp, const Instruction&, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const Caller caller{warp, lane};
    const std::string pattern = caller.string_at(caller.parameter<uint64_t>(0));
    auto cursor = caller.parameter<uint64_t>(1);
    std::string text;
    for (size_t i = 0; i < pattern.size(); ++i) {
      const size_t end =
          pattern[i] == '%' ? pattern.find_first_of("%aAcdeEfFgGinopsuxX", i + 1) : pattern.npos;
      if (end == pattern.npos) {
        text += pattern[i];
      } else {
        text += convert(caller, pattern.substr(i, end + 1 - i), cursor);
        i = end;
      }
    }
    std::fputs(text.c_str(), stdout);
  });
}

void fail_assertion(Warp& warp, const Instruction&, Mask mask) {
  const Caller caller{warp, std::countr_zero(mask)};
  violate(CUDA_ERROR_ASSERT, format("%s:%u: assertion failed: %s",
                                    caller.string_at(caller.parameter<uint64_t>(1)).c_str(),
                                    caller.parameter<uint32_t>(2),
                                    caller.string_at(caller.parameter<uint64_t>(0)).c_str()));
}

}  // namespace

void define_system_call(Function& function) {
  Handler body = nullptr;
  if (function.name == "vprintf" && function.parameters.size() == 2) body = print;
  if (function.name == "__assertfail" && function.parameters.size() == 5) body = fail_assertion;
  if (body) function.code = {{.run = body}, {.flow = Flow::kReturn}};
}

}  // namespace reprise::sim
