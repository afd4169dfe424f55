#include "backends/cuda_inputs.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace reprise {
namespace {

// Follows every #include, whatever its conditions, to every file that it might mean.
class IncludeScan {
 public:
  std::optional<Digest> run(const CudaSource& source) && {
    add(source.name);
    for (const std::string& constant : source.constants) add("constant " + constant);
    for (const std::string& option : source.options) add_option(option);
    add_text(source.text, ".");
    return is_complete_ ? std::optional(digest_) : std::nullopt;
  }

 private:
  using Path = std::filesystem::path;

  void add(const std::string& part) { digest_ = digest_of({hex_of(digest_), part}); }

  void add_option(const std::string& option) {
    add(option);
    absl::string_view rest = option;
    if (absl::ConsumePrefix(&rest, "-I") || absl::ConsumePrefix(&rest, "--include-path")) {
      absl::ConsumePrefix(&rest, "=");
      folders_.emplace_back(std::string(absl::StripAsciiWhitespace(rest)));
      is_complete_ &= !rest.empty();
    }
    is_complete_ &= !option.starts_with("-include") && !option.starts_with("--pre-include");
  }

  void add_text(const std::string& text, const Path& folder) {
    add(text);
    for (absl::string_view line : absl::StrSplit(text, '\n')) {
      const auto consume = [&](const char* word) {
        line = absl::StripLeadingAsciiWhitespace(line);
        return absl::ConsumePrefix(&line, word);
      };
      if (!absl::StrContains(line, "include") || consume("//") || !absl::StrContains(line, '#')) {
        continue;
      }
      if (!consume("#") || !consume("include") || !(consume("\"") || consume("<"))) {
        is_complete_ = false;
        continue;
      }
      const Path name(std::string(line.substr(0, line.find_first_of("\">"))));
      add_file(folder / name);
      for (const Path& each : folders_) add_file(each / name);
    }
  }

  void add_file(const Path& path) {
    std::error_code error;
    if (!is_complete_ || !std::filesystem::is_regular_file(path, error)) return;
    if (!seen_.insert(std::filesystem::canonical(path, error)).second) return;
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    add(path.string());
    add_text(text.str(), path.parent_path());
  }

  Digest digest_{};
  std::vector<Path> folders_;
  std::set<Path> seen_;
  bool is_complete_ = true;
};

}  // namespace

std::optional<Digest> digest_of_inputs(const CudaSource& source) {
  return IncludeScan().run(source);
}

}  // namespace reprise
