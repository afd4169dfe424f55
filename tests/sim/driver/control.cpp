#include "control.h"

#include <dlfcn.h>

#include <utility>

#include "driver/capture.h"
#include "driver/driver.h"

using namespace reprise::sim;

namespace {

// Holds the lock for as long as it lives, which for a temporary is the whole statement.
class Locked {
 public:
  Driver* operator->() const { return &driver(); }

 private:
  std::lock_guard<std::mutex> lock_{driver().mutex};
};

// A misspelt name would make a test pass for the wrong reason.
std::string known_function(const char* function) {
  std::string name(unversioned(function));
  void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto is_exported = [&](const char* suffix) { return dlsym(self, (name + suffix).c_str()); };
  if (!is_exported("") && !is_exported("_v2") && !is_exported("_v3")) {
    Locked()->report("the simulated driver has no function " + name);
  }
  dlclose(self);
  return name;
}

}  // namespace

void rpsim_set_seed(uint64_t seed) { Locked()->random.seed(seed); }

uint64_t rpsim_call_count(const char* function) {
  const std::string name = function ? known_function(function) : "";
  const Locked state;
  uint64_t total = 0;
  for (const auto& [called, count] : state->call_counts) {
    if (!function || called == name) total += count;
  }
  return total;
}

uint64_t rpsim_host_waits() { return Locked()->host_waits; }

void rpsim_hold(int held) {
  const Locked state;
  state->hold.is_on = held != 0;
  if (held) return;
  ++state->hold.releases;
  if (std::exchange(state->hold.blocked_threads, 0) > 0) state->changed.notify_all();
}

uint64_t rpsim_blocked_threads() { return Locked()->hold.blocked_threads; }
uint64_t rpsim_kernels_run() { return Locked()->kernels_run; }
uint64_t rpsim_blocks_run() { return Locked()->blocks_run; }
uint64_t rpsim_trips_run() { return Locked()->trips_run; }
uint64_t rpsim_branches_run() { return Locked()->branches_run; }
uint64_t rpsim_instructions_run() { return Locked()->executor.steps(); }
uint64_t rpsim_bytes_loaded() { return Locked()->executor.bytes_loaded(); }

rpsim_live_counts rpsim_live() {
  const Locked state;
  rpsim_live_counts live{.allocations = state->memory.count(MemoryKind::kDevice),
                         .pinned_allocations = state->memory.count(MemoryKind::kPinned),
                         .modules = state->modules.size(),
                         .graphs = state->graphs.size(),
                         .execs = state->execs.size(),
                         .streams = state->streams.size(),
                         .events = state->events.size(),
                         .user_objects = state->user_objects.size()};
  for (const Context& context : state->contexts) {
    live.allocated_bytes += state->memory.bytes_in_use(context.device);
    live.context_references += context.references;
  }
  return live;
}

uint64_t rpsim_violation_count() { return Locked()->violations.size(); }

const char* rpsim_violation(uint64_t index) {
  const Locked state;
  return index < state->violations.size() ? state->violations[index].c_str() : nullptr;
}

void rpsim_clear_violations() { Locked()->violations.clear(); }

void rpsim_reset_error() {
  const Locked state;
  for (Context& context : state->contexts) {
    if (context.sticky_error == CUDA_SUCCESS) continue;
    state->queue.complete_all(context);
    abandon_captures(context);
    context.sticky_error = CUDA_SUCCESS;
  }
}

void rpsim_fail_call(const char* function, uint64_t nth, int error) {
  std::string name = function ? known_function(function) : "";
  Locked()->failure = {std::move(name), nth, static_cast<CUresult>(error)};
}

void rpsim_fail_from_call(uint64_t nth, int error) {
  Locked()->failure = {.countdown = nth, .error = static_cast<CUresult>(error), .lasts = true};
}

int rpsim_failure_pending() { return Locked()->failure.countdown != 0; }

void rpsim_set_memory_limit(uint64_t bytes) {
  Locked()->memory_limit = bytes ? bytes : kDefaultMemoryLimit;
}

uint64_t rpsim_set_step_limit(uint64_t steps) {
  return std::exchange(Locked()->executor.step_limit, steps);
}

uint64_t rpsim_set_trip_limit(uint64_t trips) { return std::exchange(Locked()->trip_limit, trips); }

unsigned rpsim_withhold(unsigned features) { return std::exchange(Locked()->withheld, features); }
