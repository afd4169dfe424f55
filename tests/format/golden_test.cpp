// The golden files use all that the format can hold, so that later releases must keep opening it.
#include <filesystem>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "format/format.h"
#include "format/schema.h"

namespace reprise::format {
namespace {

// An `io` of schema.h. For each tag, flag and choice, it notes which values some file has.
class Coverage {
 public:
  Coverage() {
    expect_tags(std::type_identity<Action>());
    for (const char* name : {"reprise.matmul", "reprise.object", "reprise.aten"}) {
      is_used_[absl::StrCat("the call ", name)] = false;
    }
  }

  void add(const Statement& statement) {
    visit_action(statement.action, [&]<class T>(const T& action) {
      is_used_[place_ = title_of<T>()] = true;
      walk(*this, action);
      if constexpr (std::is_same_v<T, Call>) is_used_["the call " + action.site->name] = true;
    });
  }

  std::set<std::string> unused() const {
    std::set<std::string> names;
    for (const auto& [name, is_used] : is_used_) {
      if (!is_used) names.insert(name);
    }
    return names;
  }

  void number(const auto&...) {}
  void text(const auto&...) {}
  void bytes(const auto&...) {}
  void blob(const auto&...) {}
  void flag(const char* name, bool value) { choice(name, value, false, true); }
  void element_type(const char* /*name*/, Type type) { flag("record type", is_record(type)); }

  // The types of numbers are one list for all fields.
  template <class Enum>
  void choice(const char* name, Enum value, Enum first, Enum last) {
    const std::string field = absl::StrCat(std::is_same_v<Enum, Type> ? "any" : place_, ", ", name);
    for (int each = static_cast<int>(first); each <= static_cast<int>(last); ++each) {
      is_used_[absl::StrCat(field, " ", each - static_cast<int>(first))] |=
          each == static_cast<int>(value);
    }
  }

  void list(const char* name, const auto& items, size_t /*limit*/) {
    const std::string outer = std::exchange(place_, absl::StrCat(place_, ", ", name));
    is_used_[place_] |= !items.empty();
    for (const auto& item : items) walk(*this, item);
    place_ = outer;
  }

  void kernel(const char* /*name*/, const auto& kernel) {
    walk_kernel(*this, *kernel, [&](int tag) { place_ = absl::StrCat("kernel ", tag); });
  }

 private:
  template <class T>
  static std::string title_of() {
    return absl::StrCat("statement ", int{Schema<T>::kTag});
  }

  template <class... T>
  void expect_tags(std::type_identity<std::variant<T...>> /*all*/) {
    (expect_tags(std::type_identity<T>()), ...);
  }
  template <class T>
  void expect_tags(std::type_identity<T> /*one*/) {
    is_used_[title_of<T>()] = false;
  }

  std::string place_;
  std::map<std::string, bool> is_used_;
};

// docs/format.md has the numbers that a failure shows. Add a sample for each.
TEST(GoldenFiles, UseEveryStatementFlagAndEnumerator) {
  Coverage coverage;
  for (const auto& entry : std::filesystem::directory_iterator(GOLDEN_DIR)) {
    const auto file = load_file(entry.path());
    for (const Statement& statement : file->recording().statements) coverage.add(statement);
  }
  for (const std::string& name : coverage.unused()) ADD_FAILURE() << "no file has " << name;
}

}  // namespace
}  // namespace reprise::format
