// reprise validate: the dry run, at one point or over every combination of some ranges.
#include "report.h"
#include "session.h"
#include "sweep.h"

namespace tool {
namespace {

uint64_t total_of(const rp_dry_run_report& report) {
  return report.scratch_bytes + report.output_bytes + report.input_bytes + report.constant_bytes;
}

// For each input that is a file's buffer, the input that names the file.
using Files = std::vector<std::optional<size_t>>;

// Leaves numbers in place of the paths.
Files read_files(std::vector<Argument>& arguments) {
  Files files(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t source = arguments[i].follows.value_or(i);
    if (arguments[i].kind == RP_KIND_BUFFER && arguments[source].kind == RP_KIND_BUFFER &&
        !arguments[source].path.empty()) {
      files[i] = source;
    }
  }
  for (Argument& argument : arguments) {
    if (!argument.path.empty()) read_numbers(argument);
  }
  return files;
}

// A dry run takes only shapes. These are a replay's checks of the buffers that `run` would pass.
void check_files(const rp::Recording& recording, const std::vector<Argument>& arguments,
                 const Files& files) {
  if (std::ranges::none_of(files, [](const auto& file) { return file.has_value(); })) return;
  const Json inputs = description_of(recording)["inputs"];
  std::vector<const Argument*> first_users(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!files[i]) continue;
    const Argument& argument = arguments[i];
    const Argument& source = arguments[*files[i]];
    if (argument.type != source.type) {
      fail(RP_ERROR_TYPE, argument.name, " holds ", rp_type_name(source.type),
           " but was recorded with ", rp_type_name(argument.type));
    }
    if (std::ranges::count(*source.ranges, 0, &Range::first) > 0) continue;
    if (const Json& name = inputs[i]["same_as"]; !name.is_null()) {
      const auto first = std::ranges::find(arguments, name.get<std::string>(), &Argument::name);
      if (first == arguments.end()) continue;
      if (files[first - arguments.begin()].value_or(*files[i]) == files[i]) continue;
      fail(RP_ERROR_GUARD, argument.name, " and ", first->name,
           " were one buffer when recorded, so they must be again");
    }
    if (!inputs[i]["used"].get<bool>()) continue;
    const Argument*& other = first_users[*files[i]];
    if (other == nullptr) {
      other = &argument;
    } else if (other->written || argument.written) {
      fail(RP_ERROR_GUARD, (other->written ? *other : argument).name, " is written but overlaps ",
           (other->written ? argument : *other).name);
    }
  }
}

// "x=3, u=2x5".
std::string position_text(const Json& swept) {
  std::vector<std::string> parts;
  for (const auto& item : swept.items()) {
    const Json& value = item.value();
    parts.push_back(item.key() + "=" + (value.is_array() ? items_text(value, "x") : value.dump()));
  }
  return printable(join(parts));
}

// The ranges of an output's sizes over the dry runs.
struct OutputSizes {
  void add(int64_t found_width, const rp_shape& shape) {
    widen(width, found_width);
    axes.resize(shape.rank, kEmpty);
    for (size_t k = 0; k < axes.size(); ++k) widen(axes[k], shape.extents[k]);
  }
  static void widen(Range& range, int64_t number) {
    range = {std::min(range.first, number), std::max(range.last, number)};
  }
  static constexpr Range kEmpty{INT64_MAX, 0};

  Range width = kEmpty;
  std::vector<Range> axes;
};

// What the dry runs gave, with the point that needs most memory.
struct Findings {
  void add(const std::vector<int64_t>& widths, const std::vector<rp_shape>& shapes,
           const rp_dry_run_report& report, const Sweep::Position& position) {
    outputs.resize(widths.size());
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].add(widths[i], shapes[i]);
    if (peak_position.empty() || total_of(report) > total_of(peak)) {
      peak = report;
      peak_position = position;
    }
  }

  std::vector<OutputSizes> outputs;
  rp_dry_run_report peak{};
  Sweep::Position peak_position;
};

// Adds its row to `rows`.
Json report_output(const rp_output_info& info, const OutputSizes& sizes, Rows& rows) {
  std::vector<int64_t> shape;
  std::vector<int64_t> min_shape;
  std::vector<std::string> texts;
  for (const auto [least, most] : sizes.axes) {
    shape.push_back(most);
    min_shape.push_back(info.data_dependent ? 0 : least);
    texts.push_back(least < most && !info.data_dependent ? concat(least, "..", most)
                                                         : concat(most));
  }
  rows.push_back(
      {printable(info.name), concat(printable(rp_type_name(info.type)),
                                    info.data_dependent ? "[at most " : "[", join(texts), "]")});
  return {{"name", info.name},
          {"type", rp_type_name(info.type)},
          {"width", sizes.width.last},
          {"min_width", info.data_dependent ? 0 : sizes.width.first},
          {"shape", shape},
          {"min_shape", min_shape},
          {"data_dependent", info.data_dependent}};
}

Report report_findings(const rp::Recording& recording, const Sweep& sweep, const Findings& found) {
  Json outputs = Json::array();
  Rows rows;
  for (const OutputSizes& sizes : found.outputs) {
    rp_output_info info = RP_INIT(rp_output_info);
    rp::check(rp_recording_output(recording.get(), outputs.size(), &info));
    outputs.push_back(report_output(info, sizes, rows));
  }
  const Json at = sweep.swept(found.peak_position);
  Json json{{"points", sweep.points()}, {"outputs", std::move(outputs)}, {"at", at}};
  Rows memory;
  const auto add_bytes = [&](const std::string& part, uint64_t bytes) {
    json[part + "_bytes"] = bytes;
    memory.push_back({part, bytes_text(bytes)});
  };
  add_bytes("input", found.peak.input_bytes);
  add_bytes("constant", found.peak.constant_bytes);
  add_bytes("scratch", found.peak.scratch_bytes);
  add_bytes("output", found.peak.output_bytes);
  add_bytes("total", total_of(found.peak));
  return success(
      std::move(json),
      (at.empty() ? "valid\n" : concat("valid at all ", sweep.points(), " points\n")) +
          section("outputs", rows) +
          section(at.empty() ? "memory" : "most memory, at " + position_text(at), memory));
}

Report report_constraints(const rp::Recording& recording) {
  Json description = description_of(recording);
  const std::string text = "valid\n" + constraints_text(description);
  // In this command's report `width` and `shape` always hold numbers.
  for (Json& output : description["outputs"]) {
    for (const char* key : {"width", "shape"}) {
      output[concat(key, "_text")] = Json(output[key]);
      output.erase(key);
    }
  }
  Json json = Json::object();
  for (const char* key : {"inputs", "outputs", "guards"}) json[key] = std::move(description[key]);
  return success(std::move(json), text);
}

}  // namespace

Report validate(const Options& options) {
  const uint64_t budget = options.max_memory ? parse_bytes(*options.max_memory) : UINT64_MAX;
  const rp::Recording recording = rp::load(options.file);
  if (options.inputs.empty() && !options.max_memory &&
      rp_recording_input_count(recording.get()) > 0) {
    return report_constraints(recording);
  }

  std::vector<Argument> arguments = parse_arguments(recording, options.inputs);
  share_buffers(recording, arguments);
  const Files files = read_files(arguments);
  check_files(recording, arguments, files);
  Sweep sweep(std::move(arguments));
  const rp::Context context = recording.create_context();
  std::vector<int64_t> widths(rp_recording_output_count(recording.get()));
  std::vector<rp_shape> shapes(widths.size());
  const rp_dry_run_options dry_run{sizeof(dry_run), context.get(), options.device_or_null(),
                                   shapes.data()};
  Findings findings;
  Progress progress("validating", sweep.points());
  for (uint64_t point = 0; point < sweep.points(); ++point, sweep.advance()) {
    const auto refuse = [&](rp_status status, const std::string& why) {
      const Json at = sweep.swept(sweep.position());
      return failure({{"at", at}}, "", rp_status_name(status),
                     at.empty() ? why : "at " + position_text(at) + ": " + why);
    };
    const std::vector<rp_value>& values = sweep.values();
    rp_dry_run_report report = RP_INIT(rp_dry_run_report);
    const rp_status status = rp_freeze_dry_run(recording.get(), values.data(), values.size(),
                                               widths.data(), widths.size(), &dry_run, &report);
    if (status != RP_OK) return refuse(status, rp_last_error());
    if (total_of(report) > budget) {
      return refuse(RP_ERROR_OUT_OF_MEMORY, "a replay needs " + bytes_text(total_of(report)) +
                                                " but --max-memory is " + bytes_text(budget));
    }
    findings.add(widths, shapes, report, sweep.position());
    if (point % 1024 == 0) progress.show(point);
  }
  return report_findings(recording, sweep, findings);
}

}  // namespace tool
