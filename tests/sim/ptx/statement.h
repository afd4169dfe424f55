// One parsed instruction, and the means to decode it. A decoder takes the modifiers and arguments
// that it understands; anything left over rejects the module.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/program.h"

namespace reprise::sim {

std::optional<Type> type_named(std::string_view name);

struct Argument {
  enum Kind { kValue, kPredicate, kInteger, kReal, kVariable, kList, kPair, kDiscard };
  Kind kind = kDiscard;
  bool in_brackets = false;
  Operand operand;             // A value, or what a variable's address is relative to.
  uint8_t register_bits = 64;  // Of a value.
  Predicate predicate;
  uint64_t number = 0;  // A literal's bits, or the offset from `operand`.
  uint8_t real_bits = 0;
  Space space = Space::kGeneric;  // Of a variable.
  uint32_t size = 0;              // Of a variable.
  std::vector<Argument> items;

  // A literal's bits as a value of the given type.
  uint64_t literal_as(Type type) const;
};

class ConstantPool {
 public:
  explicit ConstantPool(std::vector<Lanes>& constants) : constants_(constants) {}
  Operand get(uint64_t value);

 private:
  std::vector<Lanes>& constants_;
  std::unordered_map<uint64_t, uint32_t> indices_;
};

class Statement {
 public:
  Statement(std::string_view mnemonic, uint32_t line, int target, bool in_kernel,
            ConstantPool& constants);

  std::string_view opcode;
  std::vector<Argument> arguments;
  Instruction instruction;
  const int target;
  const bool in_kernel;

  bool take(std::string_view modifier);
  // The position in `choices` of the modifier taken, or -1.
  int take_any(std::initializer_list<std::string_view> choices);
  int take_one(std::initializer_list<std::string_view> choices);
  bool ends_with(std::string_view modifier) const {
    return !modifiers_.empty() && modifiers_.back() == modifier;
  }
  Type take_type();
  // The first type among the modifiers that are left.
  std::optional<Type> peek_type() const;

  bool has_argument() const { return next_argument_ < arguments.size(); }
  const Argument& peek_argument() const;
  const Argument& take_argument();

  uint32_t destination(const Argument& argument) const;
  uint32_t predicate_destination(const Argument& argument) const;
  Operand source(const Argument& argument, Type type);
  Predicate predicate(const Argument& argument) const;
  Operand constant(uint64_t value) { return constants_.get(value); }

  // Takes a destination and `sources` sources of the instruction's type.
  void take_operands(int sources);
  // Takes `d` or `d|p`.
  void take_destination_and_predicate();

  void check(bool is_supported) const;
  // Rejects the statement unless it was decoded in full.
  void finish() const;

 private:
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  size_t next_argument_ = 0;
  ConstantPool& constants_;
};

// Takes a state space, if there is one, and `[address]`.
void take_address(Statement& s);

// Each returns false, having taken nothing, if the statement is not of its kind.
bool decode_move(Statement& s);
bool decode_comparison(Statement& s);
bool decode_conversion(Statement& s);
bool decode_memory(Statement& s);
bool decode_collective(Statement& s);
bool decode_matrix(Statement& s);
bool decode_half(Statement& s);
bool decode_float(Statement& s);
bool decode_integer(Statement& s);
bool decode_bitwise(Statement& s);

}  // namespace reprise::sim
