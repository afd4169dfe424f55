// Work that was submitted and has not run. It runs only when the host can tell that it has.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "driver/objects.h"

namespace reprise::sim {

// A random order of 0..n-1 in which each comes after its dependencies. Shorter if there is a cycle.
NodeList shuffled_order(const std::vector<NodeList>& dependencies, Random& random);

class Queue {
 public:
  explicit Queue(Random& random) : random_(random) {}

  // An error thrown by `body` becomes the context's sticky error, after which its work is skipped.
  WorkId submit(Context& context, std::vector<WorkId> after, std::function<void()> body);

  bool is_complete(WorkId id) const { return !pending_.contains(id); }

  // Runs the work and what it depends on, and nothing else.
  void complete(WorkId id);
  void complete_all(const Context& context);

  // Never progresses the first time that it is asked about a piece of work; then, now and again.
  bool poll(WorkId id);

 private:
  struct Work {
    Context* context;
    std::vector<WorkId> after;
    std::function<void()> body;
    bool was_polled = false;
  };

  std::vector<WorkId> schedule(std::vector<WorkId> goals);
  void run(WorkId id);

  Random& random_;
  std::map<WorkId, Work> pending_;
  WorkId last_ = 0;
};

}  // namespace reprise::sim
