#include "backends/cuda/rewriting.h"

#include <map>
#include <utility>

#include <absl/strings/ascii.h>

#include "backends/cuda/outline.h"

namespace reprise::cuda {
namespace {

// Past this many tokens, what is indexed is not spelt a second time.
constexpr int kLongestCopy = 32;

bool is_plain_decimal(std::string_view token) {
  return !token.empty() && std::ranges::all_of(token, absl::ascii_isdigit);
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : source_(source), outline_(outline_of(source)) {
    note_names(outline_.code);
    for (const Macro& macro : outline_.macros) {
      note_names(macro.body);
      may_be_references_.insert(macro.name);
    }
  }

  std::string run() && {
    rewrite(outline_.code);
    for (const Macro& macro : outline_.macros) {
      if (macro.is_in_condition) continue;
      rewrite(macro.body);
      mark_operator_parameters(macro.body);
    }
    std::string out;
    const char* copied = source_.data();
    for (const auto& [place, text] : insertions_) {
      out.append(std::exchange(copied, place), place).append(text.closing).append(text.opening);
    }
    return out.append(copied, source_.end());
  }

 private:
  // What goes between two tokens.
  struct Insertion {
    std::string closing;
    std::string opening;
  };

  void note_names(const Outline& code) {
    for (const Outline::Variable& variable : code.variables()) {
      if (variable.is_member) members_.insert(code[variable.name]);
    }
    for (int at = 0; at < code.size(); ++at) {
      if (!is_name(code[at])) continue;
      if (is_any(code[at - 1], {"&", "&&"}) && code[at + 1] != "(") {
        may_be_references_.insert(code[at]);
      }
      if (code[at + 1] == ":" && is_any(code[at + 3], {";", ",", "="}) &&
          (is_name(code[at - 1]) || code[at - 1] == ",")) {
        may_be_bit_fields_.insert(code[at]);
      }
    }
  }

  void rewrite(const Outline& code) {
    for (int at = 0; at < code.size(); ++at) {
      // A macro's argument or a fold may hold an operator alone.
      if (is_any(code[at - 1], {"operator", "...", "##", "(", ","}) &&
          !is_any(code[at], {"++", "--"})) {
        continue;
      }
      mark_right_operand(code, at);
      mark_update(code, at);
    }
    for (const Outline::Variable& variable : code.variables()) {
      if (variable.is_local && !variable.is_initialised && !variable.is_pointer) {
        insertions_[code[variable.last].end()].closing += "{}";
      }
    }
  }

  // A macro that defines `operator op` and computes `a op b` may be given any binary operator.
  void mark_operator_parameters(const Outline& body) {
    Names operators;
    for (int at = 0; at < body.size(); ++at) {
      const bool is_defined =
          body[at - 1] == "operator" && body[at + 1] == "(" && body[at + 2] != ")";
      if (is_defined && is_name(body[at])) operators.insert(body[at]);
      const bool is_binary =
          body.ends_operand(at - 1) && (is_word(body[at + 1]) || body[at + 1] == "(");
      if (is_binary && operators.contains(body[at])) {
        insertions_[body[at].end()].closing += " rp_right()->* ";
      }
    }
  }

  void mark_right_operand(const Outline& code, int at) {
    const std::string_view next = code[at + 1];
    if (is_any(next, {"", ")", ",", "...", "##"})) return;
    if (is_any(code[at], {"/", "%"})) {
      const bool is_harmless = next[0] >= '1' && next[0] <= '9';
      if (!is_harmless) insertions_[code[at].end()].closing += " rp_right()->* ";
    } else if (is_any(code[at], {"<<", ">>"}) && code.partner(at) < 0 &&
               (code.ends_operand(at - 1) || is_word(code[at - 1]) ||
                is_any(code[at - 1], {"++", "--"}))) {
      const bool is_harmless = is_plain_decimal(next) &&
                               (next.size() == 1 || (next.size() == 2 && next < "32")) &&
                               !is_any(code[at + 2], {"+", "-", "*"});
      if (!is_harmless) insertions_[code[at].end()].closing += " rp_right() + ";
    }
  }

  void mark_update(const Outline& code, int at) {
    const bool is_checked = is_any(code[at], {"/=", "%=", "<<=", ">>="});
    std::optional<int> first;
    std::optional<int> last = at - 1;
    if (is_checked || is_any(code[at], {"+=", "-=", "*=", "&=", "|=", "^="})) {
      first = code.postfix_start(at - 1);
      while (first && code[*first - 1] == "*") --*first;
    } else if (!is_any(code[at], {"++", "--"}) || code[at - 1] == "operator") {
      return;
    } else if (code.ends_operand(at - 1) && !is_name(code[at + 1]) && code[at + 1] != "(") {
      first = code.postfix_start(at - 1);
    } else {
      first = at + 1;
      last = code.unary_end(at + 1);
    }
    if (first && last) wrap_target(code, *first, *last, is_checked);
  }

  // Whether the tokens are a variable or a member of one, and so are no part of a buffer's element.
  bool is_variable(const Outline& code, int first, int last) const {
    for (int at = first; at <= last; ++at) {
      const bool is_plain = is_name(code[at]) ? !may_be_references_.contains(code[at])
                                              : is_any(code[at], {".", "::"});
      if (!is_plain) return false;
    }
    return !members_.contains(code[first]);
  }

  void wrap_target(const Outline& code, int first, int last, bool is_checked) {
    const int name = code[last] == ")" ? last - 1 : last;
    const bool is_member = is_any(code[name - 1], {".", "->"});
    if (may_be_bit_fields_.contains(code[name]) && is_name(code[name]) &&
        (is_member || first == last))
      return;
    // Any name in a macro may be one of its parameters.
    const bool may_be_element = !is_variable(code, first, last) || &code != &outline_.code;
    if (!may_be_element && !is_checked) return;

    std::string opening = may_be_element ? " rp_update" : " rp_local";
    const int subscript = code.partner(last);
    if (code[last] == "]" && subscript - first <= kLongestCopy &&
        is_variable(code, first, subscript - 1)) {
      opening += "<decltype((";
      for (int at = first; at < subscript; ++at) opening.append(code[at]).append(" ");
      opening += "))>";
    }
    insertions_[code[first].begin()].opening.insert(0, opening + "(");
    insertions_[code[last].end()].closing += ")";
  }

  const std::string_view source_;
  const SourceOutline outline_;
  Names may_be_references_;
  Names members_;
  Names may_be_bit_fields_;
  std::map<const char*, Insertion> insertions_;
};

}  // namespace

std::string rewritten(std::string_view source) { return Rewriter(source).run(); }

}  // namespace reprise::cuda
