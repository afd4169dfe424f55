// Kernels from nvcc, and profiles.
#include <reprise/profile.h>
#include <reprise/foreign.hpp>

#include "cuda/fixture.h"
#include "cuda/foreign_code.h"

namespace rp::test {
namespace {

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

class Steered : public Foreign {
 protected:
  void SetUp() override {
    if (!has_mechanism("device_updates")) GTEST_SKIP() << "the mechanism is disabled";
  }

 public:
  // Each round keeps the elements above -100, and gives 1 - 2x of them `kernels` times over.
  Recording record_rounds(int rounds, int kernels) {
    const Buffer first = ints({1, 2});
    return record({{"x", first}}, [&] {
      Buffer x = first;
      for (int round = 0; round < rounds; ++round) {
        x = run("gather", {x, run("to_int", {stream.compress(run("above", {x, -100}))})});
        for (int i = 0; i < kernels; ++i) x = apply_axpy(x);
      }
      return x;
    });
  }
  static Ints rounds_of(Ints x, int rounds, int kernels) {
    for (int round = 0; round < rounds; ++round) {
      std::erase_if(x, [](int32_t value) { return value <= -100; });
      for (int32_t& value : x) {
        for (int i = 0; i < kernels; ++i)
          value = static_cast<int32_t>(1 - 2 * static_cast<uint32_t>(value));
      }
    }
    return x;
  }
};

TEST_F(Steered, KernelsFollowCountsWithoutTheHost) {
  const Recording recording = record_rounds(3, 2);
  const Buffer all = ints(count_up(900, -200));
  const int widths[] = {0, 900, 100, 101, 0, 600, 102};
  const NoHostWait no_wait;
  std::vector<Buffer> outputs;
  for (const int width : widths)
    outputs.push_back(stream.replay(recording, {stream.view(all, 0, width)})[0]);
  no_wait.check();
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(read(outputs[i]), rounds_of(count_up(widths[i], -200), 3, 2)) << widths[i];
  }
}

TEST_F(Steered, TheDriverCallsDoNotGrowWithTheKernels) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const auto calls = [] { return SIM(call_count)(nullptr) - SIM(call_count)("cuEventQuery"); };
  const auto calls_for = [&](int kernels) {
    const Recording recording = record_rounds(1, kernels);
    const Buffer x = ints(count_up(9));
    for (int i = 0; i < 2; ++i) replay(recording, {ints(count_up(10))});
    const uint64_t before = calls();
    const Buffer out = stream.replay(recording, {x})[0];
    const uint64_t made = calls() - before;
    EXPECT_EQ(read(out), rounds_of(count_up(9), 1, kernels));
    return made;
  };
  EXPECT_EQ(calls_for(300), calls_for(1));
}

TEST_F(Foreign, IsSkippedAfterAFaultOfItsOwnReplayOrAnEarlierOne) {
  const Buffer table = ints({5, 6});
  const Buffer at = ints({0, 1});
  Buffer y = ints({0, 0});
  const Recording alone = record({{"x", at}, {"y", y}}, [&] {
    stream.launch(axpy, {int16_t{0}, at, y});
    stream.launch(axpy, {int16_t{1}, at, y});
    return y;
  });
  const Recording checked = record({{"table", table}, {"at", at}, {"y", y}}, [&] {
    return stream.replay(alone, {run("gather", {table, at}), y})[0];
  });
  const Buffer bad_at = ints({0, 2});
  stream.fill(y, 0);
  EXPECT_DATA_ERROR("out of range", stream.replay(checked, {table, bad_at, y}));
  EXPECT_DATA_ERROR("out of range", stream.replay(alone, {run("gather", {table, bad_at}), y}));
  EXPECT_DATA_ERROR("out of range",
                    stream.launch(axpy, {int16_t{1}, run("gather", {table, bad_at}), y}));
  EXPECT_EQ(read(y), (Ints{0, 0}));
  stream.replay(alone, {run("gather", {table, at}), y});
  EXPECT_EQ(replay(checked, {table, at, y}), (Ints{10, 12}));
}

TEST_F(Foreign, ACountMayDecideAnyOfItsGeometry) {
  const Kernel block_sums = foreign_kernel(
      device(), kPtx, "block_sums",
      {{RP_FOREIGN_IN, RP_I32}, {RP_FOREIGN_WIDTH, RP_I64}, {RP_FOREIGN_MUTABLE_SPAN, RP_I32}});
  const Buffer x = ints({1, 2, 3, 4});
  const Buffer n = ints({1});
  const auto record_with = [&](const auto& options) {
    return record({{"x", x}, {"n", n}, {"block", Size(4)}}, [&](const std::vector<Value>& in) {
      Buffer sums = stream.fill(stream.create(RP_I32, 4), 0);
      launch_foreign(stream, block_sums, {x, sums},
                     options(stream.size_from_element(n, 0, 1 << 20), stream.size(in[2])));
      return sums;
    });
  };
  const Recording rows = record_with([](Size count, Size block) {
    return Geometry{.grid = {ceil_div(4, block), count}, .block = {block}, .shared_bytes = 16};
  });
  EXPECT_EQ(replay(rows, {x, ints({0}), Size(4)}), (Ints{0, 0, 0, 0}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "grid[1] is 65536 but the limit is 65535",
                 replay(rows, {x, ints({65536}), Size(4)}));
  const Buffer whole = stream.replay(rows, {x, n, Size(4)})[0];
  const Buffer halves = stream.replay(rows, {x, n, Size(2)})[0];
  EXPECT_EQ(read(whole), (Ints{10, 0, 0, 0}));
  EXPECT_EQ(read(halves), (Ints{3, 7, 0, 0}));

  const Recording blocks = record_with(
      [](Size count, Size) { return Geometry{.block = {count}, .shared_bytes = count * 4}; });
  EXPECT_EQ(replay(blocks, {x, ints({3}), Size(4)}), (Ints{6, 4, 0, 0}));
}

TEST_F(Steered, ADriverThatRefusesItGetsTheEarlierPath) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  for (const char* function : {"cuGraphKernelNodeSetAttribute", "cuGraphUpload"}) {
    const Recording recording = record_rounds(2, 1);
    SIM(fail_call)(function, 1, CUDA_ERROR_NOT_SUPPORTED);
    for (const int width : {300, 2}) {
      EXPECT_EQ(replay(recording, {ints(count_up(width))}), rounds_of(count_up(width), 2, 1));
    }
    EXPECT_EQ(SIM(failure_pending)(), 0);
  }
}

TEST_F(Foreign, JoinsACaptureUnlessTheDeviceWouldHaveToSteerIt) {
  const CallerStream callers;
  const Buffer x = ints({1, 0});
  const Recording plain = record({{"x", x}}, [&] { return apply_axpy(x); });
  const Recording checked = record({{"x", x}}, [&] { return apply_axpy(run("gather", {x, x})); });
  Stream on = cuda_stream(callers.get());
  Buffer out;
  const CallerGraph graph(callers.get(), [&] {
    EXPECT_REFUSED(RP_ERROR_STATE, "device-updatable", on.replay(checked, {x}));
    const Buffer gathered = on.launch(kernel("gather"), {x, x})[0];
    EXPECT_REFUSED(RP_ERROR_STATE, "device-updatable", on.replay(plain, {gathered}));
    out = on.replay(plain, {x})[0];
  });
  graph.launch();
  EXPECT_EQ(on.read<int32_t>(out), (Ints{-1, 1}));
}

// The cluster is declared in the PTX, since the tests' own is for older GPUs too.
TEST_F(Foreign, MayNeedClusters) {
  int major = 0;
  ASSERT_CUDA(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  if (major < 9) GTEST_SKIP() << "clusters need sm_90";
  std::string ptx(kPtx);
  ptx.replace(ptx.find("sm_75"), 5, "sm_90");
  const size_t body = ptx.find('{', ptx.find(".entry axpy"));
  ptx.insert(body, ".explicitcluster\n");
  EXPECT_REFUSED(RP_ERROR_COMPILE, "__cluster_dims__",
                 foreign_kernel(device(), ptx, "axpy", kAxpyParams));
  ptx.insert(body, ".reqnctapercluster 2, 1, 1\n");
  axpy = foreign_kernel(device(), ptx, "axpy", kAxpyParams);

  const Buffer x = ints({1, 2});
  const Recording known = record({{"x", x}}, [&] { return apply_axpy(x); });
  const Recording counted = record({{"x", x}}, [&] {
    return apply_axpy(run("to_int", {stream.compress(run("above", {x, -1}))}));
  });
  for (const int width : {0, 3, 600, 0}) {
    Ints expected = count_up(width);
    for (int32_t& value : expected) value = 1 - 2 * value;
    EXPECT_EQ(replay(known, {ints(count_up(width))}), expected);
    EXPECT_EQ(replay(counted, {ints(count_up(width))}), expected);
  }
  EXPECT_REFUSED(RP_ERROR_GUARD, "grid[0] is 3 but must be a multiple of its cluster, 2",
                 launch_foreign(stream, axpy, {int16_t{1}, x, ints({0, 0})}, {.grid = {3}}));
}

TEST_F(Foreign, WrongCodeAndDeclarationsAreRefused) {
  const auto create = [](std::string_view code, const std::vector<ForeignParam>& params,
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

TEST_F(Foreign, ScalarsOfAnotherKindAreRefused) {
  const auto create = [](ForeignParam a, ForeignParam n, ForeignParam y,
                         const char* name = "scale") {
    return foreign_kernel(device(), kPtx, name, {a, {RP_FOREIGN_VALUE, RP_I32}, n, y});
  };
  const ForeignParam a{RP_FOREIGN_VALUE, RP_F32};
  const ForeignParam n{RP_FOREIGN_WIDTH, RP_I64};
  const ForeignParam y{RP_FOREIGN_OUT, RP_F32};
  EXPECT_EQ(stream.read<float>(stream.launch(create(a, n, y), {2.0F, 3}, 1)[0]), std::vector{6.0F});
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0 of scale is f32 but is declared as i32",
                 create({RP_FOREIGN_VALUE, RP_I32}, n, y));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 1 of scale is an integer but is declared as f32",
                 foreign_kernel(device(), kPtx, "scale", {a, a, n, y}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 2...declared as f64",
                 create(a, {RP_FOREIGN_VALUE, RP_F64}, y));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 2...integer but is declared as a buffer",
                 create(a, y, y));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 3 of scale is a pointer", create(a, n, n));
}

TEST_F(Foreign, TheNameOfACppKernelShowsItsTypesEvenInACubin) {
  const auto create = [](rp_type a, ForeignParam x) {
    foreign_kernel(device(), kCubin, "_Z5namedfPKf", {{RP_FOREIGN_VALUE, a}, x});
  };
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0...a float", create(RP_I32, {RP_FOREIGN_IN, RP_F32}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "32-bit floats", create(RP_F32, {RP_FOREIGN_IN, RP_F64}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "never written", create(RP_F32, {RP_FOREIGN_OUT, RP_F32}));
  EXPECT_NO_THROW(foreign_kernel(device(), kPtx, "_Z5namedfPKf",
                                 {{RP_FOREIGN_VALUE, RP_F32}, {RP_FOREIGN_IN, RP_F32}}));
}

TEST_F(Foreign, AnOutputThatIsShownToBeWrittenIsNotZeroedFirst) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const Kernel scale = foreign_kernel(device(), kPtx, "scale",
                                      {{RP_FOREIGN_VALUE, RP_F32},
                                       {RP_FOREIGN_VALUE, RP_I32},
                                       {RP_FOREIGN_WIDTH, RP_I64},
                                       {RP_FOREIGN_OUT, RP_F32}});
  const Buffer y = stream.create(RP_F32, 3);
  const auto launches = [&](const Geometry& geometry) {
    const uint64_t before = SIM(call_count)("cuLaunchKernel");
    launch_foreign(stream, scale, {1.0F, 1, y}, geometry);
    return SIM(call_count)("cuLaunchKernel") - before;
  };
  EXPECT_EQ(launches({}), 1);
  EXPECT_EQ(launches({.grid = {1}}), 2);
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
