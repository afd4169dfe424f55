// A call's step with its function, on one device. Immutable and shared.
#pragma once

#include <memory>

#include "backends/backend.h"

namespace reprise {

// Memory that a function has handed over, in the layout of the argument that it is for.
struct Returned {
  size_t arg;
  const rp_call_arg& declared;
  void* data;
  // Destroying this releases the memory.
  using Hold = std::unique_ptr<void, void (*)(void*)>;
  Hold hold;
  // The range of bytes that has all the elements, from `data` or `declared.data`.
  int64_t first_byte;
  int64_t bytes;
  // Nothing lies between the elements, so copying that range is enough.
  bool is_dense;
  // Part of it is in an argument or the scratch, as when a function returns its input.
  bool is_borrowed;
};

class BoundCall {
 public:
  // It is called from inside the function. It takes the memory's place, or copies from it.
  using Taker = absl::FunctionRef<void(Returned&)>;

  // Finds and prepares the function. The step must outlive this.
  BoundCall(const Step& step, Device& device);
  BoundCall(const BoundCall&) = delete;
  ~BoundCall();

  // `cells` is a frame on the host with the true values of the step's args and ports. Throws the
  // function's failure, under the op's title. If there are `holds`, they get that of any memory
  // which the function offers, also if it is refused.
  void run(const int64_t* cells, void* native_stream, Taker take,
           std::vector<Returned::Hold>* holds = nullptr) const;

  bool runs_each_time() const { return definition_.runs_each_time; }

  const std::string& title() const { return call_.settled->title; }

 private:
  const Step& step_;
  const Call& call_;
  const rp_call_definition& definition_;
  // All that is the same in every run.
  const rp_call_frame frame_;
  void* state_;
};

}  // namespace reprise
