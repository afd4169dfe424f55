// Turns the Python arguments of one op or replay into the library's values.
#pragma once

#include <optional>

#include "array.h"

namespace reprise::python {

// A size or scalar that a recording tracks. rp.Size and rp.Scalar derive from it.
struct Symbol {
  rp_value value;
};

// An int is a size, or a u64 if it is too large for one. A float is an f64, and a NumPy float keeps
// its type. Empty for what is not a number, or is too large for any type.
std::optional<rp_value> number_value(nb::handle object);

// None, the one array, or a tuple of them.
nb::object one_or_tuple(const Small<nb::object>& arrays);

class Call {
 public:
  Call() : thread_(Thread::current()) {}
  // Runs on `device` instead of on that of the first array.
  explicit Call(rp_device* device) : thread_(Thread::current()), device_(device) {}
  ~Call() {
    arrays_.clear();
    Loan::end_released();
  }

  Thread& thread() const { return thread_; }
  const Small<nb::object>& arrays() const { return arrays_; }
  bool has_copies() const { return has_copies_; }

  // The results of these are valid as long as the call.
  rp_buffer* buffer(nb::handle object);
  rp_buffer* buffer_to_write(nb::handle object) {
    rp_buffer* handle = buffer(object);
    announce_write(arrays_.back());
    return handle;
  }
  rp_value value(nb::handle object);
  rp_size size(nb::handle object);
  // Of a tuple or a list of sizes, or of one size.
  Small<rp_size> shape(nb::handle object);
  // None stands for an output to allocate, which is then stored in `made`.
  rp_value destination(nb::handle object, rp_buffer*& made) {
    return object.is_none() ? rp_value_new(&made) : rp_value_buffer(buffer_to_write(object));
  }
  // Null for None.
  const rp_size* optional_size(nb::handle object, rp_size& storage) {
    return object.is_none() ? nullptr : &(storage = size(object));
  }

  // The stream to run on, ready for the arrays. To be called after the last one was given.
  Stream& stream() { return stream_ != nullptr ? *stream_ : choose_stream(); }

  // Runs `op(stream)` without the GIL, under a label unless that is null.
  void run(auto&& op, const char* label = nullptr) { check(attempt(true, op, label)); }
  // Likewise for what takes no time on the CPU.
  void run_briefly(auto&& op, const char* label = nullptr) {
    check(attempt(!stream().on_host(), op, label));
  }
  void check(rp_status status) const {
    if (status != RP_OK) throw error(status);
  }
  // Of the library call that has just failed.
  rp::Error error(rp_status status) const;

  // Takes over the reference.
  nb::object result(rp_buffer* made) {
    rp::Buffer buffer(made);
    return make_array(std::move(buffer), &stream());
  }
  // The array that was given to destination(), or else the one that the op made.
  nb::object result(const rp_value& destination, rp_buffer* made);

 private:
  rp_status attempt(bool release_gil, auto&& op, const char* label) {
    return stream().attempt(release_gil, [&](rp_stream* handle) {
      const rp_status status = label != nullptr ? rp_stream_label(handle, label) : RP_OK;
      return status != RP_OK ? status : op(handle);
    });
  }
  Stream& choose_stream();

  Thread& thread_;
  rp_device* device_ = nullptr;
  Stream* stream_ = nullptr;
  Small<nb::object> arrays_;
  // Whether any array is on a GPU or is a constant.
  bool needs_care_ = false;
  bool has_copies_ = false;
};

}  // namespace reprise::python
