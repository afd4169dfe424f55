// reprise profile: where the time of some replays goes.
#include <reprise/profile.h>

#include <iomanip>
#include <map>

#include "op_text.h"
#include "session.h"

namespace tool {
namespace {

using Profile = std::unique_ptr<rp_profile, decltype(&rp_profile_destroy)>;

// The steps that ran one compiled kernel, or built-in ops of one label.
struct Row {
  std::string name;
  std::vector<uint32_t> ops;
  uint64_t calls = 0;
  uint64_t total_ns = 0;
  uint64_t min_ns = UINT64_MAX;
  uint64_t max_ns = 0;
  const char* scalar = nullptr;
};

Profile measure(Session& session, int repeat) {
  Progress progress("profiling", repeat + uint64_t{1});
  // The first replay loads code and grows the scratch.
  session.replay();
  rp::check(rp_profile_start(nullptr));
  for (int i = 0; i < repeat; ++i) {
    progress.show(i + uint64_t{1});
    session.replay();
  }
  rp_profile* profile = nullptr;
  rp::check(rp_profile_stop(&profile));
  return {profile, rp_profile_destroy};
}

// The slowest comes first.
std::vector<Row> rows_of(const rp_profile* profile) {
  std::map<std::pair<int64_t, std::string>, Row> by_kernel;
  for (size_t i = 0; i < rp_profile_step_count(profile); ++i) {
    rp_profile_step_info step = RP_INIT(rp_profile_step_info);
    rp::check(rp_profile_step(profile, i, &step));
    rp_profile_kernel_info kernel = RP_INIT(rp_profile_kernel_info);
    if (step.kernel >= 0) rp::check(rp_profile_kernel(profile, step.kernel, &kernel));
    const char* name = step.kernel >= 0 ? kernel.name : step.label;
    Row& row = by_kernel.try_emplace({step.kernel, name}, Row{name}).first->second;
    row.ops.insert(row.ops.end(), step.ops, step.ops + step.op_count);
    row.calls += step.calls;
    row.total_ns += step.total_ns;
    row.min_ns = std::min(row.min_ns, step.min_ns);
    row.max_ns = std::max(row.max_ns, step.max_ns);
    if (step.scalar != nullptr) row.scalar = step.scalar;
  }
  std::vector<Row> rows;
  for (auto& [key, row] : by_kernel) {
    if (row.calls > 0) rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, std::greater(), &Row::total_ns);
  return rows;
}

std::vector<uint64_t> calls_by_op(const rp_profile* profile, size_t op_count) {
  std::vector<uint64_t> calls(op_count);
  for (size_t i = 0; i < rp_profile_step_count(profile); ++i) {
    rp_profile_step_info step = RP_INIT(rp_profile_step_info);
    rp::check(rp_profile_step(profile, i, &step));
    for (size_t k = 0; k < step.op_count; ++k) calls.at(step.ops[k]) += step.calls;
  }
  return calls;
}

// How often each loop and each pair of branches was reached, and which way it went. Adds them to
// `json`, and returns them as text.
std::string report_regions(const rp::Recording& recording, const rp_profile* profile, Json& json) {
  const Json description = description_of(recording, {.ops = true});
  const std::vector<uint64_t> calls = calls_by_op(profile, description["ops"].size());
  for (const char* list : {"loops", "branches"}) json[list] = Json::array();
  Rows rows;
  for (const Json& region : description["regions"]) {
    const size_t first = marking_op(region, Mark::kBegin);
    const Json& op = description["ops"][first];
    Json counts{{"op", first}, {"label", op["label"]}, {"runs", calls[first]}};
    // The op that ends a body or the first branch runs as often as that does.
    const uint64_t taken = calls[marking_op(region, is_loop(region) ? Mark::kEnd : Mark::kMiddle)];
    counts[is_loop(region) ? "trips" : "taken"] = taken;
    json[is_loop(region) ? "loops" : "branches"].push_back(std::move(counts));
    rows.push_back(
        {concat("op ", first), op_text(description, op),
         concat(is_loop(region) ? counted(taken, "trip") : concat("true ", counted(taken, "time")),
                " in ", counted(calls[first], "run"))});
  }
  return section("loops and branches", rows);
}

std::string time_text(uint64_t ns) {
  const bool is_short = ns < 1'000'000;
  return concat(std::fixed, std::setprecision(2), std::setw(7),
                static_cast<double>(ns) / (is_short ? 1e3 : 1e6), is_short ? " us" : " ms");
}

}  // namespace

Report profile(const Options& options) {
  Session session(options);
  session.refuse_to_overwrite(options.trace, "--trace");
  const Profile profile = measure(session, options.repeat);
  if (!options.trace.empty())
    rp::check(rp_profile_save_trace(profile.get(), options.trace.c_str()));

  const std::vector<Row> rows = rows_of(profile.get());
  uint64_t total_ns = 0;
  int calls_width = 5;
  for (const Row& row : rows) {
    total_ns += row.total_ns;
    calls_width = std::max(calls_width, static_cast<int>(concat(row.calls).size()));
  }
  Json kernels = Json::array();
  Rows table{{" share", concat(std::setw(calls_width), "calls"), "      mean", "   minimum",
              "   maximum", "kernel"}};
  for (const Row& row : rows) {
    const double share = double(row.total_ns) / double(std::max<uint64_t>(total_ns, 1));
    const uint64_t mean_ns = row.total_ns / row.calls;
    kernels.push_back({{"name", row.name},
                       {"ops", row.ops},
                       {"share", share},
                       {"calls", row.calls},
                       {"total_ns", row.total_ns},
                       {"mean_ns", mean_ns},
                       {"min_ns", row.min_ns},
                       {"max_ns", row.max_ns},
                       {"scalar", row.scalar != nullptr ? row.scalar : Json()}});
    table.push_back({concat(std::fixed, std::setprecision(1), std::setw(5), 100 * share, "%"),
                     concat(std::setw(calls_width), row.calls), time_text(mean_ns),
                     time_text(row.min_ns), time_text(row.max_ns), printable(row.name),
                     row.scalar != nullptr ? "scalar: " + printable(row.scalar) : ""});
  }
  const std::string device = session.stream.device().name();
  Json json{{"device", device},
            {"replays", options.repeat},
            {"total_ns", total_ns},
            {"kernels", std::move(kernels)}};
  const std::string regions = report_regions(session.recording, profile.get(), json);
  return success(std::move(json),
                 section(counted(options.repeat, "replay") + " on " + device, table) + regions);
}

}  // namespace tool
