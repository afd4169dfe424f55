// What a run holds on to until it is done.
#pragma once

#include "backends/cuda/completion.h"
#include "backends/cuda/graph.h"

namespace reprise::cuda {

// Emptying or destroying it runs the caller's release functions, so that comes after the Scope.
struct Ticket {
  Ticket() = default;
  Ticket(const Ticket&) = delete;
  ~Ticket() { clear(); }

  void clear() noexcept {
    if (completion != nullptr) completion->abandon();
    completion.reset();
    sources.clear();
    graph.reset();
    calls.reset();
    returned.release();
    schedule.reset();
    buffers.clear();
  }

  std::shared_ptr<Completion> completion;
  SourceList sources;
  std::shared_ptr<const Schedule> schedule;
  std::shared_ptr<Graph> graph;
  std::shared_ptr<const CallSet> calls;
  // By the calls of plain launches.
  ReturnedMemory returned;
  std::vector<BufferRef> buffers;
};

}  // namespace reprise::cuda
