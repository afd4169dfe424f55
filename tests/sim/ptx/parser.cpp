#include "ptx/parser.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "ptx/lexer.h"
#include "ptx/statement.h"
#include "ptx/symbols.h"
#include "ptx/system_calls.h"

namespace reprise::sim {
namespace {

constexpr int kNewestVersion = 90;
constexpr uint32_t kMaxStaticShared = 48 << 10;
constexpr uint32_t kMaxFrameBytes = 1 << 30;
constexpr uint64_t kMaxVariableBytes = 1 << 30;
// Room for recursion, beyond one frame for each function.
constexpr uint32_t kSpareStack = 4096;

struct Declaration {
  std::string_view name;
  Type type;
  uint64_t alignment = 0;
  uint64_t size = 0;  // Zero for `name[]`.
};

// A use of a label, which is looked up from the innermost enclosing braces outwards.
struct LabelUse {
  std::string_view name;
  std::vector<int> scopes;
  uint32_t line;
};

class Parser {
 public:
  Parser(std::string_view text, AddressSpace& memory, int device, Program& program)
      : lexer_(text),
        memory_(memory),
        device_(device),
        program_(program),
        constants_(program.constants) {}

  void parse_module() {
    parse_header();
    while (!lexer_.at_end()) parse_top_level();
    for (Function& function : program_.functions) {
      if (function.is_kernel) link(function);
    }
  }

 private:
  void parse_header() {
    lexer_.expect(".version");
    const Argument version = parse_literal(lexer_);
    const double number = std::bit_cast<double>(version.literal_as({Type::kFloat, 64}));
    if (!(number >= 1 && number * 10 < kNewestVersion + 0.5)) {
      refuse(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver");
    }
    program_.version = static_cast<int>(number * 10 + 0.5);  // NOLINT(*-incorrect-roundings)
    lexer_.expect(".target");
    const std::string_view target = lexer_.next();
    if (!target.starts_with("sm_")) lexer_.fail("unknown target");
    program_.target = Lexer(target.substr(3, target.find_first_of("af") - 3)).integer();
    if (lexer_.accept(",")) lexer_.expect("debug");
    lexer_.expect(".address_size");
    lexer_.expect("64");
  }

  void parse_top_level() {
    if (lexer_.peek() == ".file") return lexer_.skip_line();
    if (lexer_.accept(".section")) return lexer_.skip_past("}");
    if (lexer_.accept(".pragma")) return lexer_.skip_past(";");
    const bool is_extern = lexer_.accept(".extern");
    if (!lexer_.accept(".visible")) lexer_.accept(".weak");
    if (lexer_.accept(".entry")) return parse_function(true, is_extern);
    if (lexer_.accept(".func")) return parse_function(false, is_extern);
    if (lexer_.accept(".shared")) return parse_shared();
    if (!is_extern && (lexer_.accept(".global") || lexer_.accept(".const"))) return parse_global();
    lexer_.fail("unsupported declaration at '" + std::string(lexer_.peek()) + "'");
  }

  Type parse_type() {
    const std::string_view token = lexer_.next();
    const auto type = token.starts_with('.') ? type_named(token.substr(1)) : std::nullopt;
    if (!type) lexer_.fail("unsupported type '" + std::string(token) + "'");
    return *type;
  }

  Declaration parse_declaration() {
    Declaration declaration;
    if (lexer_.accept(".align")) declaration.alignment = lexer_.integer();
    declaration.type = parse_type();
    // Attributes of what a pointer parameter points to.
    while (lexer_.peek().starts_with('.')) {
      if (lexer_.next().ends_with(".align")) lexer_.integer();
    }
    declaration.name = lexer_.next();
    declaration.size = declaration.type.bytes();
    declaration.alignment = std::max(declaration.alignment, declaration.size);
    while (lexer_.accept("[")) {
      declaration.size *= lexer_.peek() == "]" ? 0 : std::min(lexer_.integer(), kMaxVariableBytes);
      if (declaration.size >= kMaxVariableBytes) lexer_.fail("variable too large");
      lexer_.expect("]");
    }
    if (!std::has_single_bit(declaration.alignment) || declaration.alignment > 256) {
      lexer_.fail("unsupported alignment");
    }
    return declaration;
  }

  void parse_shared() {
    const Declaration declaration = parse_declaration();
    if (declaration.size > kMaxStaticShared) lexer_.fail("too much static shared memory");
    uint64_t index = kDynamicShared;
    if (declaration.size > 0) {
      index = program_.shared_sizes.size();
      program_.shared_sizes.push_back(declaration.size);
    }
    symbols_.define(
        declaration.name,
        {.kind = Argument::kVariable, .number = index << kSharedShift, .space = Space::kShared});
    lexer_.expect(";");
  }

  // A literal, `name`, `generic(name)`, either plus an offset, or `mask(value)`.
  uint64_t parse_initial_value(Type type) {
    if (at_literal(lexer_)) {
      const uint64_t value = parse_literal(lexer_).literal_as(type);
      if (value == 0 || !lexer_.accept("(")) return value;
      const uint64_t masked = parse_initial_address() & value;
      lexer_.expect(")");
      return masked >> std::countr_zero(value);
    }
    return parse_initial_address();
  }

  uint64_t parse_initial_address() {
    const bool is_generic = lexer_.accept("generic");
    if (is_generic) lexer_.expect("(");
    const Argument* symbol = symbols_.find_global(lexer_.next());
    if (!symbol) lexer_.fail("unknown name in an initialiser");
    if (symbol->space == Space::kGeneric) address_taken_.insert(symbol->number - kFunctionBase);
    if (is_generic) lexer_.expect(")");
    return symbol->number + (lexer_.accept("+") ? lexer_.integer() : 0);
  }

  void parse_global() {
    const Declaration declaration = parse_declaration();
    const std::string name(declaration.name);
    if (declaration.size == 0 || program_.variables.contains(name)) {
      lexer_.fail("variable '" + name + "' is repeated or has no size");
    }
    const Allocation& storage =
        memory_.allocate(declaration.size, MemoryKind::kModuleVariable, device_);
    program_.variables[name] = {storage.base, storage.size};
    symbols_.define(declaration.name,
                    {.kind = Argument::kVariable, .number = storage.base, .space = Space::kGlobal});
    std::memset(storage.data, 0, storage.size);
    if (lexer_.accept("=")) {
      const bool is_list = lexer_.accept("{");
      uint64_t offset = 0;
      do {
        if (offset == storage.size) lexer_.fail("too many initial values");
        const uint64_t value = parse_initial_value(declaration.type);
        std::memcpy(storage.data + offset, &value, declaration.type.bytes());
        offset += declaration.type.bytes();
      } while (is_list && lexer_.accept(","));
      if (is_list) lexer_.expect("}");
    }
    lexer_.expect(";");
  }

  // Parses a variable of the frame, or a kernel parameter, and gives it a place.
  Slot parse_slot(Function& function, Space space) {
    const Declaration declaration = parse_declaration();
    const bool is_local = space == Space::kLocal;
    uint32_t& used = is_local ? function.frame_bytes : function.parameter_bytes;
    const Slot slot{
        static_cast<uint32_t>((used + declaration.alignment - 1) & (0 - declaration.alignment)),
        static_cast<uint32_t>(declaration.size)};
    used = slot.offset + slot.size;
    if (used > kMaxFrameBytes) lexer_.fail("too much local or parameter memory");
    symbols_.define(declaration.name, {.kind = Argument::kVariable,
                                       .operand = {is_local ? Bank::kFrame : Bank::kConstant},
                                       .number = slot.offset,
                                       .space = space,
                                       .size = slot.size});
    return slot;
  }

  std::vector<Slot> parse_parameters(Function& function) {
    std::vector<Slot> slots;
    if (!lexer_.accept("(")) return slots;
    while (!lexer_.accept(")")) {
      if (!slots.empty()) lexer_.expect(",");
      lexer_.expect(".param");
      slots.push_back(
          parse_slot(function, function.is_kernel ? Space::kKernelParameter : Space::kLocal));
    }
    return slots;
  }

  std::array<uint32_t, 3> parse_extents() {
    std::array<uint32_t, 3> extents{1, 1, 1};
    for (uint32_t& extent : extents) {
      extent = lexer_.integer();
      if (!lexer_.accept(",")) break;
    }
    return extents;
  }

  void parse_cluster_attribute(std::string_view name, Function& function) {
    if (program_.target < 90 || program_.version < 78 || !function.is_kernel) {
      lexer_.fail(std::string(name) + " needs a kernel, sm_90 and PTX 7.8");
    }
    if (name == ".explicitcluster") function.needs_cluster = true;
    if (name == ".reqnctapercluster") function.required_cluster = parse_extents();
    if (name == ".maxclusterrank") function.max_cluster_blocks = lexer_.integer();
    if (function.required_cluster[0] != 0 && function.max_cluster_blocks != UINT32_MAX) {
      lexer_.fail(".reqnctapercluster conflicts with .maxclusterrank");
    }
  }

  void parse_attributes(Function& function) {
    while (lexer_.peek().starts_with('.')) {
      const std::string_view name = lexer_.next();
      if (name == ".maxntid" || name == ".reqntid") {
        const std::array<uint32_t, 3> block = parse_extents();
        function.max_threads = std::min(function.max_threads, block[0] * block[1] * block[2]);
        if (name == ".reqntid") function.required_block = block;
      } else if (name == ".explicitcluster" || name == ".reqnctapercluster" ||
                 name == ".maxclusterrank") {
        parse_cluster_attribute(name, function);
      } else if (name == ".minnctapersm" || name == ".maxnreg") {
        lexer_.integer();
      } else if (name != ".noreturn") {
        lexer_.fail("unsupported attribute " + std::string(name));
      }
    }
  }

  // The index of a function, which may be declared before it is defined.
  size_t function_index(std::string_view name) {
    if (!symbols_.find_global(name)) {
      symbols_.define_global(
          name, {.kind = Argument::kVariable, .number = kFunctionBase + program_.functions.size()});
      program_.functions.emplace_back();
    }
    const size_t index = symbols_.find_global(name)->number - kFunctionBase;
    if (index >= program_.functions.size() || !program_.functions[index].code.empty()) {
      lexer_.fail("'" + std::string(name) + "' is defined twice");
    }
    return index;
  }

  void parse_function(bool is_kernel, bool is_extern) {
    Function function{.is_kernel = is_kernel};
    symbols_.open_scope();
    function.results = parse_parameters(function);
    const std::string_view name = lexer_.next();
    function.name = name;
    const size_t index = function_index(name);
    function.parameters = parse_parameters(function);
    if (function.parameter_bytes > (program_.version >= 81 ? kMaxParameterBytes : 4352)) {
      lexer_.fail("the parameters of " + function.name + " are too large");
    }
    parse_attributes(function);
    if (!lexer_.accept(";")) {
      parse_body(function);
    } else if (is_extern) {
      define_system_call(function);
    }
    symbols_.close_scope();
    program_.functions[index] = std::move(function);
  }

  void parse_body(Function& function) {
    labels_.clear();
    branches_.clear();
    tables_.clear();
    do {
      if (lexer_.accept("{")) {
        symbols_.open_scope();
        open_scopes_.push_back(scope_count_++);
      } else if (open_scopes_.empty()) {
        lexer_.expect("{");
      } else if (lexer_.accept("}")) {
        symbols_.close_scope();
        open_scopes_.pop_back();
      } else {
        parse_line(function);
      }
    } while (!open_scopes_.empty());
    function.code.push_back({.flow = Flow::kReturn, .line = lexer_.line()});

    for (const auto& [index, use] : branches_) function.code[index].target = resolve(use);
    for (const std::vector<LabelUse>& table : tables_) {
      std::vector<uint32_t>& targets = function.branch_tables.emplace_back();
      for (const LabelUse& use : table) targets.push_back(resolve(use));
    }
  }

  LabelUse parse_label_use() { return {lexer_.next(), open_scopes_, lexer_.line()}; }

  uint32_t resolve(const LabelUse& use) const {
    for (auto scope = use.scopes.rbegin(); scope != use.scopes.rend(); ++scope) {
      if (auto found = labels_.find({*scope, use.name}); found != labels_.end()) {
        return found->second;
      }
    }
    reject(use.line, "unknown label " + std::string(use.name));
  }

  void parse_registers() {
    const Type type = parse_type();
    do {
      const std::string_view name = lexer_.next();
      std::optional<uint64_t> count;
      if (lexer_.accept("<")) {
        count = lexer_.integer();
        lexer_.expect(">");
      }
      symbols_.declare_registers(name, type, count);
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_label(std::string_view name, const Function& function) {
    if (lexer_.accept(".callprototype")) return lexer_.skip_past(";");
    if (!lexer_.accept(".branchtargets")) {
      labels_[{open_scopes_.back(), name}] = function.code.size();
      return;
    }
    symbols_.define(name, {.kind = Argument::kInteger, .number = tables_.size()});
    tables_.emplace_back();
    do {
      tables_.back().push_back(parse_label_use());
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_line(Function& function) {
    if (lexer_.peek() == ".loc") return lexer_.skip_line();
    if (lexer_.accept(".pragma")) return lexer_.skip_past(";");
    if (lexer_.accept(".reg")) return parse_registers();
    if (lexer_.accept(".shared")) return parse_shared();
    if (lexer_.accept(".local") || lexer_.accept(".param")) {
      parse_slot(function, Space::kLocal);
      return lexer_.expect(";");
    }
    std::optional<Argument> guard;
    if (lexer_.accept("@")) guard = symbols_.parse_argument(lexer_, function);
    const uint32_t line = lexer_.line();
    const std::string_view word = lexer_.next();
    if (lexer_.accept(":")) return parse_label(word, function);

    Statement statement(word, line, program_.target, function.is_kernel, constants_);
    if (guard) statement.instruction.guard = statement.predicate(*guard);
    if (statement.opcode == "bra") {
      branches_.emplace_back(function.code.size(), parse_label_use());
    } else if (statement.opcode == "call") {
      parse_call(statement, function);
    } else if (lexer_.peek() != ";") {
      do {
        statement.arguments.push_back(symbols_.parse_argument(lexer_, function));
      } while (lexer_.accept(","));
    }
    lexer_.expect(";");
    statement.check(decode_flow(statement) || decode_move(statement) || decode_memory(statement) ||
                    decode_matrix(statement) || decode_half(statement) ||
                    decode_comparison(statement) || decode_conversion(statement) ||
                    decode_collective(statement) || decode_float(statement) ||
                    decode_integer(statement) || decode_bitwise(statement));
    statement.finish();
    function.code.push_back(statement.instruction);
  }

  std::vector<Slot> parse_call_slots(const Statement& statement, Function& function) {
    std::vector<Slot> slots;
    for (const Argument& item : symbols_.parse_argument(lexer_, function).items) {
      statement.check(item.kind == Argument::kVariable && item.space == Space::kLocal &&
                      item.number + item.size <= function.frame_bytes);
      slots.push_back({static_cast<uint32_t>(item.number), item.size});
    }
    return slots;
  }

  void parse_call(Statement& statement, Function& function) {
    Call call;
    if (lexer_.peek() == "(") {
      call.results = parse_call_slots(statement, function);
      lexer_.expect(",");
    }
    const Argument callee = symbols_.parse_argument(lexer_, function);
    statement.instruction.address = callee.kind == Argument::kVariable
                                        ? statement.constant(callee.number)
                                        : statement.source(callee, {});
    while (lexer_.accept(",")) {
      if (lexer_.peek() == "(") {
        call.arguments = parse_call_slots(statement, function);
      } else {
        lexer_.next();  // The prototype; sizes are checked when the call is made.
      }
    }
    statement.instruction.target = function.calls.size();
    function.calls.push_back(std::move(call));
  }

  bool decode_flow(Statement& s) const {
    Instruction& instruction = s.instruction;
    if (s.opcode == "bra") {
      instruction.flow = Flow::kBranch;
    } else if (s.opcode == "call") {
      instruction.flow = Flow::kCall;
    } else if (s.opcode == "ret") {
      instruction.flow = Flow::kReturn;
    } else if (s.opcode == "exit") {
      instruction.flow = Flow::kExit;
    } else if (s.opcode == "trap") {
      instruction.run = [](Warp&, const Instruction&, Mask) {
        violate(CUDA_ERROR_LAUNCH_FAILED, "trap");
      };
    } else if (s.opcode == "brx" && s.take("idx")) {
      instruction.flow = Flow::kIndexedBranch;
      instruction.in[0] = s.source(s.take_argument(), {});
      instruction.target = s.take_argument().number;
      s.check(instruction.target < tables_.size());
    } else {
      return false;
    }
    s.take("uni");
    return true;
  }

  // Totals the stack and shared memory of everything that a kernel can call.
  void link(Function& kernel) {
    std::set<uint32_t> reached = kernel.callees;
    if (!kernel.calls.empty()) reached.insert(address_taken_.begin(), address_taken_.end());
    std::vector<uint32_t> unvisited(reached.begin(), reached.end());
    kernel.stack_bytes = kernel.frame_bytes + (kernel.calls.empty() ? 0 : kSpareStack);
    while (!unvisited.empty()) {
      const Function& callee = program_.functions.at(unvisited.back());
      unvisited.pop_back();
      if (callee.code.empty()) lexer_.fail("unresolved function " + callee.name);
      kernel.stack_bytes += callee.frame_bytes + kFrameAlignment;
      kernel.updates_nodes |= callee.updates_nodes;
      kernel.sets_conditions |= callee.sets_conditions;
      kernel.shared_variables.insert(callee.shared_variables.begin(),
                                     callee.shared_variables.end());
      for (uint32_t next : callee.callees) {
        if (reached.insert(next).second) unvisited.push_back(next);
      }
    }
    for (uint32_t index : kernel.shared_variables) {
      kernel.shared_bytes += program_.shared_sizes[index];
    }
    if (kernel.shared_bytes > kMaxStaticShared) {
      lexer_.fail(kernel.name + " uses too much static shared memory");
    }
  }

  Lexer lexer_;
  AddressSpace& memory_;
  int device_;
  Program& program_;
  ConstantPool constants_;
  Symbols symbols_;
  std::set<uint32_t> address_taken_;

  std::vector<int> open_scopes_;
  int scope_count_ = 0;
  std::map<std::pair<int, std::string_view>, uint32_t> labels_;
  std::vector<std::pair<uint32_t, LabelUse>> branches_;
  std::vector<std::vector<LabelUse>> tables_;
};

}  // namespace

Program parse_ptx(std::string_view text, AddressSpace& memory, int device) {
  Program program;
  try {
    Parser(text, memory, device, program).parse_module();
  } catch (const Error&) {
    for (const auto& [name, variable] : program.variables) memory.release(variable.address);
    throw;
  }
  return program;
}

}  // namespace reprise::sim
