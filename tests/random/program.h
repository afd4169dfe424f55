// A program as plain data, which the interpreter and the library can each run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/array.h"

namespace rp::test {

// Values are numbered: first the inputs, then the results of each instruction in turn.
using Id = int;
// A destination to allocate, or an optional argument left out.
inline constexpr Id kNoId = -1;

struct Storage;

// A value on the host: a range of some storage, or a scalar or a size.
struct Item {
  rp_kind kind = RP_KIND_NONE;
  rp_type type = RP_I64;
  Bits bits = 0;
  std::shared_ptr<Storage> storage;
  int64_t offset = 0;
  int64_t width = 0;

  static Item of(Array array);
  static Item size(int64_t value) { return {RP_KIND_SIZE, RP_I64, static_cast<Bits>(value)}; }

  int64_t number() const { return static_cast<int64_t>(bits); }
  Array array() const;
  // Throws Refusal if the index is out of range.
  Bits& operator[](uint64_t index) const;
  bool overlaps(const Item& other) const;
  bool same_range(const Item& other) const;
};

struct Storage {
  Array array;
  bool constant = false;
  // Of an aggregate.
  std::vector<Item> fields;
};

// The library must refuse the program on these inputs.
struct Refusal {};

inline void require(bool condition) {
  if (!condition) throw Refusal();
}

struct KernelSpec {
  struct Param {
    rp_param_kind kind;
    rp_type type;

    bool per_element() const { return kind <= RP_PARAM_OUT; }
    bool written() const {
      return kind == RP_PARAM_IN_OUT || kind == RP_PARAM_OUT || kind == RP_PARAM_MUTABLE_SPAN;
    }
  };

  const char* source;
  std::string name;
  std::vector<Param> params;
  // The same function for the host. `x` has the per-element values, and `whole` the arguments.
  void (*host)(int64_t i, Bits* x, const Item* whole);
  bool uses_index = false;
};

// A name in kernels.cpp, and a type if it is a template.
const KernelSpec& kernel_spec(const std::string& name, rp_type type = -1);

struct Program;
struct Instruction;

// A predicate, a body or a branch. Its values are numbered on from those around it, and are gone
// when its loop or branch ends. A loop's state comes first, and its body sees its predicate's.
struct Block {
  std::vector<Instruction> instructions;
  std::vector<Id> results;
};

struct Instruction {
  enum Code {      // Arguments -> results
    kLiteral,      // -> `value`
    kWidth,        // buffer -> size
    kArithmetic,   // size, size -> size
    kFromElement,  // buffer, index, bound -> size
    kRequire,      // size, size
    kBranch,       // size, size; the comparison holds, or else the program gives up
    kConstant,     // -> a buffer with `value`
    kCreate,       // width -> buffer
    kView,         // buffer, offset, width -> buffer
    kUpload,       // out -> out
    kCopy,         // out, in -> out
    kFill,         // out, number -> out
    kReduce,       // out, in, block -> out
    kPrefix,       // out, in, block -> out
    kCompress,     // mask, a buffer to hold them -> indices
    kMkperm,       // permutation, offsets, keys, buckets -> permutation, offsets
    kSort,         // out, keys -> out; `reverse` makes it descend
    kArgsort,      // likewise
    kLaunch,       // the kernel's arguments, width -> each argument that it writes
    kScene,        // u32 scalar, u32 element, size, u32 buffer -> the aggregate of kernels.cpp
    kPause,        // buffer, size; reads both on the host
    kNested,       // inputs -> outputs
    kScalar,       // one number or two -> number
    kConvert,      // number -> scalar
    kWhile,        // max_trips, the state, a bound for each entry -> the last state
    kRepeat,       // trips, the state, a bound for each entry -> the last state
    kIf,           // condition -> the results of the block that runs
  };

  Code code;
  std::vector<Id> args;
  // An rp_size_op, rp_scalar_op, rp_comparison, rp_operator, rp_type or rp_field_kind.
  int32_t op = 0;
  bool exclusive = false;
  bool reverse = false;
  Item value;
  const KernelSpec* kernel = nullptr;
  std::shared_ptr<const Program> nested;
  std::optional<rp_type> result_type;
  bool ignore_nan = false;
  bool ieee = false;
  // A predicate, which is empty for kRepeat, and a body; or two branches.
  std::vector<Block> blocks;

  Reducer reducer() const { return {op, result_type, ignore_nan}; }
};

struct Parameter {
  // A buffer's width: one of two that vary, 1, or either of the first and 1.
  enum Shape { kFirst, kSecond, kOne, kFirstOrOne };

  rp_kind kind;
  rp_type type = RP_I64;
  Shape shape = kFirst;
  // An earlier input that is the same buffer when recording.
  Id twin = kNoId;
};

struct Program {
  std::vector<Parameter> parameters;
  std::vector<Instruction> instructions;
  std::vector<Id> outputs;
  // Inputs that it can be recorded on.
  std::vector<Item> sample;
};

// kBranching adds loops, branches and scalar arithmetic.
enum class Style : uint8_t { kStraight, kBranching };

// `stream` is for the interpreter.
Program generate_program(Style style, Random& random, Stream& stream);

// Mostly of the parameters' shapes, with `width` as the first. If `unruly`, a width may be wrong,
// and inputs may overlap or not unlike those recorded on.
std::vector<Item> generate_inputs(const std::vector<Parameter>& parameters, int64_t width,
                                  bool unruly, Random& random);

// With storage of their own, shared in the same way.
std::vector<Item> clone(std::vector<Item> items);

// A listing, for the report of a failure.
std::string describe(const Program& program);

}  // namespace rp::test
