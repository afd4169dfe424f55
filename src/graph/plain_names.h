// Finds a symbol by the name that its C++ source gives it, such as MatrixMul<16>.
#pragma once

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "graph/error.h"

namespace reprise {

inline std::string demangled(const std::string& name) {
  // Any other name would be read as a type's.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain != nullptr ? plain.get() : name;
}

class PlainName {
 public:
  explicit PlainName(const std::string& symbol)
      : text_(absl::StrReplaceAll(demangled(symbol), {{"(anonymous namespace)::", ""}})) {
    // A template's starts with its return type, and a function's ends in its parameters.
    size_t start = 0;
    int depth = 0;
    for (; length_ < text_.size() && (depth > 0 || text_[length_] != '('); ++length_) {
      depth += text_[length_] == '<' ? 1 : text_[length_] == '>' ? -1 : 0;
      if (depth == 0 && text_[length_] == ' ') start = length_ + 1;
    }
    // NVIDIA's compilers put what is static in a namespace of their own.
    if (const size_t end = text_.find("::", start);
        end < length_ && text_.compare(start, 10, "_INTERNAL_") == 0) {
      start = end + 2;
    }
    text_.erase(0, start);
    length_ -= start;
  }

  // With its parameters, if it is a function's.
  const std::string& text() const { return text_; }
  // The parameters may be left off.
  bool matches(const std::string& name) const {
    const std::vector<std::string> wanted = words_of(name);
    return wanted == words_of(text_.substr(0, length_)) || wanted == words_of(text_);
  }

 private:
  // Without what two spellings of one argument differ in: 16u, (short)16, unsigned int.
  static std::vector<std::string> words_of(const std::string& text) {
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    std::vector<std::string> words;
    for (auto next = text.begin(); next != text.end();) {
      const auto end = is_letter(*next) ? std::find_if_not(next, text.end(), is_letter) : next + 1;
      std::string word(std::exchange(next, end), end);
      const std::string last = words.empty() ? "" : words.back();
      if (word == " " || (word == "int" && last == "unsigned")) continue;
      const bool is_number = absl::ascii_isdigit(word[0]);
      if (is_number) word.erase(word.find_last_not_of("uUlL") + 1);
      if ((is_number || word == "-") && last == ")") {
        while (!words.empty() && words.back() != "(") words.pop_back();
        if (!words.empty()) words.pop_back();
      }
      words.push_back(word == "half" ? "__half" : std::move(word));
    }
    return words;
  }

  std::string text_;
  size_t length_ = 0;
};

// The place of the one symbol that is the name, or has it. `lack` opens the message if none does.
inline size_t find_symbol(std::span<const std::string> symbols, const std::string& name,
                          const std::string& lack) {
  constexpr size_t kMostListed = 16;
  if (const auto same = std::ranges::find(symbols, name); same != symbols.end()) {
    return same - symbols.begin();
  }
  std::vector<std::string> matches;
  std::vector<std::string> others;
  size_t place = 0;
  for (size_t i = 0; i < symbols.size(); ++i) {
    const PlainName plain(symbols[i]);
    const bool is_match = plain.matches(name);
    if (is_match) place = i;
    std::vector<std::string>& listed = is_match ? matches : others;
    if (listed.size() < kMostListed) listed.push_back(plain.text());
  }
  if (matches.size() == 1) return place;
  if (matches.empty()) {
    fail(RP_ERROR_COMPILE, lack, others.empty() ? "" : "; it has ", absl::StrJoin(others, ", "));
  }
  fail(RP_ERROR_COMPILE, name, " is overloaded, so name one of ", absl::StrJoin(matches, ", "));
}

}  // namespace reprise
