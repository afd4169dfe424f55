#include "record/seat.h"

#include <algorithm>
#include <mutex>
#include <vector>

namespace reprise {
namespace {

struct Seats {
  std::mutex mutex;
  std::vector<bool> taken;
};

// Never destroyed: streams may be destroyed by static destructors.
Seats& seats() {
  static Seats& instance = *new Seats;
  return instance;
}

}  // namespace

Seat::Seat() {
  const std::lock_guard lock(seats().mutex);
  std::vector<bool>& taken = seats().taken;
  number_ = std::find(taken.begin(), taken.end(), false) - taken.begin();
  if (number_ == taken.size()) taken.push_back(false);
  taken[number_] = true;
}

Seat::~Seat() {
  const std::lock_guard lock(seats().mutex);
  seats().taken[number_] = false;
}

}  // namespace reprise
