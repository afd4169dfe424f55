#include "backends/cuda/foreign_check.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "backends/cuda/ptx_accesses.h"
#include "backends/cuda/ptx_coverage.h"
#include "graph/limits.h"
#include "graph/plain_names.h"

namespace reprise::cuda {
namespace {

// A parameter's type, as the name of a C++ kernel spells it.
struct Spelling {
  bool is_pointer = false;
  bool is_const = false;
  // Unless it is some other type. Signs do not count.
  std::optional<Type> number;
};

Spelling read_spelling(absl::string_view text) {
  constexpr std::pair<const char*, Type> kNumbers[] = {
      {"bool", Type::kI8},           {"char", Type::kI8},   {"short", Type::kI16},
      {"int", Type::kI32},           {"long", Type::kI64},  {"long long", Type::kI64},
      {"__half", Type::kF16},        {"float", Type::kF32}, {"double", Type::kF64},
      {"__nv_bfloat16", Type::kBF16}};
  const std::string plain =
      absl::StrReplaceAll(text, {{"unsigned ", ""}, {"signed ", ""}, {" volatile", ""}});
  text = plain;
  Spelling spelling{absl::ConsumeSuffix(&text, "*"), absl::ConsumeSuffix(&text, " const")};
  for (const auto& [name, type] : kNumbers) {
    if (text == name) spelling.number = type;
  }
  return spelling;
}

// Gives nothing for a C name, or for parameters that commas alone do not separate.
std::vector<Spelling> spellings_in(const std::string& name, size_t count) {
  const std::string plain = demangled(name);
  absl::string_view list = plain;
  if (!absl::ConsumeSuffix(&list, ")")) return {};
  list.remove_prefix(list.rfind('(') + 1);
  std::vector<Spelling> spellings;
  for (const absl::string_view text : absl::StrSplit(list, ", "))
    spellings.push_back(read_spelling(text));
  return spellings.size() == count && list.find(')') == list.npos ? spellings
                                                                  : std::vector<Spelling>();
}

const char* declared_as(const ForeignParam& param) {
  return param.is_pointer() ? "a buffer" : name_of(param.type);
}

// Returns whether it settles the type of a buffer's elements.
bool check_spelling(const ForeignSource& source, size_t index, const Spelling& spelling) {
  const ForeignParam& param = source.params[index];
  if (!spelling.is_pointer) {
    if (spelling.number &&
        (param.is_pointer() || is_float(*spelling.number) != is_float(param.type))) {
      refuse_parameter(source, index, is_float(*spelling.number) ? "a float" : "an integer",
                       " but is declared as ", declared_as(param));
    }
    return false;
  }
  if (spelling.is_const && param.kind == ForeignKind::kOut) {
    refuse_parameter(source, index, "never written but is declared as an output");
  }
  // Bytes stand for any memory.
  if (!param.is_pointer() || !spelling.number || size_of(*spelling.number) == 1) return false;
  Evidence evidence;
  evidence.add_number(is_float(*spelling.number), size_of(*spelling.number));
  evidence.check(source, index);
  return true;
}

void check_value(const ForeignSource& source, size_t index, ptx::ValueType type,
                 const ptx::ParameterUses& uses) {
  const ForeignParam& param = source.params[index];
  const auto refuse = [&](const auto&... what) {
    refuse_parameter(source, index, what..., " but is declared as ", declared_as(param));
  };
  const bool is_declared_float = !param.is_pointer() && is_float(param.type);
  const bool shows_integer = type.is_integer() || uses.is_integer || uses.is_compared;
  if (!is_declared_float && (type.kind == 'f' || (uses.is_float && !shows_integer))) {
    refuse("f", 8 * type.bytes);
  }
  // A pointer that may be null is passed as the number 0.
  if (!param.is_pointer() && uses.is_global_address && !uses.is_tested_for_null)
    refuse("a pointer");
  if (is_declared_float && !is_16_bit_float(param.type) && type.kind != 'f' && shows_integer &&
      !uses.is_float) {
    refuse("an integer");
  }
  if (param.is_pointer() && (uses.is_integer || uses.is_compared) && !uses.may_be_address) {
    refuse("used only as an integer");
  }
}

Finding finding_of(const ptx::ParameterUses& uses) {
  Finding finding;
  if (!uses.may_ask_if_aligned) {
    finding.alignment = std::min<uint32_t>(uses.widest_access, limits::kAlignment);
  }
  finding.needs_address = uses.widest_access > 0 && !uses.may_ask_if_null ? 1 : 0;
  finding.is_only_read = uses.may_be_written ? 0 : 1;
  return finding;
}

}  // namespace

std::vector<Finding> check_foreign_code(const ForeignSource& source, const std::string& symbol,
                                        const ptx::Module& module) {
  const std::vector<ForeignParam>& params = source.params;
  const std::vector<ForeignGroup> groups = source.groups();
  const std::vector<Spelling> spellings = spellings_in(symbol, groups.size());
  std::vector<bool> is_typed(params.size());
  for (size_t k = 0; k < spellings.size(); ++k) {
    if (groups[k].is_struct) continue;
    is_typed[groups[k].first] = check_spelling(source, groups[k].first, spellings[k]);
  }

  std::vector<Finding> findings(params.size());
  const auto found = module.functions.find(symbol);
  if (found == module.functions.end() || found->second.parameters.size() != groups.size()) {
    return findings;
  }
  const ptx::Function& kernel = found->second;
  // The driver will refuse the size of such a parameter, which is the better message.
  for (size_t k = 0; k < groups.size(); ++k) {
    if (kernel.parameters[k].bytes != groups[k].bytes) return findings;
  }
  const std::vector<ptx::ParameterUses> uses = ptx::find_uses(module, kernel, source);
  for (size_t k = 0; k < groups.size(); ++k) {
    const ptx::ValueType type = kernel.parameters[k].type;
    for (size_t i = groups[k].first; i < groups[k].end(); ++i) {
      if (!groups[k].is_struct && type.bytes != 0) check_value(source, i, type, uses[i]);
      if (!params[i].is_pointer()) continue;
      Evidence evidence = uses[i].evidence;
      if (is_typed[i]) evidence.add_number(is_float(params[i].type), size_of(params[i].type));
      evidence.check(source, i);
      findings[i] = finding_of(uses[i]);
      const bool may_be_covered =
          params[i].kind == ForeignKind::kOut && !uses[i].may_be_read && source.structs.empty();
      findings[i].is_covered = may_be_covered && ptx::stores_own_element(kernel, params, i) ? 1 : 0;
    }
  }
  return findings;
}

}  // namespace reprise::cuda
