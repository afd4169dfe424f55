#include "gil.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace reprise::python {
namespace {

// The GIL protects both counts.
int unlocked_threads = 0;
int forbidders = 0;

constinit std::atomic<Loan*> released_loans = nullptr;

}  // namespace

void Unlocked::release() {
  if (forbidders > 0) return;
  ++unlocked_threads;
  state_ = PyEval_SaveThread();
}

void Unlocked::acquire() {
  PyEval_RestoreThread(state_);
  --unlocked_threads;
}

void Unlocked::forbid() {
  ++forbidders;
  while (unlocked_threads > 0) {
    const nb::gil_scoped_release let_them_finish;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void Unlocked::allow() { --forbidders; }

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
