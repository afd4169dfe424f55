// When work runs: streams, events and copies.
#include <set>

#include "fixture.h"

namespace reprise::sim {
namespace {

using Streams = SimTest;

TEST_F(Streams, WorkRunsOnlyWhenWaitedFor) {
  const CUstream producer = new_stream();
  const CUstream consumer = new_stream();
  const CUdeviceptr data = upload<uint32_t>({1, 0});
  EXPECT_OK(cuCtxSynchronize());
  const auto consume = [&] {
    EXPECT_OK(launch(basic("add"), {1, 1, consumer}, data + 4, data, 10));
    EXPECT_OK(cuStreamSynchronize(consumer));
    return word_at(data + 4);
  };
  EXPECT_OK(launch(basic("set"), {1, 1, producer}, data, 2));
  EXPECT_EQ(consume(), 11u);

  const CUevent event = new_event();
  EXPECT_OK(cuEventRecord(event, producer));
  EXPECT_OK(cuStreamWaitEvent(consumer, event, 0));
  // Neither later work nor recording again changes what the wait is for.
  EXPECT_OK(launch(basic("set"), {1, 1, producer}, data, 3));
  EXPECT_OK(cuEventRecord(event, producer));
  EXPECT_OK(cuEventDestroy(event));
  EXPECT_OK(cuStreamDestroy(producer));
  EXPECT_EQ(consume(), 12u);
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_EQ(word_at(data), 3u);
}

TEST_F(Streams, TheLegacyStreamOrdersWithBlockingStreams) {
  for (const CUstream stream : {new_stream(CU_STREAM_DEFAULT), CU_STREAM_PER_THREAD}) {
    const CUdeviceptr data = upload<uint32_t>({1});
    EXPECT_OK(launch(basic("add"), {1, 1, stream}, data, data, 10));
    EXPECT_OK(launch(basic("add"), {1, 1, CU_STREAM_LEGACY}, data, data, 100));
    EXPECT_EQ(word_at(data), 111u);
    CUcontext owner = nullptr;
    EXPECT_OK(cuStreamGetCtx(stream, &owner));
    EXPECT_EQ(owner, context_);
  }
}

TEST_F(Streams, IndependentStreamsAreShuffled) {
  const CUfunction set = basic("set");
  const CUdeviceptr data = allocate(4);
  std::set<uint32_t> winners;
  for (int round = 0; round < 32; ++round) {
    for (int value : {1, 2}) EXPECT_OK(launch(set, {1, 1, new_stream()}, data, value));
    EXPECT_OK(cuCtxSynchronize());
    winners.insert(word_at(data));
  }
  EXPECT_EQ(winners, (std::set{1u, 2u}));
}

TEST_F(Streams, PollingFinishesWithoutAHostWait) {
  uint32_t* pinned = nullptr;
  CUdeviceptr mapped = 0;
  EXPECT_OK(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), 4, CU_MEMHOSTALLOC_DEVICEMAP));
  EXPECT_OK(cuMemHostGetDevicePointer(&mapped, pinned, 0));
  const CUevent start = new_event();
  const CUevent end = new_event();
  EXPECT_OK(cuEventQuery(end));
  const uint64_t waits = rpsim_host_waits();
  EXPECT_OK(cuEventRecord(start, nullptr));
  EXPECT_OK(launch(basic("set"), {}, mapped, 7));
  EXPECT_OK(cuEventRecord(end, nullptr));
  EXPECT_EQ(cuEventQuery(end), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(*pinned, kPoison);
  while (cuEventQuery(end) == CUDA_ERROR_NOT_READY) {
  }
  EXPECT_EQ(*pinned, 7u);
  EXPECT_EQ(rpsim_host_waits(), waits);
  float milliseconds = 0;
  EXPECT_OK(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_GT(milliseconds, 0);
  EXPECT_OK(cuEventSynchronize(end));
  EXPECT_EQ(rpsim_host_waits(), waits + 1);
}

TEST_F(Streams, PinnedSourcesAreReadLateAndPageableOnesAtOnce) {
  uint32_t* pinned = nullptr;
  EXPECT_OK(cuMemAllocHost(reinterpret_cast<void**>(&pinned), 4));
  uint32_t pageable = *pinned = 1;
  const CUdeviceptr data = allocate(16);
  EXPECT_OK(cuMemcpyHtoDAsync(data, pinned, 4, nullptr));
  EXPECT_OK(cuMemcpyHtoDAsync(data + 4, &pageable, 4, nullptr));
  EXPECT_OK(cuMemcpyDtoDAsync(data + 8, data, 8, nullptr));
  EXPECT_OK(cuMemsetD8Async(data + 13, 0xAB, 3, nullptr));
  pageable = *pinned = 2;
  EXPECT_EQ(download(data, 4), (std::vector{2u, 1u, 2u, 0xABABAB01}));
}

TEST_F(Streams, ASynchronousUploadMayLandAfterItReturns) {
  const CUstream stream = new_stream();
  const CUdeviceptr data = upload<uint32_t>({1});
  uint32_t seen = 0;
  EXPECT_OK(cuMemcpyDtoHAsync(&seen, data, 4, stream));
  EXPECT_EQ(seen, kPoison);
}

TEST_F(Streams, BadCopiesAndMemsets) {
  const CUdeviceptr data = allocate(16);
  char bytes[32] = {};
  EXPECT_VIOLATION(cuMemcpyHtoD(data, bytes, 17), kInvalid, "out of range");
  EXPECT_VIOLATION(cuMemcpyDtoH(bytes, data + 1, 16), kInvalid, "out of range");
  EXPECT_VIOLATION(cuMemcpyDtoD(data, data + 4, 8), kInvalid, "overlap");
  EXPECT_VIOLATION(cuMemsetD32Async(data + 2, 0, 1, nullptr), kInvalid, "misaligned");
}

}  // namespace
}  // namespace reprise::sim
