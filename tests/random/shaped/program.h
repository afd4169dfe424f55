// A program over shapes and strides, as plain data. All its values are buffers of one type, whose
// ranks are the same in every run.
#pragma once

#include <set>
#include <string>

#include "random/shaped/tensor.h"

namespace rp::test::shaped {

struct Program;
struct Step;

// Its values are numbered on from those around it: a loop's state, then the results of each step.
struct Block {
  std::vector<Step> steps;
  std::vector<Id> results;
};

// A step takes the values `x` and `y`, and gives one unless it says otherwise.
struct Step {
  enum Code {
    // Views along `axis`.
    kReverse,
    kTail,
    kEveryOther,
    kFirstFew,  // As many as a count of y says.
    kLastFew,   // Likewise, and backwards.
    kLast,
    kChosen,  // The index is a count of y.
    kAddAxis,
    kPermute,
    // Views of a contiguous buffer, and copies of any other.
    kRavel,
    kReshapeLike,
    kFold,      // To two axes, of which the last has the extent of `axis`.
    kFlatTail,  // By rp_buffer_view.
    // The kernels of library.cpp. Those that write x give it.
    kMix,
    kUpdate,
    kNumber,
    kMirror,
    kStamp,
    kSweep,
    // Other ops.
    kCopy,
    kFill,
    kReduce,
    kScan,
    kSort,
    kConstant,
    // These take `state`, and give the results of their blocks.
    kNested,
    kRepeat,  // A count of y is the number of trips.
    kIf,      // A count of y is the condition.
    kCodeCount,
  };
  // What a count is made of.
  enum Count { kWidth, kOddElements, kMiddleElement };

  Code code;
  Id x;
  Id y;
  // A destination, for the ops that take one.
  Id out = kNoId;
  // It is left out of a reduction or a scan if it is the rank.
  int axis = 0;
  Count count = kWidth;
  std::vector<int32_t> order;
  Tensor constant;
  std::vector<Id> state;
  std::shared_ptr<const Program> nested;
  std::vector<Block> blocks;
};

// A refusal of what the model accepts is allowed if its message has one of these phrases.
using Excuses = std::set<std::string>;
inline constexpr const char* kOverlaps = "overlap";
inline constexpr const char* kNeedsContiguous = "must be contiguous, as the recording";
inline constexpr const char* kReadOnly = "read-only";
inline constexpr const char* kTooManyRows = "rows but their bound is";
inline constexpr const char* kReshapeIsUndecided = "may or may not copy";

// What an input's extent is in each run.
enum class Extent : uint8_t { kFirst, kSecond, kOne, kFirstOrOne };

struct Program {
  // With its blocks and nested programs.
  bool reshapes() const;

  rp_type type;
  // Empty for a nested program.
  std::vector<std::vector<Extent>> parameters;
  Block block;
  // Inputs that it can be recorded on, and why that may be refused all the same.
  Tensors sample;
  Excuses excuses;
};

// kBranching adds loops and branches.
Program generate_program(Style style, rp_type type, Random& random);

// If `unruly`, an extent may be wrong, an input may repeat its elements, and two may share memory.
Tensors generate_inputs(const Program& program, int64_t first, int64_t second, bool unruly,
                        Random& random);

// Listings, for the report of a failure.
std::string describe(const Program& program);
std::string describe(const Tensors& inputs);

}  // namespace rp::test::shaped
