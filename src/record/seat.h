#pragma once

#include <cstddef>

namespace reprise {

// The lowest number that no other live Seat has. A stream leases contexts from its seat.
class Seat {
 public:
  Seat();
  ~Seat();
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  size_t number() const { return number_; }

 private:
  size_t number_;
};

}  // namespace reprise
