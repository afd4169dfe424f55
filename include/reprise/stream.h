/* Devices, streams and events. The conventions of reprise.h apply. */
#ifndef REPRISE_STREAM_H_
#define REPRISE_STREAM_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices and streams --------------------------------------------------------------------- */

/* Finds "cpu" or "cuda:N". Devices live as long as the process and are not released. */
RP_API rp_status rp_device_get(const char* name, rp_device** device);

/* The name that rp_device_get takes, or "" for NULL. */
RP_API const char* rp_device_name(const rp_device* device);

/* What the device's kernels are compiled for. Loads the compiler, so it also tells whether kernels
 * can be used there. The string lives as long as the process. */
RP_API rp_status rp_device_target(rp_device* device, const char** target);

/* How many threads one CPU op may use, the caller's included. 0 restores the default of one for
 * each core. Results do not depend on it. */
RP_API rp_status rp_set_thread_count(int32_t count);
RP_API int32_t rp_thread_count(void);

typedef struct rp_stream_options {
  size_t struct_size;
  /* The caller's CUstream to issue work on, which must outlive this stream. NULL makes a new one;
   * name the default stream as CU_STREAM_LEGACY. Must be NULL on the CPU. */
  void* native;
  /* The most idle memory that the stream keeps for reuse. 0 selects an eighth of the device's
   * memory, and a quarter for all such streams together. */
  uint64_t pool_bytes;
  /* Replay as plain launches, without a graph. Has no effect on the CPU. */
  bool plain_launches;
} rp_stream_options;

RP_API rp_status rp_stream_create(rp_device* device, const rp_stream_options* options,
                                  rp_stream** stream);

/* Waits for the stream's work, and aborts a recording in progress. Its buffers stay valid. */
RP_API void rp_stream_destroy(rp_stream* stream);

/* NULL for NULL. */
RP_API rp_device* rp_stream_device(const rp_stream* stream);

/* The CUstream that it issues work on. NULL on the CPU, and for NULL. */
RP_API void* rp_stream_native(const rp_stream* stream);

/* Whether that is being captured into a CUDA graph, which ops and replays then join. */
RP_API rp_status rp_stream_is_capturing(rp_stream* stream, bool* is_capturing);

/* Waits for all work issued so far, and reports the first of its data errors that no call has
 * reported. The buffers that failed work was given to write lose its error if it has been reported,
 * and those that it made keep it. On the CPU, calls finish before they return and report their own
 * errors. */
RP_API rp_status rp_stream_wait(rp_stream* stream);

/* Makes the call in progress on a live stream stop soon and fail with RP_ERROR_CANCELLED, unless it
 * is about to finish. Later calls are not affected. Safe on any thread and in a signal handler.
 * On the CPU the call has then written part of the buffers that it was given. On CUDA it stops
 * waiting, and the work that was queued runs to its end. */
RP_API rp_status rp_stream_cancel(rp_stream* stream);

/* Names the next op or guard on this stream, for messages and profiles. A replay uses the label up;
 * while recording, it gives it to those of its ops and guards that have none. rp_freeze_start and a
 * failed call forget it. */
RP_API rp_status rp_stream_label(rp_stream* stream, const char* label);

/* ---- Events ---------------------------------------------------------------------------------- */

typedef struct rp_event_options {
  size_t struct_size;
  /* Allow rp_event_elapsed. Such an event is slower. */
  bool timed;
} rp_event_options;

/* Marks the work issued on the stream so far, the caller's own included. An event never changes,
 * and reports no data errors. Refused while recording, unless paused. */
RP_API rp_status rp_event_record(rp_stream* stream, const rp_event_options* options,
                                 rp_event** event);

/* Streams that wait for it are not affected. */
RP_API void rp_event_destroy(rp_event* event);

/* Makes the stream's later work follow an event of any device. On CUDA the host does not wait.
 * Refused while recording, unless paused. */
RP_API rp_status rp_stream_wait_event(rp_stream* stream, const rp_event* event);

/* These three refuse an event that was recorded in a capture. The last waits for both of its
 * events, which are timed and of one device. */
RP_API rp_status rp_event_wait(const rp_event* event);
RP_API rp_status rp_event_is_done(const rp_event* event, bool* is_done);
RP_API rp_status rp_event_elapsed(const rp_event* start, const rp_event* end, double* seconds);

/* The CUevent, for the caller's own streams to wait for. NULL on the CPU, and for NULL. */
RP_API void* rp_event_native(const rp_event* event);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_STREAM_H_ */
