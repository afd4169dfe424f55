#include "backends/call_registry.h"

#include <map>
#include <mutex>

namespace reprise {
namespace {

constexpr std::string_view kBuiltInPrefix = "reprise.";

struct RegisteredCalls {
  std::mutex mutex;
  // By name, version and platform.
  std::map<std::tuple<std::string, uint32_t, std::string>, rp_call_definition> definitions;
};

// Never destroyed, as static destructors may still replay.
RegisteredCalls& registered_calls() {
  static RegisteredCalls& instance = *new RegisteredCalls;
  return instance;
}

auto functions_of(const rp_call_definition& of) {
  return std::tuple(of.run, of.user_data, of.prepare, of.release, of.runs_each_time);
}

}  // namespace

void register_call(const rp_call_definition& definition) {
  const std::string name = definition.name;
  const std::string platform = definition.platform;
  limits::check_name(name);
  limits::check_name(platform);
  if (name.empty()) fail(RP_ERROR_ARGUMENT, "the name is empty");
  if (name.starts_with(kBuiltInPrefix)) {
    fail(RP_ERROR_ARGUMENT, "names such as \"", name, "\" are kept for built-in functions");
  }
  if (platform != "cpu" && platform != "cuda") {
    fail(RP_ERROR_ARGUMENT, "the platform is \"", platform, "\" but must be \"cpu\" or \"cuda\"");
  }
  rp_call_definition kept = definition;
  kept.name = kept.platform = nullptr;
  RegisteredCalls& calls = registered_calls();
  const std::lock_guard lock(calls.mutex);
  const auto entry = calls.definitions.try_emplace({name, kept.version, platform}, kept).first;
  if (functions_of(entry->second) != functions_of(kept)) {
    fail(RP_ERROR_STATE, "version ", kept.version, " of \"", name, "\" has another function on ",
         platform, ", which recordings may use; give this one another name or version");
  }
}

const rp_call_definition* find_call(const CallSite& site, const Device& device) {
  for (const rp_call_definition& each : device.built_in_calls()) {
    if (site.name == each.name && site.version == each.version) return &each;
  }
  RegisteredCalls& calls = registered_calls();
  const std::lock_guard lock(calls.mutex);
  const auto found = calls.definitions.find({site.name, site.version, platform_of(device)});
  return found != calls.definitions.end() ? &found->second : nullptr;
}

std::string platform_of(const Device& device) {
  return device.name().substr(0, device.name().find(':'));
}

}  // namespace reprise
