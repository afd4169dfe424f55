#include "gil.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace reprise::python {
namespace {

// The GIL protects both counts.
int unlocked_threads = 0;
int forbidders = 0;
// This thread's latest scope that has let go of the GIL.
constinit thread_local const Unlocked* innermost_scope = nullptr;

// Whether a thread has left a scope since any entered one, and so probably holds the GIL.
constinit std::atomic<bool> turn_is_taken = false;

// A thread that finds the GIL held goes to sleep, and waking it takes longer than a short replay.
// A thread that replays in a loop lets go again well within this time.
void wait_for_turn() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kLongestSpin(5);
  if (!turn_is_taken.exchange(true)) return;
  const Clock::time_point deadline = Clock::now() + kLongestSpin;
  while (Clock::now() < deadline) {
    if (!turn_is_taken.load() && !turn_is_taken.exchange(true)) return;
  }
}

constinit std::atomic<Loan*> released_loans = nullptr;

}  // namespace

void Unlocked::release() const {
  if (forbidders > 0) return;
  ++unlocked_threads;
  outer_ = std::exchange(innermost_scope, this);
  state_ = PyEval_SaveThread();
  turn_is_taken = false;
}

void Unlocked::acquire() const {
  wait_for_turn();
  PyEval_RestoreThread(state_);
  note_acquired();
}

void Unlocked::note_acquired() const {
  --unlocked_threads;
  innermost_scope = outer_;
  state_ = nullptr;
}

void Unlocked::forbid() {
  ++forbidders;
  while (unlocked_threads > 0) {
    const nb::gil_scoped_release let_them_finish;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void Unlocked::allow() { --forbidders; }

Unlocked::Reentry::Reentry()
    : state_(outlasting_exit(PyGILState_Ensure)),
      suspended_(state_ == PyGILState_UNLOCKED ? innermost_scope : nullptr) {
  if (suspended_ != nullptr) suspended_->note_acquired();
}

// The scope decides anew, as a fork or the exit may have begun.
Unlocked::Reentry::~Reentry() {
  PyGILState_Release(suspended_ != nullptr ? PyGILState_LOCKED : state_);
  if (suspended_ != nullptr) suspended_->release();
}

void Loan::release(void* loan) noexcept {
  auto* self = static_cast<Loan*>(loan);
  self->next_ = released_loans.load(std::memory_order_relaxed);
  while (!released_loans.compare_exchange_weak(self->next_, self)) {
  }
}

void Loan::end_released() noexcept {
  if (released_loans.load(std::memory_order_relaxed) == nullptr) return;
  Loan* loan = released_loans.exchange(nullptr);
  while (loan != nullptr) delete std::exchange(loan, loan->next_);
}

}  // namespace reprise::python
