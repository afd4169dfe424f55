#include "backends/pipeline.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

namespace reprise {

Digest Pipeline::digest() const {
  absl::InlinedVector<uint64_t, 64> words = {stages.size() | uint64_t{rank} << 32};
  for (const Stage& stage : stages) {
    words.insert(words.end(), stage.kernel->digest().begin(), stage.kernel->digest().end());
    words.insert(words.end(), stage.ports.begin(), stage.ports.end());
  }
  for (const Port& port : ports) {
    uint64_t traits = uint64_t{port.rank} << 40 | static_cast<uint64_t>(port.mode) << 32 |
                      static_cast<uint64_t>(port.type);
    traits |= uint64_t{port.item_rank} << 48 | uint64_t{port.item_extent} << 52;
    for (const bool flag : {port.load, port.store, port.may_broadcast, port.feeds_reduction}) {
      traits = traits << 1 | (flag ? 1 : 0);
    }
    words.insert(words.end(), {traits, static_cast<uint64_t>(port.literal)});
  }
  return digest_of(
      {{reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0])}});
}

uint32_t Pipeline::first_axis(size_t port) const {
  const bool is_element = port < ports.size() && ports[port].mode == Port::Mode::kElement;
  auto first = static_cast<uint32_t>(ports.size() + (is_element ? rank : 0));
  for (size_t k = 0; k < ports.size(); ++k) {
    if (is_element || k < port) first += ports[k].rank;
    if (is_element && k < port && ports[k].is_in_memory()) first += rank;
  }
  return first;
}

uint32_t Pipeline::axis_count() const {
  uint32_t count = rank;
  for (const Port& port : ports) count += port.is_in_memory() ? rank : port.rank;
  return count;
}

bool Pipeline::takes_point() const {
  return std::ranges::any_of(stages, [](const Stage& stage) {
    return std::ranges::any_of(stage.kernel->signature().params, [](const Param& param) {
      return param.kind == ParamKind::kIndex && param.rank > 0;
    });
  });
}

}  // namespace reprise
