// The work that one run of a function enqueued, as kernels that a graph can take as its own nodes.
//
// It is no child graph, since CUDA does not update one in an exec that has steered nodes.
#pragma once

#include <variant>

#include "backends/cuda/byte_launch.h"
#include "backends/cuda/call_step.h"

namespace reprise::cuda {

// Immutable. Its methods need a Scope, and it must outlive the launches that have its values.
class CapturedCall {
 public:
  // Null if the function fails, or does what a graph cannot repeat. `stream` is idle, and nothing
  // else uses it.
  static std::shared_ptr<const CapturedCall> make(Gpu& gpu, const CallStep& call,
                                                  const int64_t* frame,
                                                  std::shared_ptr<const NativeStream> stream);

  // One with no work.
  explicit CapturedCall(const PrimaryContext& context) : graph_(context) {}

  // Differs from that of any other that has work, and is then not 0.
  uint64_t serial() const { return serial_; }
  // All that an update cannot change: the edges, and the kernels' attributes.
  const std::string& topology() const { return topology_; }
  bool is_empty() const { return kernels_.empty(); }
  int64_t returned_bytes() const { return kept_.bytes(); }

  // Adds nodes that follow `after`, which becomes the last of them. Returns them all.
  std::vector<CUgraphNode> add_to(CUgraph graph, std::vector<CUgraphNode>& after) const;
  // Gives its values to the nodes of one with the same topology. False if the driver refuses.
  bool update(CUgraphExec exec, std::span<const CUgraphNode> nodes) const;

 private:
  struct Kernel {
    void visit(CallVisitor visit) const;

    // A node of `graph_` has the arguments.
    std::variant<CUDA_KERNEL_NODE_PARAMS, ByteLaunch> launch;
    // Null if it stands for a copy or a memset, whose own nodes cannot be relied on to change size.
    CUgraphNode captured = nullptr;
    bool is_first = true;
    bool is_last = true;
  };
  struct Edge {
    uint32_t from;
    uint32_t to;
    CUgraphEdgeData data;
  };

  bool capture(const CallStep& call, const int64_t* frame);
  // These three are false for work that a graph cannot take.
  bool read_nodes(Gpu& gpu);
  bool read_node(Gpu& gpu, CUgraphNode node);
  bool read_kernel(CUgraphNode node);
  void read_edges(std::span<const CUgraphNode> nodes);

  // A function may keep state for each stream, so its handle is not reused while this work can run.
  std::shared_ptr<const NativeStream> stream_;
  ReturnedMemory kept_;
  // It also has any user objects by which a library keeps what its kernels need.
  OwnedGraph graph_;
  uint64_t serial_ = 0;
  std::vector<Kernel> kernels_;
  std::vector<Edge> edges_;
  std::string topology_;
};

// What each call of a program does in a run.
struct CallSet {
  std::vector<std::shared_ptr<const CapturedCall>> calls;
  // Of all of them.
  std::string topology;
  // Of the cells that they depend on, as their cache lists those.
  std::vector<int64_t> values;
};

}  // namespace reprise::cuda
