// What libreprise_llvm offers. Only that library links LLVM and Clang, and it is loaded on first
// use.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/callbacks.h"
#include "graph/foreign.h"

namespace reprise::cpu {

// Linked machine code. It is unmapped when this is destroyed.
class Module {
 public:
  virtual ~Module() = default;
  virtual void* symbol(const char* name) const = 0;
};

// What compile() adds to a module as `rp_cost`.
struct Cost {
  // A rough time for one element, from its instructions.
  float nanoseconds;
  // Whether the kernel has loops or calls, so that the time may be far longer.
  uint32_t is_open_ended;
  // Roughly how many places an element updates that others may update too. Unless this is 0,
  // rp_entry is for one thread alone, and threads run rp_shared_entry, whose updates are atomic.
  float shared_updates;
};

// What a foreign kernel's `rp_covered` says holds for widths below this.
inline constexpr int64_t kCoveredWidth = 1 << 30;

// Thread-safe. Failures are thrown as Error.
class Jit {
 public:
  struct Description {
    std::vector<uint32_t> words;
    // All but its parameters.
    Signature signature;
  };

  virtual ~Jit() = default;

  virtual const std::string& target() const = 0;
  virtual const std::string& version() const = 0;

  // Takes the result of signature_source().
  virtual Description describe(const std::string& source) = 0;
  // Takes the result of entry_source(), and returns an object file.
  virtual std::string compile(const std::string& source, bool fast_math) = 0;
  virtual std::string compile_foreign(const ForeignSource& source) = 0;
  virtual std::unique_ptr<Module> load(const std::string& object) = 0;
};

// The library's one export, `reprise_open_jit`. `level` is the value of REPRISE_CPU.
using OpenJit = Jit* (*)(const Callbacks& callbacks, const char* level);

}  // namespace reprise::cpu
