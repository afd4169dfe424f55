#include "ptx/lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"

namespace reprise::sim {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

}  // namespace

void reject(uint32_t line, const std::string& reason) {
  refuse(CUDA_ERROR_INVALID_PTX, format("PTX line %u: %s", line, reason.c_str()));
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = rest_.find("*/", 2);
      if (length == std::string_view::npos) fail("unterminated comment");
      length += 2;
    } else if (!std::isspace(static_cast<unsigned char>(rest_[0]))) {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

void Lexer::advance() {
  skip_blanks();
  size_t length = std::min<size_t>(1, rest_.size());
  if (rest_.starts_with('"')) {
    length = rest_.find('"', 1);
    if (length == std::string_view::npos) fail("unterminated string");
    ++length;
  } else if (length > 0 && is_word_character(rest_[0])) {
    while (length < rest_.size()) {
      if (rest_.substr(length).starts_with("::")) {
        length += 2;
      } else if (is_word_character(rest_[length])) {
        ++length;
      } else {
        break;
      }
    }
  }
  token_ = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

std::string_view Lexer::next() {
  if (at_end()) fail("unexpected end of text");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) {
    fail("expected '" + std::string(token) + "' before '" + std::string(token_) + "'");
  }
}

uint64_t Lexer::integer() {
  const bool negative = accept("-");
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.size() > 2 && std::isalpha(static_cast<unsigned char>(digits[1]))) {
    const int prefix = std::tolower(digits[1]);
    if (prefix == 'x' || prefix == 'b') {
      base = prefix == 'x' ? 16 : 2;
      digits.remove_prefix(2);
    }
  }
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) {
    fail("expected an integer, not '" + std::string(token_) + "'");
  }
  advance();
  return negative ? 0 - value : value;
}

void Lexer::skip_line() {
  const uint32_t line = line_;
  while (!at_end() && line_ == line) advance();
}

void Lexer::skip_past(std::string_view token) {
  while (next() != token) {
  }
}

}  // namespace reprise::sim
