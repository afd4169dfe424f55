#include "backends/cuda/parameter_names.h"

#include "backends/cuda/debug_info.h"
#include "backends/cuda/outline.h"

namespace reprise::cuda {
namespace {

// Where the parameters of `void name(...) {` open, or -1 unless there is just one such place.
int find_definition(const Outline& code, std::string_view name) {
  int found = -1;
  for (int at = 0; at < code.size(); ++at) {
    if (code[at] != name || code[at + 1] != "(") continue;
    if (found >= 0 || code[at - 1] != "void" || code[code.partner(at + 1) + 1] != "{") return -1;
    found = at + 1;
  }
  return found;
}

// Whether a parameter's last token names it, and is not the end of its type.
bool is_declared_name(const Outline& code, int last) {
  const std::string_view token = code[last];
  const std::string_view before = code[last - 1];
  const bool follows_type =
      is_any(before, {">", ">>", "&", "&&", "*"}) ||
      (is_name(before) &&
       !is_any(before, {"const", "volatile", "struct", "class", "union", "enum", "typename"}));
  return follows_type && is_name(token) && !token.starts_with("__") &&
         !is_any(token, {"const", "volatile", "signed", "unsigned", "char", "short", "int", "long",
                         "double"});
}

}  // namespace

std::optional<std::vector<std::string>> declared_parameter_names(const KernelSource& source) {
  const auto [code, macros] = outline_of(source.text);
  std::string_view name = std::string_view(source.name).substr(0, source.name.find('<'));
  name.remove_prefix(name.rfind(':') + 1);
  const int open = find_definition(code, name);
  if (open < 0 || !macros.empty() || source.name.find(">::") != std::string::npos)
    return std::nullopt;

  std::vector<std::string> names;
  const int close = code.partner(open);
  for (int at = open + 1; at <= close && close > open + 1;
       at = std::max(at, code.partner(at)) + 1) {
    if (code[at] == "=") return std::nullopt;
    if (at != close && code[at] != ",") continue;
    if (!is_declared_name(code, at - 1)) return std::nullopt;
    names.emplace_back(code[at - 1]);
  }
  return names;
}

std::vector<std::string> read_parameter_names(const std::string& ptx) {
  constexpr std::string_view kStart = " rp_kernel_address = ";
  const size_t found = ptx.find(kStart);
  if (found == std::string::npos) return {};
  const size_t first = found + kStart.size();
  const std::string symbol = ptx.substr(first, ptx.find(';', first) - first);
  const DebugInfo info = read_debug_info(ptx);
  for (const auto& [offset, entry] : info) {
    if (entry.symbol != symbol) continue;
    std::vector<std::string> names;
    for (const uint64_t child : entry.children) {
      if (info.at(child).tag == DebugEntry::kParameter) names.push_back(info.at(child).name);
    }
    return names;
  }
  return {};
}

}  // namespace reprise::cuda
