#include "stream.h"

#include <algorithm>

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

namespace reprise::python {
namespace {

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

Stream::Stream(rp_device* device, const rp_stream_options& options, nb::object owner)
    : device_(device),
      on_host_(device == cpu_device()),
      native_(reinterpret_cast<uintptr_t>(options.native)),
      owner_(std::move(owner)) {
  rp::check(rp_stream_create(device, &options, &handle_));
}

Stream::~Stream() {
  rp_stream_destroy(handle_);
  Loan::end_released();
}

void Stream::wait() {
  run(!on_host_, rp_stream_wait);
  Loan::end_released();
}

Thread& Thread::current() { return this_thread != nullptr ? *this_thread : make_thread(); }

Stream& Thread::stream(rp_device* device) {
  if (recorder != nullptr &&
      (device == nullptr || device == recorder->device() || recorder->is_recording())) {
    return *recorder;
  }
  for (size_t i = entered.size(); i-- > 0;) {
    if (device == nullptr || entered[i]->device() == device) return *entered[i];
  }
  return default_stream(device != nullptr ? device : cpu_device());
}

Stream& Thread::default_stream(rp_device* device) {
  for (const std::shared_ptr<Stream>& stream : defaults_) {
    if (stream->device() == device) return *stream;
  }
  rp_stream_options options = RP_INIT(rp_stream_options);
  if (device != cpu_device()) options.native = reinterpret_cast<void*>(kDefaultNativeStream);
  return *defaults_.emplace_back(std::make_shared<Stream>(device, options));
}

void bind_stream(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def_prop_ro("device", [](const Stream& self) { return rp_device_name(self.device()); })
      .def("wait", &Stream::wait)
      .def("enter", enter)
      .def("leave", leave);
  module.def("make_stream", make_stream, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg());
  module.def("current_stream", [](const std::string& device) {
    return Thread::current().stream(find_device(device)).shared_from_this();
  });
  module.def("default_device",
             [] { return rp_device_name(Thread::current().stream(nullptr).device()); });
}

}  // namespace reprise::python
