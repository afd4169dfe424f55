// Splits PTX text into words, strings and single punctuation marks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reprise::sim {

// Fails the load with CUDA_ERROR_INVALID_PTX.
[[noreturn]] void reject(uint32_t line, const std::string& reason);

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  bool at_end() const { return token_.empty(); }
  std::string_view peek() const { return token_; }
  uint32_t line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  uint64_t integer();
  void skip_line();
  void skip_past(std::string_view token);
  [[noreturn]] void fail(const std::string& reason) const { reject(line_, reason); }

 private:
  void skip_blanks();
  void advance();

  std::string_view rest_;
  std::string_view token_;
  uint32_t line_ = 1;
};

}  // namespace reprise::sim
