// A kernel that another compiler made, as plain data. Only a back end can read its code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "graph/error.h"
#include "graph/kernel.h"

namespace reprise {

// In the order of rp_foreign_kind.
enum class ForeignKind : uint8_t {
  kValue,
  kIn,
  kInOut,
  kOut,
  kSpan,
  kMutableSpan,
  kStruct,
  kWidth,
  kIndex,
  kBegin,
  kEnd,
  kPointer,
  kConstant,
};

// A parameter, a member of one that is a struct, or a constant. See rp_foreign_spec.
struct ForeignParam {
  ForeignKind kind;
  Type type;
  std::string name;
  uint32_t offset = 0;
  uint32_t alignment = 0;
  bool is_optional = false;
  bool is_strided = false;

  bool takes_argument() const { return kind != ForeignKind::kWidth && !splits_width(); }
  bool is_constant() const { return kind == ForeignKind::kConstant; }
  bool is_pointer() const {
    return takes_argument() && kind != ForeignKind::kValue && !is_constant();
  }
  bool has_launch_width() const { return kind >= ForeignKind::kIn && kind <= ForeignKind::kOut; }
  bool is_read_only() const {
    return kind == ForeignKind::kIn || kind == ForeignKind::kSpan || kind == ForeignKind::kStruct;
  }
  // The function is called several times, on parts of the width.
  bool splits_width() const { return kind >= ForeignKind::kIndex && kind <= ForeignKind::kEnd; }
  // Of what the function is passed.
  uint32_t bytes() const { return is_pointer() ? 8 : size_of(type); }
};

// The ForeignParams that make up one parameter of the function.
struct ForeignGroup {
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t bytes = 0;
  bool is_struct = true;

  uint32_t end() const { return first + count; }
};

struct ForeignSource {
  // One for each parameter of the function.
  std::vector<ForeignGroup> groups() const {
    std::vector<ForeignGroup> all;
    auto next = structs.begin();
    for (uint32_t at = 0;; at = all.back().end()) {
      if (next != structs.end() && next->first == at) {
        all.push_back(*next++);
      } else if (at < params.size() && !params[at].is_constant()) {
        all.push_back({at, 1, params[at].bytes(), false});
      } else {
        return all;
      }
    }
  }

  // "parameter x", "parameter 2", "member 0 of parameter 2" or "constant x".
  std::string title_of(size_t index) const {
    const ForeignParam& param = params[index];
    if (!param.name.empty()) return (param.is_constant() ? "constant " : "parameter ") + param.name;
    size_t number = index;
    for (const ForeignGroup& group : structs) {
      if (index < group.first) break;
      if (index < group.end()) {
        const size_t member = index - group.first;
        return absl::StrCat("member ", member, " of parameter ", number - member);
      }
      number = number + 1 - group.count;
    }
    return absl::StrCat("parameter ", number);
  }

  bool has_constants() const { return !params.empty() && params.back().is_constant(); }

  std::string code;
  std::string name;
  // Constants come last.
  std::vector<ForeignParam> params;
  // Those passed by value, ascending.
  std::vector<ForeignGroup> structs;
  bool may_overlap = false;
  // Empty unless the function's compiler gave it, and then `name` is only for people.
  std::string symbol;
};

// What the code shows of a ForeignParam. Zero means that it shows nothing. Binaries hold these as
// they lie in memory.
struct Finding {
  // Of a constant's variable.
  uint32_t bytes = 0;
  // What its accesses need.
  uint8_t alignment = 0;
  // It is followed, and never compared.
  uint8_t needs_address = 0;
  uint8_t is_only_read = 0;
  // It is an output that is written in full, and not read, if the launch covers the width.
  uint8_t is_covered = 0;
};

class ForeignKernel : public KernelBase {
 public:
  explicit ForeignKernel(ForeignSource source);

  const std::string& name() const { return source_.name; }
  const ForeignSource& source() const { return source_; }
  // One for each param. They follow from the source, so they are no part of the digest.
  const std::vector<Finding>& findings() const { return findings_; }
  // Before it is shared.
  void set_findings(std::vector<Finding> findings);

 private:
  ForeignSource source_;
  std::vector<Finding> findings_;
};

using AnyKernel = std::variant<std::shared_ptr<const Kernel>, std::shared_ptr<const ForeignKernel>>;

inline const std::string& name_of(const AnyKernel& kernel) {
  return std::visit([](const auto& pointer) -> const std::string& { return pointer->name(); },
                    kernel);
}

inline const KernelBase& base_of(const AnyKernel& kernel) {
  return std::visit([](const auto& pointer) -> const KernelBase& { return *pointer; }, kernel);
}

}  // namespace reprise
