#include "record/reservations.h"

#include <mutex>

#include "graph/error.h"

namespace reprise {
namespace {

// Its mutex also guards the members of each entry.
struct AllReservations {
  std::mutex mutex;
  std::vector<const Reservations*> entries;
};

AllReservations& all_reservations() {
  static auto& all = *new AllReservations;
  return all;
}

bool share_memory(Buffer& a, Buffer& b) { return &a.device() == &b.device() && !are_apart(a, b); }

}  // namespace

Reservations::Reservations(const Queue& owner, uint64_t epoch) : owner_(owner), epoch_(epoch) {
  const std::lock_guard lock(all_reservations().mutex);
  all_reservations().entries.push_back(this);
  ++count_;
}

Reservations::~Reservations() {
  const std::lock_guard lock(all_reservations().mutex);
  std::erase(all_reservations().entries, this);
  --count_;
}

void Reservations::add_input(Buffer& buffer, std::string name) {
  buffer.width();  // Any wait for it comes before the lock.
  const std::lock_guard lock(all_reservations().mutex);
  inputs_.push_back({BufferRef::share(buffer), std::move(name)});
}

void Reservations::add_temporary(Buffer& buffer) {
  // This may wait for the device.
  const uint64_t identity = buffer.whole().identity();
  const std::lock_guard lock(all_reservations().mutex);
  temporaries_.add(identity);
}

void Reservations::set_paused(bool is_paused) {
  const std::lock_guard lock(all_reservations().mutex);
  is_paused_ = is_paused;
}

void Reservations::check_write(Buffer& buffer, const Queue& writer) {
  const auto refuse = [](const std::string& what) {
    fail(RP_ERROR_STATE, "cannot write ", what, " of a recording that another stream is making, ",
         "as its replays would leave this out; issue the call on that stream");
  };
  if (buffer.width() == 0) return;
  const std::lock_guard lock(all_reservations().mutex);
  for (const Reservations* other : all_reservations().entries) {
    if (&other->owner_ == &writer || other->is_paused_) continue;
    if (other->temporaries_.contains(buffer.whole().identity())) refuse("a temporary");
    for (const Input& input : other->inputs_) {
      if (share_memory(*input.buffer, buffer)) refuse("the input " + input.name);
    }
  }
}

void Reservations::check_number(rp_size number) {
  if (!any() || number.origin_ >> 32 == 0) return;
  const std::lock_guard lock(all_reservations().mutex);
  for (const Reservations* other : all_reservations().entries) {
    if (other->epoch_ != number.origin_ >> 32 || other->is_paused_) continue;
    fail(RP_ERROR_STATE, "the number belongs to a recording that another stream is making, whose ",
         "replays would not see this use of it; issue the call on that stream");
  }
}

}  // namespace reprise
