// Hand-made files with loops and branches.
#include <numeric>

#include <reprise/control.hpp>

#include "format/any_file.h"
#include "format/statements.h"

namespace rp::test {
namespace {

using namespace forge;
using Values = std::vector<uint32_t>;

// The inputs, which every file here has.
enum : uint32_t { kX, kN };
// What varies in an entry of a loop's state.
enum : uint8_t { kBuffer = 1, kOffset = 2, kSize = 4, kAll = 7 };

// Each method adds a statement, and returns the number of its first result.
class Script {
 public:
  uint32_t add(const std::string& next, size_t results = 1) {
    payload.statements.push_back(next);
    return std::exchange(count_, count_ + results);
  }

  uint32_t copy(uint32_t from) { return add(statement(kCopy, "", {kNew, from})); }
  uint32_t loop(const Values& state, uint8_t varies = kAll, bool is_counted = true,
                uint32_t bound = kAbsent) {
    const std::string flags = u8(varies & 1) + u8(varies >> 1 & 1) + u8(varies >> 2) + u8(0);
    Values args = {kN};
    args.insert(args.end(), state.begin(), state.end());
    args.insert(args.end(), state.size(), bound);
    return add(statement(kLoop, u8(is_counted) + list(std::vector(state.size(), flags)), args),
               state.size());
  }
  uint32_t mark(Tag tag, const Values& args = {}) {
    return add(statement(tag, "", args), tag == kLoopEnd || tag == kEndIf ? args.size() : 0);
  }
  uint32_t repeat(const Values& state, uint8_t varies = kAll, uint32_t bound = kAbsent) {
    const uint32_t first = loop(state, varies, true, bound);
    mark(kLoopTest);
    return first;
  }
  uint32_t either(uint32_t a, uint32_t b) {
    mark(kIf, {kN});
    mark(kElse, {a});
    return mark(kEndIf, {b});
  }
  // One of `count` new buffers, by a tree of branches.
  uint32_t any_of(size_t count) {
    if (count == 1) return copy(kX);
    const uint32_t half = any_of(count / 2);
    return either(half, any_of(count - count / 2));
  }
  void output(uint32_t value) { payload.outputs.push_back(text("out") + u32(value)); }

  Payload payload{.statements = {shaped_input("x"), size_input("n")}, .version = 2};

 private:
  uint32_t count_ = 2;
};

std::string file_of(const std::function<void(Script&)>& write) {
  Script script;
  write(script);
  return script.payload.file();
}

std::string file_of_marks(const std::vector<Tag>& tags) {
  return file_of([&](Script& s) {
    for (const Tag tag : tags) {
      tag == kLoop ? s.loop({}) : s.mark(tag, tag == kIf ? Values{kN} : Values{});
    }
  });
}

Values from(uint32_t first, size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

using RegionsInFiles = Fixture;

TEST_F(RegionsInFiles, ALoopWrittenFromTheSpecificationRuns) {
  const Recording sums = load_memory(file_of([](Script& s) {
    const uint32_t y = s.repeat({kX}, kBuffer);
    const std::string plain_sum = u8(RP_ADD) + std::string(4, '\0');
    const uint32_t last =
        s.mark(kLoopEnd, {s.add(statement(kPrefixReduce, plain_sum, {kNew, y, kAbsent}))});
    s.output(s.either(last, s.copy(kX)));
  }));
  EXPECT_EQ(replay(sums, {ints({1, 1, 1}), Size(3)}), (Ints{1, 4, 10}));
  EXPECT_EQ(replay(sums, {ints({5, 6}), Size(0)}), (Ints{5, 6}));
}

TEST_F(RegionsInFiles, MarksComeInOrder) {
  EXPECT_TRUE(load_and_use(file_of_marks({kLoop, kLoopTest, kIf, kElse, kEndIf, kLoopEnd})));
  for (const std::vector<Tag>& tags :
       std::vector<std::vector<Tag>>{{kLoopTest},
                                     {kLoopEnd},
                                     {kElse},
                                     {kEndIf},
                                     {kLoop, kLoopEnd},
                                     {kIf, kEndIf},
                                     {kLoop, kLoopTest, kLoopTest},
                                     {kIf, kElse, kElse},
                                     {kIf, kLoopTest},
                                     {kLoop, kElse},
                                     {kLoop, kLoopTest, kEndIf},
                                     {kIf, kElse, kLoopEnd},
                                     {kIf, kElse, kEndIf, kEndIf},
                                     {kLoop, kLoopTest, kIf, kElse, kLoopEnd, kEndIf}}) {
    EXPECT_INVALID("out of place", file_of_marks(tags)) << testing::PrintToString(tags);
  }
  EXPECT_INVALID("a counted loop has no predicate",
                 file_of_marks({kLoop, kIf, kElse, kEndIf, kLoopTest}));
}

TEST_F(RegionsInFiles, EveryRegionEnds) {
  for (const std::vector<Tag>& tags : std::vector<std::vector<Tag>>{
           {kLoop}, {kLoop, kLoopTest}, {kIf}, {kIf, kElse}, {kIf, kElse, kIf, kElse, kEndIf}}) {
    EXPECT_INVALID("op 0...has not ended", file_of_marks(tags));
  }
  EXPECT_INVALID("output 0...has not ended", file_of([](Script& s) { s.output(s.repeat({kX})); }));
}

TEST_F(RegionsInFiles, NoValueEscapes) {
  const std::function<void(Script&)> escapes[] = {[](Script& s) {
                                                    const uint32_t state = s.repeat({kX});
                                                    s.mark(kLoopEnd, {state});
                                                    s.copy(state);
                                                  },
                                                  [](Script& s) {
                                                    s.repeat({});
                                                    const uint32_t made = s.copy(kX);
                                                    s.mark(kLoopEnd);
                                                    s.output(made);
                                                  },
                                                  [](Script& s) {
                                                    s.mark(kIf, {kN});
                                                    const uint32_t made = s.copy(kX);
                                                    s.mark(kElse, {made});
                                                    s.mark(kEndIf, {made});
                                                  },
                                                  [](Script& s) {
                                                    s.repeat({kN});
                                                    const uint32_t inner = s.repeat({kN});
                                                    s.mark(kLoopEnd, {inner});
                                                    s.mark(kLoopEnd, {inner});
                                                  }};
  for (const auto& write : escapes) EXPECT_INVALID("is used after it", file_of(write));
}

TEST_F(RegionsInFiles, WhatIsClaimedToStayTheSameMustDoSo) {
  const auto moving = [](uint8_t varies) {
    return file_of([&](Script& s) {
      const uint32_t other = s.copy(kX);
      s.repeat({kX}, varies);
      s.mark(kLoopEnd, {s.add(statement(kView, "", {other, kN, kN}))});
    });
  };
  EXPECT_TRUE(load_and_use(moving(kAll)));
  for (uint8_t varies = 0; varies < kAll; ++varies) {
    EXPECT_INVALID("entry 0 of the state varies", moving(varies));
  }
  EXPECT_INVALID("entry 0 of the state varies", file_of([](Script& s) {
                   const uint32_t i = s.repeat({kN}, kBuffer | kOffset);
                   s.mark(kLoopEnd, {s.add(statement(kArithmetic, u8(RP_SIZE_ADD), {i, i}))});
                 }));
}

TEST_F(RegionsInFiles, ArgumentsOfMarksAreChecked) {
  const auto ending_with = [](const Values& next) {
    return file_of([&](Script& s) {
      s.repeat({kX});
      s.mark(kLoopEnd, next);
    });
  };
  EXPECT_INVALID("1 entries but the body gives 2", ending_with({kX, kX}));
  EXPECT_INVALID("but the body gives a size", ending_with({kN}));
  EXPECT_INVALID("is a new buffer", ending_with({kNew}));
  EXPECT_INVALID("is missing", file_of([](Script& s) { s.loop({kAbsent}); }));
  EXPECT_INVALID("bound of entry 0...must be a size",
                 file_of([](Script& s) { s.repeat({kX}, kAll, kX); }));
  EXPECT_INVALID("takes 3 arguments", file_of([](Script& s) {
                   s.add(statement(kLoop, u8(1) + list({std::string(4, '\1')}), {kN, kX}));
                 }));
  EXPECT_INVALID("takes 1 arguments", file_of([](Script& s) {
                   s.loop({}, kAll, /*is_counted=*/false);
                   s.mark(kLoopTest);
                 }));
  EXPECT_INVALID("the condition...is missing", file_of([](Script& s) { s.mark(kIf, {kAbsent}); }));
  EXPECT_INVALID("in the first branch but a size", file_of([](Script& s) { s.either(kX, kN); }));
  EXPECT_INVALID("which may be constant 0", file_of([](Script& s) {
                   s.payload.blobs = {bytes(u32(7))};
                   const uint32_t either =
                       s.either(kX, s.add(statement(kConstant, u8(RP_I32) + u32(0) + u8(0))));
                   s.add(statement(kFill, "", {either, kN}), 0);
                 }));
}

TEST_F(RegionsInFiles, NestingAndStateHaveLimits) {
  const auto nested = [](int depth) {
    std::vector<Tag> tags(depth, kIf);
    for (int i = 0; i < depth; ++i) tags.insert(tags.end(), {kElse, kEndIf});
    return file_of_marks(tags);
  };
  EXPECT_TRUE(load_and_use(nested(RP_MAX_NESTING)));
  EXPECT_PAST_LIMIT("at most 8 deep", nested(RP_MAX_NESTING + 1));

  const auto carrying = [](size_t count) {
    return file_of([&](Script& s) { s.mark(kLoopEnd, from(s.repeat(Values(count, kX)), count)); });
  };
  EXPECT_TRUE(load_and_use(carrying(RP_MAX_STATE)));
  EXPECT_PAST_LIMIT("1024", carrying(RP_MAX_STATE + 1));
  EXPECT_PAST_LIMIT("1024", file_of([](Script& s) {
                      s.mark(kIf, {kN});
                      s.mark(kElse, Values(RP_MAX_STATE + 1, kN));
                    }));
}

// In each of these, what is derived grows as the square of the file's size, or faster.
TEST_F(RegionsInFiles, ASmallFileCannotDemandGreatEffort) {
  const std::function<void(Script&)> demanding[] = {
      // Each result may be any earlier buffer.
      [](Script& s) {
        uint32_t last = kX;
        for (int i = 0; i < 20'000; ++i) last = s.either(last, s.copy(kX));
      },
      // Each entry holds in turn what the body has made, so it needs a thousand spares.
      [](Script& s) {
        Values next = from(s.repeat(Values(RP_MAX_STATE, kX)) + 1, RP_MAX_STATE);
        next.back() = s.any_of(16);
        s.mark(kLoopEnd, next);
      },
      // Each op may use any of many buffers.
      [](Script& s) {
        const uint32_t any = s.any_of(2000);
        for (int i = 0; i < 20'000; ++i) s.copy(any);
      },
      // Every two arguments of each launch need a check of their addresses, and its message.
      [](Script& s) {
        s.payload.kernels = {
            kernel_entry("", std::vector(128, param(RP_PARAM_IN_OUT, RP_I32) + u8(0))) + u8(0) +
            list({}) + u8(0) + list({})};
        Values args = from(s.repeat(Values(128, kX), kBuffer), 128);
        const Values state = args;
        args.push_back(kAbsent);
        for (int i = 0; i < 40; ++i) s.add(statement(kLaunch, u32(0), args), 0);
        s.mark(kLoopEnd, state);
      }};
  for (const auto& write : demanding) EXPECT_PAST_LIMIT("than its size allows", file_of(write));
}

// Planning must not take quadratic time.
TEST_F(RegionsInFiles, ALoopOverManyBuffersIsPlanned) {
  const int64_t count = scaled(100'000, 1000);
  const Recording recording = load_memory(file_of([&](Script& s) {
    for (int64_t i = 0; i < count; ++i) s.add(statement(kCreate, u8(RP_I32), {kN}));
    s.repeat({});
    for (int64_t i = 0; i < count; ++i)
      s.add(statement(kFill, "", {static_cast<uint32_t>(2 + i), kN}), 0);
    s.mark(kLoopEnd);
  }));
  EXPECT_EQ(recording.dry_run({width(1), Size(16)}).report.scratch_bytes, 64 * count);
}

// Finding what varies takes a round for each entry here, which a loader does not repeat.
TEST_F(RegionsInFiles, TheSearchForInvariantsDoesNotPadAFile) {
  const Recording recording = record({{"n", Size(0)}}, [&](const auto& in) {
    const auto shift = [](State state) {
      state.emplace_back(state.back().as<Size>() + 1);
      state.erase(state.begin());
      return state;
    };
    const State last = repeat(stream, stream.size(in[0]), shift, State(scaled(500, 5), Size(0)));
    return stream.fill(stream.create(RP_I32, 1), last.back().value());
  });
  const std::string file = save_memory(recording);
  EXPECT_EQ(file.size(), save_memory(load_memory(file)).size());
  EXPECT_EQ(replay(load_memory(file), {Size(7)}), Ints{7});
}

}  // namespace
}  // namespace rp::test
