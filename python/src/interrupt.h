// Makes Ctrl-C cancel the call that the main thread is in. Python would see it only afterwards.
#pragma once

#include <reprise/reprise.h>

namespace reprise::python {

// Around one call on a stream. It is made with the GIL held.
class Interruptible {
 public:
  // A call that is known to be brief does not check that the signal's handler is still in place.
  Interruptible(rp_stream* stream, bool is_brief);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  // After this, no handler refers to a stream that is not in a call.
  static void wait_for_handlers();

 private:
  bool is_main_thread_;
  // That of a replay whose Python function makes this call.
  rp_stream* outer_ = nullptr;
};

}  // namespace reprise::python
