// Checks a few ops against a host reference, called directly and replayed.
#pragma once

#include <functional>

#include "support/array.h"
#include "support/fixture.h"

namespace rp::test {

using Arrays = std::vector<Array>;
using Buffers = std::vector<Buffer>;

class Conformance {
 public:
  // `size` is a size input, for a block size or a bucket count.
  using Ops = std::function<Buffers(const Buffers& in, Size size)>;

  // Records `ops` on the sample.
  Conformance(Stream& stream, const Arrays& sample, Ops ops, int64_t size = 1);

  // The direct run has buffers of its own. The replay reads and writes oddly placed views, and
  // must leave the elements around them alone.
  void expect(const Arrays& in, const Arrays& expected, int64_t size = 1);

 private:
  Stream& stream_;
  Ops ops_;
  Recording recording_;
};

}  // namespace rp::test
