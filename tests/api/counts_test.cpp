// Run-time counts flow into every op.
#include <reprise/file.hpp>

#include <algorithm>
#include <numeric>

#include "support/array.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

class Counts : public Fixture {
 protected:
  // The entries of x above 2.
  Buffer select(const Buffer& x) {
    return run("gather", {x, run("to_int", {stream.compress(run("above", {x, 2}))})});
  }

  // Records `ops` on the selected entries and their count, and checks it on several inputs.
  void expect(const std::function<Buffer(const Buffer&, Size)>& ops,
              const std::function<Ints(Ints)>& reference) {
    const auto program = [&](const Buffer& x) {
      const Buffer selected = select(x);
      return ops(selected, stream.width(selected));
    };
    const Buffer sample = ints({1, 3, 5});
    const Recording recording = record({{"x", sample}}, [&] { return program(sample); });
    Ints many(scaled(70'001, 1'100));
    for (size_t i = 0; i < many.size(); ++i) many[i] = static_cast<int32_t>(i * i % 7);
    for (const Ints& x : {Ints{6, 0, 4, 3, 4}, Ints{}, Ints{0, 1}, Ints{0, 5}, many, Ints{3, 3}}) {
      Ints selected;
      std::ranges::copy_if(x, std::back_inserter(selected), [](int32_t v) { return v > 2; });
      const Ints expected = reference(selected);
      EXPECT_TRUE(read(program(ints(x))) == expected) << "direct, at width " << x.size();
      EXPECT_TRUE(replay(recording, {ints(x)}) == expected) << "replayed at width " << x.size();
      EXPECT_GE(recording.dry_run({width(std::ssize(x))}).output_widths[0], std::ssize(expected));
    }
  }

  static int32_t count(const Ints& x) { return static_cast<int32_t>(x.size()); }

  static Ints on_array(const Ints& x, const std::function<Array(const Array&)>& op) {
    const Array out = op({RP_I32, {x.begin(), x.end()}});
    return {out.elements.begin(), out.elements.end()};
  }
};

TEST_F(Counts, AsALaunchWidth) {
  expect([&](const Buffer&, Size n) { return run("iota", {}, n * 2 + 1); },
         [](const Ints& x) { return count_up(count(x) * 2 + 1); });
}

TEST_F(Counts, AsAKernelArgument) {
  expect([&](const Buffer&, Size n) { return run("add", {n, 100}, 2); },
         [](const Ints& x) { return Ints(2, count(x) + 100); });
}

TEST_F(Counts, AsTheSizeOfASpan) {
  expect([&](const Buffer& x, Size n) { return run("rotate", {x}, n); },
         [](Ints x) {
           if (!x.empty()) std::ranges::rotate(x, x.begin() + 1);
           return x;
         });
}

TEST_F(Counts, InABroadcast) {
  expect([&](const Buffer& x, Size) { return run("add", {stream.reduce(RP_MAX, x), x}); },
         [](Ints x) {
           const int32_t largest = x.empty() ? 0 : std::ranges::max(x);
           for (int32_t& v : x) v += largest;
           return x;
         });
}

TEST_F(Counts, InACopy) {
  expect(
      [&](const Buffer& x, Size n) {
        const Buffer twice = stream.create(RP_I32, n + n);
        stream.copy(x, stream.view(twice, 0, n));
        stream.copy(stream.view(twice, 0, n), stream.view(twice, n, n));
        return twice;
      },
      [](const Ints& x) {
        Ints twice = x;
        twice.insert(twice.end(), x.begin(), x.end());
        return twice;
      });
}

TEST_F(Counts, InAnOverlappingCopy) {
  expect(
      [&](const Buffer& x, Size n) {
        const Size by = min(n, 1);
        stream.copy(stream.view(x, 0, n - by), stream.view(x, by, n - by));
        return x;
      },
      [](Ints x) {
        std::shift_right(x.begin(), x.end(), 1);
        return x;
      });
}

TEST_F(Counts, AsTheWidthAndValueOfAFill) {
  expect([&](const Buffer&, Size n) { return stream.fill(stream.create(RP_I32, n / 2), n); },
         [](const Ints& x) { return Ints(count(x) / 2, count(x)); });
}

TEST_F(Counts, ConvertedToFloats) {
  const Buffer x = ints({3});
  const Recording recording = record({{"x", x}}, [&] {
    return stream.fill(stream.create(RP_F32, 1), stream.width(select(x)) - 5);
  });
  EXPECT_EQ(stream.read<float>(stream.replay(recording, {ints({3, 0, 4})})[0])[0], -3.0f);
}

TEST_F(Counts, InAReduction) {
  expect([&](const Buffer& x, Size) { return stream.reduce(RP_ADD, x); },
         [](const Ints& x) { return Ints{std::accumulate(x.begin(), x.end(), 0)}; });
}

TEST_F(Counts, AsABlockSize) {
  expect([&](const Buffer& x, Size n) { return stream.reduce(RP_ADD, x, n / 3 + 1); },
         [](const Ints& x) {
           return on_array(x,
                           [](auto& a) { return reference::reduce(RP_ADD, a, a.width() / 3 + 1); });
         });
}

TEST_F(Counts, InAPrefixReduction) {
  expect(
      [&](const Buffer& x, Size n) {
        return stream.prefix_reduce(RP_ADD, x, {.reverse = true, .block = n / 2 + 1});
      },
      [](const Ints& x) {
        return on_array(x, [](const Array& a) {
          return reference::prefix_reduce(RP_ADD, a, a.width() / 2 + 1, false, true);
        });
      });
}

TEST_F(Counts, InASecondCompress) {
  expect([&](const Buffer& x, Size) { return select(run("add", {x, -1})); },
         [](Ints x) {
           for (int32_t& v : x) --v;
           std::erase_if(x, [](int32_t v) { return v <= 2; });
           return x;
         });
}

TEST_F(Counts, AsTheWidthOfTheSorts) {
  expect(
      [&](const Buffer& x, Size) { return stream.sort(x); },
      [](const Ints& x) { return on_array(x, [](auto& a) { return reference::sort(a, false); }); });
  expect([&](const Buffer& x, Size) { return stream.argsort(x, {.descending = true}); },
         [](const Ints& x) {
           return on_array(x, [](auto& a) { return reference::argsort(a, true); });
         });
}

TEST_F(Counts, AsTheWidthAndBucketCountOfMkperm) {
  expect([&](const Buffer& x, Size) { return stream.mkperm(x, 7).indices; },
         [](const Ints& x) {
           return on_array(x, [](const Array& a) { return reference::mkperm(a, 7).first; });
         });
  expect([&](const Buffer& x, Size n) { return stream.mkperm(x, n + 7).offsets; },
         [](const Ints& x) {
           return on_array(x, [](auto& a) { return reference::mkperm(a, a.width() + 7).second; });
         });
}

TEST_F(Counts, InAnAggregate) {
  const Kernel& last = kernel(R"(
    struct Tail { const int* data; int64_t width; };
    void last(Tail t, rp::Out<int> out) { out = t.width > 0 ? t.data[t.width - 1] : -1; })",
                              "last");
  expect(
      [&](const Buffer& x, Size n) {
        const Buffer tail = stream.view(x, n / 2, n - n / 2);
        const Buffer packed = stream.aggregate(
            16, {{RP_FIELD_ADDRESS, 0, tail}, {RP_FIELD_VALUE, 8, stream.width(tail)}});
        return stream.launch(last, {packed}, 1)[0];
      },
      [](const Ints& x) { return Ints{x.empty() ? -1 : x.back()}; });
}

TEST_F(Counts, AsTheRangeOfAnOutputView) {
  expect([&](const Buffer& x, Size n) { return stream.view(x, n / 2, n - n / 2); },
         [](const Ints& x) { return Ints(x.begin() + count(x) / 2, x.end()); });
}

TEST_F(Counts, AsTheIndexAndBoundOfAnotherCount) {
  expect(
      [&](const Buffer&, Size n) {
        return run("iota", {}, stream.size_from_element(run("iota", {}, n + 1), n / 2, n));
      },
      [](const Ints& x) { return count_up(count(x) / 2); });
}

TEST_F(Counts, InEveryKindOfArithmetic) {
  expect(
      [&](const Buffer&, Size n) {
        const Size sum = (3 - n) / 2 * -1 + ceil_div(n, 3) + (n - 9) % 4 + max(n, 2) + min(n, 1);
        return stream.fill(stream.create(RP_I32, 1), sum);
      },
      [](const Ints& x) {
        const int32_t n = count(x);
        return Ints{-((3 - n) >> 1) + (n + 2) / 3 + ((n - 9) & 3) + std::max(n, 2) +
                    std::min(n, 1)};
      });
}

TEST_F(Counts, OneKernelRunsPerBucket) {
  const Buffer sample = ints({0, 1});
  const Recording recording = record({{"keys", sample}}, [&] {
    const Size n = stream.width(sample);
    const Permutation groups = stream.mkperm(sample, 3);
    const Buffer out = stream.fill(stream.create(RP_I32, n), -1);
    for (int bucket = 0; bucket < 3; ++bucket) {
      const Size begin = stream.size_from_element(groups.offsets, bucket, n);
      const Size end = stream.size_from_element(groups.offsets, bucket + 1, n);
      const Buffer members = run("to_int", {stream.view(groups.indices, begin, end - begin)});
      run("scatter", {out, members, 10 * bucket});
    }
    return out;
  });
  EXPECT_EQ(replay(recording, {ints({2, 0, 2, 2, 1})}), (Ints{20, 0, 20, 20, 10}));
  EXPECT_EQ(replay(recording, {ints({2, 2})}), (Ints{20, 20}));
  EXPECT_EQ(replay(recording, {ints({})}), Ints{});
}

TEST_F(Counts, ComeFromEveryIntegerType) {
  for (rp_type type = RP_I8; type <= RP_U64; ++type) {
    const Buffer x = upload(stream, {type, {9, 1}});
    const Recording recording =
        record({{"x", x}}, [&] { return run("iota", {}, stream.size_from_element(x, 1, 100)); });
    EXPECT_EQ(replay(recording, {upload(stream, {type, {1, 100, 1}})}), count_up(100));
    EXPECT_DATA_ERROR("is 101 but its bound is 100",
                      stream.replay(recording, {upload(stream, {type, {0, 101}})}));
    EXPECT_DATA_ERROR("size from element",
                      stream.replay(recording, {upload(stream, {type, {0, ~Bits{0}}})}));
    EXPECT_REFUSED(RP_ERROR_GUARD, "index is 1...width 1", recording.dry_run({width(1)}));
  }
  EXPECT_REFUSED(RP_ERROR_TYPE, "f32",
                 stream.size_from_element(upload(stream, {RP_F32, {0}}), 0, 1));
  EXPECT_DATA_ERROR("-4", stream.size_from_element(ints({-4}), 0, 9));
}

TEST_F(Counts, ABrokenGuardStopsTheOpsThatItProtects) {
  const Buffer x = ints({3, 4});
  const Buffer y = ints({0, 0});
  const Recording recording = record({{"x", x}, {"y", y}}, [&] {
    const Size n = stream.width(select(x));
    stream.label("enough").require(RP_GE, n, 1);
    return stream.fill(stream.view(y, 0, n), 7);
  });
  const Buffer room = ints({1, 2, 3, 4});
  const Buffer front = stream.view(room, 0, 2);
  EXPECT_DATA_ERROR("count(op ...>= 1...enough", stream.replay(recording, {ints({0}), front}));
  EXPECT_DATA_ERROR("ends at 3...width 2", stream.replay(recording, {ints({5, 5, 5}), front}));
  EXPECT_EQ(read(room), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(replay(recording, {ints({0, 5, 0}), front}), Ints{7});
}

TEST_F(Counts, ABrokenGuardIsReportedWhenAViewIsCopiedToASuppliedBuffer) {
  const Buffer x = ints({1, 2, 3});
  const Recording f = record({{"x", x}}, [&] {
    stream.require(RP_GT, stream.width(stream.compress(run("above", {x, 0}))), 0);
    return stream.view(stream.copy(x), 1, 2);
  });
  const ReplayOptions options{.into = {ints({0, 0})}};
  EXPECT_DATA_ERROR("is required", stream.replay(f, {ints({0, -1, -2})}, options));
  EXPECT_EQ(read(options.into[0]), (Ints{0, 0}));
  stream.replay(f, {ints({4, 5, 6})}, options);
  EXPECT_EQ(read(options.into[0]), (Ints{5, 6}));
}

TEST_F(Counts, CompressWritesTheStartOfACallersBufferAndNoMore) {
  const Buffer first = ints({1, 0});
  const Buffer room = stream.create(RP_U32, 2);
  const Recording recording = record({{"x", first}, {"out", room}}, [&] {
    return stream.compress(run("above", {first, 0}), room);
  });
  const Recording nested = record({{"x", first}, {"out", room}}, [&] {
    return stream.replay(load_memory(save_memory(recording)), {first, room})[0];
  });
  for (const int64_t width : edge_widths()) {
    Ints x(width);
    Ints indices;
    for (int32_t i = 0; i < width; i += 3) x[indices.emplace_back(i)] = 1;
    Ints all = indices;
    all.resize(width + 2, 77);
    for (const Recording* by : {&recording, &nested, static_cast<const Recording*>(nullptr)}) {
      const Buffer out = stream.fill(stream.create(RP_U32, width + 2), 77);
      const Buffer start = by != nullptr ? stream.replay(*by, {ints(x), out})[0]
                                         : stream.compress(run("above", {ints(x), 0}), out);
      EXPECT_EQ(read(start), indices);
      EXPECT_EQ(read(out), all);
    }
  }
  EXPECT_EQ(recording.dry_run({width(5), width(9)}).output_widths[0], 5);
  EXPECT_REFUSED(RP_ERROR_GUARD, "out has width 4 but needs room for 5",
                 recording.dry_run({width(5), width(4)}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "must hold u32", stream.compress(run("above", {first, 0}), first));
}

TEST_F(Counts, WidthsThatDisagreeAtRunTimeAreAnError) {
  const Buffer x = ints({3, 4});
  const Recording recording = record({{"x", x}}, [&] { return run("add", {x, select(x)}); });
  EXPECT_DATA_ERROR("x has width 3...width 2", stream.replay(recording, {ints({3, 0, 4})}));
  EXPECT_EQ(replay(recording, {ints({1, 0, 4})}), (Ints{5, 4, 8}));
}

TEST_F(Counts, DividingByZeroOrNotFittingIsAnError) {
  const Buffer x = ints({3});
  const Recording recording = record({{"x", x}}, [&] {
    return stream.fill(stream.create(RP_U8, 1), 100 / stream.width(select(x)) * 4 - 160);
  });
  EXPECT_DATA_ERROR("divides by zero", stream.replay(recording, {ints({0})}));
  EXPECT_DATA_ERROR("-28...u8", stream.replay(recording, {ints({3, 3, 3})}));
}

TEST_F(Counts, AnOutputOfUnknownWidthFeedsTheNextCallAtOnce) {
  const Buffer x = ints({3});
  const Recording recording = record({{"x", x}}, [&] { return select(run("add", {x, -1})); });
  Buffer rest = ints(count_up(8));
  for (int i = 0; i < 3; ++i) rest = stream.replay(recording, {rest})[0];
  EXPECT_EQ(read(stream.prefix_reduce(RP_ADD, rest)), (Ints{3, 7}));
}

TEST_F(Counts, ASizeWithNoBoundIsRefusedWithTheCure) {
  const Buffer x = ints({2});
  const auto sized_by = [&](auto clamp) {
    return record({{"x", x}}, [&] {
      const Size count = stream.size_from_element(x, 0, 10);
      return stream.fill(stream.create(RP_I32, clamp(floor(count * 1.5))), 7);
    });
  };
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "clamp its size", replay(sized_by(std::identity()), {x}));
  EXPECT_EQ(replay(sized_by([](Size n) { return min(n, 15); }), {x}), (Ints{7, 7, 7}));
}

}  // namespace
}  // namespace rp::test
