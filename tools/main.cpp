// The reprise command. docs/tool.md is its manual.
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "errors.h"
#include "files/replacement.h"
#include "values.h"

namespace tool {
namespace {

enum ExitCode { kFine = 0, kFailed = 1, kUsage = 2 };

using Command = Report (*)(const Options&);

constexpr const char* kValues =
    R"(A VALUE is a .npy file, a number for a scalar or a size, or @OTHER
for the value of another input.
)";

// An unset shell variable must not select a default, or the current folder.
std::string refuse_empty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

// As in "cuda:0", with the number in its plain form.
bool is_numbered(const std::string& name, const std::string& prefix) {
  int number = -1;
  if (name.starts_with(prefix)) {
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  }
  return number >= 0 && name == concat(prefix, number);
}

// These two check only the form. Asking the library would load a driver or a compiler.
std::string refuse_non_device(const std::string& name) {
  if (name == "cpu" || is_numbered(name, "cuda:")) return "";
  return concat('"', name, "\" is not a device name such as cpu or cuda:0");
}

std::string refuse_non_target(const std::string& name) {
  const bool is_level = name == "x86-64" || is_numbered(name, "x86-64-v");
  if (name == "cpu" || name.starts_with("cpu-") || is_level || is_numbered(name, "sm_")) return "";
  return concat('"', name, "\" is not a target such as cpu, x86-64-v3 or sm_90");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", concat("reprise ", rp_version()));
    app_.require_subcommand(0, 1);
    app_.footer(R"(Examples:
  reprise validate f.rpr --input x=0..4096
  reprise run f.rpr --input x=x.npy --output-dir out

run and profile execute the code in a file; validate and inspect never do.
Exit codes: 0 fine, 1 invalid or failed, 2 usage.)");
    add_validate();
    add_inspect();
    add_run();
    add_profile();
    add_compile();
    add("devices", devices, "List the devices, and why any is not usable",
        "Example:\n  reprise devices --json");
    add("doctor", doctor, "Check the installation, and say how to fix what is missing",
        R"(It fails if a small replay does, on the CPU or on a GPU that the driver finds.

Example:
  reprise doctor --json)");
  }

  int main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      if (command_ == nullptr) misuse("a subcommand is required");
      return finish(command_(options_), kFailed);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      // Parsing may have stopped before it got to the flag.
      options_.json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
      return finish(error_report("usage", error.what()), kUsage);
    } catch (const UsageError& error) {
      return finish(error_report("usage", error.what()), kUsage);
    } catch (const rp::Error& error) {
      return finish(error_report(rp_status_name(error.status()), error.what()), kFailed);
    } catch (const reprise::files::WriteError& error) {
      return finish(error_report(rp_status_name(RP_ERROR_FILE), error.what()), kFailed);
    } catch (const std::bad_alloc&) {
      return finish(error_report(rp_status_name(RP_ERROR_OUT_OF_MEMORY), "out of memory"), kFailed);
    }
  }

 private:
  int finish(const Report& report, ExitCode if_failed) const {
    const std::string out = options_.json ? report.json() : report.text;
    if (std::fputs(out.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      std::fprintf(stderr, "reprise: cannot write the report: %s\n", std::strerror(errno));
      return kFailed;
    }
    if (report.failure.empty()) return kFine;
    std::fprintf(stderr, "reprise: %s\n%s", report.failure.c_str(),
                 if_failed == kUsage ? "Run with --help for the usage.\n" : "");
    return if_failed;
  }

  CLI::App& add(const char* name, Command command, const char* summary, const std::string& footer) {
    CLI::App& sub = *app_.add_subcommand(name, summary);
    sub.footer(footer);
    sub.callback([this, command] { command_ = command; });
    if (command != devices && command != doctor) {
      sub.add_option("FILE", options_.file, "A saved recording")->required();
    }
    sub.add_flag("--json", options_.json, "Print the report as JSON");
    return sub;
  }

  void add_device(CLI::App& sub, const std::string& purpose) {
    sub.add_option("--device", options_.device, purpose + " (default: the one recorded on)")
        ->type_name("cpu|cuda:N")
        ->check(refuse_empty)
        ->check(refuse_non_device);
  }

  void add_inputs(CLI::App& sub) {
    sub.add_option("-i,--input", options_.inputs, "The value of an input; give one for each")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
  }

  void add_calls(CLI::App& sub) {
    sub.add_option("--calls", options_.call_libraries, "A shared library of functions to register")
        ->type_name("PATH")
        ->check(refuse_empty)
        ->allow_extra_args(false);
  }

  void add_validate() {
    CLI::App& sub =
        add("validate", validate, "Check a file, and dry-run it without a device",
            concat(kValues, R"(Here it may also be a buffer's width, or its shape such as 480x640.
A range such as 0..4096, in place of any integer, is swept. With no inputs, the
file's constraints are printed.

Examples:
  reprise validate f.rpr
  reprise validate f.rpr --input x=1000000 --input rate=0.5 --max-memory 2GiB
  reprise validate f.rpr --input x=0..4096 --input y=@x
  reprise validate f.rpr --input u=2..480x2..640)"));
    add_inputs(sub);
    sub.add_option("--max-memory", options_.max_memory, "Fail if a replay needs more in total")
        ->type_name("BYTES");
    add_device(sub, "The device to report for, which need not be present");
  }

  void add_inspect() {
    CLI::App& sub = add("inspect", inspect, "List a file's signature, guards and ops", R"(Examples:
  reprise inspect f.rpr --plan
  reprise inspect f.rpr --kernel blend
  reprise inspect f.rpr --dot | dot -Tsvg > f.svg)");
    CLI::Option* plan =
        sub.add_flag("--plan", options_.plan, "Add what is fused, what is not, and the scratch");
    CLI::Option* dot = sub.add_flag("--dot", options_.dot, "Print a Graphviz drawing instead");
    sub.add_option("--kernel", options_.kernel, "Print a kernel's source instead")
        ->type_name("NAME|NUMBER")
        ->excludes(plan, dot);
    add_device(sub, "The device to plan for, which need not be present");
  }

  void add_run() {
    CLI::App& sub = add("run", run, "Replay a file on .npy inputs", concat(kValues, R"(
Example:
  reprise run f.rpr --input x=x.npy --input rate=0.5 --output-dir out)"));
    add_inputs(sub);
    sub.add_option("-o,--output-dir", options_.output_dir, "Where each output goes, as NAME.npy")
        ->type_name("DIR")
        ->check(refuse_empty)
        ->required();
    add_calls(sub);
    add_device(sub, "The device to run on");
  }

  void add_profile() {
    CLI::App& sub = add("profile", profile, "Time each kernel of a replay", concat(kValues, R"(
Example:
  reprise profile f.rpr --input x=x.npy --repeat 100 --trace trace.json)"));
    add_inputs(sub);
    // CLI11 would take a leading 0 for octal.
    const auto set_repeat = [this](const std::string& text) {
      const std::optional<int> count = parse_count(text);
      if (count.value_or(0) < 1) misuse("--repeat: \"", text, "\" is not a count of 1 or more");
      options_.repeat = *count;
    };
    sub.add_option_function<std::string>("--repeat", set_repeat,
                                         "Replays to time, after one to warm up")
        ->type_name("INT")
        ->default_str(concat(options_.repeat));
    sub.add_option("--trace", options_.trace, "Write a timeline for Perfetto")
        ->type_name("PATH")
        ->check(refuse_empty);
    add_calls(sub);
    add_device(sub, "The device to run on");
  }

  void add_compile() {
    CLI::App& sub = add("compile", compile, "Add code for a target, without its device",
                        "Example:\n  reprise compile f.rpr --target sm_90 --target cpu -o g.rpr");
    sub.add_option("--target", options_.targets,
                   "Such as sm_90 or x86-64-v3, or cpu for this processor")
        ->check(refuse_non_target)
        ->allow_extra_args(false)
        ->required();
    sub.add_option("-o,--output", options_.output, "The file to write, which may be FILE")
        ->type_name("PATH")
        ->check(refuse_empty)
        ->required();
  }

  CLI::App app_{"Validate, inspect, run and profile saved Reprise recordings.", "reprise"};
  Options options_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace tool

int main(int argc, char** argv) try {
  // Reaching a limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  return tool::CommandLine().main(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "reprise: internal error: %s\n", error.what());
  return tool::kFailed;
}
