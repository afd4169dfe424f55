// Which outputs the CPU's compiler shows to be written in full, so that they need no zeros first.
#include <gtest/gtest.h>

#include "backends/cpu/cpu_compiler.h"
#include "cache/scratch_directory.h"

namespace reprise::cpu {
namespace {

bool is_covered(const std::string& form, const char* name) {
  using enum ForeignKind;
  ForeignSource source{rp::test::contents_of(FOREIGN_DIRECTORY "/" + form + ".ll"), name};
  const std::vector<ForeignKind> kinds = form.starts_with("ranges")
                                             ? std::vector{kIn, kOut, kBegin, kEnd, kWidth}
                                             : std::vector{kIn, kOut, kIndex, kWidth};
  for (const ForeignKind kind : kinds) source.params.push_back({kind, Type::kI32});
  const CpuCode code(compiler().compile_foreign(source));
  return code.findings(kinds.size())[1].is_covered != 0;
}

TEST(Coverage, NeedsAStoreToTheOwnElementOnEveryPath) {
  for (const char* form : {"elements_O0", "elements_O2", "ranges_O0", "ranges_O1"}) {
    SCOPED_TRACE(form);
    EXPECT_TRUE(is_covered(form, "on_ints"));
    for (const char* name : {"keeps_odd", "skips_last", "mirrors_odd", "reads_then_assigns"}) {
      EXPECT_FALSE(is_covered(form, name)) << name;
    }
  }
}

}  // namespace
}  // namespace reprise::cpu
