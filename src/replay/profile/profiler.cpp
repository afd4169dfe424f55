#include "replay/profile/profiler.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "graph/hash_map.h"
#include "replay/profile/profile.h"
#include "replay/profile/step_facts.h"

namespace reprise {
namespace {

// glibc has gettid only from 2.30 on.
int32_t thread_id() { return static_cast<int32_t>(::syscall(SYS_gettid)); }

using History = std::shared_ptr<const CodeHistory>;
using Facts = std::shared_ptr<const std::vector<StepFacts>>;

// One run, which joins the profile only if it succeeds.
struct Measured final : StepObserver {
  struct Total {
    Tally runs;
    uint64_t bytes_read = 0;
    uint64_t bytes_written = 0;
    // Of the last call.
    int64_t width = 0;
  };

  Measured(const Prepared& prepared, Facts facts, const int64_t* frame, uint64_t max_events)
      : prepared(prepared), facts(std::move(facts)), frame(frame), max_events(max_events) {}

  const char* label(uint32_t step) const override { return (*facts)[step].label.c_str(); }

  void add(uint32_t step, int64_t from, int64_t to) override {
    Total& total = totals[step];
    total.runs.add(static_cast<uint64_t>(std::max<int64_t>(to - from, 0)));
    total.bytes_read += (*facts)[step].bytes_read(frame);
    total.bytes_written += (*facts)[step].bytes_written(frame);
    total.width = frame[prepared.plan.program->steps[step].width];
    if (events.size() < max_events) {
      events.push_back({Profile::Event::Kind::kStep, thread, step, from, to});
    } else {
      ++dropped_events;
    }
  }

  const Prepared& prepared;
  const Facts facts;
  const int64_t* const frame;
  const uint64_t max_events;
  const int32_t thread = thread_id();
  std::vector<Total> totals = std::vector<Total>(facts->size());
  std::vector<Profile::Event> events;
  uint64_t dropped_events = 0;
  int64_t begin = now_ns();
  int64_t end = 0;
};

// The profile in progress, and the indexes into it.
class Session {
 public:
  explicit Session(uint64_t max_events) : max_events_(max_events) {}

  std::unique_ptr<Profile> finish() { return std::move(profile_); }

  uint64_t room_for_events() const { return max_events_ - profile_->events.size(); }

  void add_code(const History& history) {
    const int64_t index = kernel_index(history);
    add_event({Profile::Event::Kind::kKernel, thread_id(), static_cast<uint32_t>(index),
               history->begin, history->end});
  }

  // Null unless the recording has been replayed on this device.
  Facts known_facts(const Prepared& prepared) const {
    const auto found = replayed_.find(prepared.executable.get());
    return found != replayed_.end() && !found->second.alive.expired() ? found->second.facts
                                                                      : nullptr;
  }

  void add_replay(const Measured& run) {
    if (known_facts(run.prepared) == nullptr) {
      const size_t first_row = profile_->steps.size();
      ++recordings_;
      for (size_t i = 0; i < run.totals.size(); ++i) add_row(run, i, recordings_);
      replayed_[run.prepared.executable.get()] = {run.prepared.executable, run.facts, recordings_,
                                                  first_row};
    }
    const Replayed& replayed = replayed_[run.prepared.executable.get()];
    add_event({Profile::Event::Kind::kReplay, run.thread, replayed.number, run.begin, run.end});
    count(run, [&](size_t step) { return replayed.first_row + step; });
  }

  void add_direct(const Measured& run) {
    count(run, [&](size_t step) {
      const DirectKey key{(*run.facts)[step].label, &run.prepared.device, kernel_of(run, step)};
      auto found = direct_rows_.find(key);
      if (found == direct_rows_.end())
        found = direct_rows_.emplace(key, add_row(run, step, 0)).first;
      return found->second;
    });
  }

 private:
  struct Replayed {
    // Once this has expired, another executable may have the same address.
    std::weak_ptr<const Executable> alive;
    Facts facts;
    uint32_t number;
    size_t first_row;
  };
  using DirectKey = std::tuple<std::string, const Device*, int64_t>;

  int64_t kernel_index(const History& history) {
    if (const auto found = kernels_.find(history.get()); found != kernels_.end()) {
      return found->second;
    }
    profile_->kernels.push_back({history, history->begin < profile_->begin});
    return kernels_[history.get()] = std::ssize(profile_->kernels) - 1;
  }

  int64_t kernel_of(const Measured& run, size_t step) {
    const LoadedCode* code = run.prepared.code[step].get();
    return code == nullptr ? -1 : kernel_index(code->history);
  }

  size_t add_row(const Measured& run, size_t step, uint32_t recording) {
    const Plan& plan = run.prepared.plan;
    const StepFacts& facts = (*run.facts)[step];
    const Numbers& ops = plan.program->steps[step].ops;
    Profile::Step& row =
        profile_->steps.emplace_back(Profile::Step{facts.label,
                                                   run.prepared.device.name().c_str(),
                                                   {ops.begin(), ops.end()},
                                                   facts.op_labels,
                                                   plan.unfused[step],
                                                   recording,
                                                   kernel_of(run, step)});
    for (const std::string& label : row.op_labels) row.op_label_pointers.push_back(label.c_str());
    return profile_->steps.size() - 1;
  }

  void count(const Measured& run, absl::FunctionRef<size_t(size_t)> row_of) {
    for (size_t step = 0; step < run.totals.size(); ++step) {
      const Measured::Total& total = run.totals[step];
      Profile::Step& row = profile_->steps[row_of(step)];
      row.runs.add(total.runs);
      row.bytes_read += total.bytes_read;
      row.bytes_written += total.bytes_written;
      if (row.kernel < 0 || total.runs.calls == 0) continue;
      profile_->kernels[row.kernel].runs.add(total.runs);
      const char* why = run.prepared.code[step]->code->why_scalar(total.width);
      row.scalar = why != nullptr ? why : "";
    }
    for (Profile::Event event : run.events) {
      event.index = static_cast<uint32_t>(row_of(event.index));
      add_event(event);
    }
    profile_->dropped_events += run.dropped_events;
  }

  void add_event(const Profile::Event& event) {
    if (profile_->events.size() < max_events_) {
      profile_->events.push_back(event);
    } else {
      ++profile_->dropped_events;
    }
  }

  const uint64_t max_events_;
  std::unique_ptr<Profile> profile_ = std::make_unique<Profile>();
  uint32_t recordings_ = 0;
  HashMap<const CodeHistory*, int64_t> kernels_;
  HashMap<const Executable*, Replayed> replayed_;
  HashMap<DirectKey, size_t> direct_rows_;
};

struct Profiler {
  std::mutex mutex;
  std::unique_ptr<Session> session;
};

// Never destroyed: other threads may still replay while the process exits.
Profiler& profiler() {
  static Profiler& instance = *new Profiler;
  return instance;
}

// Does nothing if the profile has been stopped meanwhile.
void with_session(absl::FunctionRef<void(Session&)> use) {
  const std::lock_guard lock(profiler().mutex);
  if (profiler().session != nullptr) use(*profiler().session);
}

Facts facts_of(const Recording& recording, const Program& program) {
  auto facts = std::make_shared<std::vector<StepFacts>>();
  facts->reserve(program.steps.size());
  for (const Step& step : program.steps) facts->emplace_back(recording, program, step);
  return facts;
}

}  // namespace

void start_profile(uint64_t max_events) {
  const std::lock_guard lock(profiler().mutex);
  if (profiler().session != nullptr) fail(RP_ERROR_STATE, "a profile is in progress already");
  profiler().session = std::make_unique<Session>(max_events);
  observe_code([](const History& history) {
    with_session([&](Session& session) { session.add_code(history); });
  });
  profiling = true;
}

std::unique_ptr<Profile> stop_profile() {
  const std::lock_guard lock(profiler().mutex);
  if (profiler().session == nullptr) fail(RP_ERROR_STATE, "no profile is in progress");
  profiling = false;
  observe_code(nullptr);
  return std::exchange(profiler().session, nullptr)->finish();
}

Issued run_profiled(const Recording& recording, const Prepared& prepared, Queue& queue,
                    const Run& run, bool direct) {
  Facts facts;
  uint64_t max_events = 0;
  with_session([&](Session& session) {
    if (!direct) facts = session.known_facts(prepared);
    max_events = session.room_for_events();
  });
  if (facts == nullptr) facts = facts_of(recording, *prepared.plan.program);
  Measured measured(prepared, std::move(facts), run.frame, max_events);
  queue.run_timed(run, measured);
  measured.end = now_ns();
  with_session([&](Session& session) {
    direct ? session.add_direct(measured) : session.add_replay(measured);
  });
  return {};
}

}  // namespace reprise
