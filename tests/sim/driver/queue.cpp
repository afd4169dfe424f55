#include "driver/queue.h"

#include <unordered_map>
#include <utility>

#include "driver/driver.h"

namespace reprise::sim {

NodeList shuffled_order(const std::vector<NodeList>& dependencies, Random& random) {
  std::vector<NodeList> dependents(dependencies.size());
  NodeList unmet(dependencies.size());
  NodeList ready;
  for (uint32_t node = 0; node < dependencies.size(); ++node) {
    for (uint32_t earlier : dependencies[node]) dependents[earlier].push_back(node);
    unmet[node] = dependencies[node].size();
    if (unmet[node] == 0) ready.push_back(node);
  }
  NodeList order;
  while (!ready.empty()) {
    std::swap(ready[random() % ready.size()], ready.back());
    order.push_back(ready.back());
    ready.pop_back();
    for (uint32_t later : dependents[order.back()]) {
      if (--unmet[later] == 0) ready.push_back(later);
    }
  }
  return order;
}

WorkId Queue::submit(Context& context, std::vector<WorkId> after, std::function<void()> body) {
  pending_[++last_] = {&context, std::move(after), std::move(body)};
  return last_;
}

std::vector<WorkId> Queue::schedule(std::vector<WorkId> goals) {
  std::erase_if(goals, [&](WorkId id) { return is_complete(id); });
  std::unordered_map<WorkId, uint32_t> positions;
  for (WorkId id : goals) positions.emplace(id, positions.size());
  std::vector<NodeList> dependencies;
  for (size_t i = 0; i < goals.size(); ++i) {
    NodeList& list = dependencies.emplace_back();
    for (WorkId earlier : pending_.at(goals[i]).after) {
      if (is_complete(earlier)) continue;
      const auto [entry, is_new] = positions.emplace(earlier, goals.size());
      if (is_new) goals.push_back(earlier);
      list.push_back(entry->second);
    }
  }
  std::vector<WorkId> order;
  for (uint32_t position : shuffled_order(dependencies, random_)) order.push_back(goals[position]);
  return order;
}

void Queue::run(WorkId id) {
  const Work work = std::move(pending_.extract(id).mapped());
  if (!work.body || work.context->sticky_error != CUDA_SUCCESS) return;
  try {
    work.body();
  } catch (const Error& error) {
    work.context->sticky_error = error.code;
    driver().report(error.message);
  }
}

void Queue::complete(WorkId id) {
  for (WorkId next : schedule({id})) run(next);
}

void Queue::complete_all(const Context& context) {
  std::vector<WorkId> goals;
  for (const auto& [id, work] : pending_) {
    if (work.context == &context) goals.push_back(id);
  }
  for (WorkId next : schedule(std::move(goals))) run(next);
}

bool Queue::poll(WorkId id) {
  if (is_complete(id)) return true;
  if (!std::exchange(pending_.at(id).was_polled, true) || random_() % 4 != 0) return false;
  std::vector<WorkId> order = schedule({id});
  if (random_() % 2 == 0) order.resize(1 + random_() % order.size());
  for (WorkId next : order) run(next);
  return is_complete(id);
}

}  // namespace reprise::sim
