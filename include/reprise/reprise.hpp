// A thin RAII layer over reprise.h, which holds the contracts. Failures throw rp::Error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <reprise/reprise.h>
#include <reprise/base.hpp>
#include <reprise/numbers.hpp>

namespace rp {

namespace detail {

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { kDestroy(handle); }
};

// A move-only owner of a C handle.
template <class T, auto kDestroy>
class Unique {
 public:
  Unique() = default;
  // Takes over the caller's handle.
  explicit Unique(T* handle) : handle_(handle) {}
  T* get() const { return handle_.get(); }

 protected:
  std::unique_ptr<T, Destroy<kDestroy>> handle_;
};

}  // namespace detail

class Device {
 public:
  explicit Device(const std::string& name = "cpu") { check(rp_device_get(name.c_str(), &handle_)); }
  explicit Device(rp_device* handle) : handle_(handle) {}
  rp_device* get() const { return handle_; }
  std::string name() const { return rp_device_name(handle_); }

 private:
  rp_device* handle_ = nullptr;
};

// Copies share the contents.
class Buffer {
 public:
  Buffer() = default;
  // Takes over the caller's reference.
  explicit Buffer(rp_buffer* handle) : handle_(handle) {}
  Buffer(const Buffer& other) : handle_(rp_buffer_retain(other.handle_)) {}
  Buffer(Buffer&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Buffer() { rp_buffer_release(handle_); }

  // The memory must outlive the buffer and the work that uses it. Const memory is read-only.
  template <class T>
  static Buffer wrap(Device device, T* data, int64_t width) {
    using Plain = std::remove_const_t<T>;
    rp_wrap_options options = RP_INIT(rp_wrap_options);
    options.read_only = std::is_const_v<T>;
    Buffer buffer;
    check(rp_buffer_wrap(device.get(), type_of<Plain>(), const_cast<Plain*>(data), width, &options,
                         &buffer.handle_));
    return buffer;
  }

  rp_buffer* get() const { return handle_; }
  rp_type type() const { return rp_buffer_type(handle_); }
  int32_t rank() const { return rp_buffer_rank(handle_); }
  bool is_contiguous() const { return rp_buffer_is_contiguous(handle_); }

  void wait() const { check(rp_buffer_wait(handle_)); }
  void order(void* after, void* native) const { check(rp_buffer_order(handle_, after, native)); }

 private:
  rp_buffer* handle_ = nullptr;
};

// An argument or an input. It does not keep a buffer alive.
class Value {
 public:
  Value(rp_value value) : value_(value) {}
  Value(const Buffer& buffer) : value_(rp_value_buffer(buffer.get())) {}
  Value(const Size& size) : value_(rp_value_size(size.get())) {}
  Value(const Scalar& scalar) : value_(scalar.get()) {}
  // A bool scalar, with no guard.
  Value(const Condition& condition) : Value(condition.scalar()) {}
  template <Element T>
  Value(T scalar) : value_(rp_value_scalar(type_of<T>(), &scalar)) {}
  const rp_value& get() const { return value_; }

 private:
  rp_value value_;
};

// Stands for a buffer in a dry run.
inline Value width(int64_t elements) { return rp_value_width(elements); }

struct Input {
  std::string name;
  Value value;
};

struct Output {
  std::string name;
  Buffer buffer;
};

struct Field {
  rp_field_kind kind;
  size_t offset;
  Value value;
};

struct KernelOptions {
  bool fast_math = false;
  bool unchecked = false;
};

// An operator, and the options that reduce and prefix_reduce share.
struct Reducer {
  Reducer(rp_operator op, std::optional<rp_type> type = {}, bool ignore_nan = false)
      : op(op), type(type), ignore_nan(ignore_nan) {}

  // As in stream.reduce(Reducer(RP_ADD).along(0), matrix). -1 is the last axis.
  Reducer along(int32_t chosen) const {
    Reducer result = *this;
    result.axis = chosen;
    return result;
  }

  rp_operator op;
  std::optional<rp_type> type;
  bool ignore_nan;
  std::optional<int32_t> axis;
};

struct PrefixOptions {
  bool exclusive = false;
  bool reverse = false;
  std::optional<Size> block{};
};

struct SortOptions {
  bool descending = false;
};

struct MatmulOptions {
  Buffer bias{};
  bool tf32 = false;
  bool openmp = false;
};

struct Permutation {
  Buffer indices;
  Buffer offsets;
};

struct DryRun {
  std::vector<int64_t> output_widths;
  rp_dry_run_report report = RP_INIT(rp_dry_run_report);
  std::vector<std::vector<int64_t>> output_shapes{};
};

namespace detail {

inline std::vector<rp_value> unwrap(const std::vector<Value>& values) {
  std::vector<rp_value> plain;
  plain.reserve(values.size());
  for (const Value& value : values) plain.push_back(value.get());
  return plain;
}

inline std::vector<const char*> unwrap(const std::vector<std::string>& texts) {
  std::vector<const char*> plain;
  plain.reserve(texts.size());
  for (const std::string& text : texts) plain.push_back(text.c_str());
  return plain;
}

inline const rp_size* unwrap(const std::optional<Size>& size) {
  return size ? &size->get() : nullptr;
}

}  // namespace detail

class Kernel : public detail::Unique<rp_kernel, rp_kernel_destroy> {
 public:
  using Unique::Unique;
  Kernel(Device device, const std::string& source, const std::string& name,
         KernelOptions options = {}) {
    const rp_kernel_options plain{sizeof(plain), options.fast_math, options.unchecked};
    rp_kernel* handle = nullptr;
    check(rp_kernel_create(device.get(), source.c_str(), name.c_str(), &plain, &handle));
    handle_.reset(handle);
  }
};

namespace detail {

inline std::vector<Buffer> launch(rp_stream* stream, const Kernel& kernel,
                                  const std::vector<Value>& args,
                                  const rp_launch_options& options) {
  std::vector<rp_value> plain = unwrap(args);
  const size_t params = rp_kernel_param_count(kernel.get());
  std::vector<rp_buffer*> made(params);
  size_t made_count = 0;
  for (size_t i = 0; args.size() < params && i < params && i <= plain.size(); ++i) {
    rp_param_info info = RP_INIT(rp_param_info);
    check(rp_kernel_param(kernel.get(), i, &info));
    if (info.kind != RP_PARAM_OUT) continue;
    plain.insert(plain.begin() + static_cast<ptrdiff_t>(i), rp_value_new(&made[made_count++]));
  }
  // Lets the error count the caller's own arguments.
  if (plain.size() != params) plain = unwrap(args);
  check(rp_launch(stream, kernel.get(), plain.data(), plain.size(), &options));
  return {made.begin(), made.begin() + static_cast<ptrdiff_t>(made_count)};
}

}  // namespace detail

class Event : public detail::Unique<rp_event, rp_event_destroy> {
 public:
  using Unique::Unique;

  void* native() const { return rp_event_native(get()); }
  void wait() const { check(rp_event_wait(get())); }
  bool is_done() const {
    bool is_done = false;
    check(rp_event_is_done(get(), &is_done));
    return is_done;
  }
  // In seconds.
  double elapsed(const Event& end) const {
    double seconds = 0;
    check(rp_event_elapsed(get(), end.get(), &seconds));
    return seconds;
  }
};

class Context : public detail::Unique<rp_context, rp_context_destroy> {
 public:
  using Unique::Unique;
};

class Recording : public detail::Unique<rp_recording, rp_freeze_destroy> {
 public:
  using Unique::Unique;

  std::string metadata() const { return rp_recording_metadata(get()); }

  Context create_context() const {
    rp_context* context = nullptr;
    check(rp_context_create(get(), &context));
    return Context(context);
  }

  // `device` is as in rp_dry_run_options.
  DryRun dry_run(const std::vector<Value>& inputs, const char* device = nullptr) const {
    DryRun result{std::vector<int64_t>(rp_recording_output_count(get()))};
    std::vector<rp_shape> shapes(result.output_widths.size());
    const rp_dry_run_options options{sizeof(options), nullptr, device, shapes.data()};
    check(rp_freeze_dry_run(get(), detail::unwrap(inputs).data(), inputs.size(),
                            result.output_widths.data(), result.output_widths.size(), &options,
                            &result.report));
    for (const rp_shape& shape : shapes) {
      result.output_shapes.emplace_back(shape.extents, shape.extents + shape.rank);
    }
    return result;
  }
};

struct ReplayOptions {
  Context* context = nullptr;
  // Empty, or one for each output. An empty Buffer lets the replay allocate that output.
  std::vector<Buffer> into{};
};

class Stream : public detail::Unique<rp_stream, rp_stream_destroy> {
 public:
  explicit Stream(rp_stream* handle) : Unique(handle) {}
  explicit Stream(Device device = Device(), const rp_stream_options* options = nullptr) {
    rp_stream* handle = nullptr;
    check(rp_stream_create(device.get(), options, &handle));
    handle_.reset(handle);
  }

  Device device() const { return Device(rp_stream_device(get())); }
  void* native() const { return rp_stream_native(get()); }
  bool is_capturing() {
    bool is_capturing = false;
    check(rp_stream_is_capturing(get(), &is_capturing));
    return is_capturing;
  }
  void wait() { check(rp_stream_wait(get())); }
  void cancel() const { check(rp_stream_cancel(get())); }
  void wait_event(const Event& event) { check(rp_stream_wait_event(get(), event.get())); }
  Event record_event(bool timed = false) {
    const rp_event_options options{sizeof(options), timed};
    rp_event* event = nullptr;
    check(rp_event_record(get(), &options, &event));
    return Event(event);
  }

  // stream.label("blend").launch(...)
  Stream& label(const std::string& text) {
    check(rp_stream_label(get(), text.c_str()));
    return *this;
  }

  Size width(const Buffer& buffer) {
    rp_size size{};
    check(rp_buffer_width(get(), buffer.get(), &size));
    return {get(), size};
  }

  // The size that a value from freeze_start holds.
  Size size(const Value& value) {
    if (value.get().kind != RP_KIND_SIZE) throw Error(RP_ERROR_TYPE, "the value is not a size");
    return {get(), value.get().as.size};
  }

  // Likewise for a scalar.
  Scalar scalar(const Value& value) {
    if (value.get().kind != RP_KIND_SCALAR) throw Error(RP_ERROR_TYPE, "the value is not a scalar");
    return {get(), value.get()};
  }

  Size size_from_element(const Buffer& buffer, Size index, Size bound) {
    rp_size size{};
    check(rp_size_from_element(get(), buffer.get(), index.get(), bound.get(), &size));
    return {get(), size};
  }

  void require(rp_comparison comparison, Size a, Size b) {
    check(rp_size_require(get(), comparison, a.get(), b.get()));
  }

  Buffer create(rp_type type, Size width) {
    return make([&](rp_buffer** out) { return rp_buffer_create(get(), type, width.get(), out); });
  }

  Buffer view(const Buffer& buffer, Size offset, Size width) {
    return make([&](rp_buffer** out) {
      return rp_buffer_view(get(), buffer.get(), offset.get(), width.get(), out);
    });
  }

  template <Stored T>
  Buffer from_host(const T* data, int64_t width) {
    return make([&](rp_buffer** out) {
      return rp_buffer_from_host(get(), type_of<T>(), data, width, out);
    });
  }

  template <Stored T>
  Buffer from_host(const std::vector<T>& data) {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes(data.begin(), data.end());
      return make([&](rp_buffer** out) {
        return rp_buffer_from_host(get(), RP_BOOL, bytes.data(), std::ssize(bytes), out);
      });
    } else {
      return from_host(data.data(), std::ssize(data));
    }
  }

  template <Stored T>
  std::vector<T> read(const Buffer& buffer) {
    if (buffer.type() != type_of<T>()) {
      const std::string message = std::string("cannot read a buffer of ") +
                                  rp_type_name(buffer.type()) + " as " + rp_type_name(type_of<T>());
      throw Error(RP_ERROR_TYPE, message.c_str());
    }
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> data(width(buffer).read());
    check(rp_buffer_read(get(), buffer.get(), data.data(), std::ssize(data)));
    if constexpr (std::is_same_v<T, bool>) {
      return {data.begin(), data.end()};
    } else {
      return data;
    }
  }

  // Takes an argument for every parameter, or for all but the rp::Out ones, which it then allocates
  // and returns.
  std::vector<Buffer> launch(const Kernel& kernel, const std::vector<Value>& args,
                             const std::optional<Size>& width = {}) {
    rp_launch_options options = RP_INIT(rp_launch_options);
    options.width = detail::unwrap(width);
    return detail::launch(get(), kernel, args, options);
  }

  // In the ops below, an empty `out` is allocated. The destination is returned.

  Buffer copy(const Buffer& in, const Buffer& out = {}) {
    return into(out, [&](rp_value to) { return rp_memcpy(get(), to, in.get()); });
  }

  Buffer fill(const Buffer& out, const Value& value) {
    check(rp_fill(get(), out.get(), value.get()));
    return out;
  }

  Buffer reduce(const Reducer& by, const Buffer& in, const std::optional<Size>& block = {},
                const Buffer& out = {}) {
    const rp_reduce_options options{sizeof(options), detail::unwrap(block),
                                    by.type ? &*by.type : nullptr, by.ignore_nan,
                                    by.axis ? &*by.axis : nullptr};
    return into(out, [&](rp_value to) { return rp_reduce(get(), by.op, to, in.get(), &options); });
  }

  Buffer prefix_reduce(const Reducer& by, const Buffer& in, const PrefixOptions& options = {},
                       const Buffer& out = {}) {
    const rp_prefix_reduce_options plain{sizeof(plain),
                                         detail::unwrap(options.block),
                                         options.exclusive,
                                         options.reverse,
                                         by.type ? &*by.type : nullptr,
                                         by.ignore_nan,
                                         by.axis ? &*by.axis : nullptr};
    return into(out,
                [&](rp_value to) { return rp_prefix_reduce(get(), by.op, to, in.get(), &plain); });
  }

  // Returns the indices, which are a view of `out` if that is given.
  Buffer compress(const Buffer& mask, const Buffer& out = {}) {
    return make([&](rp_buffer** indices) {
      return out.get() == nullptr ? rp_compress(get(), indices, mask.get())
                                  : rp_compress_into(get(), indices, out.get(), mask.get());
    });
  }
  Permutation mkperm(const Buffer& keys, Size buckets) {
    rp_buffer* indices = nullptr;
    rp_buffer* offsets = nullptr;
    check(rp_mkperm(get(), rp_value_new(&indices), rp_value_new(&offsets), keys.get(),
                    buckets.get()));
    return {Buffer(indices), Buffer(offsets)};
  }
  Buffer sort(const Buffer& keys, const SortOptions& options = {}, const Buffer& out = {}) {
    const rp_sort_options plain{sizeof(plain), options.descending};
    return into(out, [&](rp_value to) { return rp_sort(get(), to, keys.get(), &plain); });
  }
  Buffer argsort(const Buffer& keys, const SortOptions& options = {}, const Buffer& out = {}) {
    const rp_sort_options plain{sizeof(plain), options.descending};
    return into(out, [&](rp_value to) { return rp_argsort(get(), to, keys.get(), &plain); });
  }

  Buffer matmul(const Buffer& a, const Buffer& b, const MatmulOptions& options = {},
                const Buffer& out = {}) {
    const rp_matmul_options plain{sizeof(plain), options.bias.get(), options.tf32, options.openmp};
    return into(out, [&](rp_value to) { return rp_matmul(get(), to, a.get(), b.get(), &plain); });
  }

  Buffer aggregate(size_t bytes, const std::vector<Field>& fields) {
    std::vector<rp_field> plain;
    plain.reserve(fields.size());
    for (const Field& field : fields) {
      const auto offset = field.offset > UINT32_MAX ? UINT32_MAX : uint32_t(field.offset);
      plain.push_back({field.kind, offset, field.value.get()});
    }
    return make([&](rp_buffer** out) {
      return rp_aggregate(get(), out, bytes, plain.data(), plain.size());
    });
  }

  // Returns the inputs as the recording tracks them: use these for scalars and sizes.
  std::vector<Value> freeze_start(const std::vector<Input>& inputs) {
    std::vector<rp_input> plain = unwrap(inputs);
    check(rp_freeze_start(get(), plain.data(), plain.size()));
    std::vector<Value> tracked;
    tracked.reserve(plain.size());
    for (const rp_input& input : plain) tracked.emplace_back(input.value);
    return tracked;
  }

  Value freeze_input(const Input& input, bool shared = false) {
    rp_input plain{input.name.c_str(), input.value.get()};
    const rp_input_options options{sizeof(options), shared};
    check(rp_freeze_input(get(), &plain, &options));
    return Value(plain.value);
  }

  Recording bind(const Recording& recording, const std::vector<Input>& inputs) {
    const std::vector<rp_input> plain = unwrap(inputs);
    rp_recording* bound = nullptr;
    check(rp_recording_bind(get(), recording.get(), plain.data(), plain.size(), &bound));
    return Recording(bound);
  }

  Recording freeze_stop(const std::vector<Output>& outputs, uint32_t disabled_passes = 0,
                        const std::string& metadata = {}) {
    std::vector<rp_output> plain;
    plain.reserve(outputs.size());
    for (const Output& output : outputs)
      plain.push_back({output.name.c_str(), output.buffer.get()});
    const rp_freeze_options options{sizeof(options), disabled_passes, metadata.c_str(), nullptr};
    rp_recording* recording = nullptr;
    check(rp_freeze_stop(get(), plain.data(), plain.size(), &options, &recording));
    return Recording(recording);
  }

  void freeze_constant(const Buffer& buffer) { check(rp_freeze_constant(get(), buffer.get())); }
  void freeze_pause() { check(rp_freeze_pause(get())); }
  void freeze_resume() { check(rp_freeze_resume(get())); }
  void freeze_abort() { check(rp_freeze_abort(get())); }

  std::vector<Buffer> replay(const Recording& recording, const std::vector<Value>& inputs,
                             const ReplayOptions& options = {}) {
    std::vector<rp_buffer*> outputs(rp_recording_output_count(recording.get()));
    if (!options.into.empty() && options.into.size() != outputs.size()) {
      throw Error(RP_ERROR_ARGUMENT, "`into` needs one entry for each output");
    }
    std::vector<rp_buffer*> supplied;
    supplied.reserve(options.into.size());
    for (const Buffer& buffer : options.into) supplied.push_back(buffer.get());
    const rp_replay_options plain{sizeof(plain),
                                  options.context != nullptr ? options.context->get() : nullptr,
                                  supplied.empty() ? nullptr : supplied.data()};
    check(rp_freeze_replay(get(), recording.get(), detail::unwrap(inputs).data(), inputs.size(),
                           outputs.data(), outputs.size(), &plain));
    return {outputs.begin(), outputs.end()};
  }

 private:
  static std::vector<rp_input> unwrap(const std::vector<Input>& inputs) {
    std::vector<rp_input> plain;
    plain.reserve(inputs.size());
    for (const Input& input : inputs) plain.push_back({input.name.c_str(), input.value.get()});
    return plain;
  }

  static Buffer make(auto call) {
    rp_buffer* handle = nullptr;
    check(call(&handle));
    return Buffer(handle);
  }

  static Buffer into(const Buffer& out, auto call) {
    if (out.get() == nullptr) return make([&](rp_buffer** to) { return call(rp_value_new(to)); });
    check(call(rp_value_buffer(out.get())));
    return out;
  }
};

inline rp_stats stats() {
  rp_stats result = RP_INIT(rp_stats);
  check(rp_stats_get(&result));
  return result;
}

}  // namespace rp
