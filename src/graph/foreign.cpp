#include "graph/foreign.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "graph/error.h"
#include "graph/kernel.h"
#include "graph/limits.h"

namespace reprise {
namespace {

void check_params(const std::vector<ForeignParam>& params) {
  limits::check_param_count(params.size());
  for (size_t i = 0; i < params.size(); ++i) {
    const auto [kind, type] = params[i];
    if (kind > ForeignKind::kEnd || type > Type::kF64) {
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

Signature signature_of(const std::vector<ForeignParam>& params) {
  using enum ParamKind;
  constexpr ParamKind kKinds[] = {kValue, kValue, kInOut, kOut, kSpan, kMutableSpan, kStruct};
  check_params(params);
  Signature signature;
  for (const ForeignParam& param : params) {
    signature.params.push_back(
        {param.takes_argument() ? kKinds[static_cast<int>(param.kind)] : kIndex,
         param.kind == ForeignKind::kStruct ? Type::kU8 : param.type});
  }
  return signature;
}

KernelSource checked_source(std::string code, std::string name) {
  if (code.size() > limits::kForeignBytes) {
    fail(RP_ERROR_LIMIT, "a foreign kernel's code has at most ", limits::kForeignBytes, " bytes");
  }
  limits::check_name(name);
  if (name.empty() || std::ranges::any_of(name, absl::ascii_iscntrl)) {
    fail(RP_ERROR_ARGUMENT, "a kernel's name cannot be empty or hold control characters");
  }
  if (code.starts_with("\xEF\xBB\xBF")) code.erase(0, 3);
  // Its name never enters C++ source, and nothing checks its bounds.
  KernelSource source({}, "foreign", /*fast_math=*/false, /*unchecked=*/true);
  source.text = std::move(code);
  source.name = std::move(name);
  return source;
}

}  // namespace

Kernel::Kernel(ForeignSource foreign)
    : Kernel(checked_source(std::move(foreign.code), std::move(foreign.name)),
             signature_of(foreign.params)) {
  foreign_ = std::move(foreign.params);
  digest_ = digest_of(
      {hex_of(digest_),
       {reinterpret_cast<const char*>(foreign_->data()), foreign_->size() * sizeof(ForeignParam)}});
}

}  // namespace reprise
