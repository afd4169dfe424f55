/* Sizes and scalars: their arithmetic and their guards. The conventions of reprise.h apply. */
#ifndef REPRISE_NUMBERS_H_
#define REPRISE_NUMBERS_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A size that is the same in every replay. So is a scalar from an rp_value_* function. Where all
 * its numbers are such constants, a call in this file accepts a NULL stream. */
RP_API rp_size rp_size_constant(int64_t value);

typedef int32_t rp_size_op;
enum {
  RP_SIZE_ADD = 0,
  RP_SIZE_SUB = 1,
  RP_SIZE_MUL = 2,
  RP_SIZE_FLOOR_DIV = 3,
  RP_SIZE_CEIL_DIV = 4,
  RP_SIZE_REM = 5, /* The remainder of floor division: it has the sign of the divisor. */
  RP_SIZE_MIN = 6,
  RP_SIZE_MAX = 7,
  /* These three fail if `b` is negative. A right shift rounds down. */
  RP_SIZE_POW = 8,
  RP_SIZE_SHIFT_LEFT = 9,
  RP_SIZE_SHIFT_RIGHT = 10
};

RP_API rp_status rp_size_apply(rp_stream* stream, rp_size_op op, rp_size a, rp_size b,
                               rp_size* result);

typedef int32_t rp_scalar_op;
enum {
  /* Two scalars of one float type give another. RP_SCALAR_DIV also takes two sizes, and gives the
   * f64 nearest to their quotient. */
  RP_SCALAR_ADD = 0,
  RP_SCALAR_SUB = 1,
  RP_SCALAR_MUL = 2,
  RP_SCALAR_DIV = 3,
  RP_SCALAR_POW = 4,
  /* A float gives one of its type. The function is computed as an f64, then rounded. */
  RP_SCALAR_NEG = 5,
  RP_SCALAR_ABS = 6,
  RP_SCALAR_SQRT = 7,
  RP_SCALAR_EXP = 8,
  RP_SCALAR_LOG = 9,
  RP_SCALAR_SIN = 10,
  RP_SCALAR_COS = 11,
  /* Any number gives a size, which it must fit. */
  RP_SCALAR_FLOOR = 12,
  RP_SCALAR_CEIL = 13,
  RP_SCALAR_TRUNC = 14,
  /* Any two sizes or scalars give a bool scalar, by their exact values. */
  RP_SCALAR_EQ = 15,
  RP_SCALAR_NE = 16,
  RP_SCALAR_LT = 17,
  RP_SCALAR_LE = 18,
  RP_SCALAR_GT = 19,
  RP_SCALAR_GE = 20,
  /* Two bool scalars, or for RP_SCALAR_NOT one, give another. */
  RP_SCALAR_AND = 21,
  RP_SCALAR_OR = 22,
  RP_SCALAR_NOT = 23
};

typedef struct rp_scalar_options {
  size_t struct_size;
  /* Give the infinity or NaN of IEEE 754, as NumPy does. Otherwise the call or the replay fails
   * where Python's floats and `math` would raise or give a complex number. */
  bool ieee;
} rp_scalar_options;

/* Each replay computes the result anew, so this adds no guard on a value or an outcome. Accepts
 * run-time counts. */
RP_API rp_status rp_scalar_apply(rp_stream* stream, rp_scalar_op op, const rp_value* operands,
                                 size_t operand_count, const rp_scalar_options* options,
                                 rp_value* result);

/* Makes a scalar of `type`, by the rules for a kernel's arguments: integers and floats round to
 * floats, and integers and bools become integers that they fit. Unless `ieee` is set, a finite
 * number must stay finite. */
RP_API rp_status rp_scalar_convert(rp_stream* stream, rp_value number, rp_type type,
                                   const rp_scalar_options* options, rp_value* result);

typedef int32_t rp_comparison;
enum { RP_EQ = 0, RP_NE = 1, RP_LT = 2, RP_LE = 3, RP_GT = 4, RP_GE = 5 };

/* Fails unless the comparison holds, now and in every replay. Accepts run-time counts. */
RP_API rp_status rp_size_require(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b);

/* Compares for the caller to branch on. While recording, this guards replays to the same outcome,
 * and refuses a run-time count. */
RP_API rp_status rp_size_compare(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b,
                                 bool* holds);

/* Gives the plain number. While recording, this guards replays to the same number, and refuses a
 * run-time count. */
RP_API rp_status rp_size_read(rp_stream* stream, rp_size size, int64_t* value);

/* Likewise for a scalar: writes one element of its type to `data`. */
RP_API rp_status rp_scalar_read(rp_stream* stream, rp_value scalar, void* data);

/* Makes a run-time count of the integer `buffer[index]`, which must lie in [0, bound]. Memory for
 * whatever is sized by the count is set aside for the bound. */
RP_API rp_status rp_size_from_element(rp_stream* stream, rp_buffer* buffer, rp_size index,
                                      rp_size bound, rp_size* count);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_NUMBERS_H_ */
