#include "backends/cuda/ptx_accesses.h"

#include <bitset>

#include "graph/limits.h"

namespace reprise::cuda::ptx {
namespace {

// The parameters that a register may be derived from, and then any other address.
using Origins = std::bitset<limits::kForeignParams + 1>;
constexpr size_t kOtherOrigin = limits::kForeignParams;
constexpr int kMostMoves = 4;

// Whether the result is an address within the same buffer, if that operand is one.
bool carries_address(const Instruction& instruction, size_t operand) {
  if (instruction.opcode == "mad") return operand == 3;
  return is_one_of(instruction.opcode, {"add", "and", "cvta", "mov", "or", "selp", "sub"});
}

// The low half of an address leads nowhere by itself.
bool is_narrowing(const Instruction& instruction) {
  const ValueType result = instruction.result_type();
  return instruction.opcode == "cvt" && result.is_integer() && result.bytes < 8;
}

bool is_move(const Instruction& instruction) {
  return instruction.opcode == "mov" && instruction.operands.size() == 2 &&
         !instruction.operands[0].word().empty() && !instruction.operands[1].word().empty();
}

// Registers and accesses need not have the type of their contents, but arithmetic has. What code
// does to the bits of a float is no arithmetic here.
bool is_arithmetic(const Instruction& instruction, ValueType type) {
  if (type.kind == 'f') {
    return is_one_of(instruction.opcode,
                     {"abs", "add", "cos", "cvt", "div",   "ex2",  "fma", "lg2",  "mad", "max",
                      "min", "mul", "neg", "rcp", "rsqrt", "setp", "sin", "sqrt", "sub", "tanh"});
  }
  const bool is_to_float = instruction.opcode == "cvt" && instruction.result_type().kind == 'f';
  return type.is_integer() &&
         (is_to_float || is_one_of(instruction.opcode, {"add", "div", "mad", "mul", "rem", "sub"}));
}

// Calls `visit` with the instructions that read a result of `at`, also after it was moved.
void for_each_reader(const Function& function, size_t at, const auto& visit, int moves = 0) {
  for (const Word result : function.body[at].operands[0].words) {
    for (const size_t place : function.readers(result, at)) {
      if (!is_move(function.body[place])) {
        visit(function.body[place]);
      } else if (moves < kMostMoves) {
        for_each_reader(function, place, visit, moves + 1);
      }
    }
  }
}

// The instruction that computed what `at` reads, before any moves.
std::optional<size_t> producer(const Function& function, Word name, size_t at) {
  std::optional<size_t> place = function.definition(name, at);
  for (int moves = 0; place && moves < kMostMoves && is_move(function.body[*place]); ++moves) {
    place = function.definition(function.body[*place].operands[1].word(), *place);
  }
  return place;
}

// The factor of an address that is a sum of something and a scaled index, or 0.
int64_t stride_of(const Function& function, Word address, size_t at) {
  const auto factor = [&](std::optional<size_t> place) -> int64_t {
    if (!place || function.body[*place].operands.size() < 3) return 0;
    const Instruction& scale = function.body[*place];
    const int64_t number = integer_of(scale.operands[2].word()).value_or(0);
    if (scale.opcode == "shl") return number > 0 && number < 8 ? 1 << number : 0;
    return is_one_of(scale.opcode, {"mad", "mul"}) ? number : 0;
  };
  const std::optional<size_t> sum = producer(function, address, at);
  if (!sum || function.body[*sum].opcode != "add") return factor(sum);
  int64_t stride = 0;
  for (const Operand& term : std::span(function.body[*sum].operands).subspan(1)) {
    stride = std::max(stride, factor(producer(function, term.word(), *sum)));
  }
  return stride;
}

// Whether the store follows a load from the same address.
bool is_update(const Function& function, size_t at) {
  constexpr size_t kMostDistance = 256;
  const std::vector<Word>& address = function.body[at].operands[0].words;
  if (address.empty()) return false;
  const size_t first = std::max(function.block_starts[at], at - std::min(at, kMostDistance));
  for (size_t place = at; place-- > first;) {
    const Instruction& earlier = function.body[place];
    if (earlier.has_result() && std::ranges::count(earlier.operands[0].words, address[0]) > 0)
      break;
    if (earlier.opcode == "ld" && earlier.predicate.empty() && earlier.operands.size() > 1 &&
        earlier.operands[1].words == address) {
      return true;
    }
  }
  return false;
}

// A register has all the origins that it has anywhere, so reusing one only makes less certain.
class UseFinder {
 public:
  UseFinder(const Module& module, const Function& kernel, const ForeignSource& source)
      : module_(module),
        kernel_(kernel),
        source_(source),
        params_(source.params),
        found_(params_.size()) {}

  std::vector<ParameterUses> run() && {
    for (size_t k = 0; k < groups_.size(); ++k) {
      const Parameter& parameter = kernel_.parameters[k];
      if (groups_[k].is_struct || (parameter.type.bytes == 0 && groups_[k].bytes == 8)) {
        follow_struct(k, parameter.name);
      } else if (parameter.type.bytes == 8) {
        add({&kernel_, parameter.name}, Origins().set(groups_[k].first));
      }
    }
    for (size_t i = 0; i < params_.size(); ++i) {
      read_only_[i] = params_[i].is_read_only();
      widths_[i] = params_[i].kind == ForeignKind::kWidth;
    }
    reach(kernel_);
    for (size_t i = 0; i < reached_.size(); ++i) connect(*reached_[i]);
    while (!changed_.empty()) {
      const Name name = changed_.back();
      changed_.pop_back();
      for (const Name& next : flows_[name]) add(next, origins_[name]);
    }
    for (const Function* function : reached_) {
      for (size_t at = 0; at < function->body.size(); ++at) note(*function, at);
    }
    for (size_t k = 0; k < groups_.size(); ++k) {
      if (!groups_[k].is_struct) note_value(kernel_.parameters[k].name, found_[groups_[k].first]);
    }
    return std::move(found_);
  }

 private:
  // A register or a parameter.
  using Name = std::pair<const Function*, Word>;

  void reach(const Function& function) {
    if (is_reached_.insert(&function).second) reached_.push_back(&function);
  }

  void add(const Name& name, Origins more) {
    Origins& known = origins_[name];
    if ((more & ~known).any()) changed_.push_back(name);
    known |= more;
  }

  static void lose_sight(ParameterUses& uses) {
    uses.may_be_read = uses.may_be_written = uses.evidence.may_be_assigned = true;
    uses.may_ask_if_null = uses.may_ask_if_aligned = true;
  }

  // `address` is the struct's name, or a register that holds nothing else.
  void follow_struct(size_t group, Word address) {
    const auto reads = kernel_.reads.find(address);
    if (reads == kernel_.reads.end()) return;
    for (const size_t at : reads->second) {
      const Instruction& reader = kernel_.body[at];
      if (reader.opcode == "ld" && reader.has("param") && reader.operands.size() == 2 &&
          reader.has_result()) {
        load_members(group, at);
      } else if (is_move(reader) && address == kernel_.parameters[group].name &&
                 reader.has_result() && reader.operands[0].word() != address &&
                 kernel_.writes.at(reader.operands[0].word()).size() == 1) {
        follow_struct(group, reader.operands[0].word());
      } else {
        for (size_t i = groups_[group].first; i < groups_[group].end(); ++i) lose_sight(found_[i]);
      }
    }
  }

  void load_members(size_t group, size_t at) {
    const Instruction& load = kernel_.body[at];
    const std::vector<Word>& address = load.operands[1].words;
    // An unknown type is taken for the widest.
    const int64_t bytes = load.source_type().bytes != 0 ? load.source_type().bytes : 16;
    int64_t offset = address.size() > 1 ? integer_of(address[1]).value_or(0) : 0;
    offset = std::clamp<int64_t>(offset, 0, limits::kStructBytes);
    for (const Word result : load.operands[0].words) {
      bool is_member = false;
      for (size_t i = groups_[group].first; i < groups_[group].end(); ++i) {
        const int64_t start = params_[i].offset;
        if (start == offset && params_[i].bytes() == 8 && bytes == 8) {
          is_member = true;
          add({&kernel_, result}, Origins().set(i));
        } else if (start < offset + bytes && offset < start + params_[i].bytes()) {
          lose_sight(found_[i]);
        }
      }
      for (const size_t reader : kernel_.readers(result, at)) {
        if (is_member || kernel_.body[reader].opcode != "cvta") continue;
        fail(RP_ERROR_TYPE, "parameter ", group, " of ", source_.name, " has a pointer at offset ",
             offset, ", where none is declared");
      }
      offset += bytes;
    }
  }

  void connect(const Function& function) {
    // What the next call is passed, by the name of the parameter that holds it.
    HashMap<Word, std::vector<Word>> passed;
    for (const Instruction& instruction : function.body) {
      const std::vector<Operand>& operands = instruction.operands;
      if (instruction.opcode == "call") {
        connect_call(function, instruction, std::exchange(passed, {}));
      } else if (instruction.opcode == "st" && instruction.has("param") && operands.size() == 2 &&
                 !operands[0].words.empty()) {
        std::ranges::copy(operands[1].words, std::back_inserter(passed[operands[0].words[0]]));
      } else if (instruction.has_result()) {
        for (const Word result : operands[0].words) connect_result(function, instruction, result);
      }
    }
  }

  void connect_result(const Function& function, const Instruction& instruction, Word result) {
    const bool is_parameter = instruction.opcode == "ld" && instruction.has("param");
    const bool is_scaled =
        is_one_of(instruction.opcode, {"cvt", "mad", "mul", "setp", "shl", "shr"});
    for (size_t i = 1; i < instruction.operands.size(); ++i) {
      const bool is_carried = is_parameter || carries_address(instruction, i);
      for (const Word source : instruction.operands[i].words) {
        if (is_carried) flows_[{&function, source}].emplace_back(&function, result);
        // Such as a variable, or what a call returned.
        const bool is_outside =
            source[0] != '%' && !integer_of(source) && !function.writes.contains(source) &&
            std::ranges::count(function.parameters, source, &Parameter::name) == 0;
        if ((is_carried ? is_outside : !is_scaled) && instruction.result_type().bytes == 8) {
          add({&function, result}, Origins().set(kOtherOrigin));
        }
      }
    }
  }

  void connect_call(const Function& caller, const Instruction& call,
                    HashMap<Word, std::vector<Word>> passed) {
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const auto callee = module_.functions.find(call.operands[i].word());
      if (callee == module_.functions.end()) continue;
      reach(callee->second);
      if (i + 1 == call.operands.size()) return;
      const std::vector<Word>& arguments = call.operands[i + 1].words;
      const std::vector<Parameter>& parameters = callee->second.parameters;
      for (size_t k = 0; k < std::min(arguments.size(), parameters.size()); ++k) {
        const Name parameter{&callee->second, parameters[k].name};
        flows_[{&caller, arguments[k]}].push_back(parameter);
        for (const Word value : passed[arguments[k]]) flows_[{&caller, value}].push_back(parameter);
      }
      return;
    }
  }

  void note(const Function& function, size_t at) {
    const Instruction& instruction = function.body[at];
    if (instruction.opcode == "ld" && instruction.has("param")) return;
    for (size_t k = instruction.has_result() ? 1 : 0; k < instruction.operands.size(); ++k) {
      const bool takes_low_bits = instruction.opcode == "and" || is_narrowing(instruction);
      const bool tests = takes_low_bits || instruction.opcode == "setp";
      if (carries_address(instruction, k) && !tests) continue;
      for (const Word word : instruction.operands[k].words) {
        const Origins origins = origins_[{&function, word}];
        for (size_t i = 0; origins.any() && i < params_.size(); ++i) {
          if (!origins[i]) continue;
          found_[i].may_ask_if_null |= instruction.opcode == "setp";
          found_[i].may_ask_if_aligned |= takes_low_bits;
          if (!tests) note_use(function, at, k, origins, i);
        }
      }
    }
  }

  void note_use(const Function& function, size_t at, size_t operand, Origins origins,
                size_t param) {
    const Instruction& instruction = function.body[at];
    ParameterUses& uses = found_[param];
    Evidence& evidence = uses.evidence;
    if (!instruction.operands[operand].is_address ||
        !is_one_of(instruction.opcode, {"atom", "ld", "ldu", "red", "st"})) {
      lose_sight(uses);
      uses.may_be_address |=
          !is_one_of(instruction.opcode, {"cvt", "div", "mad", "mul", "rem", "shl"});
      return;
    }
    if (instruction.has("shared") || instruction.has("local") || instruction.has("const")) return;
    uses.may_be_address = true;
    uses.is_global_address |= origins.count() == 1 && instruction.has("global");
    origins &= ~widths_;

    const bool is_store = instruction.opcode == "st";
    const bool is_load = instruction.opcode.starts_with("ld");
    uses.may_be_read |= !is_store;
    uses.may_be_written |= !is_load;
    evidence.is_written |= !is_load && (origins & ~read_only_).none();
    evidence.may_be_assigned |= instruction.has("exch") || (is_store && !is_update(function, at));
    if (origins.count() != 1 || !origins[param]) return;
    evidence.is_read |= !is_store;
    const int lanes = instruction.has("v8")   ? 8
                      : instruction.has("v4") ? 4
                      : instruction.has("v2") ? 2
                                              : 1;
    uses.widest_access = std::max(uses.widest_access, lanes * instruction.source_type().bytes);
    note_type(function, at, instruction.operands[operand].words[0], param);
  }

  // A compiler reads only the low half of an integer if that is all it needs, and moves neighbours
  // as one. So a narrow access counts only with its stride, and a wide one only with its
  // arithmetic.
  void note_type(const Function& function, size_t at, Word address, size_t param) {
    const Instruction& access = function.body[at];
    const ValueType type = access.source_type();
    const int64_t declared = size_of(params_[param].type);
    Evidence& evidence = found_[param].evidence;
    evidence.add_access(type.bytes);
    if (type.kind == 'f' ||
        (type.bytes < declared && stride_of(function, address, at) == type.bytes)) {
      evidence.add_size(type.bytes);
    }
    const auto note_arithmetic = [&](const Instruction& instruction, ValueType number,
                                     bool is_loaded) {
      if (!is_arithmetic(instruction, number)) return;
      if (number.kind == 'f') return evidence.add_number(true, number.bytes);
      // Math functions put the bits of their results together by integer arithmetic.
      evidence.holds_integers |= is_loaded;
      if (type.bytes > declared) evidence.add_size(type.bytes);
    };
    if (access.opcode.starts_with("ld") && access.has_result()) {
      for_each_reader(function, at, [&](const Instruction& reader) {
        note_arithmetic(reader, reader.source_type(), true);
      });
    } else if (access.opcode == "st" && access.operands.size() > 1) {
      for (const Word value : access.operands[1].words) {
        if (const std::optional<size_t> place = producer(function, value, at)) {
          note_arithmetic(function.body[*place], function.body[*place].result_type(), false);
        }
      }
    } else if (access.has("add")) {
      evidence.add_number(type.kind == 'f',
                          type.kind == 'f' || type.bytes > declared ? type.bytes : 0);
    }
  }

  void note_value(Word name, ParameterUses& uses) {
    const auto loads = kernel_.reads.find(name);
    if (loads == kernel_.reads.end()) return;
    for (const size_t at : loads->second) {
      if (kernel_.body[at].opcode != "ld" || !kernel_.body[at].has_result()) continue;
      for_each_reader(kernel_, at, [&](const Instruction& reader) {
        const ValueType type = reader.source_type();
        if (is_arithmetic(reader, type))
          (type.kind == 'f' ? uses.is_float : uses.is_integer) = true;
        if (reader.opcode != "setp" || type.kind == 'f') return;
        (reader.has("eq") || reader.has("ne") ? uses.is_tested_for_null : uses.is_compared) = true;
      });
    }
  }

  const Module& module_;
  const Function& kernel_;
  const ForeignSource& source_;
  const std::vector<ForeignParam>& params_;
  const std::vector<ForeignGroup> groups_ = source_.groups();
  Origins read_only_;
  Origins widths_;
  std::vector<const Function*> reached_;
  HashSet<const Function*> is_reached_;
  HashMap<Name, std::vector<Name>> flows_;
  HashMap<Name, Origins> origins_;
  std::vector<Name> changed_;
  std::vector<ParameterUses> found_;
};

}  // namespace

std::vector<ParameterUses> find_uses(const Module& module, const Function& kernel,
                                     const ForeignSource& source) {
  return UseFinder(module, kernel, source).run();
}

}  // namespace reprise::cuda::ptx
