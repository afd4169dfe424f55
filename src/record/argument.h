// The values that a stream is given, and where a size or scalar came from.
#pragma once

#include <string>

#include <absl/container/inlined_vector.h>

#include "alloc/buffer.h"
#include "graph/statement.h"

namespace reprise {

// rp_size::origin_ is one of these, or a recording's epoch (from 1) above the value's id.
inline constexpr uint64_t kConstantOrigin = 0;
// It depends on a buffer, and no recording saw how.
inline constexpr uint64_t kUntrackedOrigin = 1;

// An op's argument. RP_KIND_NONE stands for an optional one that was left out.
struct Argument {
  rp_value value;
  // For messages. If empty, it is the title of the kernel's parameter, or "argument N".
  std::string name;

  Buffer& buffer() const { return *from_handle(value.as.buffer); }
};

using Arguments = absl::InlinedVector<Argument, 6>;
using Results = absl::InlinedVector<BufferRef, 2>;

inline rp_value value_of(Buffer& buffer) { return rp_value_buffer(to_handle(&buffer)); }

// The input of a direct call that takes this buffer.
inline TakeInput direct_input(std::string name, Buffer& buffer) {
  return {std::move(name), Kind::kBuffer, buffer.type(), static_cast<uint8_t>(buffer.rank()),
          buffer.strides()};
}

// Of a scalar or a size.
inline Literal literal_of(const rp_value& number) {
  const Type type = number.kind == RP_KIND_SIZE ? Type::kI64 : static_cast<Type>(number.type);
  return {static_cast<Kind>(number.kind), type, number.as.size.bits_};
}

// `op` is null for a statement that is no op.
inline std::string name_of(const Argument& argument, size_t index, const OpKind* op) {
  if (!argument.name.empty()) return argument.name;
  const KernelBase* kernel = nullptr;
  if (const auto* own = std::get_if<Launch>(op)) kernel = own->kernel.get();
  if (const auto* foreign = std::get_if<ForeignLaunch>(op)) kernel = foreign->kernel.get();
  return kernel != nullptr && index < kernel->arguments().size() ? kernel->argument_title(index)
                                                                 : absl::StrCat("argument ", index);
}

}  // namespace reprise
