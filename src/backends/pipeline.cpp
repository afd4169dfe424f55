#include "backends/pipeline.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

namespace reprise {

Digest Pipeline::digest() const {
  absl::InlinedVector<uint64_t, 64> words = {stages.size()};
  for (const Stage& stage : stages) {
    words.insert(words.end(), stage.kernel->digest().begin(), stage.kernel->digest().end());
    words.insert(words.end(), stage.ports.begin(), stage.ports.end());
  }
  for (const Port& port : ports) {
    uint64_t traits = static_cast<uint64_t>(port.mode) << 8 | static_cast<uint64_t>(port.type);
    for (const bool flag : {port.load, port.store, port.may_broadcast, port.feeds_reduction}) {
      traits = traits << 1 | (flag ? 1 : 0);
    }
    words.insert(words.end(), {traits, static_cast<uint64_t>(port.literal)});
  }
  return digest_of(
      {{reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0])}});
}

uint32_t Pipeline::span_count() const {
  uint32_t count = 0;
  for (const Stage& stage : stages) {
    count += std::ranges::count(stage.ports, Port::Mode::kSpan,
                                [&](uint32_t port) { return ports[port].mode; });
  }
  return count;
}

}  // namespace reprise
