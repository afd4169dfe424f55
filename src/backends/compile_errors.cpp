#include "backends/compile_errors.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace reprise {
namespace {

// The end of the comment, literal or directive that starts at `at`, or else `at`.
size_t skip_non_code(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  const auto past = [&](std::string_view close, size_t from) {
    const size_t found = text.find(close, from);
    return found == text.npos ? text.size() : found + close.size();
  };
  if (rest.starts_with("/*")) return past("*/", at + 2);
  if (rest.starts_with("R\"")) {
    return past(")" + std::string(rest.substr(2, rest.find('(') - 2)) + '"', at);
  }
  size_t end = at;
  if (absl::ascii_isdigit(rest[0]) && (at == 0 || !absl::ascii_isalpha(text[at - 1]))) {
    // A number may hold apostrophes.
    while (end < text.size() && (absl::ascii_isalnum(text[end]) || text[end] == '\'')) ++end;
    return end;
  }
  const bool is_literal = rest[0] == '"' || rest[0] == '\'';
  if (!is_literal && rest[0] != '#' && !rest.starts_with("//")) return at;
  for (++end; end < text.size() && text[end] != '\n'; ++end) {
    if (is_literal && text[end] == rest[0]) return end + 1;
    if (text[end] == '\\') end += text.substr(end + 1).starts_with("\r\n") ? 2 : 1;
  }
  return end;
}

// The first '}' with no partner, or else the last such '{'.
std::optional<size_t> find_lone_brace(std::string_view text) {
  std::vector<size_t> open;
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, skip_non_code(text, at))) {
    if (text[at] == '{') open.push_back(at);
    if (text[at] != '}') continue;
    if (open.empty()) return at;
    open.pop_back();
  }
  if (open.empty()) return {};
  return open.back();
}

bool says(std::string_view message, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases,
                             [&](auto phrase) { return message.find(phrase) != message.npos; });
}

}  // namespace

std::string in_terms_of_source(const std::string& message, const KernelSource& source) {
  // A compiler pairs a lone brace with one of the namespace around the source. It must agree that
  // there is one, because the preprocessor can pair braces that look lone.
  const bool blames_brace = says(message, {"expected '}'", "extraneous closing brace",
                                           "expected a \"}\"", "expected a declaration"});
  const std::string_view text = source.text;
  if (const auto brace = blames_brace ? find_lone_brace(text) : std::nullopt) {
    return absl::StrCat(
        source.name, ":", 1 + std::ranges::count(text.substr(0, *brace), '\n'), ": error: ",
        text[*brace] == '{' ? "the '{' on this line is never closed; a '}' is missing"
                            : "the '}' on this line closes nothing");
  }
  if (message.starts_with("<generated>") && says(message, {"no member named", "has no member"})) {
    return "the source has no function named " + source.name;
  }
  const std::string plain = absl::StrReplaceAll(message, {{"rp_source0::", ""}});
  // A compiler's own messages say where the mistake is.
  return says(plain, {"error: "}) ? plain : absl::StrCat(source.name, ": ", plain);
}

}  // namespace reprise
