#include "session.h"

#include "report.h"

namespace tool {
namespace {

// Inputs that were one buffer when recorded must be so again, and one path twice means that.
void share_buffers(const Json& inputs, std::vector<Argument>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (inputs[i]["same_as"].is_null() || arguments[i].path.empty()) continue;
    const auto first =
        std::ranges::find(arguments, inputs[i]["same_as"].get<std::string>(), &Argument::name);
    if (first == arguments.end() || first->path != arguments[i].path) continue;
    arguments[i].path.clear();
    arguments[i].follows = first - arguments.begin();
  }
}

size_t source_of(size_t input, const std::vector<Argument>& arguments) {
  while (arguments[input].follows) input = *arguments[input].follows;
  return input;
}

}  // namespace

Session::Session(const Options& options)
    : recording(rp::load(options.file)), arguments(parse_arguments(recording, options.inputs)) {
  const Json description = description_of(recording);
  share_buffers(description["inputs"], arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& source = arguments[source_of(i, arguments)];
    const bool has_data = source.kind == RP_KIND_BUFFER && !source.path.empty();
    if (arguments[i].kind == RP_KIND_BUFFER && !has_data) {
      misuse("input ", arguments[i].name, " needs a .npy file: a width is enough only to validate");
    }
    if (source.range && source.range->first < source.range->last) {
      misuse("input ", source.name, " needs one value: only validate sweeps a range");
    }
  }

  const std::string device =
      options.device.empty() ? text_of(description["device"]) : options.device;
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
    const size_t from = source_of(i, arguments);
    const Argument& source = arguments[from];
    if (arguments[i].kind == RP_KIND_BUFFER) {
      values.emplace_back(buffers[i] = buffers[from]);
    } else if (source.kind == RP_KIND_BUFFER) {
      values.emplace_back(stream.width(buffers[from]));
    } else {
      values.emplace_back(source.scalar ? *source.scalar : source.value_of(source.range->first));
    }
  }
  recording.dry_run(values, device.c_str());
}

std::vector<rp::Buffer> Session::replay() {
  std::vector<rp::Buffer> outputs = stream.replay(recording, values);
  stream.wait();
  return outputs;
}

}  // namespace tool
