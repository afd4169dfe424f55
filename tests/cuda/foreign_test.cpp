// Kernels from nvcc, and profiles.
#include <reprise/profile.h>
#include <reprise/foreign.hpp>

#include "cuda/fixture.h"
#include "foreign_cubin.h"
#include "foreign_ptx.h"

namespace rp::test {
namespace {

const std::string_view kPtx(reinterpret_cast<const char*>(foreign_ptx), sizeof(foreign_ptx));
const std::string_view kCubin(reinterpret_cast<const char*>(foreign_cubin), sizeof(foreign_cubin));

const std::vector<rp_foreign_param> kAxpyParams = {{RP_FOREIGN_VALUE, RP_I16},
                                                   {RP_FOREIGN_IN, RP_I32},
                                                   {RP_FOREIGN_IN_OUT, RP_I32},
                                                   {RP_FOREIGN_WIDTH, RP_I32}};

class Foreign : public CudaTest {
 public:
  // Gives 1 - 2x.
  Buffer apply_axpy(const Buffer& x) {
    const Buffer y = stream.fill(stream.create(RP_I32, stream.width(x)), 1);
    stream.launch(axpy, {int16_t{-2}, x, y});
    return y;
  }

  Kernel axpy = foreign_kernel(device(), kPtx, "axpy", kAxpyParams);
};

TEST_F(Foreign, ReplaysInAGraphAtNewWidthsWithoutWaiting) {
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}}, [&] { return apply_axpy(x); });
  const Buffer all = ints(count_up(700));
  const uint64_t waits = is_simulated() ? SIM(host_waits)() : 0;
  const int widths[] = {0, 3, 700, 0, 0, 257, 257};
  std::vector<Buffer> outputs;
  for (const int width : widths) {
    outputs.push_back(stream.replay(recording, {stream.view(all, 0, width)})[0]);
  }
  if (is_simulated()) EXPECT_EQ(SIM(host_waits)(), waits);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Ints expected = count_up(widths[i]);
    for (int32_t& value : expected) value = 1 - 2 * value;
    EXPECT_EQ(read(outputs[i]), expected);
  }
}

TEST_F(Foreign, GridBlockAndSharedMemoryFollowTheInputs) {
  const Kernel block_sums = foreign_kernel(
      device(), kPtx, "block_sums",
      {{RP_FOREIGN_IN, RP_I32}, {RP_FOREIGN_WIDTH, RP_I64}, {RP_FOREIGN_MUTABLE_SPAN, RP_I32}});
  const Buffer x = ints({1, 2, 3});
  const Recording recording =
      record({{"x", x}, {"block", Size(2)}, {"spare", Size(0)}}, [&](const std::vector<Value>& in) {
        const Size block = stream.size(in[1]);
        const Buffer sums = stream.create(RP_I32, ceil_div(stream.width(x), block));
        launch_foreign(stream, block_sums, {x, sums},
                       {.block = {block}, .shared_bytes = block * 4 + stream.size(in[2])});
        return sums;
      });
  EXPECT_EQ(replay(recording, {x, Size(1), Size(0)}), (Ints{1, 2, 3}));
  EXPECT_EQ(replay(recording, {ints(count_up(101)), Size(100), Size(60'000)}), (Ints{4950, 100}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "block[0] is 1025", replay(recording, {x, Size(1025), Size(0)}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "shared_bytes", replay(recording, {x, Size(1), Size(1 << 20)}));
  EXPECT_EQ(replay(recording, {x, Size(2), Size(0)}), (Ints{3, 3}));
}

TEST_F(Foreign, TakesARunTimeCountAndStopsForAFault) {
  const Buffer x = ints({5, 6, 7});
  const Buffer at = ints({0, 1});
  const Recording recording = record({{"x", x}, {"at", at}}, [&] {
    return apply_axpy(run("to_int", {stream.compress(run("above", {run("gather", {x, at}), 5}))}));
  });
  EXPECT_EQ(replay(recording, {x, ints({2, 0, 1, 1})}), (Ints{1, -3, -5}));
  EXPECT_EQ(replay(recording, {x, ints({0})}), Ints{});
  EXPECT_DATA_ERROR("out of range", stream.replay(recording, {x, ints({3})}));
  EXPECT_EQ(replay(recording, {x, at}), Ints{-1});
}

TEST_F(Foreign, WrongCodeAndDeclarationsAreRefused) {
  const auto create = [](std::string_view code, const std::vector<rp_foreign_param>& params,
                         const char* name = "axpy") {
    foreign_kernel(device(), code, name, params);
  };
  EXPECT_REFUSED(RP_ERROR_COMPILE, "no kernel \"other\"", create(kPtx, kAxpyParams, "other"));
  EXPECT_REFUSED(RP_ERROR_TYPE, "has 4 parameters but 1", create(kPtx, {kAxpyParams[0]}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0 of axpy has 2 bytes", create(kPtx, {kAxpyParams[1]}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "its own index", create(kPtx, {{RP_FOREIGN_INDEX, RP_I32}}));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "axpy is neither", create("void axpy() {}", {}));
  for (const char* llvm : {"define void @axpy() { ret void }", "BC\xC0\xDE"}) {
    EXPECT_REFUSED(RP_ERROR_COMPILE,
                   "axpy is a foreign kernel for the CPU, so it cannot run on CUDA",
                   create(llvm, {}));
  }
  for (const std::string_view code : {kPtx, kCubin}) {
    EXPECT_REFUSED(RP_ERROR_COMPILE,
                   "axpy is a foreign kernel for CUDA, so it cannot run on the CPU",
                   foreign_kernel(Device(), code, "axpy", kAxpyParams));
  }
  EXPECT_REFUSED(RP_ERROR_COMPILE, "refuses",
                 create(kPtx.substr(0, kPtx.find("ret;")), kAxpyParams));
  for (const size_t size : {size_t{10}, kCubin.size() / 2, kCubin.size() - 1}) {
    EXPECT_REFUSED(RP_ERROR_COMPILE, "cut short", create(kCubin.substr(0, size), kAxpyParams));
  }
}

TEST_F(Foreign, PtxFromAToolkitNewerThanTheDriverRuns) {
  std::string ptx(kPtx);
  const size_t version = ptx.find(".version");
  ptx.replace(version, ptx.find('\n', version) - version, ".version 9.9");
  axpy = foreign_kernel(device(), ptx, "axpy", kAxpyParams);
  EXPECT_EQ(read(apply_axpy(ints({3}))), Ints{-5});
}

TEST_F(Foreign, ACubinRunsOnItsOwnArchitectureOnly) {
  const char* target = nullptr;
  check(rp_device_target(device().get(), &target));
  const auto create = [&] { axpy = foreign_kernel(device(), kCubin, "axpy", kAxpyParams); };
  if (is_simulated() || target != std::string("sm_90")) {
    EXPECT_REFUSED(RP_ERROR_COMPILE, "CUDA_ERROR_NO_BINARY_FOR_GPU", create());
  } else {
    create();
    EXPECT_EQ(read(apply_axpy(ints({3}))), Ints{-5});
  }
}

using Profile = CudaTest;

TEST_F(Profile, TimesEachStepAndKnowsItsTrueWidth) {
  const Recording recording = record_selection();
  const Buffer x = ints({9, 0, 4, 1, 1});
  check(rp_profile_start(nullptr));
  const Buffer out = stream.replay(recording, {x})[0];
  rp_profile* profile = nullptr;
  check(rp_profile_stop(&profile));
  EXPECT_EQ(read(out), (Ints{10, 15}));
  ASSERT_EQ(rp_profile_step_count(profile), 6);
  rp_profile_step_info step = RP_INIT(rp_profile_step_info);
  for (size_t i = 0; i < 6; ++i) {
    check(rp_profile_step(profile, i, &step));
    EXPECT_GT(step.total_ns, 0) << step.label;
  }
  EXPECT_STREQ(step.label, "prefix reduce");
  EXPECT_EQ(step.bytes_written, 2 * sizeof(int32_t));
  rp_profile_destroy(profile);

  check(rp_profile_start(nullptr));
  EXPECT_REFUSED(RP_ERROR_DATA, "out of range", run("gather", {x, x}));
  check(rp_profile_stop(&profile));
  rp_profile_destroy(profile);
}

}  // namespace
}  // namespace rp::test
