#include "backends/cuda/context_graphs.h"

#include <algorithm>

namespace reprise::cuda {
namespace {

// The calls of a model change their kernels at different sizes, so it has many topologies.
constexpr size_t kStepsInContext = 65536;
constexpr size_t kLeastTopologies = 8;
constexpr size_t kMostTopologies = 128;

// A predicate's nodes are in the graph twice.
bool is_in_predicate(const Program& program, uint32_t step) {
  for (uint32_t at = program.steps[step].flow; at != kNone; at = program.flows[at].parent) {
    if (program.flows[at].is_loop && step < program.flows[at].middle) return true;
  }
  return false;
}

bool suits_steering(Gpu& gpu, const Schedule& schedule, bool inherits) {
  const Program& program = schedule.program();
  const auto& calls = schedule.foreign_calls();
  return !calls.empty() && std::ranges::all_of(calls, [&](const auto& call) {
    if (call.second.has_counted_block() || is_in_predicate(program, call.first)) return false;
    return !schedule.needs_conditionals(inherits) || gpu.can_steer_in_bodies();
  });
}

}  // namespace

ContextGraphs::Pair& ContextGraphs::pair_for(const Schedule& schedule, const CallSet* calls) {
  const std::string_view topology = calls != nullptr ? calls->topology : std::string_view();
  if (Pair* known = graphs_.find(topology)) return *known;
  const size_t most = std::clamp(kStepsInContext / schedule.program().steps.size(),
                                 kLeastTopologies, kMostTopologies);
  if (graphs_.size() == most) graphs_.take_oldest();
  return graphs_.add(topology, {});
}

void ContextGraphs::fit(std::shared_ptr<Graph>& graph, Gpu& gpu, const int64_t* frame,
                        const Ticket& ticket) {
  const Schedule& schedule = *ticket.schedule;
  const Completion& run = *ticket.completion;
  const CallSet* calls = ticket.calls.get();
  const bool inherits = run.can_fail();
  if (graph != nullptr &&
      (!graph->can_serve(frame) || (calls != nullptr && !graph->set_calls(*calls)))) {
    graph = nullptr;
  }
  const auto build = [&](bool is_steered) {
    graph = std::make_shared<Graph>(gpu, ticket.schedule, Graph::Options{inherits, is_steered},
                                    frame, calls, run.stream().get());
  };
  if (graph == nullptr && gpu.can_steer() && !avoids_steering_ &&
      suits_steering(gpu, schedule, inherits)) {
    try {
      build(true);
    } catch (const Error& error) {
      if (error.status() != RP_ERROR_DEVICE) throw;
      avoids_steering_ = true;
    }
  }
  const bool needs_waits = schedule.needs_waits(run.sources().count > 0);
  if (graph != nullptr && !needs_waits && graph->needs_wait(frame)) {
    graph = nullptr;
    avoids_steering_ = true;
  }
  if (graph != nullptr || needs_waits) return;
  try {
    build(false);
  } catch (const Error& error) {
    if (error.status() != RP_ERROR_DEVICE || (schedule.program().flows.empty() && calls == nullptr))
      throw;
    is_refused_[inherits ? 1 : 0] = true;
  }
}

void ContextGraphs::choose(Gpu& gpu, const int64_t* frame, Ticket& ticket) {
  const Schedule& schedule = *ticket.schedule;
  const size_t side = ticket.completion->can_fail() ? 1 : 0;
  if (schedule.lone_upload() != nullptr || !schedule.why_uncaptured().empty() || is_refused_[side])
    return;
  const bool needs_waits = schedule.needs_waits(ticket.completion->sources().count > 0);
  if (!schedule.calls().empty()) {
    if (needs_waits && !gpu.can_steer()) return;
    if (!calls_) calls_.emplace(gpu, ticket.schedule);
    ticket.calls = calls_->calls_for(frame);
    if (ticket.calls == nullptr) return;
  }
  std::shared_ptr<Graph>& graph = pair_for(schedule, ticket.calls.get())[side];
  fit(graph, gpu, frame, ticket);
  if (graph == nullptr || (needs_waits && !graph->is_steered())) return;
  ticket.graph = graph;
  if (calls_) calls_->take_turn(ticket.completion);
}

}  // namespace reprise::cuda
