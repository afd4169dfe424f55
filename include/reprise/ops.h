/* The built-in ops. The conventions of reprise.h apply.
 *
 * A destination, `out`, is rp_value_buffer() of the right type and width, or rp_value_new(). */
#ifndef REPRISE_OPS_H_
#define REPRISE_OPS_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Overlap behaves as memmove. */
RP_API rp_status rp_memcpy(rp_stream* stream, rp_value out, rp_buffer* in);

/* Copies `width` elements, which is the width of `out`. The data is captured before the return. */
RP_API rp_status rp_memcpy_from_host(rp_stream* stream, rp_buffer* out, const void* data,
                                     int64_t width);

/* Sets every element to a scalar or a size. Here and in a launch, one that does not fit the type,
 * or is finite and would become infinite, is RP_ERROR_OVERFLOW. */
RP_API rp_status rp_fill(rp_stream* stream, rp_buffer* out, rp_value value);

/* Floats take the first four, and other types all six. Types under 32 bits are computed in 32, and
 * converted at the end. An i8, i16 or i32 sum or product that does not fit is RP_ERROR_DATA; only
 * the results count, not the steps between. Other integers wrap. The min or max of floats is NaN if
 * any of them is. */
typedef int32_t rp_operator;
enum { RP_ADD = 0, RP_MUL = 1, RP_MIN = 2, RP_MAX = 3, RP_AND = 4, RP_OR = 5 };

typedef struct rp_reduce_options {
  size_t struct_size;
  /* Reduce each run of this many elements; the last may be short. NULL reduces the whole array. */
  const rp_size* block;
  /* The type of the result. It holds every value of the input's type, as i64 does of i32. NULL
   * means the input's, or i64 for a sum of bools. */
  const rp_type* type;
  /* Min and max pass over NaNs, so that nothing but NaNs gives the identity. */
  bool ignore_nan;
  /* Reduce along this axis, which the result lacks. -1 is the last. It does not go with `block`. */
  const int32_t* axis;
} rp_reduce_options;

/* `out` has one element for each block. An empty axis or whole array gives the identity. */
RP_API rp_status rp_reduce(rp_stream* stream, rp_operator op, rp_value out, rp_buffer* in,
                           const rp_reduce_options* options);

typedef struct rp_prefix_reduce_options {
  size_t struct_size;
  /* Start afresh in each run of this many elements. NULL scans the whole array. */
  const rp_size* block;
  bool exclusive;
  bool reverse;
  /* As in rp_reduce_options. */
  const rp_type* type;
  bool ignore_nan;
  /* Scan along this axis, and keep the shape. NULL scans in C order, and gives one axis. */
  const int32_t* axis;
} rp_prefix_reduce_options;

/* `out` may be `in`. */
RP_API rp_status rp_prefix_reduce(rp_stream* stream, rp_operator op, rp_value out, rp_buffer* in,
                                  const rp_prefix_reduce_options* options);

/* The ascending u32 indices of a bool buffer's true entries. Their width is a run-time count. */
RP_API rp_status rp_compress(rp_stream* stream, rp_buffer** indices, rp_buffer* mask);

/* Writes them to the start of `out`, which is at least as wide as the mask and keeps its other
 * elements. `indices` is a view of that start. */
RP_API rp_status rp_compress_into(rp_stream* stream, rp_buffer** indices, rp_buffer* out,
                                  rp_buffer* mask);

/* The stable u32 permutation that groups integer `keys` by value, and the `buckets + 1` u32
 * offsets at which the groups start. A key outside [0, buckets) is an error. */
RP_API rp_status rp_mkperm(rp_stream* stream, rp_value permutation, rp_value offsets,
                           rp_buffer* keys, rp_size buckets);

typedef struct rp_sort_options {
  size_t struct_size;
  bool descending;
} rp_sort_options;

/* The keys in order, each with its own bits. `out` may be `keys`. It sees them in C order, and a
 * result that it allocates has one axis. Keys that tie keep their order in both directions. The two
 * zeros tie, and so do all NaNs, which come last in both. */
RP_API rp_status rp_sort(rp_stream* stream, rp_value out, rp_buffer* keys,
                         const rp_sort_options* options);

/* The u32 indices of the keys, in that order. */
RP_API rp_status rp_argsort(rp_stream* stream, rp_value out, rp_buffer* keys,
                            const rp_sort_options* options);

typedef struct rp_matmul_options {
  size_t struct_size;
  rp_buffer* bias; /* NULL, or what is added to the product. It broadcasts to the result's shape. */
  bool tf32;       /* On CUDA, f32 operands may be rounded to 11 bits for the tensor cores. */
  /* On the CPU it runs on the calling thread's OpenMP team, in place of Reprise's workers. That
   * suits a recording whose other calls use OpenMP, since idle teams spin. */
  bool openmp;
} rp_matmul_options;

/* out = a @ b + bias, with the rules of numpy.matmul for vectors, batches and broadcasting. All
 * have one type, which is f16, bf16, f32 or f64, and any strides. `out` overlaps none of the
 * others. It needs the device's own library, without which this and a replay are
 * RP_ERROR_UNAVAILABLE. See docs/matmul.md. */
RP_API rp_status rp_matmul(rp_stream* stream, rp_value out, rp_buffer* a, rp_buffer* b,
                           const rp_matmul_options* options);

/* Issues one of these ops by name, for a binding that wants one entry for all of them. A
 * destination is in brackets, and RP_KIND_NONE leaves the block size out. `given` has 1 if a type
 * follows, plus 2 if an axis does.
 *
 *   op               attributes                                    args
 *   "memcpy"                                                       [out], in
 *   "fill"                                                         out, value
 *   "reduce"         operator, ignore_nan, given, type, axis       [out], in, block
 *   "prefix reduce"  those of reduce, exclusive, reverse           [out], in, block
 *   "compress"                                                     mask, and perhaps out
 *   "mkperm"                                                       [permutation], [offsets], keys,
 *                                                                  buckets
 *   "sort"           descending                                    [out], keys
 *   "argsort"        descending                                    [out], keys
 *
 * `result` may be NULL. It gets what the op makes besides its destinations, such as the indices of
 * compress, or else NULL. */
RP_API rp_status rp_issue(rp_stream* stream, const char* op, const int64_t* attributes,
                          size_t attribute_count, const rp_value* args, size_t arg_count,
                          rp_buffer** result);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_OPS_H_ */
