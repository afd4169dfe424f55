// Element types and reduction operators. The values equal those of the C API and of saved files.
#pragma once

#include <cstdint>

namespace reprise {

// Any other value is a record type, from record_type.h.
enum class Type : uint32_t {
  kBool,
  kI8,
  kU8,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64,
  kF16,
  kF32,
  kF64,
  kBF16
};
inline constexpr int kTypeCount = 13;

// A record type is its size times this, plus a serial number.
inline constexpr uint32_t kMostRecordTypes = 1 << 20;
constexpr bool is_record(Type type) { return static_cast<uint32_t>(type) >= kMostRecordTypes; }
const char* record_name(Type type);

enum class Operator : uint8_t { kAdd, kMul, kMin, kMax, kAnd, kOr };
inline constexpr int kOperatorCount = 6;

// In the order of rp_type_category.
enum class Category : uint8_t { kBool, kSigned, kUnsigned, kFloat, kBfloat, kRecord };

struct TypeInfo {
  const char* name;
  Category category;
  uint8_t bytes;
};

// The one table of the types of numbers. The tool and the Python package read it through the C API.
constexpr TypeInfo info_of(Type type) {
  using enum Category;
  constexpr TypeInfo kTypes[kTypeCount] = {
      {"bool", kBool, 1},    {"i8", kSigned, 1},  {"u8", kUnsigned, 1},  {"i16", kSigned, 2},
      {"u16", kUnsigned, 2}, {"i32", kSigned, 4}, {"u32", kUnsigned, 4}, {"i64", kSigned, 8},
      {"u64", kUnsigned, 8}, {"f16", kFloat, 2},  {"f32", kFloat, 4},    {"f64", kFloat, 8},
      {"bf16", kBfloat, 2}};
  return kTypes[static_cast<int>(type)];
}

// One column of it, at four bits for each type. Device code would copy the table to its stack.
constexpr uint64_t packed_column(auto TypeInfo::* column) {
  static_assert(kTypeCount <= 16);
  uint64_t packed = 0;
  for (int type = 0; type < kTypeCount; ++type) {
    packed |= static_cast<uint64_t>(info_of(static_cast<Type>(type)).*column) << 4 * type;
  }
  return packed;
}
inline constexpr uint64_t kTypeBytes = packed_column(&TypeInfo::bytes);
inline constexpr uint64_t kTypeCategories = packed_column(&TypeInfo::category);

inline const char* name_of(Type type) {
  return is_record(type) ? record_name(type) : info_of(type).name;
}
constexpr int64_t size_of(Type type) {
  if (is_record(type)) return static_cast<uint32_t>(type) / kMostRecordTypes;
  return static_cast<int64_t>(kTypeBytes >> 4 * static_cast<int>(type) & 15);
}
// No struct of a record's size can need more.
constexpr int64_t alignment_of(Type type) { return (size_of(type) | 16) & -(size_of(type) | 16); }
constexpr Category category_of(Type type) {
  if (is_record(type)) return Category::kRecord;
  return static_cast<Category>(kTypeCategories >> 4 * static_cast<int>(type) & 15);
}
constexpr bool is_float(Type type) {
  return !is_record(type) && category_of(type) >= Category::kFloat;
}
constexpr bool is_16_bit_float(Type type) { return type == Type::kF16 || type == Type::kBF16; }
constexpr bool is_integer(Type type) {
  return type != Type::kBool && category_of(type) < Category::kFloat;
}
constexpr bool is_signed_integer(Type type) { return category_of(type) == Category::kSigned; }

// Whether `to` is another type that holds every value of `from`.
constexpr bool is_widening(Type from, Type to) {
  if (from == Type::kBool) return to != Type::kBool;
  if (size_of(to) <= size_of(from)) return false;
  return is_float(to) || (!is_float(from) && (is_signed_integer(to) || !is_signed_integer(from)));
}

// Whether a reduction or scan fails when a result of this type does not fit. The others wrap.
constexpr bool checks_overflow(Type type, Operator op) {
  return is_signed_integer(type) && size_of(type) <= 4 && op <= Operator::kMul;
}

constexpr const char* name_of(Operator op) {
  constexpr const char* kNames[kOperatorCount] = {"add", "mul", "min", "max", "and", "or"};
  return kNames[static_cast<int>(op)];
}

}  // namespace reprise
