#include "replay/profile/profile.h"

#include "capi/boundary.h"
#include "replay/profile/profiler.h"

using namespace reprise;

struct rp_profile {
  std::unique_ptr<const Profile> data;
};

rp_status rp_profile_start(const rp_profile_options* options) {
  constexpr uint64_t kDefaultEvents = 1 << 18;
  return guarded([&] {
    const uint64_t events = read_options(options).trace_events;
    start_profile(events != 0 ? events : kDefaultEvents);
  });
}

rp_status rp_profile_stop(rp_profile** profile) {
  clear(profile);
  return guarded([&] {
    rp_profile*& result = required(profile, "profile");
    result = new rp_profile{stop_profile()};
  });
}

void rp_profile_destroy(rp_profile* profile) { delete profile; }

const char* rp_cache_result_name(rp_cache_result result) { return name_of_cache_result(result); }

size_t rp_profile_kernel_count(const rp_profile* profile) {
  return profile != nullptr ? profile->data->kernels.size() : 0;
}

size_t rp_profile_step_count(const rp_profile* profile) {
  return profile != nullptr ? profile->data->steps.size() : 0;
}

rp_status rp_profile_kernel(const rp_profile* profile, size_t index, rp_profile_kernel_info* info) {
  return guarded([&] {
    const Profile::Kernel& row = item(required(profile, "profile").data->kernels, index, "kernels");
    const CodeHistory& code = *row.history;
    const auto compile_ns = static_cast<uint64_t>(code.compile_end - code.compile_begin);
    write_info(info, "info",
               {.name = code.name.c_str(),
                .target = code.target.c_str(),
                .key = code.key.c_str(),
                .signature = code.signature,
                .preloaded = row.preloaded,
                .cache = code.cache,
                .generate_ns = static_cast<uint64_t>(code.generated - code.begin),
                .compile_ns = compile_ns,
                .load_ns = static_cast<uint64_t>(code.end - code.generated) - compile_ns,
                .calls = row.runs.calls,
                .total_ns = row.runs.total_ns,
                .min_ns = row.runs.min_ns,
                .max_ns = row.runs.max_ns});
  });
}

rp_status rp_profile_step(const rp_profile* profile, size_t index, rp_profile_step_info* info) {
  return guarded([&] {
    const Profile::Step& row = item(required(profile, "profile").data->steps, index, "steps");
    write_info(info, "info",
               {.label = row.label.c_str(),
                .device = row.device,
                .recording = row.recording,
                .op_count = row.ops.size(),
                .ops = row.ops.data(),
                .op_labels = row.op_label_pointers.data(),
                .kernel = row.kernel,
                .unfused = row.unfused,
                .calls = row.runs.calls,
                .total_ns = row.runs.total_ns,
                .min_ns = row.runs.min_ns,
                .max_ns = row.runs.max_ns,
                .bytes_read = row.bytes_read,
                .bytes_written = row.bytes_written,
                .scalar = row.scalar.empty() ? nullptr : row.scalar.c_str()});
  });
}

rp_status rp_profile_save_trace(const rp_profile* profile, const char* path) {
  return guarded([&] { save_trace(*required(profile, "profile").data, &required(path, "path")); });
}
