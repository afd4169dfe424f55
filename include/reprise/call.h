/* Calls: ops that run a registered function. The conventions of reprise.h apply.
 *
 * A recording keeps a call's name, version and attributes, and how it uses each argument. So it is
 * saved, described and dry-run without the function, which only a replay needs. See docs/calls.md.
 */
#ifndef REPRISE_CALL_H_
#define REPRISE_CALL_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a function does to a buffer. Reprise orders work and reuses memory by this. */
typedef int32_t rp_access;
enum {
  RP_ACCESS_READ = 0,
  RP_ACCESS_WRITE = 1,  /* It writes every element before it reads it. */
  RP_ACCESS_UPDATE = 2, /* It may read and write any elements. */
  RP_ACCESS_RETURN = 3  /* As RP_ACCESS_WRITE, or it hands over memory by rp_call_return. */
};

/* ---- Writing a function ---------------------------------------------------------------------- */

/* An argument, as the function sees it. */
typedef struct rp_call_arg {
  rp_kind kind; /* A buffer, a scalar, a size, or RP_KIND_NONE. */
  rp_type type;
  rp_access access;
  int32_t rank;
  /* A buffer's element at index 0 of every axis, on the device. A number's value, on the host. */
  void* data;
  int64_t width;          /* A buffer's number of elements, or a size's value. */
  const int64_t* extents; /* A buffer's. Strides are in elements. */
  const int64_t* strides;
} rp_call_arg;

/* One run of a function. It is valid until that returns, and only grows. */
typedef struct rp_call_frame {
  size_t struct_size;
  const rp_call_arg* args;
  size_t arg_count;
  const void* attributes;
  size_t attribute_bytes;
  void* scratch; /* Garbage on the device, aligned to 64 bytes. */
  int64_t scratch_bytes;
  rp_device* device;
  void* native_stream; /* The CUstream to enqueue all work on. NULL on the CPU. */
  /* These two are members, so that a library of calls need not link Reprise. */
  /* Keeps the message for the replay's error, and returns `status`. */
  rp_status (*fail)(const struct rp_call_frame* frame, rp_status status, const char* message);
  /* See rp_call_return. */
  rp_status (*give)(const struct rp_call_frame* frame, size_t arg, const rp_call_arg* own,
                    void (*release)(void* owner), void* owner);
} rp_call_frame;

/* return rp_call_fail(frame, RP_ERROR_DATA, "the matrix is singular"); */
static inline rp_status rp_call_fail(const rp_call_frame* frame, rp_status status,
                                     const char* message) {
  return frame->fail(frame, status, message);
}

/* Gives the function's own memory as the contents of an RP_ACCESS_RETURN argument. `own` has the
 * data, and is refused unless it has the argument's type, extents and strides; the stride of an
 * axis of one element does not count. Nothing else may use the memory, unless it is part of an
 * argument or of another result. Reprise works in it where it can, and otherwise copies it.
 * Whatever the status, it calls `release(owner)` once, unless either is NULL. On the CPU that is
 * after the memory's last use, and before the replay returns.
 *
 * On CUDA this enqueues the copy. The release comes on any thread, with the device's context
 * current, once no capture has the memory and Reprise has seen the end of all work that uses it. A
 * capture lasts until its context evicts it or is destroyed. Memory that only later work on the
 * same stream reuses, from an arena that outlives the state, needs no `release`. */
static inline rp_status rp_call_return(const rp_call_frame* frame, size_t arg,
                                       const rp_call_arg* own, void (*release)(void* owner),
                                       void* owner) {
  return frame->give(frame, arg, own, release, owner);
}

typedef struct rp_call_definition {
  size_t struct_size;
  const char* name; /* Those that start with "reprise." are built in. */
  uint32_t version;
  const char* platform; /* "cpu" or "cuda". */
  /* Runs on the thread that replays, and so on several at once, and is refused that stream. Any
   * status but RP_OK, and any C++ exception, fails the replay: RP_ERROR_DATA, _OUT_OF_MEMORY,
   * _UNAVAILABLE and _DEVICE as they are, and the rest as RP_ERROR_CALL. On CUDA it only enqueues
   * work that its frame decides, as it is captured and need not run again for an equal frame. */
  rp_status (*run)(void* state, const rp_call_frame* frame);
  /* The `state` of `run`, unless there is a `prepare`. */
  void* user_data;
  /* NULL, or makes the state from the attributes, once for each op, recording and device. Its frame
   * has no scratch and no stream, and its arguments only their kinds, types, accesses and ranks. */
  rp_status (*prepare)(void* user_data, const rp_call_frame* frame, void** state);
  void (*release)(void* state); /* NULL, or called on any thread when that state is done with. */
  /* On CUDA, it is never captured, so it may allocate, wait and read memory. A replay that has it
   * is then plain launches, and is refused in a capture of the caller's. */
  bool runs_each_time;
} rp_call_definition;

/* Lasts as long as the process. Another function for the same name, version and platform is
 * RP_ERROR_STATE. */
RP_API rp_status rp_call_register(const rp_call_definition* definition);

/* A library of calls exports one of these as `rp_register_calls`, for `reprise --calls`. */
typedef rp_status rp_call_library(rp_status (*register_call)(const rp_call_definition*));

/* ---- Calling it ------------------------------------------------------------------------------ */

typedef struct rp_call_operand {
  rp_value value;   /* A buffer, a scalar, a size, or zeros for an argument that is left out. */
  rp_access access; /* RP_ACCESS_READ unless it is a buffer. */
} rp_call_operand;

typedef struct rp_call_options {
  size_t struct_size;
  uint32_t version;
  /* Any bytes, which are the same in every replay. A file stores equal ones once. */
  const void* attributes;
  size_t attribute_bytes;
  const rp_size* scratch_bytes; /* NULL is 0. */
  /* The function follows strides. Otherwise it gets each buffer contiguous, by a copy if need be.
   */
  bool takes_strides;
  /* Buffers that it writes may overlap other arguments. */
  bool may_overlap;
  /* NULL, or the libraries that it needs, with commas between, for `reprise inspect` and errors. */
  const char* needs;
} rp_call_options;

/* Runs the function that is registered as `name` for the stream's platform. With none, this and a
 * replay are RP_ERROR_UNAVAILABLE. The function must stay within its buffers. */
RP_API rp_status rp_call(rp_stream* stream, const char* name, const rp_call_operand* args,
                         size_t arg_count, const rp_call_options* options);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_CALL_H_ */
