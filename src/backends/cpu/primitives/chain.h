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

// For each chunk, one thread calls `start` for its total and then, while the chunk is still in that
// thread's cache, `finish` with the earlier totals combined in order. Neither may block.
void run_chain(const Chain& chain, void* workspace,
               absl::FunctionRef<uint64_t(int64_t chunk)> start,
               absl::FunctionRef<void(int64_t chunk, uint64_t carry, uint64_t total)> finish);

}  // namespace reprise::cpu
