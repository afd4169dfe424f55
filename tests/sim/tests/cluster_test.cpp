// The launch rules of thread-block clusters.
#include "fixture.h"

namespace reprise::sim {
namespace {

constexpr CUresult kBadCluster = CUDA_ERROR_INVALID_CLUSTER_SIZE;
constexpr auto kWidth = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH;
constexpr auto kHeight = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT;
constexpr auto kDepth = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH;

// Whether the size must be set, and the size.
std::vector<int> cluster_of(CUfunction function) {
  std::vector<int> values;
  for (auto attribute : {CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, kWidth, kHeight, kDepth}) {
    EXPECT_OK(cuFuncGetAttribute(&values.emplace_back(-1), attribute, function));
  }
  return values;
}

CUresult load_with(const std::string& target, const std::string& directives) {
  const std::string text =
      ".version 8.0 .target " + target + " .address_size 64 .entry k() " + directives + " { ret; }";
  CUmodule module = nullptr;
  return cuModuleLoadData(&module, text.c_str());
}

using PlainKernels = SimTest;

TEST_F(PlainKernels, HaveNoCluster) {
  EXPECT_EQ(cluster_of(basic("set")), (std::vector{0, 0, 0, 0}));
  for (const char* directive : {".explicitcluster", ".reqnctapercluster 2", ".maxclusterrank 2"}) {
    EXPECT_EQ(load_with("sm_75", directive), CUDA_ERROR_INVALID_PTX);
  }
}

class Clusters : public SimTest {
 protected:
  void SetUp() override {
    SimTest::SetUp();
    int has_clusters = 0;
    EXPECT_OK(cuDeviceGetAttribute(&has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 0));
    if (!has_clusters) GTEST_SKIP() << "needs REPRISE_SIM_COMPUTE=90";
  }
};

TEST_F(Clusters, EveryGridMustBeAMultiple) {
  const CUfunction k = kernel("KERNEL __cluster_dims__(2, 3, 1) k() {}");
  EXPECT_EQ(cluster_of(k), (std::vector{1, 2, 3, 1}));
  EXPECT_EQ(cuFuncSetAttribute(k, kWidth, 4), CUDA_ERROR_NOT_PERMITTED);
  EXPECT_EQ(cuLaunchKernel(k, 3, 3, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr), kBadCluster);
  EXPECT_OK(cuLaunchKernel(k, 4, 3, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));

  const CUDA_KERNEL_NODE_PARAMS good{k, 2, 3, 1, 1, 1, 1};
  const CUDA_KERNEL_NODE_PARAMS bad{k, 2, 1, 1, 1, 1, 1};
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  EXPECT_OK(cuGraphCreate(&graph, 0));
  EXPECT_EQ(cuGraphAddKernelNode(&node, graph, nullptr, 0, &bad), kBadCluster);
  EXPECT_OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &good));
  const CUgraphDeviceNode handle = make_updatable(node);
  const CUgraphExec exec = instantiate(graph);
  EXPECT_EQ(cuGraphExecKernelNodeSetParams(exec, node, &bad), kBadCluster);
  EXPECT_OK(cuGraphExecKernelNodeSetParams(exec, node, &good));
  EXPECT_OK(cuGraphUpload(exec, nullptr));
  EXPECT_VIOLATION(run(updater("set_grid"), {}, handle, 1, 3), kBadCluster, "not a multiple");
  EXPECT_OK(run(updater("set_grid"), {}, handle, 2, 6));
  const uint64_t blocks = rpsim_blocks_run();
  EXPECT_OK(cuGraphLaunch(exec, nullptr));
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_EQ(rpsim_blocks_run(), blocks + 12);
}

TEST_F(Clusters, ANodeKeepsTheSizeOfItsLaunch) {
  const CUfunction k = kernel("KERNEL k() {}");
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {2, 1, 1};
  CUlaunchConfig config{3, 1, 1, 1, 1, 1, 0, new_stream(), &cluster, 1};
  EXPECT_EQ(cuLaunchKernelEx(&config, k, nullptr, nullptr), kBadCluster);
  config.gridDimX = 4;
  CUgraph graph = nullptr;
  EXPECT_OK(cuStreamBeginCapture(config.hStream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_OK(cuLaunchKernelEx(&config, k, nullptr, nullptr));
  EXPECT_OK(cuStreamEndCapture(config.hStream, &graph));

  CUgraphNode node = nullptr;
  size_t count = 1;
  EXPECT_OK(cuGraphGetNodes(graph, &node, &count));
  CUkernelNodeAttrValue value{};
  EXPECT_OK(cuGraphKernelNodeGetAttribute(node, cluster.id, &value));
  EXPECT_EQ(value.clusterDim.x, 2);
  value.clusterDim.x = 3;
  EXPECT_EQ(cuGraphKernelNodeSetAttribute(node, cluster.id, &value), kBadCluster);
  const CUDA_KERNEL_NODE_PARAMS odd{k, 3, 1, 1, 1, 1, 1};
  EXPECT_EQ(cuGraphExecKernelNodeSetParams(instantiate(graph), node, &odd), kBadCluster);

  CUgraph other = nullptr;
  EXPECT_OK(cuGraphCreate(&other, 0));
  node = add_kernel(other, {}, k);
  const CUDA_KERNEL_NODE_PARAMS fixed{
      kernel("KERNEL __cluster_dims__(2) k() {}"), 2, 1, 1, 1, 1, 1};
  EXPECT_VIOLATION(cuGraphExecKernelNodeSetParams(instantiate(other), node, &fixed), kInvalid,
                   "cluster");
}

TEST_F(Clusters, ASizeSetAtRunTimeHasLimits) {
  const auto run_with_width = [](CUfunction k, int width) {
    EXPECT_OK(cuFuncSetAttribute(k, kWidth, width));
    EXPECT_OK(cuFuncSetAttribute(k, kHeight, 1));
    EXPECT_OK(cuFuncSetAttribute(k, kDepth, 1));
    return run(k, {32, 1});
  };
  const CUfunction open = kernel("KERNEL __cluster_dims__() k() {}");
  EXPECT_EQ(cluster_of(open), (std::vector{1, 0, 0, 0}));
  EXPECT_EQ(run(open, {}), kBadCluster);
  EXPECT_OK(run_with_width(open, 8));
  EXPECT_EQ(run_with_width(open, 16), kBadCluster);
  EXPECT_OK(cuFuncSetAttribute(open, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  EXPECT_OK(run_with_width(open, 16));

  const CUfunction bounded = kernel("KERNEL __launch_bounds__(32, 1, 4) k() {}");
  EXPECT_OK(run(bounded, {}));
  EXPECT_OK(run_with_width(bounded, 4));
  EXPECT_EQ(run_with_width(bounded, 8), kBadCluster);
  EXPECT_EQ(load_with("sm_90", ".reqnctapercluster 2 .maxclusterrank 4"), CUDA_ERROR_INVALID_PTX);
}

}  // namespace
}  // namespace reprise::sim
