// Reads the DWARF that NVRTC writes into PTX when it compiles for debugging.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace reprise::cuda {

struct DebugEntry {
  // The values are DWARF's.
  enum Tag : uint32_t {
    kArray = 0x01,
    kClass = 0x02,
    kEnumeration = 0x04,
    kParameter = 0x05,
    kMember = 0x0d,
    kPointer = 0x0f,
    kReference = 0x10,
    kStructure = 0x13,
    kSubroutine = 0x15,
    kTypedef = 0x16,
    kUnion = 0x17,
    kBase = 0x24,
    kConst = 0x26,
    kVolatile = 0x35,
    kRestrict = 0x37,
    kRvalueReference = 0x42,
  };
  enum Encoding : uint32_t { kBoolean = 2, kFloat = 4, kSigned = 5, kSignedChar = 6 };

  uint64_t tag = 0;
  std::string name;
  // Of a function.
  std::string symbol;
  // Other entries, by their offsets. 0 is none.
  uint64_t type = 0;
  std::vector<uint64_t> children;
  uint64_t bytes = 0;
  uint64_t encoding = 0;
  // Of a member, in bytes.
  uint64_t offset = 0;
  // Of a bit-field.
  uint64_t bits = 0;
  // Of one dimension of an array.
  uint64_t count = 0;
};

// By offset.
using DebugInfo = std::map<uint64_t, DebugEntry>;

DebugInfo read_debug_info(const std::string& ptx);

}  // namespace reprise::cuda
