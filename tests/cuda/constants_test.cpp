// A foreign kernel's structs and constants, in each way that a run can be issued.
#include <reprise/foreign.hpp>

#include "cuda/fixture.h"

namespace rp::test {
namespace {

constexpr const char* kShiftSource = R"(
__constant__ int shift;
struct Items { short scale; const int* x; int count; };
__global__ void affine(Items in, int* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < in.count) y[i] = in.scale * in.x[i] + shift;
}
)";

class ForeignConstants : public CudaTest {
 public:
  Buffer apply(Stream& on, const Buffer& x, const Value& shift) const {
    return on.launch(affine, {int16_t{-2}, x, shift})[0];
  }
  Recording record_affine() {
    const Buffer x = ints({1});
    return record({{"x", x}, {"shift", 0}},
                  [&](const std::vector<Value>& in) { return apply(stream, x, in[1]); });
  }

  Kernel affine = cuda_kernel(device(), kShiftSource, "affine",
                              {{.kind = RP_FOREIGN_BY_VALUE, .bytes = 24, .member_count = 3},
                               {.kind = RP_FOREIGN_VALUE, .type = RP_I16},
                               {.kind = RP_FOREIGN_IN, .type = RP_I32, .offset = 8},
                               {.kind = RP_FOREIGN_WIDTH, .type = RP_I32, .offset = 16},
                               {.kind = RP_FOREIGN_OUT, .type = RP_I32},
                               {.kind = RP_FOREIGN_CONSTANT, .type = RP_I32, .name = "shift"}});
};

TEST_F(ForeignConstants, StreamsThatRunSideBySideKeepTheirOwnAndDoNotWait) {
  const Recording recording = record_affine();
  const Buffer all = ints(count_up(600));
  std::vector<Stream> streams;
  for (const bool plain : {false, false, true, true}) {
    streams.push_back(cuda_stream(nullptr, plain));
    streams.back().replay(recording, {all, 0});
    streams.back().wait();
  }
  std::vector<Buffer> outputs;
  const NoHostWait waits;
  for (int round = 0; round < 24; ++round) {
    Stream& on = streams[round % streams.size()];
    outputs.push_back(on.replay(recording, {on.view(all, round, 20 * round), 1000 * round})[0]);
  }
  waits.check();
  for (int round = 0; round < 24; ++round) {
    Ints expected = count_up(20 * round);
    for (int32_t& value : expected) value = -2 * (value + round) + 1000 * round;
    EXPECT_EQ(read(outputs[round]), expected);
  }
}

TEST_F(ForeignConstants, TheyFollowARunTimeCount) {
  const Buffer x = ints({1, 3});
  const Recording recording = record({{"x", x}}, [&] {
    const Buffer where = run("to_int", {stream.compress(run("above", {x, 2}))});
    return apply(stream, where, stream.width(where));
  });
  EXPECT_EQ(replay(recording, {ints({5, 0, 7, 9})}), (Ints{3, -1, -3}));
  EXPECT_EQ(replay(recording, {ints({0, 0})}), Ints{});
  EXPECT_EQ(replay(recording, {ints({0, 4})}), Ints{-1});
}

TEST_F(ForeignConstants, ACapturedLaunchKeepsItsOwn) {
  const Recording recording = record_affine();
  const CallerStream callers;
  Stream on = cuda_stream(callers.get());
  const Buffer x = ints({1, 2});
  Buffer direct;
  Buffer replayed;
  const CallerGraph graph(callers.get(), [&] {
    direct = apply(on, x, 10);
    replayed = on.replay(recording, {x, 20})[0];
  });
  graph.launch();
  EXPECT_EQ(read(apply(stream, x, 30)), (Ints{28, 26}));
  graph.launch();
  EXPECT_EQ(on.read<int32_t>(direct), (Ints{8, 6}));
  EXPECT_EQ(on.read<int32_t>(replayed), (Ints{18, 16}));
}

TEST_F(ForeignConstants, AStreamThatEndsLeavesItsModuleToTheNext) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const Buffer x = ints({1});
  const auto on_new_stream = [&](int shift) {
    Stream on = cuda_stream();
    EXPECT_EQ(on.read<int32_t>(apply(on, x, shift)), Ints{shift - 2});
  };
  on_new_stream(0);
  const uint64_t loads = SIM(call_count)("cuModuleLoadDataEx");
  for (int shift = 1; shift < 5; ++shift) on_new_stream(shift);
  EXPECT_EQ(SIM(call_count)("cuModuleLoadDataEx"), loads);
}

}  // namespace
}  // namespace rp::test
