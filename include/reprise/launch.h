/* Kernels, their launches and the structs that they take. The conventions of reprise.h apply. */
#ifndef REPRISE_LAUNCH_H_
#define REPRISE_LAUNCH_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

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

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_LAUNCH_H_ */
