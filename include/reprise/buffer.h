/* Buffers with one axis. shapes.h has the others. The conventions of reprise.h apply. */
#ifndef REPRISE_BUFFER_H_
#define REPRISE_BUFFER_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The contents are unspecified until an op writes them. */
RP_API rp_status rp_buffer_create(rp_stream* stream, rp_type type, rp_size width,
                                  rp_buffer** buffer);

/* rp_buffer_create followed by rp_memcpy_from_host. */
RP_API rp_status rp_buffer_from_host(rp_stream* stream, rp_type type, const void* data,
                                     int64_t width, rp_buffer** buffer);

typedef struct rp_wrap_options {
  size_t struct_size;
  /* Called once, on any thread, when no handle or queued work uses the memory any more. It is not
   * called if wrapping fails. Without it the caller keeps the memory alive for that long. */
  void (*release)(void* user_data);
  void* user_data;
  /* Refuse every op that would write the buffer. */
  bool read_only;
  /* On the CPU, 1 accepts `data` at any address, as weights that are mapped from a file may need.
   * Give such a buffer only to calls that allow it. 0 selects the element type's alignment. */
  size_t alignment;
} rp_wrap_options;

/* Uses the caller's memory on `device` without a copy. `data` is aligned to the element type, and
 * may be NULL at width 0. */
RP_API rp_status rp_buffer_wrap(rp_device* device, rp_type type, void* data, int64_t width,
                                const rp_wrap_options* options, rp_buffer** buffer);

/* Elements [offset, offset + width) of `buffer`, which the view keeps alive. */
RP_API rp_status rp_buffer_view(rp_stream* stream, rp_buffer* buffer, rp_size offset, rp_size width,
                                rp_buffer** view);

/* Adds a reference and returns `buffer`. */
RP_API rp_buffer* rp_buffer_retain(rp_buffer* buffer);
RP_API void rp_buffer_release(rp_buffer* buffer);

/* -1 and NULL for NULL. */
RP_API rp_type rp_buffer_type(const rp_buffer* buffer);
RP_API rp_device* rp_buffer_device(const rp_buffer* buffer);

/* Whether it is memory that was wrapped as read-only, or a view of that. False for NULL. */
RP_API bool rp_buffer_is_read_only(const rp_buffer* buffer);

/* The width, as a size. It takes the stream so that a recording sees every use of a width. Waits
 * if queued work has yet to decide the width, and reports the error of that work. */
RP_API rp_status rp_buffer_width(rp_stream* stream, rp_buffer* buffer, rp_size* width);

/* Waits for the stream, reports the buffer's error, and copies the buffer, which must have `width`
 * elements, to host memory. Refused while recording, unless paused. */
RP_API rp_status rp_buffer_read(rp_stream* stream, rp_buffer* buffer, void* data, int64_t width);

/* The address of the first element on the buffer's device. Does not wait for the contents, and
 * reports their error only if that is known already. Refused while recording, unless paused. */
RP_API rp_status rp_buffer_data(rp_stream* stream, rp_buffer* buffer, void** data);

/* The next two do nothing on the CPU. On CUDA, a buffer has the data error of the queued work that
 * wrote it, until it is overwritten. Work that reads it does not run, and passes the error on. */

/* Waits for the work that writes the buffer, on any stream, and reports the buffer's error. */
RP_API rp_status rp_buffer_wait(rp_buffer* buffer);

/* Makes the CUstream `native` follow the queued work that uses the buffer and, unless it is NULL,
 * all that is queued on the CUstream `after`. The host does not wait. */
RP_API rp_status rp_buffer_order(rp_buffer* buffer, void* after, void* native);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_BUFFER_H_ */
