// A recording's blobs and kernels, each once, numbered in order of first use. Equal contents are
// one entry, so the numbering does not depend on which objects the program happened to share.
#pragma once

#include <string_view>
#include <vector>

#include "format/schema.h"
#include "graph/hash_map.h"
#include "graph/recording.h"

namespace reprise::format {

class Tables {
 public:
  // The recording must outlive this.
  explicit Tables(const Recording& recording) {
    for (const Statement& statement : recording.statements) {
      visit_action(statement.action, [&](const auto& action) { walk(*this, action); });
    }
  }

  const std::vector<const std::string*>& blobs() const { return blobs_; }
  const std::vector<AnyKernel>& kernels() const { return kernels_; }
  uint32_t index_of(const Bytes& bytes) const { return blob_by_address_.at(bytes.get()); }
  uint32_t index_of(const KernelBase& kernel) const {
    return kernel_by_digest_.at(kernel.digest());
  }

  // The `io` of schema.h.
  void number(const auto&...) {}
  void flag(const auto&...) {}
  void choice(const auto&...) {}
  void element_type(const char*, Type) {}
  void text(const auto&...) {}
  void list(const auto&...) {}

  void blob(const char* /*name*/, const Bytes& bytes) {
    if (blob_by_address_.contains(bytes.get())) return;
    const auto [entry, is_new] = blob_by_contents_.try_emplace(*bytes, blobs_.size());
    if (is_new) blobs_.push_back(bytes.get());
    blob_by_address_[bytes.get()] = entry->second;
  }

  void kernel(const char* /*name*/, const auto& kernel) {
    const bool is_new = kernel_by_digest_.try_emplace(kernel->digest(), kernels_.size()).second;
    if (is_new) kernels_.emplace_back(kernel);
  }

 private:
  std::vector<const std::string*> blobs_;
  std::vector<AnyKernel> kernels_;
  HashMap<const std::string*, uint32_t> blob_by_address_;
  HashMap<std::string_view, uint32_t> blob_by_contents_;
  HashMap<Digest, uint32_t> kernel_by_digest_;
};

}  // namespace reprise::format
