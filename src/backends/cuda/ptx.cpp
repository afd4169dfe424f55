#include "backends/cuda/ptx.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>

namespace reprise::cuda::ptx {
namespace {

ValueType type_of(Word suffix) {
  if (suffix == "f16x2") return {'f', 2};
  if (suffix.empty() || !is_one_of(suffix.substr(0, 1), {"b", "f", "s", "u"}) ||
      !is_one_of(suffix.substr(1), {"8", "16", "32", "64"})) {
    return {};
  }
  return {suffix[0], static_cast<int>(integer_of(suffix.substr(1)).value_or(0) / 8)};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) { advance(); }

  Module run() && {
    Module module;
    while (!token_.empty()) {
      const Word keyword = take();
      if (keyword == ".const") module.constants.push_back(constant());
      if (keyword != ".entry" && keyword != ".func") continue;
      // What a function returns comes before its name.
      if (token_ == "(") parameters();
      const Word name = take();
      Function function{keyword == ".entry",
                        token_ == "(" ? parameters() : std::vector<Parameter>()};
      while (!token_.empty() && token_ != "{" && token_ != ";") {
        if (take() == ".pragma") skip_statement();
      }
      if (take() != "{") continue;
      read_body(function);
      module.functions[name] = std::move(function);
    }
    return module;
  }

 private:
  static bool is_letter(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  }
  static bool is_word(Word token) {
    return is_letter(token[0]) || (token[0] == '-' && token.size() > 1);
  }

  void skip_past(std::string_view end, size_t from) {
    rest_.remove_prefix(std::min(rest_.find(end, from), rest_.size() - end.size()) + end.size());
  }

  void advance() {
    while (!rest_.empty()) {
      // These directives end with their line.
      if (rest_.starts_with("//") || rest_.starts_with(".loc\t") || rest_.starts_with(".loc ") ||
          rest_.starts_with(".file")) {
        skip_past("\n", 0);
      } else if (rest_.starts_with("/*")) {
        skip_past("*/", 2);
      } else if (rest_[0] == '"') {
        skip_past("\"", 1);
      } else if (absl::ascii_isspace(rest_[0])) {
        rest_.remove_prefix(1);
      } else {
        break;
      }
    }
    size_t length = std::min<size_t>(rest_.size(), 1);
    while (length < rest_.size() && (is_letter(rest_[0]) || rest_[0] == '-')) {
      const bool is_scope = rest_.substr(length).starts_with("::");
      if (!is_scope && !is_letter(rest_[length])) break;
      length += is_scope ? 2 : 1;
    }
    token_ = rest_.substr(0, length);
    rest_.remove_prefix(length);
  }

  Word take() {
    const Word taken = token_;
    advance();
    return taken;
  }

  void skip_statement() {
    while (!token_.empty() && take() != ";") {
    }
  }

  // As in ".align 4 .b8 taps[36];". A compiler writes no value for one that is all zeros.
  ConstantVariable constant() {
    constexpr int64_t kMostBytes = 1 << 30;
    ConstantVariable variable;
    int64_t bytes = 1;
    while (!token_.empty() && token_ != ";" && token_ != "=") {
      const Word word = take();
      int64_t factor = 1;
      if (word == "[") {
        factor = integer_of(token_).value_or(0);
      } else if (word.starts_with(".v")) {
        factor = integer_of(word.substr(2)).value_or(1);
      } else if (word[0] == '.') {
        factor = std::max(type_of(word.substr(1)).bytes, 1);
      } else if (is_word(word) && !integer_of(word)) {
        variable.symbol = word;
      }
      bytes = std::min(bytes * std::clamp<int64_t>(factor, 0, kMostBytes), kMostBytes);
    }
    variable.bytes = static_cast<uint32_t>(bytes);
    variable.has_value = token_ == "=";
    skip_statement();
    return variable;
  }

  std::vector<Parameter> parameters() {
    std::vector<Parameter> list;
    bool is_new = true;
    bool is_length = false;
    for (take(); !token_.empty() && token_ != ")"; take()) {
      if (is_new) list.emplace_back();
      is_new = token_ == ",";
      Parameter& parameter = list.back();
      if (is_length)
        parameter.bytes *= std::clamp<int64_t>(integer_of(token_).value_or(0), 0, INT32_MAX);
      is_length = token_ == "[" && parameter.type.bytes != 0;
      if (token_ == "[") parameter.type = {};
      if (token_[0] == '.') {
        const ValueType type = type_of(token_.substr(1, token_.find('.', 1) - 1));
        if (type.kind != 0) parameter = {parameter.name, type, type.bytes};
      } else if (is_word(token_) && !integer_of(token_)) {
        parameter.name = token_;
      }
    }
    take();
    return list;
  }

  void read_body(Function& function) {
    Instruction next;
    for (int depth = 1; depth > 0 && !token_.empty();) {
      const Word word = take();
      if (word == "{" || word == "}") {
        depth += word == "{" ? 1 : -1;
      } else if (word == "@") {
        next.is_negated = token_ == "!";
        if (next.is_negated) take();
        next.predicate = take();
      } else if (token_ == ":") {
        take();
        // Nested blocks may repeat a label, which then leads nowhere that is known.
        const auto [label, is_new] = function.labels.try_emplace(word, function.body.size());
        if (!is_new) label->second = SIZE_MAX;
        next.has_label = true;
      } else if (word[0] == '.') {
        skip_statement();
      } else if (is_word(word)) {
        read_instruction(word, next);
        add(std::exchange(next, {}), function);
      }
    }
  }

  void read_instruction(Word name, Instruction& instruction) {
    instruction.opcode = name.substr(0, name.find('.'));
    for (size_t dot = name.find('.'); dot != name.npos; dot = name.find('.')) {
      name.remove_prefix(dot + 1);
      instruction.suffixes.push_back(name.substr(0, name.find_first_of(".:")));
    }
    bool is_new = true;
    for (int depth = 0; !token_.empty() && token_ != ";"; take()) {
      if (is_new) instruction.operands.emplace_back();
      is_new = token_ == "," && depth == 0;
      if (is_one_of(token_, {"(", "[", "{"})) ++depth;
      if (is_one_of(token_, {")", "]", "}"})) --depth;
      if (token_ == "[") instruction.operands.back().is_address = true;
      if (is_word(token_)) instruction.operands.back().words.push_back(token_);
    }
    take();
  }

  static void add(Instruction instruction, Function& function) {
    const size_t place = function.body.size();
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      auto& uses = i == 0 && instruction.has_result() ? function.writes : function.reads;
      for (const Word word : instruction.operands[i].words) uses[word].push_back(place);
    }
    function.block_starts.push_back(
        instruction.has_label || place == 0 ? place : function.block_starts.back());
    function.body.push_back(std::move(instruction));
  }

  std::string_view rest_;
  // Empty at the end.
  Word token_;
};

}  // namespace

bool is_one_of(Word word, std::initializer_list<Word> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::optional<int64_t> integer_of(Word word) {
  if (word.ends_with('U')) word.remove_suffix(1);
  const int base = word.starts_with("0x") ? 16 : word.starts_with('0') ? 8 : 10;
  if (base == 16) word.remove_prefix(2);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

bool Instruction::has(Word suffix) const { return std::ranges::count(suffixes, suffix) > 0; }

ValueType Instruction::source_type() const {
  return suffixes.empty() ? ValueType() : type_of(suffixes.back());
}

ValueType Instruction::result_type() const {
  return opcode == "cvt" && suffixes.size() > 1 ? type_of(suffixes.end()[-2]) : source_type();
}

bool Instruction::has_result() const {
  return !operands.empty() && !operands[0].is_address && !is_one_of(opcode, {"bra", "call"});
}

std::optional<size_t> Function::definition(Word name, size_t at) const {
  const auto found = writes.find(name);
  if (found == writes.end()) return std::nullopt;
  const std::vector<size_t>& places = found->second;
  size_t place = places[0];
  if (places.size() > 1) {
    const auto later = std::ranges::lower_bound(places, at);
    if (later == places.begin() || later[-1] < block_starts[at]) return std::nullopt;
    place = later[-1];
  }
  return body[place].predicate.empty() ? std::optional(place) : std::nullopt;
}

std::vector<size_t> Function::readers(Word name, size_t at) const {
  std::vector<size_t> places;
  const auto found = reads.find(name);
  if (found == reads.end() || !writes.contains(name)) return places;
  const bool is_only_write = writes.at(name).size() == 1;
  for (auto read = std::ranges::upper_bound(found->second, at); read != found->second.end();
       ++read) {
    if (!is_only_write && definition(name, *read) != at) break;
    places.push_back(*read);
  }
  return places;
}

std::vector<std::string> Module::kernels() const {
  std::vector<std::string> names;
  for (const auto& [name, function] : functions) {
    if (function.is_kernel) names.emplace_back(name);
  }
  return names;
}

HashSet<Word> Module::names_in(Word kernel) const {
  HashSet<Word> named{kernel};
  for (std::vector<Word> open{kernel}; !open.empty();) {
    const auto found = functions.find(open.back());
    open.pop_back();
    if (found == functions.end()) continue;
    for (const auto& [word, places] : found->second.reads) {
      if (named.insert(word).second) open.push_back(word);
    }
  }
  return named;
}

Module parse(std::string_view text) { return Parser(text).run(); }

}  // namespace reprise::cuda::ptx
