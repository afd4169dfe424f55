// The samples for what version 2 of the format added to foreign kernels.
#include <reprise/foreign.hpp>

#include "format/samples.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

// struct Line { int* to; long step; int shift; };
// line.to[i * line.step] = from[i] + line.shift + (bias ? bias[i] : 0)
constexpr const char* kSpreadIr = R"(
%Line = type { ptr, i64, i32 }
define void @_Z6spreadILi2EEvPKi4LineS1_l(ptr %from, ptr byval(%Line) align 8 %line, ptr %bias,
                                          i64 %i) {
start:
  %has_bias = icmp ne ptr %bias, null
  br i1 %has_bias, label %biased, label %rest
biased:
  %bias_at = getelementptr i32, ptr %bias, i64 %i
  %found = load i32, ptr %bias_at
  br label %rest
rest:
  %more = phi i32 [ 0, %start ], [ %found, %biased ]
  %from_at = getelementptr i32, ptr %from, i64 %i
  %value = load i32, ptr %from_at
  %to = load ptr, ptr %line
  %step_at = getelementptr %Line, ptr %line, i32 0, i32 1
  %step = load i64, ptr %step_at
  %shift_at = getelementptr %Line, ptr %line, i32 0, i32 2
  %shift = load i32, ptr %shift_at
  %shifted = add i32 %value, %shift
  %sum = add i32 %shifted, %more
  %place = mul i64 %i, %step
  %to_at = getelementptr i32, ptr %to, i64 %place
  store i32 %sum, ptr %to_at
  ret void
}
)";

Recording record_structs(Stream& s) {
  const Kernel spread =
      foreign_kernel(s.device(), kSpreadIr, "spread<2>",
                     {{.kind = RP_FOREIGN_POINTER, .type = RP_I32, .name = "from", .alignment = 8},
                      {.kind = RP_FOREIGN_BY_VALUE, .bytes = 24, .member_count = 3},
                      {.kind = RP_FOREIGN_POINTER, .type = RP_I32, .strided = true},
                      {.kind = RP_FOREIGN_VALUE, .type = RP_I64, .offset = 8},
                      {.kind = RP_FOREIGN_WIDTH, .type = RP_I32, .offset = 16},
                      {.kind = RP_FOREIGN_IN, .type = RP_I32, .optional = true},
                      {.kind = RP_FOREIGN_INDEX, .type = RP_I64}},
                     {.may_overlap = true});
  const Buffer x = s.from_host(Ints{1});
  const Buffer y = s.from_host(Ints{2, 3});
  s.freeze_start({{"x", x}, {"y", y}});
  launch_foreign(s, spread, {x, y, s.width(y) / s.width(x), null_pointer()}, {.width = s.width(x)});
  return s.freeze_stop({});
}

void check_structs(Stream& s, const Recording& recording) {
  const Buffer x = s.from_host(Ints{10, 20, 30});
  const Buffer y = s.from_host(Ints(9, -1));
  s.replay(recording, {x, y});
  EXPECT_EQ(s.read<int32_t>(y), (Ints{13, -1, -1, 23, -1, -1, 33, -1, -1}));
  s.replay(recording, {x, s.view(x, 0, 3)});
  EXPECT_EQ(s.read<int32_t>(x), (Ints{13, 23, 33}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "aligned to 8", s.replay(recording, {s.view(x, 1, 2), y}));
}

constexpr const char* kPolynomial = R"(
__constant__ int factors[4];
struct Samples { const int* x; int count; };
template <int kDegree> __global__ void evaluate(Samples in, int* out) {
  if (threadIdx.x >= in.count) return;
  int sum = 0;
  for (int k = kDegree; k >= 0; --k) sum = sum * in.x[threadIdx.x] + factors[k];
  out[threadIdx.x] = sum;
}
)";

Recording record_constants(Stream& s) {
  const Kernel evaluate =
      cuda_kernel(s.device(), kPolynomial, "evaluate<DEGREE>",
                  {{.kind = RP_FOREIGN_BY_VALUE, .bytes = 16, .member_count = 2},
                   {.kind = RP_FOREIGN_IN, .type = RP_I32},
                   {.kind = RP_FOREIGN_WIDTH, .type = RP_I32, .offset = 8},
                   {.kind = RP_FOREIGN_OUT, .type = RP_I32},
                   {.kind = RP_FOREIGN_CONSTANT, .type = RP_I32, .name = "factors"}},
                  {.compiler_options = {"-DDEGREE=3", "-arch=compute_75"}});
  const Buffer x = s.from_host(Ints{1});
  const Buffer factors = s.from_host(Ints{2});
  s.freeze_start({{"x", x}, {"factors", factors}});
  return s.freeze_stop({{"out", s.launch(evaluate, {x, factors})[0]}});
}

void check_constants(Stream& s, const Recording& recording) {
  const Buffer x = s.from_host(Ints{1, 2, 10});
  const auto values = [&](const Ints& factors) {
    return s.read<int32_t>(s.replay(recording, {x, s.from_host(factors)})[0]);
  };
  EXPECT_EQ(values({1, 2, 3, 4}), (Ints{10, 49, 4321}));
  EXPECT_EQ(values({5, 1}), (Ints{6, 7, 15}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "takes from 1 to 4", values(Ints(5)));
}

}  // namespace

Sample structs_sample() { return {"structs", record_structs, check_structs, Sample::Needs::kCpu}; }
Sample constants_sample() {
  return {"constants", record_constants, check_constants, Sample::Needs::kCuda};
}

}  // namespace rp::test
