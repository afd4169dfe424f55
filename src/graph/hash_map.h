// The library's hash tables. Abseil's own are left corrupt when an allocation fails as they grow.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include <absl/hash/hash.h>

namespace reprise {

template <class Key, class Value>
using HashMap = std::unordered_map<Key, Value, absl::Hash<Key>>;
template <class Key>
using HashSet = std::unordered_set<Key, absl::Hash<Key>>;

}  // namespace reprise
