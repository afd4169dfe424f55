// The rules of stream capture.
#include <functional>
#include <thread>

#include "fixture.h"

namespace reprise::sim {
namespace {

constexpr CUresult kInvalidated = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
constexpr CUresult kUnjoined = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
constexpr CUresult kImplicit = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;

class Captures : public SimTest {
 protected:
  struct Info {
    CUstreamCaptureStatus status;
    cuuint64_t id;
    CUgraph graph;
    std::vector<CUgraphNode> dependencies;
  };

  void SetUp() override {
    SimTest::SetUp();
    main_ = new_stream();
    side_ = new_stream();
    event_ = new_event();
    plus_ = basic("add");
    data_ = upload<uint32_t>({0, 0});
  }

  void begin(CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) {
    EXPECT_OK(cuStreamBeginCapture(main_, mode));
  }
  CUresult end() { return cuStreamEndCapture(main_, &graph_); }
  CUresult add_on(CUstream stream, uint32_t value, int word = 0) {
    return launch(plus_, {1, 1, stream}, data_ + 4 * word, data_ + 4 * word, value);
  }

  CUresult order(CUstream earlier, CUstream later) {
    EXPECT_OK(cuEventRecord(event_, earlier));
    return cuStreamWaitEvent(later, event_, 0);
  }

  static Info info_of(CUstream stream) {
    Info info{};
    const CUgraphNode* nodes = nullptr;
    size_t count = 0;
    EXPECT_OK(cuStreamGetCaptureInfo(stream, &info.status, &info.id, &info.graph, &nodes, nullptr,
                                     &count));
    if (info.status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
      info.dependencies.assign(nodes, nodes + count);
    return info;
  }

  static CUresult set_dependencies(CUstream stream, std::vector<CUgraphNode> nodes,
                                   unsigned flags = CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
    return cuStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(), flags);
  }

  std::vector<uint32_t> replay() {
    EXPECT_OK(cuGraphLaunch(instantiate(graph_), nullptr));
    return download(data_, 2);
  }

  // Makes the call during a new capture, which it must invalidate.
  void expect_invalidates(const std::function<CUresult()>& call, CUresult error, const char* text) {
    SCOPED_TRACE(text);
    begin();
    EXPECT_VIOLATION(call(), error, text);
    EXPECT_EQ(end(), kInvalidated);
    EXPECT_EQ(graph_, nullptr);
  }

  CUstream main_ = nullptr;
  CUstream side_ = nullptr;
  CUevent event_ = nullptr;
  CUfunction plus_ = nullptr;
  CUdeviceptr data_ = 0;
  CUgraph graph_ = nullptr;
};

TEST_F(Captures, TheirNodesCanBeReadAndMadeAgain) {
  begin();
  EXPECT_OK(cuMemsetD32Async(data_, 5, 1, main_));
  EXPECT_OK(cuMemcpyDtoDAsync(data_ + 4, data_, 4, main_));
  EXPECT_OK(add_on(main_, 2, 1));
  EXPECT_OK(end());
  CUgraphNode nodes[3];
  size_t count = 3;
  EXPECT_OK(cuGraphGetNodes(graph_, nodes, &count));
  std::vector<CUgraphNodeType> types;
  for (CUgraphNode node : nodes) EXPECT_OK(cuGraphNodeGetType(node, &types.emplace_back()));
  EXPECT_EQ(types, (std::vector{CU_GRAPH_NODE_TYPE_MEMSET, CU_GRAPH_NODE_TYPE_MEMCPY,
                                CU_GRAPH_NODE_TYPE_KERNEL}));

  CUDA_MEMSET_NODE_PARAMS fill;
  CUDA_MEMCPY3D copy;
  CUDA_KERNEL_NODE_PARAMS add;
  EXPECT_VIOLATION(cuGraphKernelNodeGetParams(nodes[0], &add), kInvalid, "another type");
  EXPECT_OK(cuGraphMemsetNodeGetParams(nodes[0], &fill));
  EXPECT_OK(cuGraphMemcpyNodeGetParams(nodes[1], &copy));
  EXPECT_OK(cuGraphKernelNodeGetParams(nodes[2], &add));
  CUgraph again = nullptr;
  EXPECT_OK(cuGraphCreate(&again, 0));
  EXPECT_OK(cuGraphAddMemsetNode(&nodes[0], again, nullptr, 0, &fill, context_));
  EXPECT_OK(cuGraphAddMemcpyNode(&nodes[1], again, &nodes[0], 1, &copy, context_));
  EXPECT_OK(cuGraphAddKernelNode(&nodes[2], again, &nodes[1], 1, &add));
  EXPECT_OK(cuGraphLaunch(instantiate(again), nullptr));
  EXPECT_EQ(download(data_, 2), (std::vector<uint32_t>{5, 7}));
}

TEST_F(Captures, ALibraryAddsItsOwnNodes) {
  EXPECT_EQ(info_of(main_).status, CU_STREAM_CAPTURE_STATUS_NONE);
  begin();
  EXPECT_OK(add_on(main_, 1));
  const Info info = info_of(main_);
  ASSERT_EQ(info.dependencies.size(), 1u);
  const CUgraphNode first = add_kernel(info.graph, info.dependencies, plus_, data_, data_, 10);
  const CUgraphNode second = add_kernel(info.graph, {}, plus_, data_ + 4, data_ + 4, 5);
  EXPECT_OK(set_dependencies(main_, {first}));
  EXPECT_OK(set_dependencies(main_, {second, first}, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
  EXPECT_EQ(info_of(main_).dependencies, (std::vector{first, second}));
  EXPECT_OK(launch(plus_, {1, 2, main_}, data_, data_, 100));
  EXPECT_OK(end());
  EXPECT_EQ(graph_, info.graph);
  EXPECT_EQ(replay(), (std::vector{111u, 105u}));

  EXPECT_VIOLATION(set_dependencies(main_, {}), CUDA_ERROR_ILLEGAL_STATE, "not capturing");
  begin();
  EXPECT_NE(info_of(main_).id, info.id);
  EXPECT_VIOLATION(set_dependencies(main_, {first}), kInvalid, "another graph");
  EXPECT_OK(end());
}

TEST_F(Captures, TheDependenciesAreLentUntilTheNextCallOnTheStream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  CUgraph graph = nullptr;
  const auto ask = [&](const CUgraphNode** dependencies) {
    return cuStreamGetCaptureInfo(main_, &status, nullptr, &graph, dependencies, &edges, nullptr);
  };
  begin();
  EXPECT_OK(add_on(main_, 1));
  EXPECT_VIOLATION(ask(nullptr), kInvalid, "without the dependencies");
  EXPECT_OK(ask(&nodes));
  EXPECT_EQ(edges[0].type, CU_GRAPH_DEPENDENCY_TYPE_DEFAULT);
  CUgraphNode node = nullptr;
  EXPECT_OK(cuGraphAddEmptyNode(&node, graph, nodes, 1));
  EXPECT_OK(cuStreamIsCapturing(main_, &status));
  EXPECT_VIOLATION(cuGraphAddEmptyNode(&node, graph, nodes, 1), CUDA_ERROR_INVALID_HANDLE,
                   "not a live graph node");
  EXPECT_OK(end());
  EXPECT_EQ(rpsim_call_count("cuStreamGetCaptureInfo"),
            rpsim_call_count("cuStreamGetCaptureInfo_v3"));
}

TEST_F(Captures, EveryForkMustBeJoinedOrDropped) {
  const auto fork_work = [&] {
    begin();
    EXPECT_OK(order(main_, side_));
    EXPECT_OK(add_on(side_, 1));
  };
  begin();
  EXPECT_OK(order(main_, side_));
  EXPECT_VIOLATION(end(), kUnjoined, "not joined");

  fork_work();
  EXPECT_OK(order(side_, main_));
  EXPECT_OK(add_on(side_, 1));
  EXPECT_VIOLATION(end(), kUnjoined, "not joined");

  // A node that follows the fork's work does not join it.
  fork_work();
  const Info info = info_of(side_);
  add_kernel(info.graph, info.dependencies, plus_, data_, data_, 1);
  EXPECT_VIOLATION(end(), kUnjoined, "not joined");
  EXPECT_EQ(rpsim_live().graphs, 0u);

  fork_work();
  EXPECT_OK(set_dependencies(side_, {}));
  add_kernel(info_of(main_).graph, {}, plus_, data_ + 4, data_ + 4, 7);
  EXPECT_OK(end());
  EXPECT_EQ(info_of(side_).status, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(replay(), (std::vector{1u, 7u}));
}

TEST_F(Captures, InvalidCallsInvalidate) {
  EXPECT_OK(cuGraphCreate(&graph_, 0));
  CUgraphExec exec = instantiate(graph_);
  expect_invalidates([&] { return cuGraphLaunch(exec, main_); }, kUnsupported, "capturing stream");
  expect_invalidates([&] { return cuGraphUpload(exec, main_); }, kUnsupported, "capturing stream");
  expect_invalidates([&] { return cuStreamQuery(main_); }, kUnsupported, "capturing stream");
  expect_invalidates(cuCtxSynchronize, kUnsupported, "context has a capturing stream");
  expect_invalidates([&] { return cuGraphDestroy(info_of(main_).graph); }, kUnsupported,
                     "being captured");
  expect_invalidates([&] { return cuGraphInstantiateWithFlags(&exec, info_of(main_).graph, 0); },
                     kUnsupported, "being captured");
  expect_invalidates([&] { return launch(plus_, {0, 1, main_}, data_, data_, 0); }, kInvalid,
                     "zero");
  expect_invalidates([&] { return cuStreamBeginCapture(main_, CU_STREAM_CAPTURE_MODE_GLOBAL); },
                     CUDA_ERROR_ILLEGAL_STATE, "already capturing");
  expect_invalidates([&] { return cuStreamWaitEvent(main_, event_, 0); },
                     CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "outside the capture");
  expect_invalidates([&] { return order(side_, main_); }, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                     "outside the capture");
  expect_invalidates([&] { return order(main_, nullptr); }, kImplicit, "cannot join");
  expect_invalidates(
      [&] {
        EXPECT_OK(order(main_, side_));
        return cuStreamEndCapture(side_, &graph_);
      },
      CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "another stream");

  EXPECT_OK(cuStreamBeginCapture(side_, CU_STREAM_CAPTURE_MODE_RELAXED));
  expect_invalidates([&] { return order(side_, main_); }, CUDA_ERROR_STREAM_CAPTURE_MERGE, "merge");
  EXPECT_EQ(cuStreamEndCapture(side_, &graph_), kInvalidated);
}

TEST_F(Captures, AnInvalidatedCaptureRefusesEverything) {
  begin();
  const CUgraph graph = info_of(main_).graph;
  EXPECT_OK(cuEventRecord(event_, main_));
  EXPECT_VIOLATION(cuEventQuery(event_), CUDA_ERROR_CAPTURED_EVENT, "capturing stream");
  EXPECT_EQ(info_of(main_).status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  EXPECT_EQ(add_on(main_, 1), kInvalidated);
  EXPECT_EQ(cuEventRecord(event_, main_), kInvalidated);
  EXPECT_EQ(cuStreamWaitEvent(side_, event_, 0), kInvalidated);
  EXPECT_EQ(set_dependencies(main_, {}), kInvalidated);
  CUgraphNode node = nullptr;
  EXPECT_VIOLATION(cuGraphAddEmptyNode(&node, graph, nullptr, 0), CUDA_ERROR_INVALID_HANDLE,
                   "not a live graph");
  EXPECT_EQ(end(), kInvalidated);
  EXPECT_OK(add_on(main_, 1));
}

TEST_F(Captures, AnEventStaysCapturedUntilItIsRecordedAgain) {
  begin();
  EXPECT_OK(cuEventRecord(event_, main_));
  EXPECT_OK(end());
  EXPECT_VIOLATION(cuEventQuery(event_), CUDA_ERROR_CAPTURED_EVENT, "capturing stream");
  EXPECT_VIOLATION(cuEventSynchronize(event_), CUDA_ERROR_CAPTURED_EVENT, "capturing stream");
  EXPECT_VIOLATION(cuStreamWaitEvent(side_, event_, 0), kInvalid, "has ended");
  EXPECT_OK(cuGraphDestroy(graph_));
  expect_invalidates([&] { return cuStreamWaitEvent(main_, event_, 0); }, kInvalid, "has ended");
  EXPECT_OK(order(main_, side_));
  EXPECT_OK(cuEventSynchronize(event_));
}

TEST_F(Captures, OnlyABlockingStreamsCaptureBarsTheLegacyStream) {
  EXPECT_VIOLATION(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_RELAXED), kUnsupported,
                   "legacy stream");
  begin(CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_OK(add_on(nullptr, 1));
  EXPECT_EQ(word_at(data_), 1u);
  EXPECT_OK(order(main_, CU_STREAM_PER_THREAD));
  CUstreamCaptureStatus status{};
  EXPECT_EQ(cuStreamGetCaptureInfo(nullptr, &status, nullptr, nullptr, nullptr, nullptr, nullptr),
            kImplicit);
  EXPECT_EQ(info_of(main_).status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  EXPECT_VIOLATION(add_on(nullptr, 1), kImplicit, "legacy stream");
  EXPECT_VIOLATION(cuMemsetD32(data_, 0, 1), kImplicit, "legacy stream");
  EXPECT_EQ(end(), kInvalidated);
}

TEST_F(Captures, ACopyNodeUsesPageableMemoryWhenItRuns) {
  uint32_t in = 1;
  uint32_t out = 0;
  begin();
  EXPECT_OK(cuMemcpyHtoDAsync(data_, &in, 4, main_));
  EXPECT_OK(cuMemcpyDtoHAsync(&out, data_, 4, main_));
  EXPECT_OK(end());
  EXPECT_EQ(out, 0u);
  in = 2;
  EXPECT_EQ(replay()[0], 2u);
  EXPECT_EQ(out, 2u);
}

TEST_F(Captures, UnsafeCallsNeedTheRelaxedMode) {
  CUgraph empty = nullptr;
  EXPECT_OK(cuGraphCreate(&empty, 0));
  const std::string ptx = compile("KERNEL k() {}");
  CUdeviceptr address = 0;
  void* pinned = nullptr;
  CUmodule module = nullptr;
  CUgraphExec exec = nullptr;
  uint32_t pageable = 0;
  const std::function<CUresult()> unsafe_calls[] = {
      [&] { return cuMemAlloc(&address, 4); },
      [&] { return cuMemFree(address); },
      [&] { return cuMemHostAlloc(&pinned, 4, 0); },
      [&] { return cuMemFreeHost(pinned); },
      [&] { return cuModuleLoadData(&module, ptx.c_str()); },
      [&] { return cuModuleUnload(module); },
      [&] { return cuGraphInstantiateWithFlags(&exec, empty, 0); },
      [&] { return cuGraphExecDestroy(exec); },
      [&] { return cuStreamSynchronize(side_); },
      [&] { return cuStreamQuery(side_); },
      [&] { return cuEventSynchronize(event_); },
      [&] { return cuEventQuery(event_); },
      [&] { return cuMemcpyDtoHAsync(&pageable, data_, 4, side_); },
      [&] { return cuMemsetD32(data_, 0, 1); }};
  for (const auto& call : unsafe_calls) {
    expect_invalidates(call, kUnsupported, "during a capture");
    begin();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT_OK(call());
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT_OK(end());
  }
}

class CaptureThreads : public Captures {
 protected:
  void on_another_thread(const std::function<void()>& body) {
    std::thread([&] {
      EXPECT_OK(cuCtxSetCurrent(context_));
      body();
    }).join();
  }
};

TEST_F(CaptureThreads, OnlyAGlobalCaptureBarsOnlyGlobalThreads) {
  constexpr CUstreamCaptureMode kModes[] = {CU_STREAM_CAPTURE_MODE_GLOBAL,
                                            CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                            CU_STREAM_CAPTURE_MODE_RELAXED};
  for (const CUstreamCaptureMode capture_mode : kModes) {
    for (CUstreamCaptureMode mode : kModes) {
      const bool is_barred = capture_mode == kModes[0] && mode == kModes[0];
      begin(capture_mode);
      on_another_thread([&] {
        EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
        EXPECT_EQ(cuEventQuery(event_), is_barred ? kUnsupported : CUDA_SUCCESS);
      });
      EXPECT_EQ(static_cast<bool>(took_violation("during a capture")), is_barred);
      EXPECT_EQ(end(), is_barred ? kInvalidated : CUDA_SUCCESS);
    }
  }
}

TEST_F(CaptureThreads, OnlyARelaxedCaptureMayEndOnAnotherThread) {
  begin(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  on_another_thread(
      [&] { EXPECT_VIOLATION(end(), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread"); });
  EXPECT_EQ(end(), kInvalidated);
  begin(CU_STREAM_CAPTURE_MODE_RELAXED);
  on_another_thread([&] { EXPECT_OK(end()); });
}

}  // namespace
}  // namespace reprise::sim
