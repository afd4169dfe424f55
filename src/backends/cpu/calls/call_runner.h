// Runs the calls of one run of a program, and holds the memory that they return.
#pragma once

#include "backends/bound_call.h"

namespace reprise::cpu {

class CallRunner {
 public:
  CallRunner(const Program& program, int64_t* frame) : program_(program), frame_(frame) {}

  void run(uint32_t step, const BoundCall& call);

 private:
  struct Held {
    Returned::Hold hold;
    uint32_t last_step;
    int64_t address;
    int64_t bytes;
  };

  bool adopt(uint32_t step, Returned& returned);

  const Program& program_;
  int64_t* const frame_;
  absl::InlinedVector<Held, 8> held_;
};

}  // namespace reprise::cpu
