// A context's executable graph. Its root loads the frame, and all other nodes get their cells from
// there, so a replay as a rule updates the root alone.
#pragma once

#include <optional>

#include "backends/cuda/captured_call.h"
#include "backends/cuda/device_frame.h"
#include "backends/cuda/fitted_grids.h"
#include "backends/cuda/steering.h"

namespace reprise::cuda {

// Its methods need a Scope, and it must outlive its launches.
class Graph {
 public:
  struct Options {
    // It serves runs that have sources.
    bool inherits;
    // The device updates its foreign kernels. Otherwise the host does, and none may need a wait.
    bool is_steered;
  };

  // `frame`, `calls` and `stream` are those of the first run. `calls` is null if it has none.
  Graph(Gpu& gpu, std::shared_ptr<const Schedule> schedule, Options options, const int64_t* frame,
        const CallSet* calls, CUstream stream);

  bool is_steered() const { return steering_.has_value(); }
  // False if a body would need an update that the driver may not, or did not, make.
  bool can_serve(const int64_t* frame) const {
    return schedule_->program().flows.empty() || !(has_stale_grids_ || needs_wait(frame));
  }
  // Whether the host has to update a steered node, for which the earlier launches must be over.
  bool needs_wait(const int64_t* frame) const;
  // For the next launch. They have the topology of the first. False if the driver refuses.
  bool set_calls(const CallSet& calls);
  // Launches that are still queued keep their own values, and a graph never overlaps itself.
  void launch(const int64_t* frame, const std::shared_ptr<Completion>& run);

 private:
  class Builder;
  struct ForeignNode {
    const ForeignCall& call;
    CUfunction function;
    CUgraphNode node;
    // Of the cells that the host sets, when it last did.
    std::vector<int64_t> values;
    bool is_enabled = true;
  };

  struct CallNodes {
    size_t call;
    // Of the capture whose values they have.
    uint64_t serial;
    std::vector<CUgraphNode> nodes;
  };

  Binding binding(const int64_t* frame) const { return {frame_.address(), frame, inherits_}; }
  void set(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& call);
  void resize(const FittedGrids::Node& node, const CUDA_KERNEL_NODE_PARAMS& call);
  std::span<const Cell> host_cells(const ForeignCall& call) const;
  bool is_current(const ForeignNode& foreign, const int64_t* frame) const;
  void update(ForeignNode& foreign, const int64_t* frame);

  const std::shared_ptr<const Schedule> schedule_;
  const bool inherits_;
  const ModuleOwner module_owner_;
  DeviceFrame frame_;
  std::optional<Steering> steering_;
  FittedGrids grids_;
  // Updates name their nodes in the source graph, so it stays.
  OwnedGraph source_;
  OwnedExec exec_;
  std::vector<CUgraphNode> roots_;
  std::vector<ForeignNode> foreign_nodes_;
  std::vector<CallNodes> call_nodes_;
  std::vector<i64> scratch_;
  std::weak_ptr<Completion> latest_;
  // The host has to look at some of `foreign_nodes_` in each run.
  bool watches_foreign_ = false;
  bool roots_are_current_ = false;
  bool needs_upload_ = false;
  bool has_stale_grids_ = false;
};

}  // namespace reprise::cuda
