// The graphs that a context has built, and the choice among them.
#pragma once

#include <array>

#include "backends/cuda/call_cache.h"
#include "backends/cuda/ticket.h"

namespace reprise::cuda {

class ContextGraphs final : public RunState {
 public:
  // Needs a Scope. Gives the ticket its graph and its calls, unless the run has to be plain
  // launches.
  void choose(Gpu& gpu, const int64_t* frame, Ticket& ticket);

 private:
  // A program that cannot fault has one graph that looks for no fault, and one for runs that may
  // inherit one. Any other needs only the second.
  using Pair = std::array<std::shared_ptr<Graph>, 2>;

  Pair& pair_for(const Schedule& schedule, const CallSet* calls);
  // Replaces or drops a graph that cannot serve the run.
  void fit(std::shared_ptr<Graph>& graph, Gpu& gpu, const int64_t* frame, const Ticket& ticket);

  std::optional<CallCache> calls_;
  // By the topology of their calls.
  LruCache<Pair> graphs_;
  // The driver has refused it, or blocks change from run to run, which only the host can see to.
  bool avoids_steering_ = false;
  // For each of a pair: the driver has refused its conditional nodes, or the nodes of its calls.
  std::array<bool, 2> is_refused_{};
};

}  // namespace reprise::cuda
