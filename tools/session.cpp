#include "session.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <filesystem>

#include "report.h"

namespace tool {
namespace {

// Only a regular file has contents to lose.
std::optional<std::pair<dev_t, ino_t>> identity_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

// The path is made absolute, or the loader would search for a bare name.
void load_calls(const std::string& path) {
  void* const library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW);
  void* const entry = library != nullptr ? dlsym(library, "rp_register_calls") : nullptr;
  if (entry == nullptr) fail(RP_ERROR_UNAVAILABLE, "cannot load the calls: ", dlerror());
  const rp_status status = reinterpret_cast<rp_call_library*>(entry)(rp_call_register);
  if (status != RP_OK) fail(status, path, " cannot register its calls: ", rp_last_error());
}

}  // namespace

void share_buffers(const rp::Recording& recording, std::vector<Argument>& arguments) {
  if (std::ranges::all_of(arguments, [](const Argument& each) { return each.path.empty(); }))
    return;
  const Json inputs = description_of(recording)["inputs"];
  for (size_t i = 0; i < arguments.size(); ++i) {
    Argument& argument = arguments[i];
    if (inputs[i]["same_as"].is_null() || argument.path.empty()) continue;
    const auto first =
        std::ranges::find(arguments, inputs[i]["same_as"].get<std::string>(), &Argument::name);
    if (first == arguments.end() || first->path.empty()) continue;
    std::error_code unreadable;
    if (first->path != argument.path &&
        !std::filesystem::equivalent(first->path, argument.path, unreadable)) {
      fail(RP_ERROR_GUARD, argument.name, " and ", first->name,
           " were one buffer when recorded, but ", argument.path, " and ", first->path,
           " are not one file");
    }
    argument.path.clear();
    argument.follows = first - arguments.begin();
    for (Argument& other : arguments) {
      if (other.follows == i) other.follows = argument.follows;
    }
  }
}

Session::Session(const Options& options)
    : recording(rp::load(options.file)), arguments(parse_arguments(recording, options.inputs)) {
  if (const auto file = identity_of(options.file)) sources.emplace(*file, "the recording");
  for (const Argument& argument : arguments) {
    if (const auto file = identity_of(argument.path))
      sources.emplace(*file, "input " + argument.name);
  }
  for (const std::string& path : options.call_libraries) {
    if (const auto file = identity_of(path)) sources.emplace(*file, "a library of calls");
  }
  share_buffers(recording, arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& source = arguments[arguments[i].follows.value_or(i)];
    const bool has_data = source.kind == RP_KIND_BUFFER && !source.path.empty();
    if ((arguments[i].kind == RP_KIND_BUFFER || source.kind == RP_KIND_BUFFER) && !has_data) {
      const Argument& buffer = arguments[i].kind == RP_KIND_BUFFER ? arguments[i] : source;
      misuse("input ", buffer.name, " needs a .npy file: a shape is enough only to validate");
    }
    if (source.ranges && source.ranges->front().first < source.ranges->front().last) {
      misuse("input ", source.name, " needs one value: only validate sweeps a range");
    }
  }

  const std::string device =
      options.device.empty() ? text_of(description_of(recording)["device"]) : options.device;
  stream = rp::Stream(rp::Device(device));
  buffers.resize(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].path.empty()) continue;
    if (arguments[i].kind == RP_KIND_BUFFER) {
      buffers[i] = read_buffer(arguments[i], stream);
    } else {
      read_numbers(arguments[i]);
    }
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t from = arguments[i].follows.value_or(i);
    const Argument& source = arguments[from];
    if (arguments[i].kind == RP_KIND_BUFFER) {
      values.emplace_back(buffers[i] = buffers[from]);
    } else if (source.kind == RP_KIND_BUFFER) {
      values.emplace_back(stream.width(buffers[from]));
    } else {
      values.emplace_back(source.scalar ? *source.scalar
                                        : source.value_of(source.ranges->front().first));
    }
  }
  recording.dry_run(values, device.c_str());
  std::ranges::for_each(options.call_libraries, load_calls);
}

void Session::refuse_to_overwrite(const std::string& path, const char* option) const {
  const auto file = identity_of(path);
  if (!file || !sources.contains(*file)) return;
  misuse("writing ", path, " would overwrite ", sources.at(*file), "; choose another ", option);
}

std::vector<rp::Buffer> Session::replay() {
  std::vector<rp::Buffer> outputs = stream.replay(recording, values);
  stream.wait();
  return outputs;
}

}  // namespace tool
