// What a profile holds: plain data, which is what an rp_profile refers to.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "backends/code_history.h"

namespace reprise {

struct Tally {
  void add(uint64_t ns) {
    min_ns = calls++ == 0 ? ns : std::min(min_ns, ns);
    max_ns = std::max(max_ns, ns);
    total_ns += ns;
  }
  void add(const Tally& more) {
    if (more.calls == 0) return;
    min_ns = calls == 0 ? more.min_ns : std::min(min_ns, more.min_ns);
    max_ns = std::max(max_ns, more.max_ns);
    total_ns += more.total_ns;
    calls += more.calls;
  }

  uint64_t calls = 0;
  uint64_t total_ns = 0;
  uint64_t min_ns = 0;
  uint64_t max_ns = 0;
};

// The fields are those of profile.h's info structs.
struct Profile {
  struct Kernel {
    std::shared_ptr<const CodeHistory> history;
    bool preloaded;
    Tally runs;
  };

  struct Step {
    std::string label;
    const char* device;
    std::vector<uint32_t> ops;
    std::vector<std::string> op_labels;
    const char* unfused;
    uint32_t recording = 0;
    int64_t kernel = -1;
    Tally runs;
    uint64_t bytes_read = 0;
    uint64_t bytes_written = 0;
    std::string scalar;
    // Points into `op_labels`.
    std::vector<const char*> op_label_pointers;
  };

  struct Event {
    enum class Kind : uint8_t { kKernel, kStep, kReplay };
    Kind kind;
    int32_t thread;
    // Of the kernel, the step or the recording.
    uint32_t index;
    int64_t begin;
    int64_t end;
  };

  // By now_ns(), as the events are.
  int64_t begin = now_ns();
  std::vector<Kernel> kernels;
  std::deque<Step> steps;
  std::deque<Event> events;
  uint64_t dropped_events = 0;
};

// In Chrome's trace event format.
void save_trace(const Profile& profile, const std::string& path);

}  // namespace reprise
