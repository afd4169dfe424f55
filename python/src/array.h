// rp.Array, and its exchange with other libraries.
#pragma once

#include <optional>

#include "stream.h"

namespace reprise::python {

// The stream that last used some memory on a GPU. An array shares it with its views.
struct Usage {
  std::shared_ptr<Stream> stream;
  // Another library has the memory too, and may have queued work on it that Reprise has not seen.
  bool is_shared = false;
};

// An extent and a stride for each axis.
struct Axes {
  Small<int64_t> shape;
  Small<int64_t> strides;
};

struct Array {
  ~Array() {
    {
      const Unlocked unlocked(usage != nullptr);
      buffer = {};
    }
    Loan::end_released();
  }

  rp_device* device() const { return rp_buffer_device(buffer.get()); }
  size_t rank() const { return rp_buffer_rank(buffer.get()); }
  bool is_contiguous() const { return rp_buffer_is_contiguous(buffer.get()); }
  bool is_copy() const { return !copied_from.empty(); }
  // Makes it safe to use on `stream`. The host does not wait.
  void move_to(Stream& stream) const;
  // Makes a native stream follow its uses, and all else on the stream that last used it.
  void order_before(uintptr_t native) const;
  // Waits for its contents, and throws their error.
  void wait() const;
  void check_readable() const;
  // Refused while recording.
  void* data() const;
  int64_t plain_width() const;
  Axes plain_axes() const;
  // From its lowest byte to its highest. Refused while recording.
  std::span<const std::byte> memory() const;
  // By `memory()`, or for a copy by the memory that it was made from.
  bool overlaps(const Array& other) const;

  rp::Buffer buffer;
  // Null on the CPU, where an op has finished when it returns.
  std::shared_ptr<Usage> usage;
  // Who has to hear of a write to it, if anyone: a PyTorch tensor, a function that takes the array,
  // or for an aggregate a tuple of the arrays that it can write. Views share it.
  nb::object owner;
  // It was made from another library's array of no axes, which counts as one element on one axis.
  bool had_no_axes = false;
  // A recording captures it by value when it is used.
  bool is_constant = false;
  // If it stands in for memory that could not be used in place, where that was. Never read.
  std::span<const std::byte> copied_from;
};

extern PyTypeObject* array_type;

inline bool is_array(nb::handle object) { return Py_TYPE(object.ptr()) == array_type; }
inline Array& as_array(nb::handle object) { return *nb::inst_ptr<Array>(object); }

// An rp.Array of a buffer that was last used on `stream`, or is on the CPU if that is null.
nb::object make_array(rp::Buffer buffer, Stream* stream);

// The bytes that elements so laid out span, with `strides` in units of `stride_bytes`.
std::span<const std::byte> span_of(const void* data, rp_type type, std::span<const int64_t> shape,
                                   const int64_t* strides, int64_t stride_bytes);

// To be called before an op writes the rp.Array.
void announce_write(nb::handle array);

// Whether the object has the buffer protocol or DLPack.
bool can_import(nb::handle object);
// The rp.Array that shares the object's memory or, if it is misaligned, a read-only copy.
nb::object import_array(nb::handle object);
// The same memory, refusing writes. With another `type`, it is a contiguous array of bytes whose
// last axis is one element.
nb::object read_only_alias(const Array& array, rp_type type);
inline bool is_record(rp_type type) { return rp_type_category_of(type) == RP_CATEGORY_RECORD; }
// The element type of a buffer protocol view, or -1.
rp_type type_of_view(const Py_buffer& view);
// Fills in `view` and gives that type, or gives nothing and leaves Python's error set.
std::optional<rp_type> take_view(nb::handle object, Py_buffer& view);

void bind_views(nb::module_& module, nb::class_<Array>& array);

int get_buffer(PyObject* self, Py_buffer* view, int flags);
void bind_bits(nb::module_& module);
void release_buffer(PyObject* self, Py_buffer* view);
nb::dict cuda_array_interface(const Array& array);
nb::tuple dlpack_device(const Array& array);
nb::object export_dlpack(nb::handle self, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy);

}  // namespace reprise::python
