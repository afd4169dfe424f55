// The CPU's array primitives. Arguments are already checked, pointers are aligned to their element
// type only (and may be null at width 0), and nothing here allocates or throws. Results do not
// depend on the thread count, the addresses or the instruction set. Once the thread's call is
// cancelled they return early, and their results are unspecified.
//
// A `workspace` is 64-byte aligned, holds garbage, and has at least the bytes that the matching
// function gave for a width (and bucket count) no smaller than the real one.
#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

#include "graph/type.h"

namespace reprise::cpu {

// Overlap behaves as memmove.
void copy(void* to, const void* from, int64_t bytes);

// Repeats the low `element_size` bytes of `bits`.
void fill(void* to, int64_t width, int64_t element_size, uint64_t bits);

// From an input to an accumulator of graph/accumulators.h, or from that to a result. Floats round,
// unsigned integers wrap, and signed ones are clamped, in which case it returns false.
bool convert(Type from, Type to, const void* in, int64_t width, void* out);

// Float min and max order -0 below +0. Any non-zero byte is a true bool. The functions below return
// false if checks_overflow() holds and a result does not fit. Other integers wrap.
struct Reduction {
  Type type;
  Operator op;
  int64_t width;
  // Elements in each block, the last of which may be short. Zero means one block, even when empty.
  int64_t block;
  // Otherwise a NaN is the result of min and max.
  bool ignores_nan = false;
};

int64_t reduce_workspace(int64_t width);
bool reduce(const Reduction& reduction, const void* in, void* out, void* workspace);

// Writes input elements [begin, end) to `tile`. Called once for each element, from any thread.
using Producer = absl::FunctionRef<void(int64_t begin, int64_t end, void* tile)>;

// Gives the bits of reduce() over an input that exists one cache-sized tile at a time.
bool reduce_produced(const Reduction& reduction, Producer producer, bool parallel, void* out,
                     void* workspace);

// `in` and `out` are the same or disjoint. Blocks count from element 0 in either direction.
int64_t prefix_reduce_workspace(int64_t width);
bool prefix_reduce(const Reduction& reduction, bool exclusive, bool reverse, const void* in,
                   void* out, void* workspace);

// A reduction or scan along the middle axis of (outer, extent, inner) elements in C order. Unlike
// those above it converts by itself, so it takes every type.
struct Columns {
  Type input_type;
  Type result_type;
  Operator op;
  int64_t outer;
  int64_t extent;
  int64_t inner;
  bool ignores_nan = false;
};

int64_t reduce_columns_workspace(int64_t width);
bool reduce_columns(const Columns& columns, const void* in, void* out, void* workspace);
// `in` and `out` are the same or disjoint.
bool prefix_reduce_columns(const Columns& columns, bool exclusive, bool reverse, const void* in,
                           void* out);

// Returns the count. `indices` has room for `width` entries, of which those past the count are
// unspecified unless it `keeps_rest`.
int64_t compress_workspace(int64_t width);
int64_t compress(const uint8_t* mask, int64_t width, uint32_t* indices, void* workspace,
                 bool keeps_rest = false);

struct Keys {
  Type type;
  const void* data;
  int64_t width;
};

// Of integer keys. `offsets` has `buckets + 1` entries. Returns -1, or the position of the first
// key outside [0, buckets), in which case the outputs are unspecified.
int64_t mkperm_workspace(int64_t width, int64_t buckets);
int64_t mkperm(const Keys& keys, int64_t buckets, uint32_t* permutation, uint32_t* offsets,
               void* workspace);

// Stable, in the order of backends/key_order.h. `out` is the keys' own memory or disjoint from it.
int64_t sort_workspace(Type type, int64_t width);
void sort(const Keys& keys, bool descending, void* out, void* workspace);

int64_t argsort_workspace(Type type, int64_t width);
void argsort(const Keys& keys, bool descending, uint32_t* indices, void* workspace);

}  // namespace reprise::cpu
