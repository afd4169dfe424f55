#include "ptx/symbols.h"

#include <bit>
#include <cctype>
#include <charconv>

namespace reprise::sim {
namespace {

// In the order of `Special`.
constexpr std::string_view kSpecialNames[kSpecialCount] = {
    "%tid.x",       "%tid.y",       "%tid.z",
    "%ntid.x",      "%ntid.y",      "%ntid.z",
    "%ctaid.x",     "%ctaid.y",     "%ctaid.z",
    "%nctaid.x",    "%nctaid.y",    "%nctaid.z",
    "%laneid",      "%lanemask_eq", "%lanemask_lt",
    "%lanemask_le", "%lanemask_gt", "%lanemask_ge",
    "%warpid",      "%smid",        "%dynamic_smem_size",
    "%clock"};

Argument special(uint32_t index) {
  return {.kind = Argument::kValue, .operand = {Bank::kSpecial, index}};
}

}  // namespace

bool at_literal(const Lexer& lexer) {
  return !lexer.at_end() &&
         (lexer.peek() == "-" || std::isdigit(static_cast<unsigned char>(lexer.peek()[0])));
}

Argument parse_literal(Lexer& lexer) {
  const bool negative = lexer.accept("-");
  const std::string_view token = lexer.peek();
  const int prefix = token.size() > 2 && token[0] == '0' ? std::tolower(token[1]) : 0;
  Argument literal{.kind = Argument::kReal, .real_bits = 64};
  const char* end = nullptr;
  if (prefix == 'f' || prefix == 'd') {
    if (prefix == 'f') literal.real_bits = 32;
    end = std::from_chars(token.begin() + 2, token.end(), literal.number, 16).ptr;
  } else if (token.find('.') != token.npos) {
    double value = 0;
    end = std::from_chars(token.begin(), token.end(), value).ptr;
    literal.number = std::bit_cast<uint64_t>(value);
  } else {
    const uint64_t value = lexer.integer();
    return {.kind = Argument::kInteger, .number = negative ? 0 - value : value};
  }
  if (end != token.end()) lexer.fail("bad number '" + std::string(token) + "'");
  lexer.next();
  if (negative) literal.number ^= uint64_t{1} << (literal.real_bits - 1);
  return literal;
}

Symbols::Symbols() : scopes_(1) {
  for (uint32_t i = 0; i < kSpecialCount; ++i) define(kSpecialNames[i], special(i));
  define("%clock64", special(kClock));
  define("%globaltimer", special(kClock));
  // The address of a grid's barrier, which only a cooperative launch has.
  for (const char* half : {"%envreg1", "%envreg2"}) define(half, {.kind = Argument::kInteger});
  define("WARP_SZ", {.kind = Argument::kInteger, .number = kWarpSize});
  define("_", {.kind = Argument::kDiscard});
}

void Symbols::define(std::string_view name, const Argument& meaning) {
  scopes_.back().names[name] = meaning;
}

void Symbols::declare_registers(std::string_view name, Type type, std::optional<uint64_t> count) {
  scopes_.back().registers[name] = {type, count};
}

const Argument* Symbols::find_global(std::string_view name) const {
  const auto found = scopes_[0].names.find(name);
  return found == scopes_[0].names.end() ? nullptr : &found->second;
}

const Symbols::Registers* Symbols::Scope::declaration_of(std::string_view name) const {
  auto found = registers.find(name);
  if (found != registers.end() && !found->second.count) return &found->second;
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  uint64_t number = 0;
  if (std::from_chars(name.begin() + digits, name.end(), number).ec != std::errc()) return nullptr;
  found = registers.find(name.substr(0, digits));
  const bool in_range = found != registers.end() && number < found->second.count.value_or(0);
  return in_range ? &found->second : nullptr;
}

const Argument* Symbols::resolve(std::string_view name, Function& user) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (auto found = scope->names.find(name); found != scope->names.end()) return &found->second;
    const Registers* declaration = scope->declaration_of(name);
    if (!declaration) continue;
    Argument& meaning = scope->names[name];
    if (declaration->type.is_predicate()) {
      meaning = {.kind = Argument::kPredicate, .predicate = {user.predicate_count++}};
    } else {
      meaning = {.kind = Argument::kValue,
                 .operand = {Bank::kRegister, user.register_count++},
                 .register_bits = declaration->type.bits};
    }
    return &meaning;
  }
  return nullptr;
}

Argument Symbols::parse_term(Lexer& lexer, Function& user) {
  if (at_literal(lexer)) return parse_literal(lexer);
  const bool inverted = lexer.accept("!");
  const Argument* meaning = resolve(lexer.peek(), user);
  if (!meaning) lexer.fail("unknown name '" + std::string(lexer.peek()) + "'");
  lexer.next();
  Argument term = *meaning;
  if (inverted) term.predicate.invert = kAllLanes;
  if (term.kind == Argument::kVariable && term.space == Space::kShared) {
    user.shared_variables.insert(term.number >> kSharedShift);
  } else if (term.kind == Argument::kVariable && term.space == Space::kGeneric) {
    user.callees.insert(term.number - kFunctionBase);
  }
  if (lexer.accept("+") || lexer.peek() == "-") term.number += lexer.integer();
  return term;
}

Argument Symbols::parse_argument(Lexer& lexer, Function& user) {
  if (lexer.accept("[")) {
    Argument address = parse_term(lexer, user);
    address.in_brackets = true;
    lexer.expect("]");
    return address;
  }
  if (lexer.peek() == "{" || lexer.peek() == "(") {
    const std::string_view close = lexer.next() == "{" ? "}" : ")";
    Argument list{.kind = Argument::kList};
    while (!lexer.accept(close)) {
      if (!list.items.empty()) lexer.expect(",");
      list.items.push_back(parse_term(lexer, user));
    }
    return list;
  }
  Argument first = parse_term(lexer, user);
  if (!lexer.accept("|")) return first;
  return {.kind = Argument::kPair, .items = {first, parse_term(lexer, user)}};
}

}  // namespace reprise::sim
