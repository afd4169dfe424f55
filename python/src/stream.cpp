#include "stream.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

namespace reprise::python {
namespace {

// PyTorch has fewer streams for a device.
constexpr size_t kMostDefaultStreams = 256;

constinit thread_local Thread* this_thread = nullptr;

Thread& make_thread() {
  auto* thread = new Thread;
  const nb::capsule owner(thread, [](void* pointer) noexcept {
    if (this_thread == pointer) this_thread = nullptr;
    delete static_cast<Thread*>(pointer);
  });
  nb::borrow<nb::dict>(PyThreadState_GetDict())["reprise"] = owner;
  this_thread = thread;
  return *thread;
}

std::shared_ptr<Stream> make_stream(const std::string& device, uintptr_t native, nb::object owner,
                                    uint64_t pool_bytes, bool plain_launches) {
  const rp_stream_options options{sizeof(options), reinterpret_cast<void*>(native), pool_bytes,
                                  plain_launches};
  return std::make_shared<Stream>(find_device(device), options, std::move(owner));
}

// Two threads cannot share a stream, as one's ops would land in the other's recording.
void enter(Stream& stream) {
  auto& entered = Thread::current().entered;
  std::shared_ptr<Stream> shared = stream.shared_from_this();
  if (stream.entries > 0 && std::ranges::find(entered, shared) == entered.end()) {
    fail(RP_ERROR_STATE, "another thread is using this stream");
  }
  entered.push_back(std::move(shared));
  ++stream.entries;
}

void leave(Stream& stream) {
  auto& entered = Thread::current().entered;
  if (entered.empty() || entered.back().get() != &stream) {
    fail(RP_ERROR_STATE, "streams must be left on the thread that entered them, innermost first");
  }
  --stream.entries;
  entered.pop_back();
}

}  // namespace

rp_device* cpu_device() {
  static rp_device* const device = rp::Device("cpu").get();
  return device;
}

rp_device* find_device(const std::string& name) { return rp::Device(name).get(); }

int ordinal_of(rp_device* gpu) { return std::atoi(std::strchr(rp_device_name(gpu), ':') + 1); }

Stream::Stream(rp_device* device, const rp_stream_options& options, nb::object owner)
    : device_(device), on_host_(device == cpu_device()), owner_(std::move(owner)) {
  rp::check(rp_stream_create(device, &options, &handle_));
  native_ = reinterpret_cast<uintptr_t>(rp_stream_native(handle_));
  has_used_gpu |= !on_host_;
}

Stream::~Stream() {
  {
    const Unlocked unlocked(!on_host_);
    Interruptible::wait_for_handlers();
    rp_stream_destroy(handle_);
  }
  Loan::end_released();
}

// Another thread's turn may need the GIL, for a Python function.
void Stream::wait() {
  run(true, rp_stream_wait);
  Loan::end_released();
}

bool Stream::is_capturing() {
  bool is_capturing = false;
  run(!on_host_, [&](rp_stream* handle) { return rp_stream_is_capturing(handle, &is_capturing); });
  return is_capturing;
}

Thread& Thread::current() { return this_thread != nullptr ? *this_thread : make_thread(); }

Thread::Aside::Aside() {
  if (outer_.aside_ == nullptr) outer_.aside_ = std::make_unique<Thread>();
  this_thread = outer_.aside_.get();
}

Thread::Aside::~Aside() { this_thread = &outer_; }

Stream* Thread::chosen_stream(rp_device* device) const {
  if (recorder != nullptr &&
      (device == nullptr || device == recorder->device() || recorder->is_recording())) {
    return recorder.get();
  }
  for (size_t i = entered.size(); i-- > 0;) {
    if (device == nullptr || entered[i]->device() == device) return entered[i].get();
  }
  return nullptr;
}

Stream& Thread::default_stream(rp_device* device, uintptr_t native, nb::object owner) {
  for (const std::shared_ptr<Stream>& stream : defaults_) {
    if (stream->device() == device && stream->native() == native) return *stream;
  }
  if (defaults_.size() == kMostDefaultStreams) {
    const auto oldest = std::ranges::find_if(
        defaults_, [](const auto& stream) { return stream->native() > kDefaultNativeStream; });
    const std::shared_ptr<Stream> dropped = std::move(*oldest);
    defaults_.erase(oldest);
  }
  const rp_stream_options options{sizeof(options), reinterpret_cast<void*>(native)};
  return *defaults_.emplace_back(std::make_shared<Stream>(device, options, std::move(owner)));
}

Stream* Thread::frameworks_stream(rp_device* device) {
  const nb::object found = call_package("_frameworks", "current_stream", ordinal_of(device));
  return found.is_none() ? nullptr
                         : &default_stream(device, nb::cast<uintptr_t>(found[0]), found[1]);
}

Stream& Thread::any_stream(rp_device* device) {
  if (Stream* chosen = chosen_stream(device)) return *chosen;
  const bool on_host = device == nullptr || device == cpu_device();
  return on_host ? default_stream(cpu_device(), 0) : default_stream(device, kDefaultNativeStream);
}

Stream& Thread::stream(rp_device* device) {
  Stream& own = any_stream(device);
  Stream* theirs = own.on_host() ? nullptr : frameworks_stream(own.device());
  if (theirs == nullptr) return own;
  if (chosen_stream(device) == nullptr) return *theirs;
  if (theirs->native() != own.native() && theirs->is_capturing() && !own.is_capturing()) {
    fail(RP_ERROR_STATE,
         "the current stream of PyTorch or CuPy is being captured into a CUDA graph, and work on "
         "this "
         "rp.Stream would be left out of it; leave its `with` block, or give it that stream as "
         "`native`");
  }
  return own;
}

// A graph that was captured on one of the others is launched on the current stream, so that comes
// first.
void Thread::wait(rp_device* device) {
  Stream& current = stream(device);
  current.wait();
  if (chosen_stream(device) != nullptr) return;
  for (const std::shared_ptr<Stream>& other : std::vector(defaults_)) {
    if (other->device() == device && other.get() != &current) other->wait();
  }
}

void bind_stream(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def_prop_ro("device", [](const Stream& self) { return rp_device_name(self.device()); })
      .def_prop_ro("native", &Stream::native)
      .def("wait", &Stream::wait)
      .def("enter", enter)
      .def("leave", leave);
  module.def("make_stream", make_stream, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg());
  module.def("current_stream", [](const std::string& device) {
    return Thread::current().stream(find_device(device)).shared_from_this();
  });
  module.def("default_device",
             [] { return rp_device_name(Thread::current().any_stream(nullptr).device()); });
  module.def("wait",
             [](const std::string& device) { Thread::current().wait(find_device(device)); });
}

}  // namespace reprise::python
