#include "gil.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace reprise::python {
namespace {

// The GIL protects both counts.
int unlocked_threads = 0;
int forbidders = 0;
// Those of this thread's scopes that it has come back into Python from.
constinit thread_local int reentered_scopes = 0;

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

void Unlocked::release() {
  if (forbidders > 0) return;
  ++unlocked_threads;
  state_ = PyEval_SaveThread();
  turn_is_taken = false;
}

void Unlocked::acquire() {
  wait_for_turn();
  PyEval_RestoreThread(state_);
  --unlocked_threads;
}

void Unlocked::forbid() {
  ++forbidders;
  while (unlocked_threads > reentered_scopes) {
    const nb::gil_scoped_release let_them_finish;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void Unlocked::allow() { --forbidders; }

Unlocked::Reentry::Reentry() : state_(outlasting_exit(PyGILState_Ensure)) {
  if (state_ == PyGILState_UNLOCKED) ++reentered_scopes;
}

Unlocked::Reentry::~Reentry() {
  if (state_ == PyGILState_UNLOCKED) --reentered_scopes;
  PyGILState_Release(state_);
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
