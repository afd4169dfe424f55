#include "graph/error.h"

#include <algorithm>
#include <ranges>

#include "graph/number.h"

namespace reprise {

void Failure::prepend(const std::string& text) {
  text_.insert(0, text);
  for (int& at : blanks_) {
    if (at >= 0) at += static_cast<int>(text.size());
  }
  for (Shown& shown : shown_) shown.at += static_cast<int>(text.size());
}

void Failure::locate(std::span<const uint32_t> cells) {
  for (Shown& shown : shown_) shown.size = cells[shown.size];
}

size_t Failure::bytes() const {
  size_t total = text_.size();
  for (const Shown& shown : shown_) total += sizeof(shown) + shown.text.size();
  return total;
}

Error Failure::error(int64_t first, int64_t second, const int64_t* frame) const {
  const uint64_t line = has_line_ ? static_cast<uint64_t>(second) >> kExtentBits : 0;
  if (line != 0) second &= (int64_t{1} << kExtentBits) - 1;
  std::vector<std::pair<int, std::string>> numbers;
  if (blanks_[0] >= 0) numbers.emplace_back(blanks_[0], number_text(type_, first));
  if (blanks_[1] >= 0) numbers.emplace_back(blanks_[1], number_text(type_, second));
  for (const Shown& shown : shown_) {
    numbers.emplace_back(shown.at, frame != nullptr ? absl::StrCat(frame[shown.size]) : shown.text);
  }
  std::ranges::sort(numbers);
  std::string text = text_;
  for (const auto& [at, number] : std::views::reverse(numbers)) text.insert(at, number);
  if (line != 0) absl::StrAppend(&text, ", on line ", line);
  return {status_, text, cause_};
}

}  // namespace reprise
