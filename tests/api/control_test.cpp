// Loops and branches: directly, while recording, replayed, and from a file.
#include <numeric>

#include <reprise/control.hpp>
#include <reprise/file.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

using std::tuple;

class Control : public Fixture {
 public:
  using Program = std::function<Buffer(const Buffer& x, Size n)>;

  struct Case {
    Ints x;
    int64_t n;
    Ints expected;
    // What x holds afterwards, if that is not the same.
    std::optional<Ints> x_after{};
  };

  Recording record_program(const Program& program, const Ints& values, int64_t n,
                           uint32_t disabled_passes = 0, Buffer* result = nullptr) {
    const Buffer x = ints(values);
    const Size tracked = stream.size(stream.freeze_start({{"x", x}, {"n", Size(n)}})[1]);
    const Buffer out = program(x, tracked);
    if (result != nullptr) *result = out;
    return stream.freeze_stop({{"out", out}}, disabled_passes);
  }

  // Whichever case is recorded, every way of running the program gives each case's result.
  void expect(const Program& program, const std::vector<Case>& cases) {
    const auto check_all = [&](const std::function<Buffer(const Buffer&, int64_t)>& run) {
      for (const Case& each : cases) {
        SCOPED_TRACE(testing::Message() << "n = " << each.n << ", width " << each.x.size());
        const Buffer x = ints(each.x);
        EXPECT_EQ(read(run(x, each.n)), each.expected);
        EXPECT_EQ(read(x), each.x_after.value_or(each.x));
      }
    };
    const auto check_replays = [&](const Recording& recording) {
      check_all(
          [&](const Buffer& x, int64_t n) { return stream.replay(recording, {x, Size(n)})[0]; });
    };
    check_all(program);
    for (const Case& recorded : cases) {
      Buffer first;
      check_replays(record_program(program, recorded.x, recorded.n, 0, &first));
      EXPECT_EQ(read(first), recorded.expected);
    }
    const Recording inner = record_program(program, cases[0].x, cases[0].n, RP_PASS_ALL);
    check_replays(inner);
    check_replays(load_memory(save_memory(record_program(program, cases[0].x, cases[0].n))));
    check_replays(
        record_program([&](const Buffer& x, Size n) { return stream.replay(inner, {x, n})[0]; },
                       cases[0].x, cases[0].n));
  }

  // The error is the same directly, while recording and in a replay of a good call.
  void expect_data_error(const Program& program, const Case& good, const Ints& x, int64_t n,
                         const std::string& pattern) {
    EXPECT_DATA_ERROR(pattern, program(ints(x), n));
    EXPECT_DATA_ERROR(pattern, record_program(program, x, n));
    stream.freeze_abort();
    const Recording recording = record_program(program, good.x, good.n);
    EXPECT_DATA_ERROR(pattern, stream.replay(recording, {ints(x), Size(n)}));
    EXPECT_EQ(replay(recording, {ints(good.x), Size(good.n)}), good.expected);
  }

  void expect_refusal(const Program& program, rp_status status, const std::string& pattern) {
    EXPECT_REFUSED(status, pattern, record_program(program, {1, 2}, 1));
    stream.freeze_abort();
    EXPECT_EQ(read(run("add", {ints({1}), 1})), Ints{2});
  }

  Buffer number(const Value& value) { return stream.fill(stream.create(RP_I32, 1), value); }
  Buffer twice(const Buffer& x) { return run("mul", {x, 2}); }
};

TEST_F(Control, RepeatCarriesANewBuffer) {
  expect(
      [&](const Buffer& x, Size n) {
        return std::get<0>(repeat(
            stream, n, [&](const Buffer& y) { return run("add", {twice(y), 1}); }, tuple(x)));
      },
      {{{1, 2}, 3, {15, 23}}, {{5}, 0, {5}}, {{}, 2, {}}, {{0, 1, 2}, 4, {15, 31, 47}}});
}

TEST_F(Control, ABodyThatGathersDoesNotReadWhatItWrites) {
  expect(
      [&](const Buffer& x, Size n) {
        return std::get<0>(repeat(
            stream, n, [&](const Buffer& y) { return run("rotate", {y}, stream.width(y)); },
            tuple(x)));
      },
      {{{1, 2, 3}, 1, {2, 3, 1}}, {{1, 2, 3, 4, 5}, 3, {4, 5, 1, 2, 3}}});
}

TEST_F(Control, TheInitialBufferChangesOnlyWhereTheBodyWritesIt) {
  const auto in_place = [&](const Buffer& y) {
    run("accumulate", {10, y});
    return y;
  };
  expect(
      [&](const Buffer& x, Size n) { return std::get<0>(repeat(stream, n, in_place, tuple(x))); },
      {{{1, 2}, 2, {21, 22}, Ints{21, 22}}, {{1}, 0, {1}}});
  expect(
      [&](const Buffer& x, Size n) {
        return std::get<0>(
            repeat(stream, n, [&](const Buffer& y) { return twice(in_place(y)); }, tuple(x)));
      },
      {{{1}, 3, {148}, Ints{11}}, {{1}, 0, {1}}});
}

TEST_F(Control, ABufferLivesForAsManyTripsAsTheStateHoldsIt) {
  expect(
      [&](const Buffer& x, Size n) {
        const auto step = [&](const Buffer& a, const Buffer& b, const Buffer& c) {
          return tuple(b, c, run("add", {run("add", {run("rotate", {a}, stream.width(a)), b}), c}));
        };
        return std::get<0>(repeat(stream, n, step, tuple(x, x, x)));
      },
      {{{1}, 9, {105}}, {{1, 0}, 4, {3, 2}}, {{7}, 2, {7}}});
}

TEST_F(Control, TwoBuffersTakeTurns) {
  expect(
      [&](const Buffer& x, Size n) {
        const auto step = [&](const Buffer& from, const Buffer& to) {
          run("rotate", {from, to});
          return tuple(to, from);
        };
        return std::get<0>(
            repeat(stream, n, step, tuple(x, stream.create(RP_I32, stream.width(x)))));
      },
      {{{1, 2, 3}, 1, {2, 3, 1}}, {{1, 2, 3}, 2, {3, 1, 2}, Ints{3, 1, 2}}, {{4}, 0, {4}}});
}

TEST_F(Control, EntriesThatComeToShareMemoryAreRefusedAsDirectly) {
  const Program program = [&](const Buffer& x, Size n) {
    const auto step = [&](const Buffer& from, const Buffer& to) {
      run("rotate", {from, to});
      return tuple(to, to);
    };
    return std::get<0>(repeat(stream, n, step, tuple(x, stream.copy(x))));
  };
  expect_data_error(program, {{1, 2}, 1, {2, 1}}, {1, 2}, 2, "overlaps...trip 1");
}

TEST_F(Control, ACopyBetweenEntriesThatOverlapMovesTheElements) {
  const Program program = [&](const Buffer& x, Size n) {
    const auto step = [&](const Buffer& from, const Buffer& to) {
      const Size rest = stream.width(x) - 1;
      stream.copy(stream.view(from, 0, rest), stream.view(to, 1, rest));
      return tuple(to, stream.copy(from));
    };
    repeat(stream, n, step, tuple(x, x));
    return x;
  };
  Ints moved = count_up(20'000, -1);
  moved[0] = 0;
  expect(program, {{count_up(20'000), 1, moved, moved}});
}

TEST_F(Control, AResultIsTheBufferThatTheBranchGave) {
  expect(
      [&](const Buffer& x, Size n) {
        Buffer y = cond(stream, n > 0, [&] { return twice(x); }, [&] { return x; });
        run("accumulate", {1, y});
        return y;
      },
      {{{3}, 1, {7}}, {{3, 4}, 0, {4, 5}, Ints{4, 5}}});
}

TEST_F(Control, ABranchInALoopKeepsAnOldBufferForManyTrips) {
  expect(
      [&](const Buffer& x, Size n) {
        const auto step = [&](const Buffer& kept, const Buffer& y, Size i) {
          Buffer next = run("add", {y, 1});
          return tuple(
              cond(stream, i % 4, [&] { return kept; }, [&] { return next; }), next, i + 1);
        };
        return std::get<0>(repeat(stream, n, step, tuple(x, x, Size(0))));
      },
      {{{10}, 4, {11}}, {{10, 20}, 8, {15, 25}}, {{10}, 9, {19}}});
}

TEST_F(Control, AnInnerLoopDoesNotOverwriteWhatTheOuterOneHolds) {
  expect(
      [&](const Buffer& x, Size n) {
        const auto outer = [&](const Buffer& before, const Buffer& y, Size i) {
          const auto [z] =
              repeat(stream, i, [&](const Buffer& z) { return run("add", {z, before}); }, tuple(y));
          return tuple(y, z, i + 1);
        };
        return std::get<1>(repeat(stream, n, outer, tuple(x, x, Size(0))));
      },
      {{{1}, 5, {26}}, {{1, 2}, 3, {4, 8}}, {{3}, 1, {3}}});
}

TEST_F(Control, AWidthShrinksUntilItIsEmpty) {
  expect(
      [&](const Buffer& x, Size) {
        const auto step = [&](const Buffer& y, Size total) {
          const Buffer lower = run("add", {y, -1});
          const Buffer kept = stream.compress(run("above", {lower, 0}));
          return tuple(run("gather", {lower, run("to_int", {kept})}), total + stream.width(y));
        };
        const auto is_left = [&](const Buffer& y, Size) { return stream.width(y); };
        return number(std::get<1>(while_loop(stream, is_left, step, tuple(x, Size(0)))));
      },
      {{{3, 1, 2}, 0, {6}}, {{}, 0, {0}}, {{5, 9, 1, 1, 4}, 0, {20}}});
}

TEST_F(Control, AViewMovesThroughItsBuffer) {
  expect(
      [&](const Buffer& x, Size n) {
        const auto step = [&](const Buffer& y) {
          run("accumulate", {1, y});
          return stream.view(y, 1, stream.width(y) - 1);
        };
        return std::get<0>(while_loop(
            stream, [&](const Buffer& y) { return stream.width(y) > n; }, step, tuple(x)));
      },
      {{{0, 0, 0, 0}, 2, {2, 2}, Ints{1, 2, 2, 2}}, {{7}, 1, {7}}});
}

TEST_F(Control, APredicateRunsOpsOnceMoreThanTheBody) {
  expect(
      [&](const Buffer& x, Size n) {
        const auto is_small = [&](const Buffer& y) {
          run("accumulate", {1, x});
          return run("above", {n, stream.reduce(RP_ADD, y)});
        };
        const Buffer start = stream.copy(x);
        return std::get<0>(
            while_loop(stream, is_small, [&](const Buffer& y) { return twice(y); }, tuple(start)));
      },
      {{{1, 2}, 20, {8, 16}, Ints{5, 6}}, {{9}, 1, {9}, Ints{10}}});
}

TEST_F(Control, NumbersSwapAndScalarsCompute) {
  expect(
      [&](const Buffer&, Size n) {
        const auto step = [&](Size a, Size b, Scalar t) { return tuple(b, a + b, t + 0.25); };
        const auto goes_on = [&](Size, Size, Scalar t) { return t < Scalar(n); };
        const auto [a, b, t] =
            while_loop(stream, goes_on, step, tuple(Size(0), Size(1), Scalar(0.0)));
        return number(a * 100 + floor(t));
      },
      {{{}, 2, {2102}}, {{}, 0, {0}}, {{}, 3, {14403}}});
}

TEST_F(Control, AConditionIsAnElementOfAnyType) {
  const auto holds = [&](const Buffer& flag) {
    const Program program = [&](const Buffer&, Size) {
      stream.freeze_constant(flag);
      return number(cond(stream, flag, [] { return Size(1); }, [] { return Size(0); }));
    };
    const Ints direct = read(program({}, 0));
    EXPECT_EQ(replay(record_program(program, {}, 0), {ints({}), Size(0)}), direct);
    return direct == Ints{1};
  };
  EXPECT_FALSE(holds(stream.from_host(std::vector{-0.0F})));
  EXPECT_FALSE(holds(stream.from_host(std::vector{Half{0x8000}})));
  EXPECT_TRUE(holds(stream.from_host(std::vector{5e-324})));
  EXPECT_TRUE(holds(stream.from_host(std::vector{int64_t{1} << 63})));
  EXPECT_TRUE(holds(stream.from_host(std::vector{true})));
  EXPECT_FALSE(holds(stream.from_host(std::vector<uint8_t>{0})));
}

TEST_F(Control, GuardsOfABranchFailOnlyIfItRuns) {
  const Program program = [&](const Buffer& x, Size n) {
    const auto part = [&] { return twice(stream.view(x, 2, 6 / (n - 1))); };
    return cond(stream, n, part, [&] { return twice(x); });
  };
  expect(program, {{{1}, 0, {2}}, {{1, 2, 3, 4}, 4, {6, 8}}});
  expect_data_error(program, {{1}, 0, {2}}, {1, 2, 3}, 4, "width 3");
  expect_data_error(program, {{1}, 0, {2}}, {1, 2, 3}, 1, "by zero");
}

TEST_F(Control, AFaultNamesItsOpAndTrips) {
  const Program program = [&](const Buffer& x, Size n) {
    const auto inner = [&](Size at) {
      run("scatter", {x, number(at), 1});
      return at + 1;
    };
    const auto outer = [&](Size at) {
      return std::get<0>(repeat(stream.label("row"), 3, inner, tuple(at)));
    };
    repeat(stream, n, outer, tuple(Size(0)));
    return x;
  };
  expect_data_error(program, {{0, 0, 0, 0}, 1, {1, 1, 1, 0}}, Ints(7), 5,
                    "launch scatter...out of range..., on trip 1 of ...loop row...on trip 2 of");
}

TEST_F(Control, NothingRunsAfterAFault) {
  const Program program = [&](const Buffer& x, Size n) {
    const auto counts = [&](Size) {
      run("accumulate", {1, x});
      return Size(1);
    };
    const auto step = [&](Size i) {
      run("gather", {x, number(i / n)});
      return i + 1;
    };
    cond(stream, n, [&] { while_loop(stream, counts, step, tuple(Size(0))); }, [] {});
    return x;
  };
  const Recording recording = record_program(program, {0}, 0);
  const Buffer x = ints({0});
  EXPECT_DATA_ERROR("on trip 3", stream.replay(recording, {x, Size(3)}));
  EXPECT_EQ(read(x), Ints{4});
}

TEST_F(Control, ALoopThatDoesNotEndIsStopped) {
  const Program program = [&](const Buffer&, Size n) {
    const auto [i] = while_loop(
        stream, [&](Size i) { return i != n; }, [](Size i) { return i + 2; }, tuple(Size(0)),
        {.max_trips = 5});
    return number(i);
  };
  expect(program, {{{}, 10, {10}}});
  expect_data_error(program, {{}, 4, {4}}, {}, 7, "max_trips is 5");
}

TEST_F(Control, StateGrowsUpToItsBound) {
  const auto growing = [&](const LoopOptions& options) {
    return [&, options](const Buffer& x, Size n) {
      const auto step = [&](const Buffer& y) { return run("iota", {}, stream.width(y) + 1); };
      return std::get<0>(repeat(stream, n, step, tuple(x), options));
    };
  };
  expect(growing({.bounds = {4}}), {{{9}, 3, {0, 1, 2, 3}}, {{9, 9}, 0, {9, 9}}});
  expect_data_error(growing({.bounds = {4}}), {{9}, 1, {0, 1}}, {9}, 4,
                    "entry 0 of the state has width 5 but its bound is 4...trip 3");
  expect_data_error(growing({}), {{9}, 0, {9}}, {9}, 1, "its bound is 1");
  EXPECT_EQ(record_program(growing({.bounds = {4}}), {9}, 1)
                .dry_run({width(2), Size(1)})
                .output_widths[0],
            4);
}

TEST_F(Control, ACarriedSizeNeedsABoundToBeAWidth) {
  const auto sizing = [&](const LoopOptions& options) {
    return [&, options](const Buffer&, Size n) {
      return run(
          "iota", {},
          std::get<0>(repeat(stream, n, [](Size i) { return i + 1; }, tuple(Size(0)), options)));
    };
  };
  expect(sizing({.bounds = {3}}), {{{}, 3, {0, 1, 2}}, {{}, 0, {}}});
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "give that entry a bound",
                 replay(record_program(sizing({}), {}, 1), {ints({}), Size(1)}));
}

TEST_F(Control, AWidthThatStaysTheSameCanBeRead) {
  const Recording recording = record_program(
      [&](const Buffer& x, Size n) {
        const auto [y] = repeat(stream, n, [&](const Buffer& y) { return twice(y); }, tuple(x));
        return number(Size(stream.width(y).read()));
      },
      {1, 2}, 1);
  EXPECT_EQ(replay(recording, {ints({3, 4}), Size(5)}), Ints{2});
}

TEST_F(Control, ReadingAnOuterSizeGuardsEveryReplay) {
  const Recording recording = record_program(
      [&](const Buffer& x, Size n) {
        return cond(
            stream, n, [&] { return number(Size(stream.width(x).read())); },
            [&] { return number(0); });
      },
      {1, 2}, 0);
  EXPECT_EQ(replay(recording, {ints({3, 4}), Size(1)}), Ints{2});
  EXPECT_REFUSED(RP_ERROR_GUARD, "was read as 2", replay(recording, {ints({3}), Size(1)}));
}

TEST_F(Control, ScratchDoesNotGrowWithTheTrips) {
  const Recording recording = record_program(
      [&](const Buffer& x, Size n) {
        return std::get<0>(repeat(
            stream, n, [&](const Buffer& y) { return run("rotate", {y}, stream.width(y)); },
            tuple(x)));
      },
      {1}, 1);
  for (const int64_t trips : {int64_t{0}, int64_t{1} << 40}) {
    EXPECT_EQ(recording.dry_run({width(1024), Size(trips)}).report.scratch_bytes, 2 * 4096);
  }
}

TEST_F(Control, StateThatChangesIsRefused) {
  const auto giving = [&](const std::function<State(const State&)>& body) {
    return [&, body](const Buffer& x, Size n) {
      return repeat(stream, n, body, State{x, n})[0].as<Buffer>();
    };
  };
  const std::pair<Program, const char*> cases[] = {
      {giving([](const State& s) { return State{s[0]}; }),
       "the state has 2 entries but the body gives 1"},
      {giving([](const State& s) { return State{s[0], Scalar(1.0)}; }),
       "entry 1 of the state is a size but the body gives a scalar of f64"},
      {giving([&](const State& s) { return State{run("above", {s[0].value(), 0}), s[1]}; }),
       "is a buffer of i32 but the body gives a buffer of bool"}};
  for (const auto& [program, pattern] : cases) {
    EXPECT_REFUSED(RP_ERROR_TYPE, pattern, program(ints({1}), 1));
    expect_refusal(program, RP_ERROR_TYPE, pattern);
  }
  expect_refusal(
      [&](const Buffer& x, Size n) {
        return cond(stream, n, [&] { return State{x}; }, [&] { return State{n}; })[0].as<Buffer>();
      },
      RP_ERROR_TYPE, "in the first branch but a size in the second");
}

TEST_F(Control, WhatABodyMakesHasNoValueAndCannotEscape) {
  Buffer buffer;
  Size size;
  const auto with_body = [&](const std::function<void()>& inside,
                             const std::function<void()>& after) {
    return [&, inside, after](const Buffer& x, Size n) {
      repeat(
          stream, n,
          [&](const Buffer& y, Size i) {
            buffer = twice(y);
            size = i + 1;
            inside();
            return tuple(y, i);
          },
          tuple(x, n));
      after();
      return x;
    };
  };
  const auto nothing = [] {};
  expect_refusal(with_body([&] { size.read(); }, nothing), RP_ERROR_STATE, "has no value");
  expect_refusal(with_body([&] { stream.width(buffer).read(); }, nothing), RP_ERROR_STATE,
                 "has no value");
  expect_refusal(with_body(nothing, [&] { twice(buffer); }), RP_ERROR_STATE, "is used after it");
  expect_refusal(with_body(nothing, [&] { number(size); }), RP_ERROR_STATE, "is used after it");
  EXPECT_REFUSED(RP_ERROR_STATE, "has no value", twice(buffer));
  EXPECT_REFUSED(RP_ERROR_STATE, "has no value", number(size));
  EXPECT_REFUSED(RP_ERROR_STATE, "has no value", stream.create(RP_I32, size));
  expect_refusal(with_body([&] { stream.freeze_stop({}); }, nothing), RP_ERROR_STATE,
                 "has not ended");
  expect_refusal(with_body([&] { stream.freeze_pause(); }, nothing), RP_ERROR_STATE,
                 "as it found it");
}

TEST_F(Control, ABodyThatIgnoresAFailureRunsNothing) {
  const Buffer x = ints({1});
  stream.freeze_start({{"x", x}});
  const auto careless = [&] {
    EXPECT_REFUSED(RP_ERROR_TYPE, "", run("to_int", {x}));
    EXPECT_REFUSED(RP_ERROR_STATE, "was dropped", run("accumulate", {1, x}));
  };
  EXPECT_REFUSED(RP_ERROR_TYPE, "to_int", cond(stream, Size(0), careless, [] {}));
  EXPECT_EQ(read(x), Ints{1});
}

TEST_F(Control, NestingHasALimit) {
  const std::function<Buffer(const Buffer&, int)> nest = [&](const Buffer& x, int depth) {
    if (depth == 0) return twice(x);
    return std::get<0>(
        repeat(stream, 1, [&](const Buffer& y) { return nest(y, depth - 1); }, tuple(x)));
  };
  expect([&](const Buffer& x, Size) { return nest(x, RP_MAX_NESTING); }, {{{4}, 0, {8}}});
  const Program too_deep = [&](const Buffer& x, Size) { return nest(x, RP_MAX_NESTING + 1); };
  EXPECT_REFUSED(RP_ERROR_LIMIT, "at most 8 deep", too_deep(ints({1}), 0));
  expect_refusal(too_deep, RP_ERROR_LIMIT, "at most 8 deep");
}

TEST_F(Control, TheCallersOwnFailuresComeBack) {
  EXPECT_THROW(cond(stream, Size(1), [] { throw std::bad_cast(); }, [] {}), std::bad_cast);
  const rp_body failing = [](rp_stream*, const rp_value*, void*) -> rp_status {
    return RP_ERROR_FILE;
  };
  EXPECT_REFUSED(RP_ERROR_FILE, "body returned RP_ERROR_FILE",
                 check(rp_repeat(stream.get(), rp_size_constant(1), failing, nullptr, nullptr,
                                 nullptr, 0, nullptr)));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "body is null",
                 check(rp_repeat(stream.get(), rp_size_constant(1), nullptr, nullptr, nullptr,
                                 nullptr, 0, nullptr)));
  EXPECT_REFUSED(RP_ERROR_STATE, "rp_yield", check(rp_yield(stream.get(), nullptr, 0)));
}

}  // namespace
}  // namespace rp::test
