#include "capi/handles.h"

using namespace reprise;

namespace {

void check_data(const void* data, int64_t width) {
  if (width > 0) required(static_cast<const char*>(data), "data");
}

}  // namespace

rp_status rp_buffer_create(rp_stream* stream, rp_type type, rp_size width, rp_buffer** buffer) {
  return return_buffer(stream, buffer, "buffer", [&](Stream& self) {
    return self.create(checked_element_type(type), width);
  });
}

rp_status rp_buffer_from_host(rp_stream* stream, rp_type type, const void* data, int64_t width,
                              rp_buffer** buffer) {
  return return_buffer(stream, buffer, "buffer", [&](Stream& self) {
    check_data(data, width);
    BufferRef made = self.create(checked_element_type(type), rp_size_constant(width));
    self.upload(*made, data, width);
    return made;
  });
}

rp_status rp_memcpy_from_host(rp_stream* stream, rp_buffer* out, const void* data, int64_t width) {
  return on_stream(stream, [&](Stream& self) {
    check_data(data, width);
    self.upload(required(out, "out"), data, width);
  });
}

rp_status rp_buffer_view(rp_stream* stream, rp_buffer* buffer, rp_size offset, rp_size width,
                         rp_buffer** view) {
  return return_buffer(stream, view, "view", [&](Stream& self) {
    return self.view(required(buffer, "buffer"), offset, width);
  });
}

rp_buffer* rp_buffer_retain(rp_buffer* buffer) {
  if (buffer != nullptr) from_handle(buffer)->retain();
  return buffer;
}

[[gnu::hot]] void rp_buffer_release(rp_buffer* buffer) {
  if (buffer != nullptr) from_handle(buffer)->release();
}

rp_type rp_buffer_type(const rp_buffer* buffer) {
  if (buffer == nullptr) return -1;
  return static_cast<rp_type>(reinterpret_cast<const Buffer*>(buffer)->type());
}

rp_device* rp_buffer_device(const rp_buffer* buffer) {
  if (buffer == nullptr) return nullptr;
  return to_handle(&reinterpret_cast<const Buffer*>(buffer)->device());
}

bool rp_buffer_is_read_only(const rp_buffer* buffer) {
  return buffer != nullptr && reinterpret_cast<const Buffer*>(buffer)->read_only();
}

rp_status rp_buffer_width(rp_stream* stream, rp_buffer* buffer, rp_size* width) {
  return on_stream(stream, [&](Stream& self) {
    rp_size& result = required(width, "width");
    result = self.width(required(buffer, "buffer"));
  });
}

rp_status rp_buffer_read(rp_stream* stream, rp_buffer* buffer, void* data, int64_t width) {
  return on_stream(stream, [&](Stream& self) {
    check_data(data, width);
    self.read(required(buffer, "buffer"), data, width);
  });
}

rp_status rp_buffer_data(rp_stream* stream, rp_buffer* buffer, void** data) {
  clear(data);
  return on_stream(stream, [&](Stream& self) {
    void*& result = required(data, "data");
    result = self.address(required(buffer, "buffer"));
  });
}

rp_status rp_buffer_wait(rp_buffer* buffer) {
  return guarded([&] {
    Buffer& self = required(buffer, "buffer");
    self.device().wait_for(self);
  });
}

rp_status rp_buffer_order(rp_buffer* buffer, void* after, void* native) {
  return guarded([&] {
    Buffer& self = required(buffer, "buffer");
    self.device().order(self, after, native);
  });
}
