/* A library of calls, with one function that uses every kind of argument. */
#include <stdlib.h>

#include <reprise/call.h>

enum { kWindows, kRows, kFactor, kNothing, kScaled, kCount, kSums, kArgs };

/* Scales a matrix of i32 and adds the attribute, counts its rows, and returns their sums. */
static rp_status run_windows(void* state, const rp_call_frame* frame) {
  const rp_call_arg* args = frame->args;
  (void)state;
  if (frame->arg_count != kArgs || args[kNothing].kind != RP_KIND_NONE) {
    return rp_call_fail(frame, RP_ERROR_ARGUMENT, "these are not its arguments");
  }
  const int32_t factor = *(const int32_t*)args[kFactor].data;
  if (factor == 0) return rp_call_fail(frame, RP_ERROR_DATA, "the factor is 0");

  const int64_t rows = args[kRows].width;
  const int64_t* from = args[kWindows].strides;
  const int64_t* to = args[kScaled].strides;
  int64_t* totals = frame->scratch;
  int32_t* sums = malloc((rows + 1) * sizeof(int32_t));
  if (sums == NULL) return RP_ERROR_OUT_OF_MEMORY;
  for (int64_t i = 0; i < rows; ++i) {
    totals[i] = 0;
    for (int64_t j = 0; j < args[kWindows].extents[1]; ++j) {
      const int32_t x = ((const int32_t*)args[kWindows].data)[i * from[0] + j * from[1]];
      ((int32_t*)args[kScaled].data)[i * to[0] + j * to[1]] =
          x * factor + *(const uint8_t*)frame->attributes;
      totals[i] += x;
    }
    sums[i] = (int32_t)totals[i];
  }
  *(int32_t*)args[kCount].data += (int32_t)rows;
  rp_call_arg own = args[kSums];
  own.data = sums;
  return rp_call_return(frame, kSums, &own, free, sums);
}

rp_status rp_register_calls(rp_status (*register_call)(const rp_call_definition*)) {
  rp_call_definition definition = RP_INIT(rp_call_definition);
  definition.name = "test.windows";
  definition.version = 3;
  definition.platform = "cpu";
  definition.run = run_windows;
  return register_call(&definition);
}
