// Profiles. _profile.py has their public classes.
#include <reprise/profile.h>

#include "gil.h"

namespace reprise::python {
namespace {

struct Profile {
  std::unique_ptr<rp_profile, decltype(&rp_profile_destroy)> handle;
};

Profile finish() {
  rp_profile* made = nullptr;
  rp::check(rp_profile_stop(&made));
  return {{made, rp_profile_destroy}};
}

// The next two give tuples in the order of the dataclasses' fields.

nb::list kernels(const Profile& profile) {
  nb::list rows;
  for (size_t i = 0; i < rp_profile_kernel_count(profile.handle.get()); ++i) {
    rp_profile_kernel_info info = RP_INIT(rp_profile_kernel_info);
    rp::check(rp_profile_kernel(profile.handle.get(), i, &info));
    rows.append(nb::make_tuple(info.name, info.target, info.key, info.signature, info.preloaded,
                               rp_cache_result_name(info.cache), info.generate_ns, info.compile_ns,
                               info.load_ns, info.calls, info.total_ns, info.min_ns, info.max_ns));
  }
  return rows;
}

nb::list steps(const Profile& profile, const nb::list& kernels) {
  nb::list rows;
  for (size_t i = 0; i < rp_profile_step_count(profile.handle.get()); ++i) {
    rp_profile_step_info info = RP_INIT(rp_profile_step_info);
    rp::check(rp_profile_step(profile.handle.get(), i, &info));
    nb::list ops;
    nb::list op_labels;
    for (size_t op = 0; op < info.op_count; ++op) {
      ops.append(info.ops[op]);
      op_labels.append(info.op_labels[op]);
    }
    const nb::object kernel = info.kernel < 0 ? nb::none() : nb::object(kernels[info.kernel]);
    const auto reason = [](const char* text) {
      return text == nullptr ? nb::none() : nb::object(nb::str(text));
    };
    rows.append(nb::make_tuple(info.label, info.device, info.recording, nb::tuple(ops),
                               nb::tuple(op_labels), kernel, reason(info.unfused), info.calls,
                               info.total_ns, info.min_ns, info.max_ns, info.bytes_read,
                               info.bytes_written, reason(info.scalar)));
  }
  return rows;
}

}  // namespace

void bind_profile(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def_static("start",
                  [](uint64_t trace_events) {
                    const rp_profile_options options{sizeof(options), trace_events};
                    rp::check(rp_profile_start(&options));
                  })
      .def_static("stop", finish)
      .def("kernels", kernels)
      .def("steps", steps)
      .def("save_trace", [](const Profile& self, const nb::bytes& path) {
        rp::check(rp_profile_save_trace(self.handle.get(), path.c_str()));
      });
}

}  // namespace reprise::python
