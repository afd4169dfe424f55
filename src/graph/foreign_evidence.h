// What a foreign kernel's code shows of a buffer that it takes. Each back end gathers it, and all
// judge it alike.
#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "graph/error.h"
#include "graph/foreign.h"

namespace reprise {

template <class... Parts>
[[noreturn]] void refuse_parameter(const ForeignSource& source, size_t index,
                                   const Parts&... parts) {
  fail(RP_ERROR_TYPE, source.title_of(index), " of ", source.name, " is ", parts...);
}

// Right code may take the bits of one type as another, so a declaration is wrong only if something
// speaks against it and nothing for it.
struct Evidence {
  // Sets of sizes in bytes, each of which is a power of two. An access alone speaks against
  // nothing, since compilers join and split them.
  uint32_t element_sizes = 0;
  uint32_t access_sizes = 0;
  bool holds_floats = false;
  bool holds_integers = false;

  bool is_written = false;
  bool is_read = false;
  // Some write may not be an update of what was read there. Also if the address goes out of sight.
  bool may_be_assigned = false;

  void add_size(uint64_t bytes) {
    if (std::has_single_bit(bytes) && bytes <= 8) element_sizes |= bytes;
  }
  void add_access(uint64_t bytes) {
    if (std::has_single_bit(bytes) && bytes <= 8) access_sizes |= bytes;
  }
  void add_number(bool is_real, uint64_t bytes) {
    (is_real ? holds_floats : holds_integers) = true;
    add_size(bytes);
  }

  bool refutes(const ForeignParam& param) const {
    const bool is_raw = size_of(param.type) == 1 && !param.has_launch_width();
    if (param.kind == ForeignKind::kStruct || is_raw || is_record(param.type)) return false;
    if (element_sizes != 0 && ((element_sizes | access_sizes) & size_of(param.type)) == 0)
      return true;
    // Many languages have only an integer for a 16-bit float.
    if (is_16_bit_float(param.type) || holds_floats == holds_integers) return false;
    return holds_floats != is_float(param.type);
  }

  void check(const ForeignSource& source, size_t index) const {
    const ForeignParam& param = source.params[index];
    if (is_written && param.is_read_only()) {
      refuse_parameter(
          source, index, "written but is declared as only read",
          param.kind == ForeignKind::kStruct ? "" : "; declare it as in-out, or as a mutable span");
    }
    if (refutes(param)) {
      const bool has_size = std::has_single_bit(element_sizes);
      const char* what = holds_floats == holds_integers ? "elements"
                         : holds_floats                 ? "floats"
                                                        : "integers";
      refuse_parameter(source, index, "a buffer of ",
                       has_size ? absl::StrCat(8 * element_sizes, "-bit ") : "other ", what,
                       " but is declared as ", info_of(param.type).name);
    }
    if (param.kind == ForeignKind::kOut && is_read && !may_be_assigned) {
      refuse_parameter(source, index, "read before it is written but is declared as an output; ",
                       "declare it as in-out");
    }
  }
};

}  // namespace reprise
