/* Reprise: record device operations once, replay them at any width.
 *
 * Conventions
 * - A call that can fail returns an rp_status, and rp_last_error() then says why. A failed call
 *   sets the handles it would have returned to NULL.
 * - A handle that a call returns is the caller's to release or destroy. Handles may be released in
 *   any order and on any thread, and releasing NULL does nothing. Strings and arrays passed in are
 *   not kept.
 * - A stream or a context is used by one thread at a time. Devices, kernels, recordings, events and
 *   buffers may be shared freely. Calls that use a buffer take effect in the order in which they
 * were made, whatever their streams; a call that writes it must not overlap another that uses it.
 * - An options or info struct starts with its size and only grows. Initialise it with RP_INIT,
 *   which also selects the defaults. A NULL options pointer means the defaults.
 * - Widths and offsets count elements. Ops and arguments are numbered from 0 in messages.
 */
#ifndef REPRISE_REPRISE_H_
#define REPRISE_REPRISE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RP_API __attribute__((visibility("default")))

/* rp_kernel_options options = RP_INIT(rp_kernel_options); */
#ifdef __cplusplus
/* C++ compilers warn of the fields that a designated initialiser leaves out. */
#define RP_INIT(type)                    \
  ([] {                                  \
    auto rp_init_ = type();              \
    rp_init_.struct_size = sizeof(type); \
    return rp_init_;                     \
  }())
#else
#define RP_INIT(type) {.struct_size = sizeof(type)}
#endif

/* The library's version, as "major.minor.patch". */
RP_API const char* rp_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef int32_t rp_status;
enum {
  RP_OK = 0,
  RP_ERROR_ARGUMENT = 1,      /* A null, malformed, missing or surplus argument. */
  RP_ERROR_TYPE = 2,          /* A value of the wrong kind or element type. */
  RP_ERROR_GUARD = 3,         /* A condition on sizes or aliasing fails. Nothing was written. */
  RP_ERROR_OVERFLOW = 4,      /* Arithmetic has no result, or a number does not fit its type. */
  RP_ERROR_DATA = 5,          /* An index, key, run-time count or result is out of range. */
  RP_ERROR_COMPILE = 6,       /* A kernel does not compile. */
  RP_ERROR_STATE = 7,         /* The call breaks a recording rule. */
  RP_ERROR_OUT_OF_MEMORY = 8, /* On the host or on the device. */
  RP_ERROR_UNAVAILABLE = 9,   /* A device, driver or compiler is missing. */
  RP_ERROR_LIMIT = 10,        /* The input is past a documented limit. */
  RP_ERROR_DEVICE = 11,       /* The driver reported a failure. */
  RP_ERROR_FILE = 12,         /* A file cannot be read or written. */
  RP_ERROR_FORMAT = 13,       /* A file is damaged, too new or of another kind. */
  RP_ERROR_INTERNAL = 14,     /* A bug in Reprise. */
  RP_ERROR_CANCELLED = 15,    /* rp_stream_cancel stopped the call. */
  RP_ERROR_CALL = 16          /* A registered function failed. See call.h. */
};

/* The message of this thread's last failed call, valid until its next one. Never NULL. */
RP_API const char* rp_last_error(void);

/* What a caller may want to act on, within a status. */
typedef int32_t rp_cause;
enum {
  RP_CAUSE_OTHER = 0,
  /* Of RP_ERROR_GUARD: a value that was read or compared when recording, or two inputs that were
   * one buffer, are different now. Recording again would serve these inputs. */
  RP_CAUSE_ASSUMPTION = 1,
  RP_CAUSE_OVERLAP = 2,   /* Of RP_ERROR_GUARD: a buffer that a replay writes overlaps another. */
  RP_CAUSE_READ_ONLY = 3, /* Of RP_ERROR_ARGUMENT: a read-only buffer would be written. */
  /* Of RP_ERROR_OVERFLOW or RP_ERROR_DATA: arithmetic on scalars, or a size's power or shift, has
   * no result for these numbers. */
  RP_CAUSE_ARITHMETIC = 4
};

/* That of this thread's last failed call. */
RP_API rp_cause rp_last_error_cause(void);

/* "RP_ERROR_GUARD" and so on. Never NULL. */
RP_API const char* rp_status_name(rp_status status);

/* ---- Handles and values ---------------------------------------------------------------------- */

typedef struct rp_device rp_device;
typedef struct rp_stream rp_stream;
typedef struct rp_event rp_event;
typedef struct rp_buffer rp_buffer;
typedef struct rp_kernel rp_kernel;
typedef struct rp_recording rp_recording;
typedef struct rp_context rp_context;

typedef int32_t rp_type;
enum {
  RP_BOOL = 0, /* One byte. */
  RP_I8 = 1,
  RP_U8 = 2,
  RP_I16 = 3,
  RP_U16 = 4,
  RP_I32 = 5,
  RP_U32 = 6,
  RP_I64 = 7,
  RP_U64 = 8,
  RP_F16 = 9,
  RP_F32 = 10,
  RP_F64 = 11,
  RP_BF16 = 12 /* bfloat16: the upper half of an f32. */
};

/* The bytes in one element, or 0 for an unknown type. */
RP_API size_t rp_type_size(rp_type type);

/* "f32" and so on. Never NULL. */
RP_API const char* rp_type_name(rp_type type);

typedef int32_t rp_type_category;
enum {
  RP_CATEGORY_BOOL = 0,
  RP_CATEGORY_SIGNED = 1,
  RP_CATEGORY_UNSIGNED = 2,
  RP_CATEGORY_FLOAT = 3, /* IEEE 754 binary. */
  RP_CATEGORY_BFLOAT = 4,
  RP_CATEGORY_RECORD = 5 /* See elements.h. */
};

/* -1 for an unknown type. The types of numbers count from 0 with no gap. */
RP_API rp_type_category rp_type_category_of(rp_type type);

/* The type of that category and size, or -1. */
RP_API rp_type rp_type_find(rp_type_category category, size_t bytes);

/* A 64-bit integer that remembers where it came from. Copy it freely; it needs no freeing. The
 * fields are private: read it with rp_size_read. */
typedef struct rp_size {
  int64_t bits_;
  uint64_t origin_;
} rp_size;

enum { RP_MAX_RANK = 8 };

/* The extents of a buffer's axes, as plain numbers. */
typedef struct rp_shape {
  int32_t rank;
  int64_t extents[RP_MAX_RANK];
} rp_shape;

typedef int32_t rp_kind;
enum {
  RP_KIND_NONE = 0,
  RP_KIND_BUFFER = 1,
  RP_KIND_SCALAR = 2,
  RP_KIND_SIZE = 3,
  RP_KIND_NEW = 4,   /* A destination for the op to allocate. */
  RP_KIND_WIDTH = 5, /* Stands for a buffer with one axis in a dry run. */
  RP_KIND_SHAPE = 6  /* Likewise for any buffer. */
};

/* An argument of an op or an input of a recording. It owns nothing. Make one with the rp_value_*
 * functions. */
typedef struct rp_value {
  rp_kind kind;
  rp_type type; /* Of a scalar. */
  union {
    rp_buffer* buffer;
    rp_buffer** result;
    const rp_shape* shape;
    rp_size size; /* Also holds a scalar or a width. */
  } as;
} rp_value;

RP_API rp_value rp_value_buffer(rp_buffer* buffer);
RP_API rp_value rp_value_size(rp_size size);
/* Copies one element of `type` from `data`. A bad argument gives a value that no call accepts. */
RP_API rp_value rp_value_scalar(rp_type type, const void* data);
RP_API rp_value rp_value_bool(bool value);
RP_API rp_value rp_value_i32(int32_t value);
RP_API rp_value rp_value_u32(uint32_t value);
RP_API rp_value rp_value_i64(int64_t value);
RP_API rp_value rp_value_u64(uint64_t value);
RP_API rp_value rp_value_f32(float value);
RP_API rp_value rp_value_f64(double value);
/* As a destination: the op makes a buffer of the right type and width and stores it in *result. */
RP_API rp_value rp_value_new(rp_buffer** result);
RP_API rp_value rp_value_width(int64_t width);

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

/* ---- Sizes and scalars ----------------------------------------------------------------------- */

/* A size that is the same in every replay. So is a scalar from an rp_value_* function. Where all
 * its numbers are such constants, a call in this section accepts a NULL stream. */
RP_API rp_size rp_size_constant(int64_t value);

typedef int32_t rp_size_op;
enum {
  RP_SIZE_ADD = 0,
  RP_SIZE_SUB = 1,
  RP_SIZE_MUL = 2,
  RP_SIZE_FLOOR_DIV = 3,
  RP_SIZE_CEIL_DIV = 4,
  RP_SIZE_REM = 5, /* The remainder of floor division: it has the sign of the divisor. */
  RP_SIZE_MIN = 6,
  RP_SIZE_MAX = 7,
  /* These three fail if `b` is negative. A right shift rounds down. */
  RP_SIZE_POW = 8,
  RP_SIZE_SHIFT_LEFT = 9,
  RP_SIZE_SHIFT_RIGHT = 10
};

RP_API rp_status rp_size_apply(rp_stream* stream, rp_size_op op, rp_size a, rp_size b,
                               rp_size* result);

typedef int32_t rp_scalar_op;
enum {
  /* Two scalars of one float type give another. RP_SCALAR_DIV also takes two sizes, and gives the
   * f64 nearest to their quotient. */
  RP_SCALAR_ADD = 0,
  RP_SCALAR_SUB = 1,
  RP_SCALAR_MUL = 2,
  RP_SCALAR_DIV = 3,
  RP_SCALAR_POW = 4,
  /* A float gives one of its type. The function is computed as an f64, then rounded. */
  RP_SCALAR_NEG = 5,
  RP_SCALAR_ABS = 6,
  RP_SCALAR_SQRT = 7,
  RP_SCALAR_EXP = 8,
  RP_SCALAR_LOG = 9,
  RP_SCALAR_SIN = 10,
  RP_SCALAR_COS = 11,
  /* Any number gives a size, which it must fit. */
  RP_SCALAR_FLOOR = 12,
  RP_SCALAR_CEIL = 13,
  RP_SCALAR_TRUNC = 14,
  /* Any two sizes or scalars give a bool scalar, by their exact values. */
  RP_SCALAR_EQ = 15,
  RP_SCALAR_NE = 16,
  RP_SCALAR_LT = 17,
  RP_SCALAR_LE = 18,
  RP_SCALAR_GT = 19,
  RP_SCALAR_GE = 20,
  /* Two bool scalars, or for RP_SCALAR_NOT one, give another. */
  RP_SCALAR_AND = 21,
  RP_SCALAR_OR = 22,
  RP_SCALAR_NOT = 23
};

typedef struct rp_scalar_options {
  size_t struct_size;
  /* Give the infinity or NaN of IEEE 754, as NumPy does. Otherwise the call or the replay fails
   * where Python's floats and `math` would raise or give a complex number. */
  bool ieee;
} rp_scalar_options;

/* Each replay computes the result anew, so this adds no guard on a value or an outcome. Accepts
 * run-time counts. */
RP_API rp_status rp_scalar_apply(rp_stream* stream, rp_scalar_op op, const rp_value* operands,
                                 size_t operand_count, const rp_scalar_options* options,
                                 rp_value* result);

/* Makes a scalar of `type`, by the rules for a kernel's arguments: integers and floats round to
 * floats, and integers and bools become integers that they fit. Unless `ieee` is set, a finite
 * number must stay finite. */
RP_API rp_status rp_scalar_convert(rp_stream* stream, rp_value number, rp_type type,
                                   const rp_scalar_options* options, rp_value* result);

typedef int32_t rp_comparison;
enum { RP_EQ = 0, RP_NE = 1, RP_LT = 2, RP_LE = 3, RP_GT = 4, RP_GE = 5 };

/* Fails unless the comparison holds, now and in every replay. Accepts run-time counts. */
RP_API rp_status rp_size_require(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b);

/* Compares for the caller to branch on. While recording, this guards replays to the same outcome,
 * and refuses a run-time count. */
RP_API rp_status rp_size_compare(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b,
                                 bool* holds);

/* Gives the plain number. While recording, this guards replays to the same number, and refuses a
 * run-time count. */
RP_API rp_status rp_size_read(rp_stream* stream, rp_size size, int64_t* value);

/* Likewise for a scalar: writes one element of its type to `data`. */
RP_API rp_status rp_scalar_read(rp_stream* stream, rp_value scalar, void* data);

/* Makes a run-time count of the integer `buffer[index]`, which must lie in [0, bound]. Memory for
 * whatever is sized by the count is set aside for the bound. */
RP_API rp_status rp_size_from_element(rp_stream* stream, rp_buffer* buffer, rp_size index,
                                      rp_size bound, rp_size* count);

/* ---- Buffers --------------------------------------------------------------------------------- */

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

/* ---- Kernels --------------------------------------------------------------------------------- */

typedef struct rp_kernel_options {
  size_t struct_size;
  /* Allow contraction and reassociation. Results may then differ between widths and devices. */
  bool fast_math;
  /* Drop the checks of the kernel's rp::Span parameters and integer divisions. */
  bool unchecked;
} rp_kernel_options;

/* Checks C++ `source` with the compiler of `device` and takes the function `name` from it. The
 * kernel can then be launched on any device. */
RP_API rp_status rp_kernel_create(rp_device* device, const char* source, const char* name,
                                  const rp_kernel_options* options, rp_kernel** kernel);

/* The code goes when no recording or queued work uses it either. */
RP_API void rp_kernel_destroy(rp_kernel* kernel);

typedef int32_t rp_param_kind;
enum {
  RP_PARAM_VALUE = 0,        /* T */
  RP_PARAM_IN_OUT = 1,       /* T& */
  RP_PARAM_OUT = 2,          /* rp::Out<T> */
  RP_PARAM_SPAN = 3,         /* rp::Span<const T> */
  RP_PARAM_MUTABLE_SPAN = 4, /* rp::Span<T> */
  RP_PARAM_STRUCT = 5,       /* A struct, read from an aggregate or from records. */
  RP_PARAM_VIEW = 6,         /* rp::View<const T, N> */
  RP_PARAM_MUTABLE_VIEW = 7  /* rp::View<T, N> */
};

typedef struct rp_param_info {
  size_t struct_size;
  rp_param_kind kind;
  rp_type type;
  int64_t rank;     /* Of a view. */
  const char* name; /* Lives as long as the kernel. Empty if it has none of its own. */
} rp_param_info;

/* The parameters that take an argument: all but the indices. 0 for NULL. */
RP_API size_t rp_kernel_param_count(const rp_kernel* kernel);
RP_API rp_status rp_kernel_param(const rp_kernel* kernel, size_t index, rp_param_info* info);

/* ---- Ops ------------------------------------------------------------------------------------- */
/* A destination, `out`, is rp_value_buffer() of the right type and width, or rp_value_new(). */

typedef struct rp_launch_options {
  size_t struct_size;
  /* NULL takes the broadcast of the per-element buffers' widths. That is refused for a kernel over
   * rp::Index if each of them is a reduced scalar. */
  const rp_size* width;
  /* In place of a width: NULL, or `rank` extents. */
  const rp_size* shape;
  int32_t rank;
} rp_launch_options;

/* Runs the kernel once for each element. A per-element buffer has the launch's shape or, if it is
 * only read, broadcasts to it as in NumPy. A buffer that is written overlaps no other argument,
 * except a per-element input over the very same elements. */
RP_API rp_status rp_launch(rp_stream* stream, rp_kernel* kernel, const rp_value* args,
                           size_t arg_count, const rp_launch_options* options);

/* Overlap behaves as memmove. */
RP_API rp_status rp_memcpy(rp_stream* stream, rp_value out, rp_buffer* in);

/* Copies `width` elements, which is the width of `out`. The data is captured before the return. */
RP_API rp_status rp_memcpy_from_host(rp_stream* stream, rp_buffer* out, const void* data,
                                     int64_t width);

/* Sets every element to a scalar or a size. Here and in a launch, one that does not fit the type,
 * or is finite and would become infinite, is RP_ERROR_OVERFLOW. */
RP_API rp_status rp_fill(rp_stream* stream, rp_buffer* out, rp_value value);

/* Floats take the first four, and other types all six. Types under 32 bits are computed in 32, and
 * converted at the end. An i8, i16 or i32 sum or product that does not fit is RP_ERROR_DATA; only
 * the results count, not the steps between. Other integers wrap. The min or max of floats is NaN if
 * any of them is. */
typedef int32_t rp_operator;
enum { RP_ADD = 0, RP_MUL = 1, RP_MIN = 2, RP_MAX = 3, RP_AND = 4, RP_OR = 5 };

typedef struct rp_reduce_options {
  size_t struct_size;
  /* Reduce each run of this many elements; the last may be short. NULL reduces the whole array. */
  const rp_size* block;
  /* The type of the result. It holds every value of the input's type, as i64 does of i32. NULL
   * means the input's, or i64 for a sum of bools. */
  const rp_type* type;
  /* Min and max pass over NaNs, so that nothing but NaNs gives the identity. */
  bool ignore_nan;
  /* Reduce along this axis, which the result lacks. -1 is the last. It does not go with `block`. */
  const int32_t* axis;
} rp_reduce_options;

/* `out` has one element for each block. An empty axis or whole array gives the identity. */
RP_API rp_status rp_reduce(rp_stream* stream, rp_operator op, rp_value out, rp_buffer* in,
                           const rp_reduce_options* options);

typedef struct rp_prefix_reduce_options {
  size_t struct_size;
  /* Start afresh in each run of this many elements. NULL scans the whole array. */
  const rp_size* block;
  bool exclusive;
  bool reverse;
  /* As in rp_reduce_options. */
  const rp_type* type;
  bool ignore_nan;
  /* Scan along this axis, and keep the shape. NULL scans in C order, and gives one axis. */
  const int32_t* axis;
} rp_prefix_reduce_options;

/* `out` may be `in`. */
RP_API rp_status rp_prefix_reduce(rp_stream* stream, rp_operator op, rp_value out, rp_buffer* in,
                                  const rp_prefix_reduce_options* options);

/* The ascending u32 indices of a bool buffer's true entries. Their width is a run-time count. */
RP_API rp_status rp_compress(rp_stream* stream, rp_buffer** indices, rp_buffer* mask);

/* Writes them to the start of `out`, which is at least as wide as the mask and keeps its other
 * elements. `indices` is a view of that start. */
RP_API rp_status rp_compress_into(rp_stream* stream, rp_buffer** indices, rp_buffer* out,
                                  rp_buffer* mask);

/* The stable u32 permutation that groups integer `keys` by value, and the `buckets + 1` u32
 * offsets at which the groups start. A key outside [0, buckets) is an error. */
RP_API rp_status rp_mkperm(rp_stream* stream, rp_value permutation, rp_value offsets,
                           rp_buffer* keys, rp_size buckets);

/* Issues one of the ops above by name, for a binding that wants one entry for all of them. A
 * destination is in brackets, and RP_KIND_NONE leaves the block size out.
 *
 *   op               attributes                                    args
 *   "memcpy"                                                       [out], in
 *   "fill"                                                         out, value
 *   "reduce"         operator, ignore_nan, has_type, type if so    [out], in, block
 *   "prefix reduce"  those of reduce, exclusive, reverse           [out], in, block
 *   "compress"                                                     mask, and perhaps out
 *   "mkperm"                                                       [permutation], [offsets], keys,
 *                                                                  buckets
 *   "sort"           descending                                    [out], keys
 *   "argsort"        descending                                    [out], keys
 *
 * `result` may be NULL. It gets what the op makes besides its destinations, such as the indices of
 * compress, or else NULL. */
RP_API rp_status rp_issue(rp_stream* stream, const char* op, const int64_t* attributes,
                          size_t attribute_count, const rp_value* args, size_t arg_count,
                          rp_buffer** result);

typedef int32_t rp_field_kind;
enum {
  RP_FIELD_VALUE = 0,           /* A scalar, in its own type, or a size, as an i64. */
  RP_FIELD_ELEMENT = 1,         /* The element of a buffer or view of width 1. */
  RP_FIELD_ADDRESS = 2,         /* A buffer, as `const T*`. */
  RP_FIELD_MUTABLE_ADDRESS = 3, /* A buffer, as `T*`. */
  RP_FIELD_REF = 4,             /* A buffer, as a bounds-checked `rp::Ref<const T>` of 16 bytes. */
  RP_FIELD_MUTABLE_REF = 5      /* A buffer, as `rp::Ref<T>`. */
};

typedef struct rp_field {
  rp_field_kind kind;
  uint32_t offset; /* In bytes, aligned as the field's type is. */
  rp_value value;
} rp_field;

/* Packs fields into a new u8 buffer of `bytes` bytes, zero elsewhere, that a kernel takes as a
 * struct. It keeps the buffers it addresses alive. If there are any, it can only be passed to a
 * kernel or addressed by another aggregate, and cannot enter or leave a recording. A launch
 * refuses it unless its fields fit the struct's members, and fill every pointer and rp::Ref. */
RP_API rp_status rp_aggregate(rp_stream* stream, rp_buffer** aggregate, size_t bytes,
                              const rp_field* fields, size_t field_count);

/* ---- Recording ------------------------------------------------------------------------------- */

typedef struct rp_input {
  const char* name; /* Unique among the inputs. NULL gives "in0", "in1" and so on. */
  rp_value value;   /* A buffer, a scalar or a size. */
} rp_input;

typedef struct rp_output {
  const char* name; /* Unique among the outputs. NULL gives "out0", "out1" and so on. */
  rp_buffer* buffer;
} rp_output;

/* Starts recording. Ops still run, so they give real results. Each scalar and size in `inputs` is
 * replaced by one that the recording tracks: use those from here on. An original that is a plain
 * number is a literal to the recording, and any other, such as a buffer's width, is refused.
 *
 * If a call on the stream fails while it is recording and not paused, the recording is dropped.
 * The stream goes on running ops directly, and rp_freeze_stop reports that failure. Meanwhile other
 * streams are refused any write to its inputs and temporaries. */
RP_API rp_status rp_freeze_start(rp_stream* stream, rp_input* inputs, size_t input_count);

typedef struct rp_input_options {
  size_t struct_size;
  /* Other streams may write the buffer meanwhile, as work of their own that no replay repeats. */
  bool shared;
} rp_input_options;

/* Adds an input to the recording in progress, at any point before its first use. */
RP_API rp_status rp_freeze_input(rp_stream* stream, rp_input* input,
                                 const rp_input_options* options);

/* Lets the recording use a buffer that is not an input, by capturing its contents now. Recorded
 * ops cannot write it, and replays see those contents whatever becomes of the buffer. Declare it
 * again for later ops to see new ones. Does nothing when the stream is not recording. */
RP_API rp_status rp_freeze_constant(rp_stream* stream, rp_buffer* buffer);

/* Between these two, calls run but are not recorded, and data may be read. No replay reads it
 * again, so whatever the caller makes of it is fixed in the recording. They nest. */
RP_API rp_status rp_freeze_pause(rp_stream* stream);
RP_API rp_status rp_freeze_resume(rp_stream* stream);

/* Drops the recording in progress, if there is one. */
RP_API rp_status rp_freeze_abort(rp_stream* stream);

/* Whether calls on the stream are being recorded: started, not paused and not dropped. */
RP_API bool rp_freeze_is_recording(const rp_stream* stream);

/* The optimiser's passes. None of them changes a result. */
enum {
  RP_PASS_DEAD_OPS = 1 << 0,
  RP_PASS_ELIDE_COPIES = 1 << 1,
  RP_PASS_ELIDE_FILLS = 1 << 2,
  RP_PASS_FUSE_CHAINS = 1 << 3,
  RP_PASS_FUSE_REDUCTIONS = 1 << 4,
  RP_PASS_MERGE_LAUNCHES = 1 << 5,
  RP_PASS_REUSE_SCRATCH = 1 << 6,
  RP_PASS_IN_PLACE = 1 << 7,
  RP_PASS_ALL = 0x7fffffff
};

typedef struct rp_freeze_options {
  size_t struct_size;
  uint32_t disabled_passes; /* RP_PASS_* bits. */
  const char* metadata;     /* NULL, or text that the recording and its files keep for you. */
  /* NULL, or the names of all inputs in the order that replays are to take them. */
  const char* const* input_order;
} rp_freeze_options;

/* Ends recording, whether or not it succeeds, and prepares the recording for the stream's device,
 * so that replays there compile nothing. The output buffers stay the caller's. */
RP_API rp_status rp_freeze_stop(rp_stream* stream, const rp_output* outputs, size_t output_count,
                                const rp_freeze_options* options, rp_recording** recording);

/* Makes a recording in which the named inputs are constants, with the values that they have now.
 * None of them is written by a replay. */
RP_API rp_status rp_recording_bind(rp_stream* stream, const rp_recording* recording,
                                   const rp_input* inputs, size_t input_count,
                                   rp_recording** bound);

/* No replay call may be in progress. Queued work, outputs and contexts stay valid. */
RP_API void rp_freeze_destroy(rp_recording* recording);

typedef struct rp_input_info {
  size_t struct_size;
  const char* name; /* Lives as long as the recording. */
  rp_kind kind;
  rp_type type;
  bool written; /* A replay writes this buffer in place. */
  int64_t rank; /* Of a buffer. -1 if it takes any shape, and sees the elements in C order. */
} rp_input_info;

typedef struct rp_output_info {
  size_t struct_size;
  const char* name; /* Lives as long as the recording. */
  rp_type type;
  bool data_dependent; /* A dry run gives only a bound on the width. */
  int64_t rank;
} rp_output_info;

/* The counts are 0 for NULL. */
RP_API size_t rp_recording_input_count(const rp_recording* recording);
RP_API size_t rp_recording_output_count(const rp_recording* recording);
RP_API size_t rp_recording_op_count(const rp_recording* recording);
RP_API rp_status rp_recording_input(const rp_recording* recording, size_t index,
                                    rp_input_info* info);
RP_API rp_status rp_recording_output(const rp_recording* recording, size_t index,
                                     rp_output_info* info);

/* Lives as long as the recording. Never NULL. */
RP_API const char* rp_recording_metadata(const rp_recording* recording);

/* ---- Replay ---------------------------------------------------------------------------------- */

/* The mutable state of one replay at a time: sizes, bindings and scratch memory, which grows to the
 * largest replay and shrinks after many far smaller ones. A call that is given none leases one from
 * the recording. */
RP_API rp_status rp_context_create(const rp_recording* recording, rp_context** context);
RP_API void rp_context_destroy(rp_context* context);

typedef struct rp_replay_options {
  size_t struct_size;
  rp_context* context;
  /* NULL, or for each output NULL or the buffer to write it to. That buffer has the width that a
   * dry run reports (or more, where the width depends on data), and overlaps no input or other
   * output. This is not the array that receives the outputs. */
  rp_buffer* const* into;
} rp_replay_options;

/* Runs the recording on the stream's device with inputs in the recorded order, after the checks of
 * a dry run. Each of `outputs` receives a reference that the caller releases. If the stream is
 * recording, the ops become part of that recording. */
RP_API rp_status rp_freeze_replay(rp_stream* stream, const rp_recording* recording,
                                  const rp_value* inputs, size_t input_count, rp_buffer** outputs,
                                  size_t output_count, const rp_replay_options* options);

typedef struct rp_dry_run_options {
  size_t struct_size;
  rp_context* context;
  /* The device to report for, which need not be present. NULL means the one recorded on. */
  const char* device;
  /* NULL, or receives each output's shape. An extent that depends on data is a bound. */
  rp_shape* output_shapes;
} rp_dry_run_options;

typedef struct rp_dry_run_report {
  size_t struct_size;
  uint64_t scratch_bytes;
  uint64_t output_bytes; /* Of the buffers that a replay would allocate for its outputs. */
  uint64_t input_bytes;
  uint64_t constant_bytes;
} rp_dry_run_report;

/* Evaluates every size and guard that does not depend on data. It needs no device, and compiles,
 * runs and allocates nothing. A buffer input is given as rp_value_width() or rp_value_shape().
 * `output_widths` (when `output_count` is 0) and `report` may be NULL. */
RP_API rp_status rp_freeze_dry_run(const rp_recording* recording, const rp_value* inputs,
                                   size_t input_count, int64_t* output_widths, size_t output_count,
                                   const rp_dry_run_options* options, rp_dry_run_report* report);

/* ---- Counters and caches --------------------------------------------------------------------- */

/* Totals for the process, over all devices. Bytes are counted as allocated, after rounding. */
typedef struct rp_stats {
  size_t struct_size;
  uint64_t compiles;       /* Runs of a compiler. */
  uint64_t live_kernels;   /* Compiled kernels loaded now. */
  uint64_t allocations;    /* Blocks obtained from the system or the driver. */
  uint64_t live_bytes;     /* In buffers, scratch and constants. */
  uint64_t pooled_bytes;   /* Idle, and kept for reuse. */
  uint64_t peak_bytes;     /* The highest sum of those two. */
  uint64_t captures;       /* Runs of a call's function that were captured for a replay on CUDA. */
  uint64_t instantiations; /* Executable CUDA graphs that replays have made. */
} rp_stats;

RP_API rp_status rp_stats_get(rp_stats* stats);
RP_API void rp_stats_reset_peak(void);

/* Gives back all memory that no buffer, constant or call in progress needs, and empties the kernel
 * cache in memory. Waits for the work that is queued on CUDA. */
RP_API rp_status rp_clear_caches(void);

#ifdef __cplusplus
}
#endif

#include <reprise/file.h>

#include <reprise/cache.h>
#include <reprise/call.h>
#include <reprise/elements.h>
#include <reprise/foreign.h>
#include <reprise/matmul.h>
#include <reprise/profile.h>
#include <reprise/shapes.h>
#include <reprise/sort.h>

#endif /* REPRISE_REPRISE_H_ */
