// The fixture of the API tests: a stream on the test device, and shorthand for i32 programs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <reprise/reprise.hpp>

#include "support/environment.h"

// The statement throws rp::Error with this status, and a message that contains `pattern`, in which
// "..." stands for any text.
#define EXPECT_REFUSED(status, pattern, ...) \
  EXPECT_TRUE(::rp::test::refuses(status, pattern, [&] { __VA_ARGS__; }))

// For a Fixture. A device may report what the data broke from the call or from the next wait.
#define EXPECT_DATA_ERROR(pattern, ...) \
  EXPECT_REFUSED(RP_ERROR_DATA, pattern, __VA_ARGS__; stream.wait())

namespace rp::test {

testing::AssertionResult refuses(rp_status status, const std::string& pattern,
                                 const std::function<void()>& call);

using Ints = std::vector<int32_t>;

// first, first + 1, ...
Ints count_up(int64_t width, int32_t first = 0);

class Fixture : public testing::Test {
 public:
  Buffer ints(const Ints& values) { return stream.from_host(values); }
  // Of an i32 or u32 buffer.
  Ints read(const Buffer& buffer);

  // Launches kernel(name), and returns the first rp::Out that it allocated, if any.
  Buffer run(const std::string& name, const std::vector<Value>& args,
             const std::optional<Size>& width = {});

  // Records `body`, which is given the tracked inputs, with one output named "out".
  Recording record(const std::vector<Input>& inputs,
                   const std::function<Buffer(const std::vector<Value>&)>& body);
  Recording record(const std::vector<Input>& inputs, const std::function<Buffer()>& body);

  // Reads the first output.
  Ints replay(const Recording& recording, const std::vector<Value>& inputs) {
    return read(stream.replay(recording, inputs)[0]);
  }

  // After a wait, since queued work may hold memory and code.
  rp_stats settled_stats() {
    stream.wait();
    return stats();
  }

  Stream stream = new_stream();
};

}  // namespace rp::test
