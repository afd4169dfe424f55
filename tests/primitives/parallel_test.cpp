#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <thread>
#include <vector>

#include <oneapi/tbb/global_control.h>

#include "support.h"

namespace reprise::cpu {
namespace {

// Whether a parallel_for, with one nested in it, visits every item once.
bool covers(int64_t rows, int64_t columns) {
  std::vector<int> visits(rows * columns);
  parallel_for(rows, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      parallel_for(columns, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) ++visits[row * columns + i];
      });
    }
  });
  return std::count(visits.begin(), visits.end(), 1) == rows * columns;
}

// Calls `body` on two threads, by having each item wait for the other.
template <class Body>
void on_two_threads(const Body& body) {
  std::atomic<int64_t> arrived = 0;
  parallel_for(2, [&](int64_t begin, int64_t end) {
    arrived.fetch_add(end - begin, std::memory_order_relaxed);
    while (arrived.load(std::memory_order_relaxed) < 2) std::this_thread::yield();
    body();
  });
}

TEST(ParallelThreads, CoversEachItemOnce) {
  for (const int threads : {0, 1, 2, 1000}) {
    const Setting setting(threads);
    for (const int rows : {0, 1, 2, 37}) EXPECT_TRUE(covers(rows, 101)) << threads << " " << rows;
  }
}

TEST(ParallelThreads, OneThreadMeansTheCaller) {
  const Setting setting(1);
  EXPECT_EQ(thread_count(), 1);
  const auto caller = std::this_thread::get_id();
  parallel_for(100, [&](int64_t, int64_t) { EXPECT_EQ(std::this_thread::get_id(), caller); });
}

TEST(ParallelThreads, TakesManyCallersWhileTheCountChanges) {
  const Setting setting(2);
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int i = 0; i < 100; ++i) {
        set_thread_count(i % 4);
        EXPECT_TRUE(covers(5, 50));
      }
    });
  }
}

TEST(ParallelThreads, WorkersTakeTheCallersRounding) {
  if (thread_count() < 2) GTEST_SKIP() << "needs two cores";
  for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST}) {
    std::fesetround(rounding);
    const volatile float three = 3;
    const volatile float third = 1 / three;
    on_two_threads([&] {
      EXPECT_EQ(std::fegetround(), rounding);
      EXPECT_EQ(1 / three, third);
    });
    EXPECT_EQ(std::fegetround(), rounding);
  }
}

TEST(ParallelThreads, LeavesTheHostsLimitAlone) {
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  const size_t before = tbb::global_control::active_value(kLimit);
  for (const int threads : {1, 2, 1000}) {
    const Setting setting(threads);
    EXPECT_TRUE(covers(4, 4));
    EXPECT_EQ(tbb::global_control::active_value(kLimit), before);
  }
}

TEST(Parallel, AForkedChildRunsSerially) {
  const Setting setting(2);
  ASSERT_TRUE(covers(8, 8));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(thread_count() == 1 && covers(8, 8) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace reprise::cpu
