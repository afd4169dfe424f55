// A PTX module, decoded for execution.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace reprise::sim {

inline constexpr int kWarpSize = 32;
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

// One register across a warp. Bits above the width of the last write are unspecified.
using Lanes = std::array<uint64_t, kWarpSize>;

struct Type {
  enum Kind : uint8_t { kBits, kUnsigned, kSigned, kFloat, kPredicate };
  Kind kind = kBits;
  uint8_t bits = 64;

  bool is_float() const { return kind == kFloat; }
  bool is_signed() const { return kind == kSigned; }
  bool is_predicate() const { return kind == kPredicate; }
  bool is_integer() const { return kind < kFloat; }
  unsigned bytes() const { return bits / 8; }
};

// Constant memory is global memory here, and a device function's parameters are local memory.
enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kKernelParameter };

// Where a space's addresses appear among generic ones.
inline constexpr uint64_t kWindowBase = 0x00C0'0000'0000'0000;
constexpr uint64_t window_of(Space space) {
  return space <= Space::kGlobal ? 0 : kWindowBase + (static_cast<uint64_t>(space) << 32);
}
constexpr Space space_of(uint64_t generic_address) {
  for (Space space : {Space::kShared, Space::kLocal, Space::kKernelParameter}) {
    if (generic_address >> 32 == window_of(space) >> 32) return space;
  }
  return Space::kGlobal;
}

// Shared variable `i` starts at `i << kSharedShift`, so that each has its own bounds.
inline constexpr int kSharedShift = 18;
inline constexpr uint32_t kDynamicShared = 1;

// The address of function `i` is `kFunctionBase + i`.
inline constexpr uint64_t kFunctionBase = 0x00B0'0000'0000'0000;

enum Special : uint32_t {
  kTid = 0,  // The first four have x, y and z.
  kNtid = 3,
  kCtaid = 6,
  kNctaid = 9,
  kLaneId = 12,
  kLaneMaskEq,
  kLaneMaskLt,
  kLaneMaskLe,
  kLaneMaskGt,
  kLaneMaskGe,
  kWarpId,
  kSmId,
  kDynamicSharedSize,
  kClock,
  kSpecialCount
};

// The frame bank has one entry: the local address at which the running function's frame starts.
enum class Bank : uint8_t { kConstant, kRegister, kSpecial, kFrame };

// Constant 0 is zero.
struct Operand {
  Bank bank = Bank::kConstant;
  uint32_t index = 0;
};

// Predicate 0 is always false. Register 0 and predicate 1 take results that nothing reads.
struct Predicate {
  uint32_t index = 0;
  Mask invert = 0;
};
inline constexpr uint32_t kDiscardPredicate = 1;

enum class Flow : uint8_t {
  kNext,
  kPause,  // As kNext, but the warp's time slice may end after it.
  kBranch,
  kIndexedBranch,
  kCall,
  kReturn,
  kExit,
  kCollective,  // Runs once every lane in `members` has arrived.
  kWarpBarrier,
  kBlockBarrier
};

class Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, Mask);

struct Instruction {
  Handler run = nullptr;
  Predicate guard{0, kAllLanes};
  Flow flow = Flow::kNext;
  Type type;
  Type source_type;
  Space space = Space::kGeneric;
  uint8_t count = 1;  // Elements of a vector operand.
  uint8_t mode = 0;   // Defined by each handler.
  bool flush_subnormals = false;
  bool saturate = false;
  std::array<uint32_t, 4> out{};
  std::array<Operand, 4> in{};
  std::array<Operand, 6> factors{};  // Of a matrix product.
  std::array<Predicate, 2> predicate_in{};
  std::array<uint32_t, 2> predicate_out{kDiscardPredicate, kDiscardPredicate};
  Operand address;
  Operand members;
  uint64_t address_mask = ~uint64_t{0};
  uint64_t offset = 0;
  uint32_t target = 0;  // An instruction, or an index into `branch_tables` or `calls`.
  uint32_t line = 0;
  int rounding = 0;         // A <cfenv> mode, under which
  Handler inner = nullptr;  // this handler runs.
};

inline constexpr uint32_t kFrameAlignment = 64;
inline constexpr uint32_t kMaxParameterBytes = 32764;

struct Slot {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// The callee's address is the instruction's `address` operand.
struct Call {
  std::vector<Slot> arguments;
  std::vector<Slot> results;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Slot> parameters;
  std::vector<Slot> results;
  uint32_t parameter_bytes = 0;
  uint32_t frame_bytes = 0;
  uint32_t register_count = 1;
  uint32_t predicate_count = 2;
  uint32_t max_threads = 1024;
  std::array<uint32_t, 3> required_block{};    // Zeros if any shape will do.
  std::array<uint32_t, 3> required_cluster{};  // In blocks; zeros if the PTX sets none.
  uint32_t max_cluster_blocks = UINT32_MAX;
  bool needs_cluster = false;
  std::vector<Instruction> code;
  std::vector<std::vector<uint32_t>> branch_tables;
  std::vector<Call> calls;
  std::set<uint32_t> callees;

  // For a kernel, these cover its callees as well.
  std::set<uint32_t> shared_variables;
  uint32_t shared_bytes = 0;
  uint32_t stack_bytes = 0;
  bool updates_nodes = false;  // Of a graph.
  bool sets_conditions = false;
};

struct Variable {
  uint64_t address = 0;
  uint64_t size = 0;
};

class ConditionSetter;
class NodeUpdater;

struct Program {
  int version = 0;  // 10 * major + minor, as is the target.
  int target = 0;
  std::deque<Function> functions;
  std::vector<Lanes> constants{Lanes{}};
  std::vector<uint32_t> shared_sizes{0, 0};
  std::map<std::string, Variable> variables;
  // Whoever loads the program sets these.
  NodeUpdater* node_updater = nullptr;
  ConditionSetter* condition_setter = nullptr;
};

}  // namespace reprise::sim
