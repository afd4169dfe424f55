// What DLPack's header leaves to its Python protocol, and Reprise's types in its terms.
#pragma once

#include <algorithm>

#include <dlpack/dlpack.h>
#include <reprise/reprise.h>

namespace reprise::python {

// The name of a capsule that holds a `Managed`, and its name once a consumer has taken that.
template <class Managed>
struct CapsuleNames;

template <>
struct CapsuleNames<DLManagedTensor> {
  static constexpr const char* kUnused = "dltensor";
  static constexpr const char* kUsed = "used_dltensor";
};

template <>
struct CapsuleNames<DLManagedTensorVersioned> {
  static constexpr const char* kUnused = "dltensor_versioned";
  static constexpr const char* kUsed = "used_dltensor_versioned";
};

// That of a type's __dlpack_c_exchange_api__.
inline constexpr const char* kExchangeApiName = "dlpack_exchange_api";

// By rp_type_category.
inline constexpr DLDataTypeCode kTypeCodes[] = {kDLBool, kDLInt, kDLUInt, kDLFloat, kDLBfloat};

inline DLDataType dlpack_type(rp_type type) {
  return {static_cast<uint8_t>(kTypeCodes[rp_type_category_of(type)]),
          static_cast<uint8_t>(8 * rp_type_size(type)), 1};
}

// -1 if there is none.
inline rp_type type_of_dlpack(DLDataType type) {
  if (type.lanes != 1 || type.bits % 8 != 0) return -1;
  const auto* code = std::ranges::find(kTypeCodes, type.code);
  return rp_type_find(static_cast<rp_type_category>(code - kTypeCodes), type.bits / 8);
}

}  // namespace reprise::python
