// Seeded random programs. The direct run, the dry run and every replay must agree with a plain
// interpreter. REPRISE_TEST_SEEDS=FIRST:END runs the seeds from FIRST up to END instead of the few
// that each test has.
#include <set>

#include <absl/strings/match.h>
#include <reprise/file.hpp>

#include "random/interpreter.h"
#include "random/issue.h"
#include "random/seeds.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

constexpr uint32_t kFusion = RP_PASS_FUSE_CHAINS | RP_PASS_FUSE_REDUCTIONS | RP_PASS_MERGE_LAUNCHES;
constexpr int kPassCount = 8;
constexpr int kTrials = 6;

struct Outcome {
  rp_status status = RP_OK;
  std::string message;
  std::vector<Array> outputs;
  // The storage of the inputs afterwards, with the elements around them.
  std::vector<Array> inputs;
  // Of the storage that the interpreter made for the outputs.
  uint64_t made_bytes = 0;
};

std::vector<Array> storage_of(const std::vector<Item>& items) {
  std::vector<Array> arrays;
  for (const Item& item : items) {
    if (item.storage != nullptr) arrays.push_back(item.storage->array);
  }
  return arrays;
}

void expect_same(const std::vector<Array>& actual, const std::vector<Array>& expected,
                 const char* what) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_TRUE(same(actual[i], expected[i])) << what << " " << i;
  }
}

void expect_agreement(const Outcome& actual, const Outcome& expected) {
  ASSERT_EQ(actual.status == RP_OK, expected.status == RP_OK) << actual.message;
  if (actual.status != RP_OK) {
    EXPECT_TRUE(actual.status >= RP_ERROR_GUARD && actual.status <= RP_ERROR_DATA)
        << actual.message;
    return;
  }
  expect_same(actual.outputs, expected.outputs, "output");
  expect_same(actual.inputs, expected.inputs, "input");
}

// Whether the rules on aliasing let a replay refuse these inputs, whatever the direct run does.
bool may_refuse_aliasing(const Program& program, const Recording& recording,
                         const std::vector<Item>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    rp_input_info info = RP_INIT(rp_input_info);
    check(rp_recording_input(recording.get(), i, &info));
    for (size_t j = 0; j < inputs.size() && info.kind == RP_KIND_BUFFER; ++j) {
      const bool twins = program.sample[i].storage == program.sample[j].storage;
      if (twins ? !inputs[i].same_range(inputs[j])
                : info.written && inputs[i].overlaps(inputs[j])) {
        return true;
      }
    }
  }
  return false;
}

bool has_count(const std::vector<Instruction>& instructions) {
  return std::ranges::any_of(instructions, [](const Instruction& each) {
    return each.code == Instruction::kCompress || each.code == Instruction::kFromElement ||
           !each.blocks.empty() || (each.nested != nullptr && has_count(each.nested->instructions));
  });
}

class RandomPrograms : public Fixture {
 protected:
  // These compile nothing of their own, so there can be many.
  void run_without_fusion(Style style, uint64_t count) {
    run_seeds(style, count, [&](uint64_t) {
      return std::vector<uint32_t>{kFusion, RP_PASS_ALL,
                                   kFusion | static_cast<uint32_t>(random_())};
    });
  }

  // With every pass, and with each in turn switched off or on alone.
  void run_with_fusion(Style style, uint64_t count) {
    run_seeds(style, count, [&](uint64_t seed) {
      const uint32_t pass = 1u << seed % kPassCount;
      return std::vector<uint32_t>{0, seed / kPassCount % 2 == 0 ? pass : RP_PASS_ALL & ~pass};
    });
  }

 private:
  // `choose` gives the sets of passes to switch off for a seed.
  void run_seeds(Style style, uint64_t count,
                 const std::function<std::vector<uint32_t>(uint64_t)>& choose) {
    const auto [first, end] = seed_range(count);
    for (uint64_t seed = first; seed < end; ++seed) {
      random_.seed(seed);
      const Program program = generate_program(style, random_, stream);
      try {
        run_program(program, choose(seed));
      } catch (const Error& error) {
        ADD_FAILURE() << error.what();
      }
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ":\n" << describe(program);
    }
    std::printf("%d replays gave results, and %d were refused\n", completed_, refused_);
    // Programs that are always refused would test little.
    EXPECT_TRUE(completed_ > refused_ || end - first < 10);
  }

  void run_program(const Program& program, const std::vector<uint32_t>& disabled_passes) {
    std::vector<Recording> recordings;
    for (const uint32_t disabled : disabled_passes) {
      recordings.push_back(record_program(stream, program, disabled));
      if (random_() % 3 != 0) continue;
      recordings.back() = load_memory(save_memory(recordings.back()));
      // This puts its constants on the device.
      stream.replay(recordings.back(), DeviceInputs(stream, program.sample).values);
    }
    for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) {
      const int64_t width = any_width();
      const std::vector<Item> inputs =
          generate_inputs(program.parameters, width, /*unruly=*/true, random_);
      SCOPED_TRACE(testing::Message() << "trial " << trial << ", at width " << width);
      const Outcome expected = interpret(program, inputs);
      const Outcome direct = observe(inputs, [&](const DeviceInputs& on_device) {
        return run_directly(stream, program, on_device);
      });
      expect_agreement(direct, expected);

      const uint64_t compiles = stats().compiles;
      for (size_t k = 0; k < recordings.size(); ++k) {
        SCOPED_TRACE(testing::Message() << "replay without passes " << disabled_passes[k]);
        const ThreadCount threads(1 + static_cast<int>(random_() % 3));
        check_replay(program, recordings[k], inputs, expected, direct);
      }
      EXPECT_EQ(stats().compiles, compiles);
    }
  }

  int64_t any_width() {
    const uint64_t roll = random_() % 200;
    const uint64_t limit = roll < 30    ? 2
                           : roll < 130 ? 20
                           : roll < 190 ? 100
                           : roll < 199 ? 3'000
                                        : 200'000;
    return static_cast<int64_t>(random_() % std::min<uint64_t>(limit, large_width()));
  }

  Outcome interpret(const Program& program, const std::vector<Item>& given) {
    const std::vector<Item> inputs = clone(given);
    Outcome outcome;
    try {
      std::set<const void*> seen;
      for (const Item& input : inputs) seen.insert(input.storage.get());
      for (const Item& output : Interpreter(stream, inputs).run(program)) {
        outcome.outputs.push_back(output.array());
        if (!seen.insert(output.storage.get()).second) continue;
        const Array& whole = output.storage->array;
        outcome.made_bytes += whole.width() * rp_type_size(whole.type);
      }
    } catch (const Refusal&) {
      outcome.status = RP_ERROR_GUARD;
    }
    outcome.inputs = storage_of(inputs);
    return outcome;
  }

  Outcome observe(const std::vector<Item>& inputs,
                  const std::function<std::vector<Buffer>(const DeviceInputs&)>& call) {
    const DeviceInputs on_device(stream, inputs);
    Outcome outcome;
    try {
      const std::vector<Buffer> outputs = call(on_device);
      stream.wait();
      for (const Buffer& output : outputs) outcome.outputs.push_back(download(stream, output));
    } catch (const Error& error) {
      outcome = {error.status(), error.what()};
      rp_stream_wait(stream.get());
    }
    for (const Buffer& storage : on_device.storage) {
      if (storage.get() != nullptr) outcome.inputs.push_back(download(stream, storage));
    }
    return outcome;
  }

  void check_replay(const Program& program, const Recording& recording,
                    const std::vector<Item>& inputs, const Outcome& expected,
                    const Outcome& direct) {
    Outcome verdict;
    std::optional<DryRun> dry;
    const Outcome actual = observe(inputs, [&](const DeviceInputs& on_device) {
      std::vector<Value> widths = on_device.values;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].kind == RP_KIND_BUFFER) widths[i] = width(inputs[i].width);
      }
      try {
        dry = recording.dry_run(widths);
      } catch (const Error& error) {
        verdict = {error.status(), error.what()};
      }
      if (!dry || random_() % 2 == 0) return stream.replay(recording, on_device.values);
      return random_() % 2 == 0 ? replay_into(recording, on_device, *dry)
                                : replay_and_weigh(program, recording, on_device, *dry, expected);
    });
    ++(actual.status == RP_OK ? completed_ : refused_);

    if (actual.status != RP_OK && actual.status != RP_ERROR_DATA) {
      expect_same(actual.inputs, storage_of(inputs), "after a refusal, input");
      // A dry run sees no addresses.
      if (may_refuse_aliasing(program, recording, inputs)) return;
      EXPECT_EQ(actual.message, verdict.message);
    }
    expect_agreement(actual, expected);
    // A guard on a count stops a replay sooner, and on CUDA a direct run goes on past a failure.
    if (on_cpu() && (absl::StrContains(actual.message, "an index into") ||
                     absl::StrContains(actual.message, "holds the key"))) {
      expect_same(actual.inputs, direct.inputs, "after a failure, input");
    }
    if (!dry) {
      EXPECT_EQ(actual.status, verdict.status) << verdict.message;
      return;
    }
    for (size_t i = 0; i < actual.outputs.size(); ++i) {
      const int64_t found = actual.outputs[i].width();
      EXPECT_TRUE(output_info(recording, i).data_dependent ? found <= dry->output_widths[i]
                                                           : found == dry->output_widths[i])
          << "output " << i << " has width " << found << ", not " << dry->output_widths[i];
    }
  }

  static rp_output_info output_info(const Recording& recording, size_t index) {
    rp_output_info info = RP_INIT(rp_output_info);
    check(rp_recording_output(recording.get(), index, &info));
    return info;
  }

  std::vector<Buffer> replay_into(const Recording& recording, const DeviceInputs& inputs,
                                  const DryRun& dry) {
    ReplayOptions options;
    for (size_t i = 0; i < dry.output_widths.size(); ++i) {
      const rp_type type = output_info(recording, i).type;
      options.into.push_back(random_() % 3 == 0 ? Buffer()
                                                : stream.create(type, dry.output_widths[i]));
    }
    return stream.replay(recording, inputs.values, options);
  }

  // A new context and the outputs take what the dry run said, plus the pool's rounding. Those that
  // depend on data may end up in less, and so may a fixed part of an array that does.
  std::vector<Buffer> replay_and_weigh(const Program& program, const Recording& recording,
                                       const DeviceInputs& inputs, const DryRun& dry,
                                       const Outcome& expected) {
    Context context = recording.create_context();
    const uint64_t before = settled_stats().live_bytes;
    const std::vector<Buffer> outputs =
        stream.replay(recording, inputs.values, {.context = &context});
    const uint64_t taken = settled_stats().live_bytes - before;
    const uint64_t reported = dry.report.scratch_bytes + dry.report.output_bytes;
    bool may_shrink =
        expected.made_bytes < dry.report.output_bytes && has_count(program.instructions);
    for (size_t i = 0; i < outputs.size(); ++i)
      may_shrink |= output_info(recording, i).data_dependent;
    EXPECT_GE(taken, may_shrink ? dry.report.scratch_bytes : reported);
    EXPECT_LE(taken, reported + reported / 4 + 64 * (outputs.size() + 1));
    return outputs;
  }

  Random random_;
  int completed_ = 0;
  int refused_ = 0;
};

TEST_F(RandomPrograms, StraightWithoutFusion) {
  run_without_fusion(Style::kStraight, scaled(300, 8));
}
TEST_F(RandomPrograms, StraightWithFusion) { run_with_fusion(Style::kStraight, scaled(48, 4)); }
TEST_F(RandomPrograms, BranchingWithoutFusion) {
  run_without_fusion(Style::kBranching, scaled(240, 6));
}
TEST_F(RandomPrograms, BranchingWithFusion) { run_with_fusion(Style::kBranching, scaled(20, 2)); }

}  // namespace
}  // namespace rp::test
