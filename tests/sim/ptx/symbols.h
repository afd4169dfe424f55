// The names in scope while a module is parsed, and the parsing of the arguments that use them.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/statement.h"

namespace reprise::sim {

class Symbols {
 public:
  Symbols();

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }

  void define(std::string_view name, const Argument& meaning);
  void define_global(std::string_view name, const Argument& meaning) {
    scopes_[0].names[name] = meaning;
  }
  // Declares `name`, or with a count, `name0` and its successors.
  void declare_registers(std::string_view name, Type type, std::optional<uint64_t> count);
  const Argument* find_global(std::string_view name) const;

  // Registers are numbered on first use, and `user` notes the functions and shared variables named.
  Argument parse_argument(Lexer& lexer, Function& user);

 private:
  struct Registers {
    Type type;
    std::optional<uint64_t> count;
  };
  struct Scope {
    std::unordered_map<std::string_view, Argument> names;
    std::unordered_map<std::string_view, Registers> registers;

    const Registers* declaration_of(std::string_view name) const;
  };

  const Argument* resolve(std::string_view name, Function& user);
  Argument parse_term(Lexer& lexer, Function& user);

  std::vector<Scope> scopes_;
};

bool at_literal(const Lexer& lexer);
Argument parse_literal(Lexer& lexer);

}  // namespace reprise::sim
