// The values that loops and branches take and give.
#pragma once

#include <vector>

#include <absl/functional/function_ref.h>

#include "record/argument.h"

namespace reprise {

// A buffer, a scalar or a size.
class OwnedValue {
 public:
  OwnedValue() = default;
  explicit OwnedValue(const rp_value& value)
      : value_(value), owner_(is_buffer() ? BufferRef::share(buffer()) : BufferRef()) {}
  explicit OwnedValue(BufferRef buffer) : value_(value_of(*buffer)), owner_(std::move(buffer)) {}

  const rp_value& get() const { return value_; }
  bool is_buffer() const { return value_.kind == RP_KIND_BUFFER; }
  Buffer& buffer() const { return *from_handle(value_.as.buffer); }
  Kind kind() const { return static_cast<Kind>(value_.kind); }
  Type type() const { return is_buffer() ? buffer().type() : literal_of(value_).type; }
  size_t rank() const { return is_buffer() ? buffer().rank() : 1; }
  // The caller takes over its reference.
  rp_value release() {
    owner_.detach();
    return value_;
  }

 private:
  rp_value value_{};
  BufferRef owner_;
};

using OwnedValues = std::vector<OwnedValue>;

// A predicate, which gives one value, or a body. A branch takes none.
using Body = absl::FunctionRef<OwnedValues(const OwnedValues&)>;

struct LoopCall {
  // It takes `limit` trips, and its predicate is not called.
  bool is_counted;
  rp_size limit;
  OwnedValues initial;
  // For each entry, a size or RP_KIND_NONE.
  std::vector<rp_value> bounds;
  Body predicate;
  Body body;
};

}  // namespace reprise
