// Parallel work on chunks that each need the total of those before, in one pass over memory.
#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

namespace reprise::cpu {

struct Chain {
  int64_t chunks;
  // The carry goes back to the identity at every multiple of this many chunks.
  int64_t period;
  uint64_t identity;
  uint64_t (*combine)(uint64_t earlier, uint64_t later);
};

int64_t chain_workspace(int64_t chunks);

// One thread's visit to a chunk. The carry is the totals of the earlier chunks, combined in order.
struct ChainStep {
  int64_t chunk;
  // The carry if it is known from the start, and otherwise the identity.
  uint64_t early_carry;
  // These two are for `finish`.
  uint64_t total;
  uint64_t carry;
};

// For each chunk, one thread calls `start` for its total and then `finish`, while the chunk is
// still in that thread's cache. Neither may block.
void run_chain(const Chain& chain, void* workspace,
               absl::FunctionRef<uint64_t(const ChainStep&)> start,
               absl::FunctionRef<void(const ChainStep&)> finish);

}  // namespace reprise::cpu
