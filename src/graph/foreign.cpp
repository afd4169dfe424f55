#include "graph/foreign.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "graph/error.h"
#include "graph/limits.h"

namespace reprise {
namespace {

void check_params(const std::vector<ForeignParam>& params) {
  limits::check_param_count(params.size());
  for (size_t i = 0; i < params.size(); ++i) {
    const auto [kind, type] = params[i];
    if (kind > ForeignKind::kEnd || static_cast<int>(type) >= kTypeCount) {
      fail(RP_ERROR_ARGUMENT, "parameter ", i, " has an unknown kind or type");
    }
    if (!params[i].takes_argument() && (type < Type::kI32 || type > Type::kU64)) {
      fail(RP_ERROR_TYPE, "parameter ", i, " counts elements, so it cannot be ", name_of(type));
    }
  }
  const auto count = [&](ForeignKind kind) {
    return std::ranges::count(params, kind, &ForeignParam::kind);
  };
  if (count(ForeignKind::kBegin) != count(ForeignKind::kEnd) ||
      count(ForeignKind::kBegin) + count(ForeignKind::kIndex) > 1) {
    fail(RP_ERROR_ARGUMENT, "a kernel may have one index, or one begin and one end");
  }
}

}  // namespace

ForeignKernel::ForeignKernel(ForeignSource source) : source_(std::move(source)) {
  auto& [code, name, params] = source_;
  if (code.size() > limits::kForeignBytes) {
    fail(RP_ERROR_LIMIT, "a foreign kernel's code has at most ", limits::kForeignBytes, " bytes");
  }
  limits::check_name(name);
  if (name.empty() || std::ranges::any_of(name, absl::ascii_iscntrl)) {
    fail(RP_ERROR_ARGUMENT, "a kernel's name cannot be empty or hold control characters");
  }
  check_params(params);
  if (code.starts_with("\xEF\xBB\xBF")) code.erase(0, 3);

  using enum ParamKind;
  constexpr ParamKind kKinds[] = {kValue, kValue, kInOut, kOut, kSpan, kMutableSpan, kStruct};
  for (const ForeignParam& param : params) {
    if (!param.takes_argument()) continue;
    arguments_.push_back({kKinds[static_cast<int>(param.kind)],
                          param.kind == ForeignKind::kStruct ? Type::kU8 : param.type});
    argument_titles_.push_back(Signature().title_of(&param - params.data()));
  }
  argument_names_.resize(arguments_.size());
  // Field by field, as the struct has padding.
  std::string declared;
  for (const auto [kind, type] : params) {
    declared += {static_cast<char>(kind), static_cast<char>(type)};
  }
  digest_ = digest_of({code, name, declared});
}

}  // namespace reprise
