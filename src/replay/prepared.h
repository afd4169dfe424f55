// A plan made ready for one device: its code is loaded and its constants are there. Immutable.
#pragma once

#include <memory>
#include <vector>

#include "backends/code_cache.h"
#include "replay/plan.h"

namespace reprise {

// What a replay needs of a stream.
struct Lane {
  Device& device;
  Queue& queue;
  Pool& pool;
};

struct Prepared {
  // The plan must outlive this.
  Prepared(const Plan& plan, const Lane& lane, const StoredBinaries& stored);

  const Plan& plan;
  Device& device;
  // For each of the program's pipelines.
  std::vector<std::shared_ptr<const LoadedCode>> code;
  std::shared_ptr<const Executable> executable;
  std::vector<BufferRef> constants;
};

// For each of the program's pipelines, a step that runs it.
std::vector<const Step*> steps_by_pipeline(const Program& program);

}  // namespace reprise
