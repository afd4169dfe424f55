#include <mutex>

#include "backends/call_registry.h"
#include "capi/handles.h"
#include "graph/digest.h"

namespace reprise {

rp_status refuse_running_stream() noexcept {
  return guarded(
      [] { fail(RP_ERROR_STATE, "a function cannot use the stream that is calling it"); });
}

}  // namespace reprise

using namespace reprise;

namespace {

// Many calls may carry the same machine code, which they then share.
Bytes shared_attributes(std::string_view bytes) {
  constexpr size_t kSharedBytes = 4096;
  if (bytes.size() < kSharedBytes) return std::make_shared<const std::string>(bytes);
  static auto& mutex = *new std::mutex;
  static auto& known = *new HashMap<Digest, std::weak_ptr<const std::string>>;
  const Digest digest = digest_of({bytes});
  const std::lock_guard lock(mutex);
  if (Bytes shared = known[digest].lock()) return shared;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  Bytes made = std::make_shared<const std::string>(bytes);
  known[digest] = made;
  return made;
}

}  // namespace

rp_status rp_call_register(const rp_call_definition* definition) {
  return guarded([&] {
    const rp_call_definition given = read_options(&required(definition, "definition"));
    required(given.name, "the name");
    required(given.platform, "the platform");
    required(given.run, "run");
    register_call(given);
  });
}

rp_status rp_call(rp_stream* stream, const char* name, const rp_call_operand* args,
                  size_t arg_count, const rp_call_options* options) {
  return on_stream(stream, [&](Stream& self) {
    if (arg_count > limits::kCallArguments) {
      fail(RP_ERROR_LIMIT, "a call has at most ", limits::kCallArguments, " arguments");
    }
    const rp_call_options chosen = read_options(options);
    const std::span attributes =
        required(static_cast<const char*>(chosen.attributes), chosen.attribute_bytes, "attributes");
    const Call op;
    CallSite& site =
        *op.site = {.name = &required(name, "name"),
                    .version = chosen.version,
                    .attributes = shared_attributes({attributes.data(), attributes.size()}),
                    .takes_strides = chosen.takes_strides,
                    .may_overlap = chosen.may_overlap,
                    .needs = chosen.needs != nullptr ? chosen.needs : ""};
    limits::check_name(site.name);
    limits::check_name(site.needs);
    Arguments all;
    for (const auto& [value, access] : required(args, arg_count, "args")) {
      if (value.kind != RP_KIND_NONE) {
        check_value(value, [&] { return absl::StrCat("argument ", all.size()); }, false);
      }
      site.accesses +=
          CallSite::kAccessLetters[checked_enum<size_t>(access, RP_ACCESS_RETURN, "an rp_access")];
      all.push_back({value});
    }
    all.push_back(optional_size(chosen.scratch_bytes, "the scratch"));
    self.issue(op, all);
  });
}
