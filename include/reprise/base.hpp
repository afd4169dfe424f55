// The errors and element types of the C++ layer.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <type_traits>

#include <reprise/reprise.h>

namespace rp {

class Error : public std::runtime_error {
 public:
  Error(rp_status status, const char* message, rp_cause cause = RP_CAUSE_OTHER)
      : std::runtime_error(message), status_(status), cause_(cause) {}
  rp_status status() const { return status_; }
  rp_cause cause() const { return cause_; }

 private:
  rp_status status_;
  rp_cause cause_;
};

// Throws the error of a failed C call.
inline void check(rp_status status) {
  if (status != RP_OK) throw Error(status, rp_last_error(), rp_last_error_cause());
}

// The bits of an f16.
struct Half {
  uint16_t bits;
  friend bool operator==(Half, Half) = default;
};

// The bits of a bf16.
struct Bfloat16 {
  uint16_t bits;
  friend bool operator==(Bfloat16, Bfloat16) = default;
};

template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<T, Half> ||
                  std::is_same_v<T, Bfloat16>;

template <Element T>
constexpr rp_type type_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return RP_BOOL;
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    return RP_BF16;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr rp_type kSigned[] = {RP_I8, RP_I16, RP_I32, 0, RP_I64};
    return kSigned[sizeof(T) / 2] + (std::is_unsigned_v<T> ? 1 : 0);
  } else {
    return sizeof(T) == 2 ? RP_F16 : sizeof(T) == 4 ? RP_F32 : RP_F64;
  }
}

// A struct that knows its record type, from record_type() below.
template <class T>
concept Record = std::is_trivially_copyable_v<T> && requires { rp_type{T::record_type()}; };

// What a buffer can hold.
template <class T>
concept Stored = Element<T> || Record<T>;

template <Record T>
rp_type type_of() {
  static const rp_type type = T::record_type();
  if (rp_type_size(type) != sizeof(T))
    throw Error(RP_ERROR_TYPE, "a struct and its record type differ in size");
  return type;
}

inline rp_type record_type(size_t bytes, std::initializer_list<rp_record_field> fields) {
  rp_type type = -1;
  check(rp_type_record(bytes, fields.begin(), fields.size(), &type));
  return type;
}

}  // namespace rp
