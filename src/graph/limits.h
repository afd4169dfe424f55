// Input past these limits is refused with RP_ERROR_LIMIT. docs/errors.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "graph/error.h"

namespace reprise::limits {

inline constexpr size_t kOps = 1 << 20;
// Ops, views, literals and steps of size arithmetic together.
inline constexpr size_t kStatements = 1 << 24;
inline constexpr size_t kInputs = 1 << 16;
inline constexpr size_t kOutputs = 1 << 16;
// Loops and branches inside each other.
inline constexpr size_t kNesting = 8;
// Of a loop's state, or of a branch's results.
inline constexpr size_t kStateEntries = 1024;
inline constexpr size_t kNameBytes = 1024;
inline constexpr size_t kMetadataBytes = 64 << 20;
inline constexpr size_t kSourceBytes = 4 << 20;
// Of one statement in a kernel, with those that it is nested in.
inline constexpr size_t kStatementTokens = 1 << 16;
inline constexpr size_t kForeignBytes = 64 << 20;
inline constexpr size_t kKernelParams = 128;
// Each member of a struct counts, and so does each constant.
inline constexpr size_t kForeignParams = 1024;
// Of one that is passed by value. CUDA takes no more for all of a kernel's parameters.
inline constexpr size_t kStructBytes = 32764;
// That a kernel asks of a buffer. All of Reprise's own memory has it.
inline constexpr uint32_t kAlignment = 64;
inline constexpr size_t kCallArguments = 1024;
// The types that a kernel's structs reach, and the members of each.
inline constexpr size_t kLayoutEntries = 1 << 16;
inline constexpr size_t kRecordBytes = 1024;
// Records inside each other.
inline constexpr size_t kRecordDepth = 16;
inline constexpr size_t kAggregateBytes = 1 << 20;
inline constexpr size_t kAggregateFields = 4096;
// Buffers that one aggregate addresses, directly or through others.
inline constexpr size_t kAggregateTargets = 4096;
inline constexpr int64_t kBufferBytes = int64_t{1} << 48;
// Of compress, mkperm and the sorts, which count positions in u32.
inline constexpr int64_t kIndexedWidth = UINT32_MAX;
inline constexpr int64_t kBuckets = INT32_MAX;

inline void check_name(std::string_view name) {
  if (name.size() > kNameBytes) {
    fail(RP_ERROR_LIMIT, "a name or label has at most ", kNameBytes, " bytes");
  }
}

inline size_t checked_rank(int64_t rank) {
  if (rank < 0) fail(RP_ERROR_ARGUMENT, "the rank is ", rank, " but cannot be negative");
  if (rank > RP_MAX_RANK) fail(RP_ERROR_LIMIT, "a buffer has at most ", RP_MAX_RANK, " axes");
  return rank;
}

inline void check_nesting(size_t depth) {
  if (depth > kNesting) fail(RP_ERROR_LIMIT, "loops and branches nest at most ", kNesting, " deep");
}

inline void check_state_entries(size_t count) {
  if (count > kStateEntries) {
    fail(RP_ERROR_LIMIT, "a loop carries, and a branch gives, at most ", kStateEntries, " values");
  }
}

inline void check_param_count(size_t count) {
  if (count > kKernelParams) {
    fail(RP_ERROR_LIMIT, "a kernel has at most ", kKernelParams, " parameters");
  }
}

}  // namespace reprise::limits
