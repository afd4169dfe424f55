// Calls of registered functions on the CPU, and views with strides of the caller's choosing.
#include <atomic>
#include <thread>

#include <reprise/call.hpp>
#include <reprise/control.hpp>
#include <reprise/file.hpp>
#include <reprise/shapes.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

class HostCalls : public Fixture {
 protected:
  void SetUp() override {
    if (!on_cpu()) GTEST_SKIP() << "these functions work on the host's memory";
  }

  // Registers it under a name that no other test has.
  static std::string define(auto function) {
    std::string name = "test.f" + std::to_string(defined_++);
    register_call(name, std::move(function));
    return name;
  }

  static void reverse(const CallFrame& frame) {
    std::ranges::reverse_copy(frame.buffer<const int32_t>(0), frame.buffer<int32_t>(1).begin());
  }

  Buffer apply(const std::string& name, const Buffer& x, rp_access access = RP_ACCESS_WRITE) {
    Buffer y = stream.create(RP_I32, stream.width(x));
    call(stream, name, {x, {y, access}});
    return y;
  }

 private:
  static inline int defined_ = 0;
};

// Memory that functions return. It is spoiled when it is released.
struct Lender {
  struct alignas(64) Loan {
    int32_t values[64];
    Lender* lender;
  };

  // Returns twice argument 0 as argument 1, from `offset` elements past an aligned address.
  void operator()(const CallFrame& frame) {
    auto* const loan = new Loan{{}, this};
    most_open = std::max(most_open, ++open);
    was_given_own_memory = frame.args()[0].data == last;
    rp_call_arg own = frame.args()[1];
    own.data = last = loan->values + offset;
    std::ranges::transform(frame.buffer<const int32_t>(0), last, [](int32_t x) { return 2 * x; });
    check(rp_call_return(&frame.get(), 1, &own, take_back, loan));
  }

  static void take_back(void* owner) {
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(owner));
    std::ranges::fill(loan->values, -1);
    --loan->lender->open;
  }

  int offset = 0;
  int open = 0;
  int most_open = 0;
  int32_t* last = nullptr;
  bool was_given_own_memory = false;
};

TEST_F(HostCalls, RunDirectlyAndBetweenKernelsAtAnyWidth) {
  const std::string name = define(reverse);
  const Buffer x = ints({1, 2, 3});
  EXPECT_EQ(read(apply(name, x)), (Ints{3, 2, 1}));
  const Recording f =
      record({{"x", x}}, [&] { return run("add", {apply(name, run("mul", {x, 10})), x}); });
  EXPECT_EQ(replay(f, {ints({1, 2, 3, 4})}), (Ints{41, 32, 23, 14}));
  EXPECT_EQ(replay(f, {ints({})}), Ints{});
}

TEST_F(HostCalls, GetTheNumbersAttributesAndScratchOfEachReplay) {
  const std::string name = define([](const CallFrame& frame) {
    EXPECT_EQ(frame.attributes(), std::string("a\0b", 3));
    EXPECT_EQ(frame.args()[3].kind, RP_KIND_NONE);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(frame.get().scratch) % 64, 0);
    std::fill_n(static_cast<char*>(frame.get().scratch), frame.get().scratch_bytes, 'x');
    std::ranges::copy(Ints{int32_t(frame.number<int64_t>(1)), int32_t(frame.number<float>(2) * 2),
                           int32_t(frame.get().scratch_bytes)},
                      frame.buffer<int32_t>(0).begin());
  });
  const Recording f = record({{"n", Size(1)}, {"t", 1.0f}}, [&](const std::vector<Value>& in) {
    Buffer out = stream.create(RP_I32, 3);
    const Size n = stream.size(in[0]);
    call(stream, name, {write(out), n + 1, in[1], {}},
         {.attributes = std::string("a\0b", 3), .scratch_bytes = n * 100});
    return out;
  });
  EXPECT_EQ(replay(f, {Size(7), 2.5f}), (Ints{8, 5, 700}));
  EXPECT_GE(f.dry_run({Size(1000), 0.0f}).report.scratch_bytes, 100'000);
  EXPECT_REFUSED(RP_ERROR_GUARD, "the scratch...negative", replay(f, {Size(-1), 0.0f}));
}

TEST_F(HostCalls, DirectCallsThatDifferOnlyInAttributesAreToldApart) {
  const std::string name = define([](const CallFrame& frame) {
    frame.buffer<int32_t>(0)[0] = uint8_t(frame.attributes().back());
  });
  const Buffer out = ints({0});
  for (const size_t bytes : {1, 1500, 5000}) {
    for (const char last : {'a', 'b'}) {
      call(stream, name, {write(out)}, {.attributes = std::string(bytes, ' ') + last});
      EXPECT_EQ(read(out), Ints{last});
    }
  }
}

TEST_F(HostCalls, GetContiguousBuffersUnlessTheyTakeStrides) {
  static Ints strides;
  const std::string name = define([](const CallFrame& frame) {
    const rp_call_arg& u = frame.args()[0];
    strides.assign(u.strides, u.strides + u.rank);
    static_cast<int32_t*>(u.data)[u.strides[1]] += 100;
  });
  for (const bool takes_strides : {false, true}) {
    Buffer u = reshape(stream, ints(count_up(4)), {2, 2});
    const Recording f = record({{"u", u}}, [&] {
      call(stream, name, {update(u)}, {.takes_strides = takes_strides});
      return u;
    });
    const Buffer v = reshape(stream, ints(count_up(6)), {2, 3});
    stream.replay(f, {permute(stream, v, {1, 0})});
    EXPECT_EQ(strides, (takes_strides ? Ints{1, 3} : Ints{2, 1}));
    EXPECT_EQ(read(v), (Ints{0, 1, 2, 103, 4, 5}));
  }
}

TEST_F(HostCalls, GetNoSpanOfAStridedBuffer) {
  const std::string name = define(reverse);
  const Buffer x = ints({1, 2, 3, 4});
  const Buffer y = ints({0, 0});
  EXPECT_REFUSED(
      RP_ERROR_CALL, "argument 0 is strided",
      call(stream, name, {slice(stream, x, 0, 0, 2, 2), write(y)}, {.takes_strides = true}));
  call(stream, name, {slice(stream, x, 0, 1, 2), write(y)}, {.takes_strides = true});
  EXPECT_EQ(read(y), (Ints{3, 2}));
}

TEST_F(HostCalls, MayWriteWhatTheyReadOnlyIfTheySaySo) {
  const std::string name = define([](const CallFrame& frame) {
    std::ranges::copy(frame.buffer<const int32_t>(0), frame.buffer<int32_t>(1).begin());
  });
  const auto shift = [&](const Buffer& x, bool may_overlap) {
    const Size n = stream.width(x) - 1;
    call(stream, name, {stream.view(x, 1, n), update(stream.view(x, 0, n))},
         {.may_overlap = may_overlap});
    return x;
  };
  const Buffer x = ints({1, 2, 3});
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlap", shift(x, false));
  EXPECT_EQ(read(shift(x, true)), (Ints{2, 3, 3}));
  const Recording f = record({{"x", x}}, [&] { return shift(x, true); });
  EXPECT_EQ(replay(f, {ints({1, 2, 3, 4})}), (Ints{2, 3, 4, 4}));
}

TEST_F(HostCalls, FailuresAndExceptionsBecomeTheReplaysError) {
  const std::string name = define([](const CallFrame& frame) {
    switch (frame.buffer<const int32_t>(0)[0]) {
      case 1: throw Error(RP_ERROR_DATA, "it is singular");
      case 2: throw Error(RP_ERROR_GUARD, "not a guard of Reprise's");
      case 3: throw std::range_error("out of range");
      case 4: throw std::bad_alloc();
      case 5: throw 5;  // NOLINT(hicpp-exception-baseclass)
      case 6: frame.buffer<const float>(0); break;
      default: reverse(frame);
    }
  });
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] {
    Buffer y = apply(name, x);
    stream.fill(x, 9);
    return y;
  });
  const Buffer singular = ints({1});
  EXPECT_REFUSED(RP_ERROR_DATA, "op 0 (call " + name + "): it is singular", replay(f, {singular}));
  EXPECT_EQ(read(singular), Ints{1});
  EXPECT_REFUSED(RP_ERROR_CALL, "not a guard", replay(f, {ints({2})}));
  EXPECT_REFUSED(RP_ERROR_CALL, "out of range", replay(f, {ints({3})}));
  EXPECT_REFUSED(RP_ERROR_OUT_OF_MEMORY, "out of memory", replay(f, {ints({4})}));
  EXPECT_REFUSED(RP_ERROR_CALL, "threw an exception", replay(f, {ints({5})}));
  EXPECT_REFUSED(RP_ERROR_CALL, "must be a buffer of f32", apply(name, ints({6})));
  EXPECT_EQ(replay(f, {ints({0, 7})}), (Ints{7, 0}));
}

TEST_F(HostCalls, RunInLoopsAndBranchesAndAfterCounts) {
  const std::string name = define([](const CallFrame& frame) {
    const auto x = frame.buffer<const int32_t>(0);
    if (std::ranges::count(x, 13) > 0) throw Error(RP_ERROR_DATA, "unlucky");
    std::ranges::reverse_copy(x, frame.buffer<int32_t>(1).begin());
  });
  const Buffer x = ints({1, 0, 1});
  const Recording f = record({{"x", x}, {"n", Size(1)}}, [&](const std::vector<Value>& in) {
    const Buffer at = run("to_int", {stream.compress(run("above", {x, 0}))});
    const auto trip = [&](const Buffer& state) {
      return run("add", {apply(name, state, RP_ACCESS_RETURN), 1});
    };
    const auto [last] = repeat(stream, stream.size(in[1]), trip, std::tuple(at));
    return cond(
        stream, stream.width(last) > 2, [&] { return apply(name, last); }, [&] { return last; });
  });
  EXPECT_EQ(replay(f, {ints({0, 5, 0, 5}), Size(3)}), (Ints{6, 4}));
  EXPECT_EQ(replay(f, {ints({5, 5, 0, 5}), Size(2)}), (Ints{5, 3, 2}));
  EXPECT_DATA_ERROR("unlucky...trip 10", replay(f, {ints({0, 0, 0, 5}), Size(20)}));
}

TEST_F(HostCalls, AreKeptThoughNothingReadsThemAndKeepTheirOrder) {
  static Ints seen;
  const std::string name =
      define([](const CallFrame& frame) { seen.push_back(frame.number<int32_t>(0)); });
  stream.freeze_start({});
  for (const int32_t number : {1, 2, 3}) call(stream, name, {number});
  const Recording f = stream.freeze_stop({});
  seen.clear();
  stream.replay(f, {});
  EXPECT_EQ(seen, (Ints{1, 2, 3}));
}

TEST_F(HostCalls, ReturnedMemoryIsUsedInPlaceAndReleasedAfterItsLastUse) {
  static Lender lender;
  const std::string name = define([](const CallFrame& frame) { lender(frame); });
  const Buffer x = ints({1, 2});
  const Recording f = record({{"x", x}}, [&] {
    const Buffer first = apply(name, x, RP_ACCESS_RETURN);
    Buffer y = first;
    for (int i = 0; i < 6; ++i) y = apply(name, y, RP_ACCESS_RETURN);
    const Size n = stream.width(x) - 1;
    return run("add", {stream.view(y, 1, n), stream.view(first, 0, n)});
  });
  for (const int offset : {0, 1}) {
    lender = {.offset = offset};
    EXPECT_EQ(replay(f, {ints({1, 2, 3})}), (Ints{258, 388}));
    EXPECT_EQ(lender.was_given_own_memory, offset == 0);
    EXPECT_EQ(lender.most_open, offset == 0 ? 3 : 1);
    EXPECT_EQ(lender.open, 0);
  }
}

TEST_F(HostCalls, ReturnedMemoryIsCopiedToAnOutputAndReleasedOnFailure) {
  static Lender lender;
  const std::string name = define([](const CallFrame& frame) { lender(frame); });
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] {
    return apply(name, run("gather", {x, apply(name, x, RP_ACCESS_RETURN)}), RP_ACCESS_RETURN);
  });
  EXPECT_EQ(replay(f, {ints({1, 0, 0})}), (Ints{0, 2, 2}));
  EXPECT_DATA_ERROR("index", replay(f, {ints({1, 0})}));
  EXPECT_EQ(lender.open, 0);
}

TEST_F(HostCalls, ReturnedMemoryThatIsAnArgumentOrAnotherResultIsCopied) {
  // Returns the same memory as arguments 1 and 2: that of argument 0, or a copy of its own.
  const std::string name = define([](const CallFrame& frame) {
    alignas(64) static int32_t kept[3];
    std::ranges::copy(frame.buffer<const int32_t>(0), kept);
    rp_call_arg own = frame.args()[0];
    if (frame.attributes() == "own") own.data = kept;
    for (const size_t arg : {1, 2})
      check(rp_call_return(&frame.get(), arg, &own, [](void*) {}, kept));
  });
  const std::string negate = define([](const CallFrame& frame) {
    for (int32_t& each : frame.buffer<int32_t>(0)) each = -each;
  });
  for (const char* whose : {"argument", "own"}) {
    const Buffer x = ints({1, 2, 3});
    const Recording f = record({{"x", x}}, [&] {
      const Buffer a = stream.create(RP_I32, stream.width(x));
      const Buffer b = stream.create(RP_I32, stream.width(x));
      call(stream, name, {x, returned(a), returned(b)}, {.attributes = whose});
      call(stream, negate, {update(a)});
      return run("mul", {a, b});
    });
    EXPECT_EQ(replay(f, {x}), (Ints{-1, -4, -9})) << whose;
    EXPECT_EQ(read(x), (Ints{1, 2, 3})) << whose;
  }
}

TEST_F(HostCalls, ReturnedMemoryOfAnotherLayoutIsRefusedAndReleased) {
  static int released = 0;
  const std::string name = define([](const CallFrame& frame) {
    int32_t values[4] = {};
    const int64_t extent = 4;
    rp_call_arg own = frame.args()[1];
    own.data = values;
    own.extents = &extent;
    // Ignoring the refusal does not help.
    rp_call_return(&frame.get(), 1, &own, [](void*) { ++released; }, &released);
  });
  EXPECT_REFUSED(RP_ERROR_CALL, "returns i32 of shape (4...which is i32 of shape (2",
                 apply(name, ints({1, 2}), RP_ACCESS_RETURN));
  EXPECT_REFUSED(RP_ERROR_CALL, "not RP_ACCESS_RETURN", apply(name, ints({1, 2, 3, 4})));
  EXPECT_EQ(released, 2);
}

TEST_F(HostCalls, StateIsPreparedOnceForAllThreadsAndReleased) {
  static std::atomic<int> prepared = 0;
  static std::atomic<int> open = 0;
  rp_call_definition definition{sizeof(definition), "test.prepared", 0, "cpu"};
  definition.prepare = [](void*, const rp_call_frame* frame, void** state) -> rp_status {
    if (frame->attribute_bytes == 0) return rp_call_fail(frame, RP_ERROR_ARGUMENT, "no number");
    *state = new int32_t(std::stoi(std::string(CallFrame(*frame).attributes())));
    ++prepared, ++open;
    return RP_OK;
  };
  definition.run = [](void* state, const rp_call_frame* frame) -> rp_status {
    std::ranges::fill(CallFrame(*frame).buffer<int32_t>(0), *static_cast<int32_t*>(state));
    return RP_OK;
  };
  definition.release = [](void* state) { delete static_cast<int32_t*>(state), --open; };
  check(rp_call_register(&definition));
  Buffer x = ints({0});
  EXPECT_REFUSED(RP_ERROR_CALL, "no number", call(stream, "test.prepared", {write(x)}));
  {
    const Recording f = record({{"x", x}}, [&] {
      call(stream, "test.prepared", {write(x)}, {.attributes = "42"});
      return x;
    });
    replay(f, {x});
    prepared = 0;
    std::vector<std::jthread> threads;
    for (int width = 1; width <= 4; ++width) {
      threads.emplace_back([&, width] {
        Stream own = new_stream();
        for (int i = 0; i < 100; ++i) {
          EXPECT_EQ(own.read<int32_t>(own.replay(f, {own.create(RP_I32, width)})[0]),
                    Ints(width, 42));
        }
      });
    }
  }
  EXPECT_EQ(prepared, 0);
  check(rp_clear_caches());
  stream = new_stream();
  EXPECT_EQ(open, 0);
}

TEST_F(HostCalls, AreRefusedTheirOwnStreamButMayUseAnother) {
  const std::string name = define([this](const CallFrame& frame) {
    const std::span x = frame.buffer<int32_t>(0);
    const Buffer wrapped = Buffer::wrap(device(), x.data(), std::ssize(x));
    EXPECT_REFUSED(RP_ERROR_STATE, "the stream that is calling it", stream.fill(wrapped, 1));
    EXPECT_REFUSED(RP_ERROR_STATE, "the stream that is calling it", stream.freeze_start({}));
    new_stream().fill(wrapped, 2);
  });
  const Buffer x = ints({0, 0});
  call(stream, name, {write(x)});
  EXPECT_EQ(read(x), (Ints{2, 2}));
}

TEST_F(HostCalls, SayWhichFunctionIsMissing) {
  register_call("test.versioned", reverse, {.version = 1});
  const Buffer x = ints({1});
  EXPECT_REFUSED(RP_ERROR_UNAVAILABLE,
                 "version 2 of \"test.versioned\" is not registered for cpu; it needs libnew",
                 call(stream, "test.versioned", {x}, {.version = 2, .needs = "libnew"}));
}

TEST_F(HostCalls, LargeAttributesAreStoredOnce) {
  const std::string name = define([](const CallFrame&) {});
  stream.freeze_start({});
  for (int i = 0; i < 20; ++i) call(stream, name, {i}, {.attributes = std::string(100'000, 'x')});
  EXPECT_LT(save_memory(stream.freeze_stop({})).size(), 110'000);
}

TEST_F(HostCalls, RefuseWhatIsMalformed) {
  const std::string name = define(reverse);
  EXPECT_REFUSED(RP_ERROR_STATE, "has another function", register_call(name, reverse));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "built-in", register_call("reprise.mine", reverse));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "empty", register_call("", reverse));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "platform",
                 register_call("f", reverse, {.platform = "cuda:0"}));
  EXPECT_EQ(rp_call_register(nullptr), RP_ERROR_ARGUMENT);

  const Buffer x = ints({1});
  const int32_t constant = 1;
  EXPECT_EQ(rp_call(stream.get(), nullptr, nullptr, 0, nullptr), RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_call(stream.get(), name.c_str(), nullptr, 1, nullptr), RP_ERROR_ARGUMENT);
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "rp_access", call(stream, name, {{x, 4}}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "argument 0, which is written",
                 call(stream, name, {{1, RP_ACCESS_WRITE}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "read-only",
                 call(stream, name, {x, write(Buffer::wrap(device(), &constant, 1))}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024", call(stream, name, std::vector<CallOperand>(1025)));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024", call(stream, std::string(1025, 'f'), {}));
  EXPECT_REFUSED(RP_ERROR_STATE, "nothing has written",
                 record({}, [&] { return apply(name, stream.create(RP_I32, 1)); }));
}

using FreeStrides = Fixture;

TEST_F(FreeStrides, FollowEachReplay) {
  const Buffer x = ints(count_up(8));
  const std::vector<Input> inputs{{"x", x}, {"at", Size(0)}, {"a", Size(1)}, {"b", Size(2)}};
  const Recording f = record(inputs, [&](const std::vector<Value>& in) {
    return stream.copy(as_strided(stream, x, {2, 3}, {stream.size(in[2]), stream.size(in[3])},
                                  stream.size(in[1])));
  });
  const auto view = [&](int64_t at, int64_t a, int64_t b) {
    return replay(f, {ints(count_up(10)), Size(at), Size(a), Size(b)});
  };
  EXPECT_EQ(view(1, 1, 1), (Ints{1, 2, 3, 2, 3, 4}));
  EXPECT_EQ(view(9, 0, -4), (Ints{9, 5, 1, 9, 5, 1}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "ends at 11 but the buffer has width 10", view(1, 3, 3));
  EXPECT_REFUSED(RP_ERROR_GUARD, "lowest index", view(1, 1, -1));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "overflow", view(0, 1, INT64_MAX));
}

TEST_F(FreeStrides, AreWrittenOnlyIfNoElementsShareMemory) {
  const auto bump = [&](const Buffer& x, const Size& step) {
    run("accumulate", {1, as_strided(stream, x, {2, 2}, {step, 1})});
    return x;
  };
  const Buffer x = ints(Ints(5, 0));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "read-only", bump(x, 1));
  EXPECT_EQ(read(bump(x, 3)), (Ints{1, 1, 0, 1, 1}));
  const Recording f = record({{"x", x}, {"step", Size(3)}}, [&](const std::vector<Value>& in) {
    return bump(x, stream.size(in[1]));
  });
  EXPECT_EQ(replay(f, {ints(Ints(5, 0)), Size(2)}), (Ints{1, 1, 1, 1, 0}));
  for (const int64_t step : {0, 1}) {
    EXPECT_REFUSED(RP_ERROR_GUARD, "share memory", replay(f, {x, Size(step)}));
  }
}

}  // namespace
}  // namespace rp::test
