// Devices, streams, counters and caches.
#include "backends/cpu/primitives/parallel.h"
#include "capi/handles.h"

using namespace reprise;

rp_status rp_device_get(const char* name, rp_device** device) {
  clear(device);
  return guarded([&] {
    rp_device*& result = required(device, "device");
    const std::string text = &required(name, "name");
    result = to_handle(&backend_for_device(text).device(text));
  });
}

const char* rp_device_name(const rp_device* device) {
  return device != nullptr ? reinterpret_cast<const Device*>(device)->name().c_str() : "";
}

rp_status rp_device_target(rp_device* device, const char** target) {
  clear(target);
  return guarded([&] {
    const char*& result = required(target, "target");
    Compiler& compiler = required(device, "device").compiler();
    compiler.load();
    result = compiler.target().c_str();
  });
}

rp_status rp_set_thread_count(int32_t count) {
  return guarded([&] {
    if (count < 0)
      fail(RP_ERROR_ARGUMENT, "the thread count is ", count, " but cannot be negative");
    cpu::set_thread_count(count);
  });
}

int32_t rp_thread_count() { return cpu::thread_count(); }

rp_status rp_stream_create(rp_device* device, const rp_stream_options* options,
                           rp_stream** stream) {
  clear(stream);
  return guarded([&] {
    rp_stream*& result = required(stream, "stream");
    result = new rp_stream(required(device, "device"), read_options(options));
  });
}

void rp_stream_destroy(rp_stream* stream) { delete stream; }

rp_device* rp_stream_device(const rp_stream* stream) {
  return stream != nullptr ? to_handle(&stream->executor().device) : nullptr;
}

rp_status rp_stream_wait(rp_stream* stream) {
  return on_stream(stream, [](Stream& self) { self.executor().queue.wait(Queue::kAllRuns); });
}

rp_status rp_stream_cancel(rp_stream* stream) {
  return guarded([&] { required(stream, "stream").executor().queue.cancellation.request(); });
}

void* rp_stream_native(const rp_stream* stream) {
  return stream != nullptr ? stream->executor().queue.native() : nullptr;
}

rp_status rp_stream_is_capturing(rp_stream* stream, bool* is_capturing) {
  return on_stream(stream, [&](Stream& self) {
    required(is_capturing, "is_capturing");
    *is_capturing = self.executor().queue.is_capturing();
  });
}

rp_status rp_stream_label(rp_stream* stream, const char* label) {
  return on_stream(stream, [&](Stream& self) { self.set_label(&required(label, "label")); });
}

rp_status rp_stats_get(rp_stats* stats) {
  return guarded([&] {
    const CodeStats code = code_stats();
    const MemoryStats memory = Pool::stats();
    write_info(
        stats, "stats",
        {0, code.compiles, code.loaded, memory.allocations, memory.live_bytes, memory.pooled_bytes,
         memory.peak_bytes, graph_counts.captures, graph_counts.instantiations});
  });
}

void rp_stats_reset_peak() {
  guarded([] { Pool::reset_peak(); });
}

rp_status rp_clear_caches() {
  return guarded([] {
    DirectPlans::forget_all();
    release_idle_memory();
    clear_code_cache();
  });
}
