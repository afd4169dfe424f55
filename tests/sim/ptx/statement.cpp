#include "ptx/statement.h"

#include <algorithm>
#include <bit>

#include "ptx/lexer.h"

namespace reprise::sim {

std::optional<Type> type_named(std::string_view name) {
  if (name == "pred") return Type{Type::kPredicate, 1};
  const size_t kind = name.empty() ? name.npos : std::string_view("busf").find(name[0]);
  if (kind == name.npos || name == "f8") return std::nullopt;
  uint8_t bits = 8;
  for (std::string_view digits : {"8", "16", "32", "64"}) {
    if (name.substr(1) == digits) return Type{static_cast<Type::Kind>(kind), bits};
    bits *= 2;
  }
  return std::nullopt;
}

uint64_t Argument::literal_as(Type type) const {
  if (!type.is_float() || real_bits == type.bits) return number;
  double value = static_cast<double>(static_cast<int64_t>(number));
  if (real_bits == 32) value = std::bit_cast<float>(static_cast<uint32_t>(number));
  if (real_bits == 64) value = std::bit_cast<double>(number);
  if (type.bits == 64) return std::bit_cast<uint64_t>(value);
  return std::bit_cast<uint32_t>(static_cast<float>(value));
}

Operand ConstantPool::get(uint64_t value) {
  const auto [entry, is_new] = indices_.try_emplace(value, constants_.size());
  if (is_new) constants_.emplace_back().fill(value);
  return {Bank::kConstant, entry->second};
}

Statement::Statement(std::string_view mnemonic, uint32_t line, int target, bool in_kernel,
                     ConstantPool& constants)
    : target(target), in_kernel(in_kernel), mnemonic_(mnemonic), constants_(constants) {
  instruction.line = line;
  size_t dot = mnemonic.find('.');
  opcode = mnemonic.substr(0, dot);
  while (dot != mnemonic.npos) {
    mnemonic.remove_prefix(dot + 1);
    dot = mnemonic.find('.');
    modifiers_.push_back(mnemonic.substr(0, dot));
  }
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Statement::take_any(std::initializer_list<std::string_view> choices) {
  int index = 0;
  for (std::string_view choice : choices) {
    if (take(choice)) return index;
    ++index;
  }
  return -1;
}

int Statement::take_one(std::initializer_list<std::string_view> choices) {
  const int index = take_any(choices);
  check(index >= 0);
  return index;
}

Type Statement::take_type() {
  for (std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  check(false);
  return {};
}

std::optional<Type> Statement::peek_type() const {
  for (std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier)) return type;
  }
  return std::nullopt;
}

const Argument& Statement::peek_argument() const {
  check(has_argument());
  return arguments[next_argument_];
}

const Argument& Statement::take_argument() {
  const Argument& argument = peek_argument();
  ++next_argument_;
  return argument;
}

uint32_t Statement::destination(const Argument& argument) const {
  if (argument.kind == Argument::kDiscard) return 0;
  check(argument.kind == Argument::kValue && argument.operand.bank == Bank::kRegister &&
        !argument.in_brackets && argument.number == 0);
  return argument.operand.index;
}

uint32_t Statement::predicate_destination(const Argument& argument) const {
  if (argument.kind == Argument::kDiscard) return kDiscardPredicate;
  check(argument.kind == Argument::kPredicate && argument.predicate.invert == 0);
  return argument.predicate.index;
}

Operand Statement::source(const Argument& argument, Type type) {
  check(!argument.in_brackets);
  if (argument.kind == Argument::kValue) {
    check(argument.number == 0);
    return argument.operand;
  }
  check(argument.kind == Argument::kInteger || argument.kind == Argument::kReal);
  check(!type.is_float() || type.bits > 16);
  return constant(argument.literal_as(type));
}

Predicate Statement::predicate(const Argument& argument) const {
  if (argument.kind == Argument::kInteger) return {0, argument.number ? kAllLanes : 0};
  check(argument.kind == Argument::kPredicate);
  return argument.predicate;
}

void Statement::take_operands(int sources) {
  instruction.out[0] = destination(take_argument());
  for (int i = 0; i < sources; ++i) instruction.in[i] = source(take_argument(), instruction.type);
}

void Statement::take_destination_and_predicate() {
  const Argument& argument = take_argument();
  const bool is_pair = argument.kind == Argument::kPair;
  instruction.out[0] = destination(is_pair ? argument.items[0] : argument);
  if (is_pair) instruction.predicate_out[0] = predicate_destination(argument.items[1]);
}

void Statement::check(bool is_supported) const {
  if (!is_supported) reject(instruction.line, "unsupported form of " + std::string(mnemonic_));
}

void Statement::finish() const {
  check(modifiers_.empty() && !has_argument());
  check(instruction.run != nullptr || instruction.flow != Flow::kNext);
}

}  // namespace reprise::sim
