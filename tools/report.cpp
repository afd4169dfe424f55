#include "report.h"

#include <unistd.h>

#include <cstdio>
#include <iomanip>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace tool {
namespace {

using namespace std::chrono_literals;

std::function<std::string()> dumper(bool ok, Json fields) {
  return [ok, fields = std::move(fields)]() mutable {
    Json report{{"ok", ok}};
    // An ordered object copies its values when it grows.
    report.get_ref<Json::object_t&>().reserve(fields.size() + 1);
    for (const auto& field : fields.items()) report[field.key()] = std::move(field.value());
    return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  };
}

size_t columns_of(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

Json description_of(const rp::Recording& recording, const rp::DescribeOptions& options) {
  return Json::parse(rp::describe(recording, options));
}

Report success(Json fields, std::string text) {
  return {dumper(true, std::move(fields)), std::move(text)};
}

Report failure(Json fields, std::string text, const std::string& status,
               const std::string& message) {
  fields["error"] = {{"status", status}, {"message", message}};
  return {dumper(false, std::move(fields)), std::move(text), printable(message, "\n\t")};
}

Report error_report(const std::string& status, const std::string& message) {
  return failure(Json::object(), "", status, message);
}

std::string printable(std::string_view text, std::string_view kept) {
  std::string out;
  for (const char c : text) {
    if (std::iscntrl(static_cast<unsigned char>(c)) == 0 || kept.find(c) != std::string::npos) {
      out += c;
    } else {
      out += absl::StrCat("\\x", absl::Hex(c, absl::kZeroPad2));
    }
  }
  return out;
}

std::string text_of(const Json& value) {
  return value.is_string() ? printable(value.get_ref<const std::string&>()) : value.dump();
}

std::string join(const std::vector<std::string>& parts, const char* separator) {
  return absl::StrJoin(parts, separator);
}

std::string counted(uint64_t count, const char* noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string bytes_text(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  constexpr const char* kUnits[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  double scaled = static_cast<double>(bytes) / 1024;
  for (; scaled >= 1024; scaled /= 1024) ++unit;
  return concat(bytes, " bytes (", std::fixed, std::setprecision(1), scaled, " ", kUnits[unit],
                ")");
}

std::string items_text(const Json& items, const char* separator) {
  std::vector<std::string> texts;
  for (const Json& item : items) texts.push_back(text_of(item));
  return join(texts, separator);
}

std::string shape_text(const Json& buffer) {
  return concat(text_of(buffer["type"]), "[",
                buffer.contains("shape") ? items_text(buffer["shape"]) : text_of(buffer["width"]),
                "]");
}

std::string section(const std::string& title, const Rows& rows) {
  // One long cell does not widen every row.
  constexpr size_t kWidestColumn = 48;
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(columns_of(row[i]), kWidestColumn));
    }
  }
  std::string out = rows.empty() ? "" : title + "\n";
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      out.append("  ").append(row[i]);
      out.append(widths[i] - std::min(widths[i], columns_of(row[i])), ' ');
    }
    out.erase(out.find_last_not_of(' ') + 1).push_back('\n');
  }
  return out;
}

std::string constraints_text(const Json& description) {
  Rows inputs;
  for (const Json& input : description["inputs"]) {
    std::vector<std::string> notes;
    if (input["written"].get<bool>()) notes.emplace_back("written in place");
    if (!input["same_as"].is_null()) notes.push_back("the same as " + text_of(input["same_as"]));
    std::string what = text_of(input["kind"]);
    if (what != "size") what.insert(0, text_of(input["type"]) + " ");
    if (!input["rank"].is_null() && input["rank"] != 1)
      what += " of rank " + text_of(input["rank"]);
    inputs.push_back({text_of(input["name"]), what, join(notes)});
  }
  Rows outputs;
  for (const Json& output : description["outputs"]) {
    outputs.push_back({text_of(output["name"]), shape_text(output)});
  }
  Rows guards;
  Rows late_guards;
  Rows inner_guards;
  for (const Json& guard : description["guards"]) {
    Rows& rows = guard.contains("region")              ? inner_guards
                 : guard["data_dependent"].get<bool>() ? late_guards
                                                       : guards;
    rows.push_back({text_of(guard["condition"]), text_of(guard["origin"])});
  }
  return section("inputs", inputs) + section("outputs", outputs) + section("guards", guards) +
         section("guards that only the data decides", late_guards) +
         section("guards in loops and branches, checked when a replay gets there", inner_guards);
}

std::string code_text(const Json& description) {
  Rows code;
  for (const Json& target : description["code"]) {
    code.push_back({text_of(target["target"]), counted(target["binaries"], "kernel"),
                    bytes_text(target["bytes"])});
  }
  return section("compiled code", code);
}

Progress::Progress(const char* activity, uint64_t total)
    : activity_(activity),
      total_(total),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      due_(std::chrono::steady_clock::now() + 250ms) {}

Progress::~Progress() {
  if (shown_) std::fputs("\r\33[K", stderr);
}

void Progress::show(uint64_t done) {
  if (!on_terminal_ || std::chrono::steady_clock::now() < due_) return;
  due_ = std::chrono::steady_clock::now() + 100ms;
  shown_ = true;
  std::fprintf(stderr, "\r%s: %d%%", activity_, static_cast<int>(100 * done / total_));
}

}  // namespace tool
