#include "interrupt.h"

#include <signal.h>

#include <atomic>
#include <chrono>

#include "support.h"

namespace reprise::python {
namespace {

using Handler = void (*)(int);

// `signal.signal` puts Python's handler back. Looking for that takes a system call.
constexpr std::chrono::microseconds kBetweenLooks(100);

constinit std::atomic<rp_stream*> stream_in_call = nullptr;
constinit std::atomic<int> running_handlers = 0;
constinit std::atomic<Handler> pythons_handler = nullptr;

void on_interrupt(int signal) {
  pythons_handler.load()(signal);
  ++running_handlers;
  if (rp_stream* stream = stream_in_call.load()) rp_stream_cancel(stream);
  --running_handlers;
}

// A program that handles the signal itself may want the call to finish.
void keep_handler_in_place() {
  static std::chrono::steady_clock::time_point next_look;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look) return;
  next_look = now + kBetweenLooks;
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  const Handler known = pythons_handler.load();
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || (known != nullptr && action.sa_handler != known) ||
      !call_package("_runtime", "interrupt_raises").is(Py_True)) {
    return;
  }
  pythons_handler = action.sa_handler;
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
}

unsigned long main_thread = 0;

}  // namespace

Interruptible::Interruptible(rp_stream* stream, bool is_brief)
    : is_main_thread_(PyThread_get_thread_ident() == main_thread) {
  if (!is_main_thread_) return;
  if (!is_brief) keep_handler_in_place();
  outer_ = stream_in_call.load(std::memory_order_relaxed);
  stream_in_call.store(stream, std::memory_order_release);
}

Interruptible::~Interruptible() {
  if (is_main_thread_) stream_in_call.store(outer_, std::memory_order_release);
}

void Interruptible::wait_for_handlers() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  while (running_handlers.load() > 0) {
  }
}

void bind_interrupt(nb::module_& module) {
  module.def("set_main_thread", [](unsigned long identity) {
    main_thread = identity;
    // The child of a fork may have lost the thread that was in a call.
    stream_in_call = nullptr;
  });
}

}  // namespace reprise::python
