// A context's executable graph. Its root loads the frame, and all other nodes read theirs from
// there, so a replay updates the root alone, apart from the nodes of foreign kernels.
#pragma once

#include "backends/cuda/device_frame.h"

namespace reprise::cuda {

// Its methods need a Scope, and it must outlive its launches.
class Graph {
 public:
  // `frame` is that of the first run.
  Graph(Gpu& gpu, std::shared_ptr<const Schedule> schedule, const int64_t* frame);

  // Launches that are still queued keep their own values, and a graph never overlaps itself.
  void launch(CUstream stream, const int64_t* frame, const int64_t* report);

 private:
  struct ForeignNode {
    const ForeignCall& call;
    CUgraphNode node;
    // Of its cells, when it was last set.
    std::vector<int64_t> values;
    bool is_enabled = true;
  };

  void add_nodes(const int64_t* frame);
  void update(ForeignNode& foreign, const int64_t* frame);

  std::shared_ptr<const Schedule> schedule_;
  DeviceFrame frame_;
  // Updates name their nodes in the source graph, so it stays.
  OwnedGraph source_;
  OwnedExec exec_;
  std::vector<CUgraphNode> roots_;
  std::vector<ForeignNode> foreign_nodes_;
  bool has_constants_ = false;
  bool roots_are_current_ = false;
};

}  // namespace reprise::cuda
