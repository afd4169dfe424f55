// The common parts of hand-made files.
#pragma once

#include <reprise/file.hpp>

#include "format/forge.h"
#include "support/fixture.h"

#define EXPECT_INVALID(pattern, ...) \
  EXPECT_REFUSED(RP_ERROR_FORMAT, pattern, load_memory(__VA_ARGS__))
#define EXPECT_PAST_LIMIT(pattern, ...) \
  EXPECT_REFUSED(RP_ERROR_LIMIT, pattern, load_memory(__VA_ARGS__))

namespace rp::test::forge {

enum Tag : uint8_t {
  kInput = 1,
  kLiteral = 2,
  kConstant = 3,
  kArithmetic = 5,
  kGuard = 6,
  kCreate = 7,
  kView = 8,
  kRearrange = 9,
  kLaunch = 32,
  kCopy = 33,
  kFill = 35,
  kReduce = 36,
  kPrefixReduce = 37,
  kAggregate = 40,
  kLoop = 42,
  kLoopTest = 43,
  kLoopEnd = 44,
  kIf = 45,
  kElse = 46,
  kEndIf = 47
};

inline std::string buffer_input(const std::string& name, rp_type type = RP_I32) {
  return statement(kInput, text(name) + u8(0) + u8(type));
}
// Version 2 has the rank.
inline std::string shaped_input(const std::string& name, uint8_t rank = 1) {
  return statement(kInput, text(name) + u8(0) + u8(RP_I32) + u8(rank));
}
inline std::string size_input(const std::string& name) {
  return statement(kInput, text(name) + u8(2) + u8(RP_I64));
}
inline std::string size_literal(int64_t value) {
  return statement(kLiteral, u8(1) + u8(RP_I64) + u64(value));
}
inline std::string param(rp_param_kind kind, rp_type type, uint32_t struct_bytes = 0) {
  return u8(kind) + u8(type) + u8(0) + u32(struct_bytes);
}
inline std::string kernel_entry(const std::string& source, const std::vector<std::string>& params,
                                const std::string& name = "f", bool raises = false) {
  return u8(1) + text(name) + text(source) + u8(0) + u8(0) + list(params) + u8(raises);
}

}  // namespace rp::test::forge
