// Host arrays of any element type, and plain references for the ops on them.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <reprise/reprise.hpp>

namespace rp::test {

inline constexpr rp_type kAllTypes[] = {RP_BOOL, RP_I8,  RP_U8,  RP_I16, RP_U16, RP_I32, RP_U32,
                                        RP_I64,  RP_U64, RP_F16, RP_F32, RP_F64, RP_BF16};

// An element's bytes, extended with zeros.
using Bits = uint64_t;

constexpr bool is_float(rp_type type) { return type >= RP_F16; }
// As a kernel spells it.
const char* spelling(rp_type type);
// Integers wrap, and floats round.
Bits from_integer(rp_type type, int64_t value);
Bits from_real(rp_type type, double value);
int64_t to_integer(rp_type type, Bits bits);
double to_real(rp_type type, Bits bits);

struct Array {
  rp_type type;
  std::vector<Bits> elements;

  int64_t width() const { return std::ssize(elements); }
  Array slice(int64_t offset, int64_t width) const;
};

using Random = std::mt19937_64;

// Integers take any value, and floats lie in [-4, 4].
Array random_array(rp_type type, int64_t width, Random& random);

Buffer upload(Stream& stream, const Array& array);
void overwrite(Stream& stream, const Buffer& buffer, const Array& array);
Array download(Stream& stream, const Buffer& buffer);

// The same type, width and bits, except that a NaN matches any NaN.
testing::AssertionResult same(const Array& actual, const Array& expected);

struct Reduction {
  rp_type type;
  rp_operator op;
};
// The pairs that have code of their own in reduce and prefix reduce.
std::vector<Reduction> native_reductions();
// The other types of result and operators that they take.
std::vector<Reduction> converted_reductions();
// The wider result types that an input may ask for.
std::vector<rp_type> widenings(rp_type type);
// Values whose reduction is exact in any order and fits, and that keep changing it.
Array exact_input(Reduction reduction, int64_t width, Random& random);

namespace reference {

// A signed result of up to 32 bits does not fit.
struct Overflow {};

// One element at a time, in order. A block of 0 means the whole array. They may throw Overflow.
Array reduce(const Reducer& by, const Array& in, int64_t block);
Array prefix_reduce(const Reducer& by, const Array& in, int64_t block, bool exclusive,
                    bool reverse);
Array compress(const Array& mask);
// The permutation and the offsets. The keys are in range.
std::pair<Array, Array> mkperm(const Array& keys, int64_t buckets);
Array argsort(const Array& keys, bool descending);
Array sort(const Array& keys, bool descending);

}  // namespace reference
}  // namespace rp::test
