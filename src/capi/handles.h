// What the opaque handles are. An rp_device is a Device, and an rp_buffer a Buffer.
#pragma once

#include <memory>
#include <optional>

#include "capi/boundary.h"
#include "record/stream.h"

struct rp_stream : reprise::Stream {
  using Stream::Stream;

  // Where the innermost body that is running leaves its results, or null.
  std::optional<reprise::OwnedValues>* yielded = nullptr;
};

struct rp_kernel {
  reprise::AnyKernel kernel;
};

struct rp_recording {
  std::shared_ptr<const reprise::Frozen> frozen;
};

struct rp_context {
  std::shared_ptr<const reprise::Frozen> frozen;
  reprise::Context context;
};

namespace reprise {

inline Device& required(rp_device* device, const char* name) {
  return required(from_handle(device), name);
}

inline Buffer& required(rp_buffer* buffer, const char* name) {
  return required(from_handle(buffer), name);
}

rp_status refuse_running_stream() noexcept;

// As guarded(), and passes the stream to `body`. A failure drops the recording in progress.
template <class Body>
rp_status on_stream(rp_stream* stream, Body body) noexcept {
  if (stream != nullptr && stream->executor().queue.is_running) [[unlikely]] {
    return refuse_running_stream();
  }
  const rp_status status = guarded([&] {
    const Executor& executor = required(stream, "stream").executor();
    if (!stream->is_in_body()) executor.queue.cancellation.forget();
    // Any part of the call may wait for such a device. The CPU's shortest replays would feel this.
    std::optional<Cancellation::Scope> scope;
    if (executor.defers_work) scope.emplace(executor.queue.cancellation);
    body(*stream);
  });
  if (status != RP_OK && stream != nullptr) [[unlikely]] {
    stream->fail_call(status, rp_last_error());
  }
  return status;
}

// Calls `make(stream)` for a buffer to return through `result`.
template <class Make>
rp_status return_buffer(rp_stream* stream, rp_buffer** result, const char* name, Make make) {
  clear(result);
  return on_stream(stream, [&](Stream& self) {
    rp_buffer*& to = required(result, name);
    to = to_handle(make(self).detach());
  });
}

// Throws unless the value is a buffer, a scalar, a size or, if allowed, rp_value_new().
void check_value(const rp_value& value, absl::FunctionRef<std::string()> name, bool allow_new);

// Issues an op, and stores what it made through each rp_value_new() among its arguments. Returns
// the buffers that it made besides. Call clear_results() first, and check the arguments.
Results issue_op(Stream& stream, const OpKind& op, const Arguments& args);
void clear_results(std::span<const rp_value> args);

// Checks the arguments of a launch, up to its width.
Arguments launch_arguments(const AnyKernel& kernel, const rp_value* args, size_t arg_count);

// An optional size, as an op's argument.
inline Argument optional_size(const rp_size* size, const char* name) {
  return {size != nullptr ? rp_value_size(*size) : rp_value{}, name};
}

}  // namespace reprise
