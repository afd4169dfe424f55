// The optimiser. Each pass takes linear time and leaves every result bit for bit as it was. Guards
// are not part of a draft, so no pass can lose one.
#pragma once

#include "replay/draft.h"

namespace reprise {

// Drops ops whose results nothing reads. An op that the data can make fail stays.
void remove_dead_ops(Draft& draft);

// Drops a copy where source and destination can be one slot.
void elide_copies(Draft& draft);

// Passes the value of a fill straight to launches that only read it, element by element.
void elide_fills(Draft& draft);

struct FusionPolicy {
  bool chains;      // A launch joins the launches that depend on it.
  bool reductions;  // A launch joins the reduction of its result.
  bool merging;     // A small launch joins an independent one of the same width.
};

// Consumes the draft's nodes.
std::vector<Group> group_nodes(Draft& draft, FusionPolicy policy, const Backend& backend);

}  // namespace reprise
