#pragma once

#include <memory>

#include "graph/declaration.h"
#include "graph/limits.h"

namespace reprise {

// What a recording keeps of a call. See reprise/call.h.
struct CallSite {
  // Of each argument, in the order of rp_access.
  static constexpr std::string_view kAccessLetters = "rwun";

  rp_access access(size_t arg) const {
    return static_cast<rp_access>(kAccessLetters.find(accesses[arg]));
  }

  std::string name;
  uint32_t version = 0;
  std::string accesses;
  Bytes attributes;
  bool takes_strides = false;
  bool may_overlap = false;
  std::string needs;
};

// Arguments: the function's, then the bytes of scratch, which may be left out. Operands: the
// function's, then that scratch if there is any.
struct Call {
  static constexpr const char* kName = "call";
  static constexpr uint8_t kTag = 52;
  static constexpr bool kTakesRecords = true;

  // What only a plan knows.
  struct Settled {
    // With no data, width or axes.
    std::vector<rp_call_arg> args;
    std::string title;
  };

  size_t arg_count() const { return site->accesses.size(); }

  static void attributes(auto& io, auto& op) {
    CallSite& site = *op.site;
    io.text("name", site.name, limits::kNameBytes);
    io.number("version", site.version);
    io.text("accesses", site.accesses, limits::kCallArguments);
    io.blob("attributes", site.attributes);
    io.flag("takes_strides", site.takes_strides);
    io.flag("may_overlap", site.may_overlap);
    io.text("needs", site.needs, limits::kNameBytes);
  }

  void declare(Declaration& op) const;
  void settle(const Placement& at);

  // Only a loader changes it.
  std::shared_ptr<CallSite> site = std::make_shared<CallSite>();
  std::shared_ptr<const Settled> settled;
};

}  // namespace reprise
