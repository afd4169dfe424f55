// A map from bytes that knows which entry was used longest ago.
#pragma once

#include <list>
#include <string>
#include <string_view>

#include "graph/hash_map.h"

namespace reprise::cuda {

template <class Value>
class LruCache {
 public:
  size_t size() const { return entries_.size(); }

  // Null if it has none.
  Value* find(std::string_view key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &found->second->second;
  }

  // The key must be new.
  Value& add(std::string_view key, Value value) {
    Entries added;
    added.emplace_back(key, std::move(value));
    places_.emplace(added.front().first, added.begin());
    entries_.splice(entries_.end(), added);
    return entries_.back().second;
  }

  Value take_oldest() {
    Value value = std::move(entries_.front().second);
    places_.erase(entries_.front().first);
    entries_.pop_front();
    return value;
  }

 private:
  using Entries = std::list<std::pair<const std::string, Value>>;

  Entries entries_;
  HashMap<std::string_view, typename Entries::iterator> places_;
};

// Adds a value to a key.
template <class T>
void append_bytes(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

}  // namespace reprise::cuda
