// Seeded random programs over shapes and strides. The direct run, the dry run and every replay must
// agree with the model, each time on inputs of other extents and in another layout.
#include <absl/strings/match.h>
#include <reprise/file.hpp>

#include "random/seeds.h"
#include "random/shaped/library.h"
#include "random/shaped/model.h"
#include "random/shaped/runner.h"
#include "support/fixture.h"

namespace rp::test::shaped {
namespace {

constexpr uint32_t kFusion = RP_PASS_FUSE_CHAINS | RP_PASS_FUSE_REDUCTIONS | RP_PASS_MERGE_LAUNCHES;
constexpr int kTrials = 6;

bool is_excused(const Error& error, const Excuses& excuses) {
  return std::ranges::any_of(
      excuses, [&](const std::string& phrase) { return absl::StrContains(error.what(), phrase); });
}

bool is_data_dependent(const Recording& recording, size_t output) {
  rp_output_info info = RP_INIT(rp_output_info);
  check(rp_recording_output(recording.get(), output, &info));
  return info.data_dependent;
}

// What the model makes of some inputs.
struct Expected {
  Expected(const Program& program, const Tensors& given)
      : model(program.type), inputs(clone(given)) {
    try {
      outputs = Runner(model).run(program.block, inputs);
    } catch (const Refusal&) {
      is_refused = true;
    }
  }

  Model model;
  // Afterwards.
  Tensors inputs;
  Tensors outputs;
  bool is_refused = false;
};

// Two rows of a strided input may be two columns of the contiguous copy that a replay works on.
// That matters only where a loop or a branch decides which array an argument is.
bool interleaves_once_packed(const Program& program, Tensors inputs) {
  const auto is_region = [](const Step& step) { return !step.blocks.empty(); };
  if (std::ranges::all_of(inputs, &Tensor::is_contiguous) ||
      std::ranges::none_of(program.block.steps, is_region))
    return false;
  for (Tensor& input : inputs) input = Tensor::of(input.array(), input.shape);
  return Expected(program, inputs).model.excuses.contains(kOverlaps);
}

class RandomShapes : public Fixture {
 protected:
  void run_seeds(Style style, uint64_t count, bool fuses) {
    const auto [first, end] = seed_range(count);
    for (uint64_t seed = first; seed < end; ++seed) {
      random_.seed(seed);
      const Program program = generate_program(style, type_for(style, seed), random_);
      const uint32_t some_passes = seed % 3 == 0 ? static_cast<uint32_t>(random_()) : 0;
      try {
        run_program(program, fuses ? some_passes & ~kFusion : some_passes | kFusion);
      } catch (const Error& error) {
        EXPECT_TRUE(is_excused(error, program.excuses)) << error.what();
        refused_ += kTrials;
      }
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ": " << describe(program);
    }
    std::printf("%d replays gave results, and %d were refused\n", completed_, refused_);
    // Programs that are always refused would test little.
    EXPECT_TRUE(completed_ > refused_ || end - first < 10);
  }

 private:
  // Each type has its own kernels to compile, so it serves a run of seeds.
  static rp_type type_for(Style style, uint64_t seed) {
    constexpr rp_type kTypes[] = {RP_U32, RP_BF16, RP_U8, RP_U64};
    return kTypes[(seed / 100 + (style == Style::kBranching ? 1 : 0)) % std::size(kTypes)];
  }

  void run_program(const Program& program, uint32_t disabled_passes) {
    Library library(stream, program, disabled_passes);
    Recording recording = library.record(program);
    if (random_() % 3 == 0) recording = load_memory(save_memory(recording));
    for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) {
      // A few are long enough to be split between threads.
      const int64_t first = any_extent(scaled(random_() % 10 == 0 ? 400 : 70, 12));
      try {
        run_trial(program, library, recording,
                  generate_inputs(program, first, any_extent(7), true, random_));
      } catch (const TooLarge&) {
        continue;
      }
    }
  }

  void run_trial(const Program& program, Library& library, const Recording& recording,
                 const Tensors& inputs) {
    SCOPED_TRACE("inputs " + describe(inputs));
    Expected expected(program, inputs);
    expect_agreement("the direct run", inputs, expected,
                     [&](const Placed& placed) { return library.run(placed.buffers); });
    expected.model.excuse_replay(program, inputs);
    if (interleaves_once_packed(program, inputs)) expected.model.excuses.insert(kOverlaps);
    const ThreadCount threads(1 + static_cast<int>(random_() % 3));
    const bool completed = expect_agreement(
        "the replay", inputs, expected,
        [&](const Placed& placed) { return replay(recording, inputs, placed, expected); });
    ++(completed ? completed_ : refused_);
  }

  int64_t any_extent(int64_t most) {
    const uint64_t roll = random_() % 16;
    return roll < 2 ? int64_t(roll) : 2 + int64_t(random_() % (roll < 14 ? 5 : most - 1));
  }

  // Returns whether `call` gave results.
  bool expect_agreement(const char* what, const Tensors& inputs, const Expected& expected,
                        const std::function<Buffers(const Placed&)>& call) {
    SCOPED_TRACE(what);
    const Placed placed(stream, inputs);
    Buffers outputs;
    try {
      outputs = call(placed);
      stream.wait();
    } catch (const Error& error) {
      rp_stream_wait(stream.get());
      const bool is_check = (error.status() >= RP_ERROR_GUARD && error.status() <= RP_ERROR_DATA) ||
                            absl::StrContains(error.what(), kReadOnly);
      EXPECT_TRUE((expected.is_refused && is_check) || is_excused(error, expected.model.excuses))
          << error.what();
      return false;
    }
    EXPECT_FALSE(expected.is_refused);
    for (size_t i = 0; i < expected.outputs.size(); ++i) {
      EXPECT_EQ(shape_of(outputs[i]), expected.outputs[i].shape) << "output " << i;
      EXPECT_TRUE(same(download(stream, outputs[i]), expected.outputs[i].array()))
          << "output " << i;
    }
    expect_memories(placed, expected.inputs, "input");
    return true;
  }

  // With what lies between their elements.
  void expect_memories(const Placed& placed, const Tensors& expected, const char* what) {
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(same(download(stream, placed.memories[i]), expected[i].memory->array))
          << "the memory of " << what << " " << i;
    }
  }

  Numbers shape_of(const Buffer& buffer) {
    Numbers extents;
    for (const Size& extent : shape(stream, buffer)) extents.push_back(extent.read());
    return extents;
  }

  Buffers replay(const Recording& recording, const Tensors& inputs, const Placed& placed,
                 const Expected& expected) {
    if (expected.is_refused) return stream.replay(recording, placed.values());
    std::vector<Shape> shapes;
    for (const Tensor& input : inputs) shapes.emplace_back(input.shape);
    DryRun dry;
    try {
      dry = recording.dry_run({shapes.begin(), shapes.end()});
    } catch (const Error& error) {
      // It takes the inputs to be contiguous, so the replay may have another reason.
      stream.replay(recording, placed.values());
      stream.wait();
      ADD_FAILURE() << "only the dry run fails: " << error.what();
      throw;
    }
    // The bounds are for a replay that is not refused.
    if (expected.model.excuses.contains(kTooManyRows)) {
      stream.replay(recording, Placed(stream, inputs).values());
      stream.wait();
    }
    for (size_t i = 0; i < expected.outputs.size(); ++i) {
      const Tensor& output = expected.outputs[i];
      if (is_data_dependent(recording, i)) {
        EXPECT_TRUE(std::ranges::equal(output.shape, dry.output_shapes[i], std::less_equal()) &&
                    output.width() <= dry.output_widths[i])
            << "the dry run's bounds on output " << i;
      } else {
        EXPECT_EQ(dry.output_shapes[i], output.shape) << "the dry run's output " << i;
      }
    }
    if (random_() % 3 != 0) return stream.replay(recording, placed.values());
    return replay_into(recording, placed, expected.outputs, dry);
  }

  // An output whose shape depends on data is given one axis, with room for its bound.
  Buffers replay_into(const Recording& recording, const Placed& placed, const Tensors& outputs,
                      const DryRun& dry) {
    Tensors supplied;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const rp_type type = outputs[i].memory->array.type;
      const int64_t bound = dry.output_widths[i];
      supplied.push_back(is_data_dependent(recording, i)
                             ? Tensor::of(random_elements(type, bound, random_), {bound})
                             : random_tensor(type, outputs[i].shape, random_));
    }
    const Placed& into = supplied_.emplace(stream, supplied);
    const Buffers results = stream.replay(recording, placed.values(), {.into = into.buffers});
    stream.wait();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_data_dependent(recording, i)) {
        // What lies past the output is unspecified.
        supplied[i].assign(download(stream, into.buffers[i]));
        supplied[i] = supplied[i].slice(0, 0, outputs[i].width(), 1);
      }
      supplied[i].assign(outputs[i].array());
    }
    expect_memories(into, supplied, "supplied output");
    return results;
  }

  Random random_;
  // The results of the last replay may lie in these.
  std::optional<Placed> supplied_;
  int completed_ = 0;
  int refused_ = 0;
};

TEST_F(RandomShapes, ShapedWithoutFusion) { run_seeds(Style::kStraight, scaled(200, 8), false); }
TEST_F(RandomShapes, ShapedWithFusion) { run_seeds(Style::kStraight, scaled(30, 3), true); }
TEST_F(RandomShapes, ShapedBranchingWithoutFusion) {
  run_seeds(Style::kBranching, scaled(200, 6), false);
}
TEST_F(RandomShapes, ShapedBranchingWithFusion) {
  run_seeds(Style::kBranching, scaled(20, 2), true);
}

}  // namespace
}  // namespace rp::test::shaped
