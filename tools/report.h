// What the subcommands share in making reports.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include <reprise/file.hpp>

#include "commands.h"
#include "errors.h"

namespace tool {

using Json = nlohmann::ordered_json;

Json description_of(const rp::Recording& recording, const rp::DescribeOptions& options = {});

// These put "ok" first in the JSON, and a failure's "error" last.
Report success(Json fields, std::string text);
Report failure(Json fields, std::string text, const std::string& status,
               const std::string& message);

// Names come from the file, so they must not be able to move a terminal's cursor.
std::string printable(std::string_view text, std::string_view kept = {});
// A JSON string or number, printable.
std::string text_of(const Json& value);
std::string join(const std::vector<std::string>& parts, const char* separator = ", ");
// "1 op", "2 ops".
std::string counted(uint64_t count, const char* noun);
std::string bytes_text(uint64_t bytes);
// The texts of a JSON array's items, joined.
std::string items_text(const Json& items, const char* separator = ", ");
// "f32[width(x)]", or "f32[2, 3]" for what has a `shape`.
std::string shape_text(const Json& buffer);

// An indented table under a title, or nothing if there are no rows.
using Rows = std::vector<std::vector<std::string>>;
std::string section(const std::string& title, const Rows& rows);

// The inputs, outputs and guards of a description.
std::string constraints_text(const Json& description);
// The targets that it has code for.
std::string code_text(const Json& description);

// Shows a percentage on standard error, if that is a terminal and the work takes a while.
class Progress {
 public:
  Progress(const char* activity, uint64_t total);
  ~Progress();
  void show(uint64_t done);

 private:
  const char* activity_;
  uint64_t total_;
  bool on_terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace tool
