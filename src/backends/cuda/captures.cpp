#include "backends/cuda/captures.h"

#include <algorithm>
#include <map>

namespace reprise::cuda {
namespace {

// The nodes that a capture's next one will follow.
using Leaves = std::map<CUgraphNode, CUgraphEdgeData>;

Leaves leaves_of(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  RP_CUDA(cuStreamGetCaptureInfo, stream, &status, nullptr, nullptr, &nodes, &edges, &count);
  Leaves leaves;
  for (size_t i = 0; i < count; ++i)
    leaves[nodes[i]] = edges != nullptr ? edges[i] : CUgraphEdgeData{};
  return leaves;
}

void set_leaves(CUstream stream, const Leaves& leaves) {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphEdgeData> edges;
  for (const auto& [node, edge] : leaves) {
    nodes.push_back(node);
    edges.push_back(edge);
  }
  RP_CUDA(cuStreamUpdateCaptureDependencies, stream, nodes.data(), edges.data(), nodes.size(),
          CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

}  // namespace

void Captures::attach(Entries& entries, CUstream stream) {
  Entry& entry = entries.front();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  RP_CUDA(cuStreamGetCaptureInfo, stream, &status, nullptr, &graph, nullptr, nullptr, nullptr);
  if (entry.ticket.completion->can_fail()) {
    const std::lock_guard lock(mutex_);
    watched_.push_back(entry.ticket.completion);
  }
  // The driver calls this on a thread of its own, where no CUDA call is allowed.
  const auto release = [](void* data) {
    Captures& owner = static_cast<Entry*>(data)->owner;
    static_cast<Entry*>(data)->is_released = true;
    owner.has_released_ = true;
  };
  CUuserObject object = nullptr;
  RP_CUDA(cuUserObjectCreate, &object, &entry, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  {
    const std::lock_guard lock(mutex_);
    entries_.splice(entries_.end(), entries);
  }
  const CUresult result =
      attempt(driver().cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (result != CUDA_SUCCESS) driver().cuUserObjectRelease(object, 1);
  check(result, "cuGraphRetainUserObject");
}

void Captures::collect(Entries& entries) {
  if (!has_released_.load(std::memory_order_relaxed) || !has_released_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->is_released) entries.splice(entries.end(), entries_, entry);
  }
  // Finishing a run may let go of an error that a later one inherited.
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry)
    entry->ticket.completion->finish();
  std::erase_if(watched_, [](const std::shared_ptr<Completion>& run) {
    if (!run->is_finished()) return false;
    const std::shared_ptr<LateError> error = run->error();
    return error == nullptr || error->is_settled();
  });
}

void Captures::add_errors(const NativeStream& stream,
                          std::vector<std::shared_ptr<LateError>>& errors) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Completion>& run : watched_) {
    if (run->stream().get() != stream.get() && run->stream().is_open()) continue;
    if (std::shared_ptr<LateError> error = run->error()) errors.push_back(std::move(error));
  }
}

void Captures::publish_settling() {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Completion>& run : watched_) run->publish_settling();
}

void launch_captured(Captures::Entry& entry, int64_t* frame) {
  const Completion& run = *entry.ticket.completion;
  CUstream stream = run.stream().get();
  const std::vector<Step>& steps = entry.ticket.schedule->program().steps;
  Leaves roots;
  std::vector<Leaves> ends;
  const auto join = [&](const Numbers& earlier) {
    Leaves leaves = earlier.empty() ? roots : Leaves();
    for (const uint32_t step : earlier) leaves.insert(ends[step].begin(), ends[step].end());
    set_leaves(stream, leaves);
  };
  entry.launcher.launch(
      *entry.ticket.schedule, frame, run, entry.ticket.returned, [&](uint32_t step, auto launch) {
        if (steps.size() == 1) return launch();
        if (step == 0) {
          roots = leaves_of(stream);
        } else {
          join(step < steps.size() ? steps[step].after
                                   : last_steps(entry.ticket.schedule->program()));
        }
        launch();
        ends.push_back(leaves_of(stream));
      });
}

}  // namespace reprise::cuda
