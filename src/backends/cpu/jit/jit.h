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

// Each of the two libraries has a copy, from when it was built.
extern const char* const kJitVersion;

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
  // Roughly how many places an element updates that others may update too.
  float shared_updates;
  // Whether it calls atomics. Unless both are 0, rp_entry takes no lock and so is for one thread
  // alone, and threads run rp_shared_entry.
  uint32_t has_atomics;
  // How many elements its form in vector lanes runs at once, or 0 if it has none, and their time
  // each.
  uint32_t lanes;
  float lanes_nanoseconds;
  // Unless this is 0, those two entries are scalar, and the form in lanes is rp_lanes_entry and
  // rp_lanes_shared_entry. That is guessed to be the faster from this width on.
  uint32_t least_lanes_width;
};

// The value of REPRISE_CPU_LANES.
enum class Lanes : uint8_t { kWhereFaster, kAlways, kNever };

// Finding::is_covered holds for widths below this.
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

// The library's one export, `reprise_open_jit`. `level` is empty for the host's own processor.
using OpenJit = Jit* (*)(const Callbacks& callbacks, const char* level, Lanes lanes);

}  // namespace reprise::cpu
