// What buffers hold the elements of a parameter that is a vector, a matrix or a struct.
#pragma once

#include <string>

#include "graph/layout.h"
#include "graph/record_type.h"

namespace reprise {

// One element of a kernel's parameter, as part of a buffer.
struct Item {
  Type type = Type::kU8;
  // A vector takes the buffer's last axis, and a matrix its last two. Each has this extent.
  uint8_t rank = 0;
  uint8_t extent = 1;

  int64_t count() const { return rank == 2 ? extent * extent : extent; }
  int64_t bytes() const { return count() * size_of(type); }
  bool is_number() const { return rank == 0 && !is_record(type); }
  friend bool operator==(const Item&, const Item&) = default;
};

// Throws, with the reason, if no buffer can hold that type of `layouts`.
Item item_of(const Layouts& layouts, uint32_t place);

// Why records of type `given` cannot be read as that type of `layouts`. Empty if they can.
std::string record_misfit(const Layouts& layouts, uint32_t place, Type given);

}  // namespace reprise
