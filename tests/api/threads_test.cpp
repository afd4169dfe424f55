// Many threads at once. ThreadSanitizer runs this program.
#include <latch>
#include <thread>

#include <reprise/file.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

constexpr int kThreads = 32;

class Threads : public Fixture {
 protected:
  // Each thread has a stream of its own, and all start together.
  static void together(const std::function<void(int, Stream&)>& work, int count = kThreads) {
    std::latch ready(count);
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (int k = 0; k < count; ++k) {
      threads.emplace_back([&, k] {
        ready.arrive_and_wait();
        try {
          Stream own = new_stream();
          work(k, own);
        } catch (const Error& error) {
          ADD_FAILURE() << "thread " << k << ": " << error.what();
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  // 1000 plus the running count of the entries of x that are above 0, in scratch and with a count.
  static Recording record_ranks(Stream& on) {
    const Buffer x = on.from_host(Ints{1});
    const Buffer base = on.from_host(Ints{1000});
    on.freeze_start({{"x", x}});
    on.freeze_constant(base);
    const Size n = on.width(on.compress(on.launch(kernel("above"), {x, 0})[0]));
    const Buffer ranks = on.prefix_reduce(RP_ADD, on.fill(on.create(RP_I32, n), 1));
    return on.freeze_stop({{"ranks", on.launch(kernel("add"), {ranks, base})[0]}});
  }

  static void expect_ranks(Stream& on, const Recording& f, int64_t width, Context* context) {
    Ints x(width + 2, 1);
    x.front() = x.back() = 0;
    const Buffer ranks = on.replay(f, {on.from_host(x)}, {.context = context})[0];
    EXPECT_TRUE(on.read<int32_t>(ranks) == count_up(width, 1001)) << "at width " << width;
  }
};

// One thread needs no lock for an atomic on what its replay has made, but it does for an input.
TEST_F(Threads, StreamsShareABufferThroughAtomics) {
  const Kernel& tally = kernel(R"(
      void tally(int key, rp::Span<int> all, rp::Span<int> own) {
        all.atomic_add(key, 1);
        own[key] += 1;
      })",
                               "tally");
  const ThreadCount one(1);
  const Buffer keys = ints(Ints(1000, 0));
  const Buffer all = ints({0});
  const Recording f = record({{"keys", keys}, {"all", all}}, [&] {
    const Buffer own = stream.fill(stream.create(RP_I32, 1), 0);
    stream.launch(tally, {keys, all, own});
    return Buffer(own);
  });
  stream.wait();
  const int rounds = scaled(500, 2);
  together(
      [&](int, Stream& own) {
        for (int i = 0; i < rounds; ++i)
          EXPECT_EQ(own.read<int32_t>(own.replay(f, {keys, all})[0]), Ints{1000});
      },
      4);
  EXPECT_EQ(read(all), Ints{1000 * (1 + 4 * rounds)});
}

TEST_F(Threads, ClearingCachesBesideReplays) {
  const Recording f = record_ranks(stream);
  together(
      [&](int k, Stream& own) {
        for (int i = 0; i < scaled(200, 5); ++i) {
          k == 0 ? check(rp_clear_caches()) : expect_ranks(own, f, 50 + i, nullptr);
        }
      },
      4);
}

TEST_F(Threads, FirstUseOfARecording) {
  const Buffer a = ints({0, 0});
  const Buffer b = ints({1, 2});
  const Recording f = record({{"a", a}, {"b", b}}, [&] { return run("add", {a, b}); });
  stream.wait();
  together([&](int k, Stream& own) {
    EXPECT_EQ(own.read<int32_t>(own.replay(f, {own.from_host(Ints{k, k}), b})[0]),
              (Ints{k + 1, k + 2}));
  });
}

TEST_F(Threads, FirstUseOfAKernelCompilesItOnce) {
  const Kernel fresh(device(), "void f(int x, rp::Out<int> y) { y = x ^ 77; }", "f");
  const uint64_t compiles = stats().compiles;
  together([&](int k, Stream& own) {
    EXPECT_EQ(own.read<int32_t>(own.launch(fresh, {k}, 1)[0]), Ints{k ^ 77});
  });
  EXPECT_LE(stats().compiles, compiles + 1);
}

TEST_F(Threads, ReplaysAndDryRunsShareARecording) {
  const Recording f = record_ranks(stream);
  together([&](int k, Stream& own) {
    Context context = f.create_context();
    for (int i = 0; i < scaled(200, 4); ++i) {
      const int64_t n = (k * 31 + i * 17) % 100;
      expect_ranks(own, f, n, k % 2 == 0 ? &context : nullptr);
      EXPECT_EQ(f.dry_run({width(n)}).output_widths[0], n);
    }
  });
}

TEST_F(Threads, MoreStreamsThanARecordingHasWarmContexts) {
  const Recording f = record_ranks(stream);
  together(
      [&](int k, Stream& own) {
        for (int i = 0; i < scaled(20, 2); ++i) expect_ranks(own, f, k % 9, nullptr);
      },
      80);
}

TEST_F(Threads, LargeReplaysShareTheWorkers) {
  const Recording f = record_ranks(stream);
  together(
      [&](int k, Stream& own) {
        for (int i = 0; i < 2; ++i) {
          if (k == 0) check(rp_set_thread_count(3 - 3 * i));
          expect_ranks(own, f, (on_cpu() ? 400'000 : large_width()) + k, nullptr);
        }
      },
      4);
}

TEST_F(Threads, RecordReplayLoadAndDestroyAtOnce) {
  const uint64_t before = settled_stats().live_bytes;
  together([&](int k, Stream& own) {
    for (int i = 0; i < scaled(10, 2); ++i) {
      Recording f = record_ranks(own);
      if ((k + i) % 2 == 0) f = load_memory(save_memory(f));
      expect_ranks(own, f, k + i, nullptr);
      if (k % 8 == 0) check(rp_clear_caches());
      if (k % 8 == 1) stats();
    }
  });
  EXPECT_EQ(settled_stats().live_bytes, before);
}

TEST_F(Threads, SaveLoadAndShareWhatWasLoaded) {
  const auto reload = [](const Recording& f) { return load_memory(save_memory(f)); };
  const Recording shared = reload(record_ranks(stream));
  together([&](int k, Stream& own) {
    expect_ranks(own, shared, k, nullptr);
    expect_ranks(own, reload(shared), k + 1, nullptr);
  });
}

TEST_F(Threads, DirectCallsRunWhileTheirPlansAreDropped) {
  together([&](int k, Stream& own) {
    const Buffer x = own.from_host(Ints{0});
    for (int i = 0; i < 200; ++i) {
      own.launch(kernel("accumulate"), {k, x});
      if (k == 0) check(rp_clear_caches());
      if (k == 1 && i % 20 == 0) Kernel(device(), "void f(int& x) { x = 0; }", "f");
    }
    EXPECT_EQ(own.read<int32_t>(x), Ints{200 * k});
  });
}

TEST_F(Threads, CompileAndReleaseKernelsAtOnce) {
  const uint64_t before = stats().live_kernels;
  together(
      [&](int k, Stream& own) {
        const std::string factor = std::to_string(k % 4);
        const Kernel f(device(), "void f(int x, rp::Out<int> y) { y = x * " + factor + "; }", "f");
        EXPECT_EQ(own.read<int32_t>(own.launch(f, {7}, 1)[0]), Ints{k % 4 * 7});
      },
      8);
  EXPECT_EQ(stats().live_kernels, before);
}

TEST_F(Threads, OutputsAreReadAndReleasedOnOtherThreads) {
  const Recording f = record_ranks(stream);
  const uint64_t before = settled_stats().live_bytes;
  std::vector<Buffer> outputs;
  Stream producer = new_stream();
  for (int k = 0; k < kThreads / 2; ++k) {
    outputs.insert(outputs.end(), 2, producer.replay(f, {producer.from_host(Ints(k, 1))})[0]);
  }
  producer.wait();
  together([&](int k, Stream& own) {
    if (k == 0) producer = new_stream();
    EXPECT_EQ(own.read<int32_t>(std::exchange(outputs[k], {})), count_up(k / 2, 1001));
  });
  // The recording keeps a context with its scratch.
  EXPECT_LE(settled_stats().live_bytes, before + 2 * f.dry_run({width(16)}).report.scratch_bytes);
}

TEST_F(Threads, ErrorsStayWithTheirThreadAndStream) {
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] {
    stream.require(RP_LT, stream.width(x), 3);
    return run("gather", {x, stream.copy(x)});
  });
  together([&](int k, Stream& own) {
    for (int i = 0; i < scaled(20, 2); ++i) {
      EXPECT_REFUSED(RP_ERROR_GUARD, "now " + std::to_string(k + 3) + " and",
                     f.dry_run({width(k + 3)}));
      const auto call = [&] {
        return own.read<int32_t>(own.replay(f, {own.from_host(Ints{k % 2})})[0]);
      };
      if (k % 2 == 0) {
        EXPECT_EQ(call(), Ints{0});
      } else {
        EXPECT_REFUSED(RP_ERROR_DATA, "out of range", call());
      }
    }
  });
}

}  // namespace
}  // namespace rp::test
