// The subcommands. Each gives one report, in two forms, or throws.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tool {

// Those of all subcommands.
struct Options {
  std::string file;
  bool json = false;
  std::vector<std::string> inputs;
  // Empty for the device that the file was recorded on.
  std::string device;

  std::optional<std::string> max_memory;

  bool plan = false;
  bool dot = false;
  std::optional<std::string> kernel;

  // Only the commands that replay take these.
  std::vector<std::string> call_libraries;

  std::string output_dir;

  int repeat = 10;
  std::string trace;

  std::vector<std::string> targets;
  std::string output;

  const char* device_or_null() const { return device.empty() ? nullptr : device.c_str(); }
};

struct Report {
  // Put off until it is wanted, and called at most once.
  std::function<std::string()> json;
  std::string text;
  // Why the command fails although it has a report, or empty.
  std::string failure;
};

Report validate(const Options& options);
Report inspect(const Options& options);
Report run(const Options& options);
Report profile(const Options& options);
Report compile(const Options& options);
Report devices(const Options& options);
Report doctor(const Options& options);

// For a command that threw. `status` is an rp_status_name, or "usage".
Report error_report(const std::string& status, const std::string& message);

}  // namespace tool
