/* Errors, handles, element types and values. The conventions of reprise.h apply. */
#ifndef REPRISE_BASE_H_
#define REPRISE_BASE_H_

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
  /* Of RP_ERROR_OVERFLOW or RP_ERROR_DATA: arithmetic on scalars, or a size's quotient, power or
   * shift, has no result for these numbers. */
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

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_BASE_H_ */
