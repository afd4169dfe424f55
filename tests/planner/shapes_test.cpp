// What the planner makes of shapes and strides.
#include "planner/sketch.h"

namespace reprise {
namespace {

class Tables : public Sketch {
 protected:
  ValueId transposed(ValueId in) { return add(Rearrange{Rearrange::How::kPermute, 2, 1}, {in}); }
  ValueId column(ValueId in, int64_t index) {
    return add(Rearrange{Rearrange::How::kSelect, 1}, {in, size(index)});
  }
  Strides accepted(const std::vector<ValueId>& outputs) {
    return plan(outputs, RP_PASS_ALL).inputs[2].accepted;
  }

  const ValueId u = add(TakeInput{"u", Kind::kBuffer, Type::kI32, 2});
  const ValueId v = add(TakeInput{"v", Kind::kBuffer, Type::kI32, 2});
};

TEST_F(Tables, AChainThatBroadcastsIsOneStepWithNoScratch) {
  const ValueId total = sum(zip(map(zip(map(u), transposed(v))), x));
  EXPECT_EQ(steps({total}, RP_PASS_ALL), (Steps{{0, 1, 2, 3, 4}}));
}

TEST_F(Tables, ARowIsComputedOnceAndNotForEachRow) {
  EXPECT_EQ(steps({zip(u, map(x))}, RP_PASS_ALL), (Steps{{0}, {1}}));
}

TEST_F(Tables, AResultThatIsReadInAnotherOrderIsStored) {
  EXPECT_EQ(steps({map(transposed(map(u)))}, RP_PASS_ALL), (Steps{{0}, {1}}));
}

TEST_F(Tables, TemporariesShareScratch) {
  const Plan planned = plan({map(map(map(map(u))))}, RP_PASS_REUSE_SCRATCH | RP_PASS_IN_PLACE);
  EXPECT_EQ(planned.blocks.size(), 1U);
}

TEST_F(Tables, AStridedWriteKeepsTheWriteBeforeIt) {
  const ValueId table = map(u);
  map(x, column(table, 0));
  EXPECT_EQ(steps({table}, RP_PASS_DEAD_OPS), (Steps{{0}, {1}}));
}

TEST_F(Tables, OnlyAnOpThatFollowsNoStridesGetsACopy) {
  const ValueId mapped = map(transposed(u));
  EXPECT_EQ(steps({mapped}, 0).size(), 1U);
  EXPECT_EQ(steps({mapped, scan(transposed(u))}, 0).size(), 3U);
}

TEST_F(Tables, KernelsTakeAWholeInputWithItsStrides) {
  const ValueId mapped = map(u);
  EXPECT_EQ(accepted({mapped}), Strides::kAny);
  EXPECT_EQ(accepted({mapped, scan(u)}), Strides::kContiguous);
}

}  // namespace
}  // namespace reprise
