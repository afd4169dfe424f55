#include "cuda/fixture.h"

namespace rp::test {

Stream cuda_stream(CUstream native, bool plain_launches) {
  const rp_stream_options options{
      .struct_size = sizeof(options), .native = native, .plain_launches = plain_launches};
  return Stream(device(), &options);
}

CallerContext::CallerContext() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
}

CallerContext::~CallerContext() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuCtxPopCurrent(&context), CUDA_SUCCESS);
  EXPECT_EQ(cuDevicePrimaryCtxRelease(0), CUDA_SUCCESS);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuCtxGetCurrent(&context), CUDA_SUCCESS);
  return context;
}

Recording CudaTest::record_selection(int repeats) {
  const Buffer x = ints({1, 3, 5});
  stream.freeze_start({{"x", x}});
  const Buffer where = run("to_int", {stream.compress(run("above", {x, 2}))});
  Buffer values = run("gather", {x, where});
  for (int i = 0; i < repeats; ++i) values = run("add", {values, 1});
  return stream.freeze_stop({{"out", stream.prefix_reduce(RP_ADD, values)}}, RP_PASS_FUSE_CHAINS);
}

Ints CudaTest::selection(const Ints& x, int repeats) {
  Ints sums;
  int32_t sum = 0;
  for (const int32_t value : x) {
    if (value > 2) sums.push_back(sum += value + repeats);
  }
  return sums;
}

}  // namespace rp::test
