/* Ordinary C, which the build turns into IR and bitcode. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

void axpy(int64_t i, float a, const float* x, float* y) { y[i] += a * x[i]; }

void square(int32_t begin, int32_t end, const int32_t* restrict x, int32_t* restrict y) {
  for (int32_t i = begin; i < end; ++i) y[i] = x[i] * x[i];
}

int total(uint64_t n, const int32_t* x, int32_t* sum) {
  *sum = 0;
  for (uint64_t i = 0; i < n; ++i) *sum += x[i];
  return 0;
}

void reverse(int64_t i, int64_t n, const int32_t* restrict x, int32_t* restrict y) {
  y[i] = x[n - 1 - i];
}

void scalars(bool b, int8_t i8, uint8_t u8, int16_t i16, uint16_t u16, int32_t i32, uint32_t u32,
             int64_t i64, uint64_t u64, float f32, double f64, double* out) {
  const double all[] = {b, i8, u8, i16, u16, i32, u32, (double)i64, (double)u64, f32, f64};
  for (int i = 0; i < 11; ++i) out[i] = all[i];
}

static const double kWeights[] = {1, 10, 100};
void weighted_erf(int64_t i, const double* x, double* y) { y[i] = kWeights[i % 3] * erf(x[i]); }

struct Table {
  const int32_t* values;
  int32_t offset;
};
void look_up(int64_t i, const struct Table* table, int32_t* y) {
  y[i] = table->values[i] + table->offset;
}

struct Large {
  double values[8];
};
void by_value(struct Large large, double* out) { *out = large.values[7]; }

void defined_elsewhere(void);
void incomplete(void) { defined_elsewhere(); }
