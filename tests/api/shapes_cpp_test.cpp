// The C++ layer over shapes and strides.
#include <numeric>

#include <reprise/shapes.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

using Ints = std::vector<int32_t>;
using Extents = std::vector<int64_t>;

class ShapesInCpp : public Fixture {
 protected:
  // 0, 1, 2 and so on, in C order.
  Buffer counting(int64_t rows, int64_t columns) {
    Ints numbers(rows * columns);
    std::iota(numbers.begin(), numbers.end(), 0);
    return reshape(stream, stream.from_host(numbers), {rows, -1});
  }

  static Extents plain(const Sizes& sizes) {
    Extents numbers;
    for (const Size& size : sizes) numbers.push_back(size.read());
    return numbers;
  }
};

TEST_F(ShapesInCpp, ViewsShareMemory) {
  const Buffer table = counting(2, 3);
  const Buffer turned = permute(stream, table, {1, 0});
  EXPECT_EQ(plain(shape(stream, turned)), (Extents{3, 2}));
  EXPECT_EQ(plain(strides(stream, turned)), (Extents{1, 3}));
  EXPECT_TRUE(table.is_contiguous());
  EXPECT_FALSE(turned.is_contiguous());
  EXPECT_EQ(add_axis(stream, turned, 1).rank(), 3);

  stream.fill(select(stream, turned, 0, 1), 9);
  EXPECT_EQ(stream.read<int32_t>(table), (Ints{0, 9, 2, 3, 9, 5}));
  EXPECT_EQ(stream.read<int32_t>(slice(stream, table, 1, 2, 2, -2)), (Ints{2, 0, 5, 3}));
}

TEST_F(ShapesInCpp, ANegativeAxisCountsFromTheEnd) {
  const Buffer table = counting(2, 3);
  EXPECT_EQ(stream.read<int32_t>(select(stream, table, -1, 1)), (Ints{1, 4}));
  EXPECT_EQ(stream.read<int32_t>(slice(stream, table, -2, 1, 1)), (Ints{3, 4, 5}));
  EXPECT_EQ(plain(shape(stream, add_axis(stream, table, -1))), (Extents{2, 3, 1}));
  EXPECT_EQ(plain(shape(stream, add_axis(stream, table, -3))), (Extents{1, 2, 3}));
  EXPECT_EQ(plain(shape(stream, permute(stream, table, {-1, 0}))), (Extents{3, 2}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "no axis -3", select(stream, table, -3, 0));
}

TEST_F(ShapesInCpp, OneRecordingServesEveryShape) {
  const Kernel sums(stream.device(), R"(
      void sums(rp::Index2 at, rp::View<const int, 2> u, rp::Out<int> v) {
        auto [i, j] = at;
        v = u(i, j) + u(i + 1, j + 1);
      })",
                    "sums");
  const Buffer small = counting(2, 2);
  stream.freeze_start({{"u", small}});
  const Sizes extents = shape(stream, small);
  const Buffer v = launch(stream, sums, {small}, {extents[0] - 1, extents[1] - 1})[0];
  const Recording recording = stream.freeze_stop({{"v", v}});

  const Buffer result = stream.replay(recording, {permute(stream, counting(3, 4), {1, 0})})[0];
  EXPECT_EQ(plain(shape(stream, result)), (Extents{3, 2}));
  EXPECT_EQ(stream.read<int32_t>(result), (Ints{5, 13, 7, 15, 9, 17}));
  EXPECT_EQ(recording.dry_run({Shape{480, 640}}).output_shapes[0], (Extents{479, 639}));
}

TEST_F(ShapesInCpp, CreateTakesAnyRankButNoNegativeExtent) {
  EXPECT_EQ(plain(shape(stream, create(stream, RP_F32, {2, 0, 3}))), (Extents{2, 0, 3}));
  EXPECT_EQ(create(stream, RP_F32, {}).rank(), 0);
  EXPECT_THROW(create(stream, RP_F32, {-1, 0}), Error);
  EXPECT_THROW((Shape{1, 1, 1, 1, 1, 1, 1, 1, 1}), Error);
}

TEST_F(ShapesInCpp, WrapsTheCallersStridedMemory) {
  if (stream.device().name() != "cpu") GTEST_SKIP() << "the memory is the host's";
  Ints memory{0, 1, 2, 3, 4, 5};
  const Buffer columns = wrap(stream.device(), memory.data() + 2, {3, 2}, {-1, 3});
  EXPECT_EQ(stream.read<int32_t>(columns), (Ints{2, 5, 1, 4, 0, 3}));
  stream.copy(counting(3, 2), columns);
  EXPECT_EQ(memory, (Ints{4, 2, 0, 5, 3, 1}));
  EXPECT_THROW(wrap(stream.device(), memory.data(), {3, 2}, {1}), Error);
}

}  // namespace
}  // namespace rp::test
