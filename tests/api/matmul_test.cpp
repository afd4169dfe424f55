// Matrix products from C and C++. tests/python/matmul_support.py has the types, shapes and strides.
#include <reprise/call.hpp>
#include <reprise/shapes.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

class Products : public Fixture {
 protected:
  using Reals = std::vector<float>;

  Buffer matrix(int64_t rows, const Reals& elements) {
    return reshape(stream, stream.from_host(elements), {rows, -1});
  }

  const Buffer weights = matrix(2, {1, 0, 2, 0, 1, -1});
  const Buffer bias = stream.from_host(Reals{10, 20});
};

TEST_F(Products, ReplayAtAnyNumberOfRows) {
  const Buffer x = matrix(1, {1, 2, 3});
  stream.freeze_start({{"x", x}, {"weights", weights}, {"bias", bias}});
  const Buffer y = stream.matmul(x, permute(stream, weights, {1, 0}), {.bias = bias});
  const Recording recording = stream.freeze_stop({{"y", y}});
  EXPECT_EQ(stream.read<float>(y), (Reals{17, 19}));

  const Buffer longer = matrix(3, {1, 0, 0, 0, 1, 0, 1, 1, 1});
  EXPECT_EQ(stream.read<float>(stream.replay(recording, {longer, weights, bias})[0]),
            (Reals{11, 20, 10, 21, 13, 20}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "x has shape (5, 4) but ... (3, 2), and 4 does not match 3",
                 recording.dry_run({Shape{5, 4}, Shape{2, 3}, Shape{2}}));
}

TEST_F(Products, WriteAGivenDestination) {
  const Buffer out = stream.from_host(Reals(3));
  stream.matmul(bias, weights, {}, out);
  EXPECT_EQ(stream.read<float>(out), (Reals{10, 20, 0}));
}

TEST_F(Products, RefuseWhatIsMissing) {
  rp_buffer* made = weights.get();
  EXPECT_EQ(rp_matmul(stream.get(), rp_value_new(&made), bias.get(), nullptr, nullptr),
            RP_ERROR_ARGUMENT);
  EXPECT_EQ(made, nullptr);
  EXPECT_EQ(rp_matmul(stream.get(), rp_value_new(&made), nullptr, bias.get(), nullptr),
            RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_matmul(stream.get(), {}, bias.get(), bias.get(), nullptr), RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_matmul(nullptr, rp_value_new(&made), bias.get(), bias.get(), nullptr),
            RP_ERROR_ARGUMENT);
}

// A file states its calls in the same way.
TEST_F(Products, AreCheckedWhenCalledByName) {
  const Buffer out = stream.from_host(Reals(3));
  const CallOptions form{.version = 1, .attributes = {'\0'}, .takes_strides = true};
  const auto by_name = [&](const std::vector<CallOperand>& args, const CallOptions& options) {
    call(stream, "reprise.matmul", args, options);
  };
  by_name({write(out), bias, weights, {}}, form);
  EXPECT_EQ(stream.read<float>(out), (Reals{10, 20, 0}));

  EXPECT_REFUSED(RP_ERROR_GUARD, "does not match",
                 by_name({write(out), weights, weights, {}}, form));
  EXPECT_REFUSED(RP_ERROR_TYPE, "must be a buffer", by_name({write(out), bias, 2, {}}, form));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "form", by_name({out, bias, weights, {}}, form));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "form", by_name({write(out), bias, weights}, form));
  for (const std::string attributes : {"", "\x80", "\1\1"}) {
    EXPECT_REFUSED(RP_ERROR_ARGUMENT, "form",
                   by_name({write(out), bias, weights, {}},
                           {.version = 1, .attributes = attributes, .takes_strides = true}));
  }
}

}  // namespace
}  // namespace rp::test
