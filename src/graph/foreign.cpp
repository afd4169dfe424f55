#include "graph/foreign.h"

#include <algorithm>
#include <bit>

#include <absl/strings/ascii.h>

#include "graph/error.h"
#include "graph/hash_map.h"
#include "graph/limits.h"

namespace reprise {
namespace {

void check_foreign_name(const std::string& name) {
  limits::check_name(name);
  if (name.empty() || std::ranges::any_of(name, absl::ascii_iscntrl)) {
    fail(RP_ERROR_ARGUMENT, "a name cannot be empty or hold control characters");
  }
}

bool is_alignment(uint32_t bytes) {
  return bytes == 0 || (std::has_single_bit(bytes) && bytes <= limits::kAlignment);
}

// What titles and groups() rely on.
void check_order(const ForeignSource& source) {
  const std::vector<ForeignParam>& params = source.params;
  if (params.size() > limits::kForeignParams) {
    fail(RP_ERROR_LIMIT, "a foreign kernel has at most ", limits::kForeignParams,
         " parameters, members and constants");
  }
  const auto constants = std::ranges::find_if(params, &ForeignParam::is_constant);
  if (!std::ranges::all_of(constants, params.end(), &ForeignParam::is_constant)) {
    fail(RP_ERROR_ARGUMENT, "constants come after all of a function's parameters");
  }
  HashSet<std::string_view> names;
  for (const ForeignParam& param : params) {
    if (param.is_constant() && param.name.empty()) {
      fail(RP_ERROR_ARGUMENT, "a constant needs the name of its variable");
    }
    if (param.name.size() > limits::kNameBytes / 2) {
      fail(RP_ERROR_LIMIT, "a parameter's name has at most ", limits::kNameBytes / 2, " bytes");
    }
    if (param.name.empty()) continue;
    check_foreign_name(param.name);
    if (!names.insert(param.name).second) {
      fail(RP_ERROR_ARGUMENT, "two parameters are named ", param.name);
    }
  }
  int64_t end = 0;
  for (const ForeignGroup& group : source.structs) {
    const bool follows = group.first >= end;
    end = int64_t{group.first} + group.count;
    if (!follows || end > constants - params.begin()) {
      fail(RP_ERROR_ARGUMENT, "a struct lists members that are not there");
    }
  }
}

void check_param(const ForeignSource& source, size_t index) {
  const ForeignParam& param = source.params[index];
  const auto refuse = [&](rp_status status, const auto&... why) {
    fail(status, source.title_of(index), why...);
  };
  if (!param.takes_argument() && (param.type < Type::kI32 || param.type > Type::kU64)) {
    refuse(RP_ERROR_TYPE, " counts elements, so it cannot be ", name_of(param.type));
  }
  if (param.kind == ForeignKind::kValue && is_record(param.type)) {
    refuse(RP_ERROR_TYPE, " is a record, so declare it as a struct with its members");
  }
  if (!param.is_pointer() && (param.alignment != 0 || param.is_optional || param.is_strided)) {
    refuse(RP_ERROR_ARGUMENT, " is no pointer, so it cannot be aligned, optional or strided");
  }
  if (param.is_strided && (param.has_launch_width() || param.kind == ForeignKind::kStruct)) {
    refuse(RP_ERROR_ARGUMENT, " is strided, so it must be a span, a mutable span or a pointer");
  }
  if (!is_alignment(param.alignment)) {
    refuse(RP_ERROR_ARGUMENT, " has alignment ", param.alignment,
           ", which is no power of two up to ", limits::kAlignment);
  }
}

void check_members(const ForeignSource& source, const ForeignGroup& group) {
  if (group.bytes == 0) fail(RP_ERROR_ARGUMENT, "a struct has at least one byte");
  if (group.bytes > limits::kStructBytes) {
    fail(RP_ERROR_LIMIT, "a struct that is passed by value has at most ", limits::kStructBytes,
         " bytes");
  }
  int64_t end = 0;
  for (uint32_t index = group.first; index < group.end(); ++index) {
    const ForeignParam& member = source.params[index];
    const auto refuse = [&](const auto&... why) {
      fail(RP_ERROR_ARGUMENT, source.title_of(index), " is at offset ", member.offset, why...);
    };
    if (member.offset < end) refuse(", but the member before it ends at ", end);
    end = int64_t{member.offset} + member.bytes();
    if (end > group.bytes) refuse(", but its struct has only ", group.bytes, " bytes");
  }
}

void check_declarations(const ForeignSource& source) {
  check_order(source);
  const std::vector<ForeignGroup> groups = source.groups();
  limits::check_param_count(groups.size());
  for (size_t i = 0; i < source.params.size(); ++i) check_param(source, i);
  for (const ForeignGroup& group : groups) check_members(source, group);
  const auto count = [&](ForeignKind kind) {
    return std::ranges::count(source.params, kind, &ForeignParam::kind);
  };
  if (count(ForeignKind::kBegin) != count(ForeignKind::kEnd) ||
      count(ForeignKind::kBegin) + count(ForeignKind::kIndex) > 1) {
    fail(RP_ERROR_ARGUMENT, "a kernel may have one index, or one begin and one end");
  }
}

// Part of a kernel's identity.
std::string declarations_text(const ForeignSource& source) {
  std::string text = source.may_overlap ? "overlaps\n" : "";
  for (const ForeignParam& param : source.params) {
    absl::StrAppend(&text, static_cast<int>(param.kind), " ", name_of(param.type), " ",
                    param.offset, " ", param.alignment, param.is_optional ? "?" : "",
                    param.is_strided ? "/ " : " ", param.name, "\n");
  }
  for (const ForeignGroup& group : source.structs) {
    absl::StrAppend(&text, "struct ", group.first, " ", group.count, " ", group.bytes, "\n");
  }
  return text;
}

ParamKind argument_kind(const ForeignParam& param, const Finding& finding) {
  using enum ParamKind;
  constexpr ParamKind kKinds[] = {kValue, kValue, kInOut, kOut, kSpan, kMutableSpan, kStruct};
  // Bytes may be an aggregate.
  if (param.is_constant()) return param.type == Type::kU8 ? kStruct : kSpan;
  if (param.kind == ForeignKind::kPointer) return finding.is_only_read != 0 ? kSpan : kMutableSpan;
  return kKinds[static_cast<int>(param.kind)];
}

}  // namespace

ForeignKernel::ForeignKernel(ForeignSource source) : source_(std::move(source)) {
  if (source_.code.size() > limits::kForeignBytes) {
    fail(RP_ERROR_LIMIT, "a foreign kernel's code has at most ", limits::kForeignBytes, " bytes");
  }
  check_foreign_name(source_.name);
  check_declarations(source_);
  if (source_.code.starts_with("\xEF\xBB\xBF")) source_.code.erase(0, 3);

  for (size_t i = 0; i < source_.params.size(); ++i) {
    if (!source_.params[i].takes_argument()) continue;
    argument_names_.push_back(source_.params[i].name);
    argument_titles_.push_back(source_.title_of(i));
  }
  set_findings(std::vector<Finding>(source_.params.size()));
  digest_ = digest_of({source_.code, source_.name, source_.symbol, declarations_text(source_)});
}

void ForeignKernel::set_findings(std::vector<Finding> findings) {
  if (findings.size() != source_.params.size() ||
      !std::ranges::all_of(findings, is_alignment, &Finding::alignment)) {
    fail(RP_ERROR_FORMAT, "the findings of ", name(), " do not fit its parameters");
  }
  findings_ = std::move(findings);
  arguments_.clear();
  for (size_t i = 0; i < findings_.size(); ++i) {
    const ForeignParam& param = source_.params[i];
    if (!param.takes_argument()) continue;
    arguments_.push_back({argument_kind(param, findings_[i]),
                          param.kind == ForeignKind::kStruct ? Type::kU8 : param.type});
  }
}

}  // namespace reprise
