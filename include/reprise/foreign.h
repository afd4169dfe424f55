/* Kernels that another compiler made. The conventions of reprise.h apply.
 *
 * A foreign kernel is a function that takes scalars, pointers and structs, as a C function or a
 * __global__ function does. What it returns is ignored. It must stay within its buffers. It is
 * never fused, and runs only on its own kind of device.
 */
#ifndef REPRISE_FOREIGN_H_
#define REPRISE_FOREIGN_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t rp_foreign_kind;
enum {
  RP_FOREIGN_VALUE = 0, /* T: a scalar or a size. */
  /* Buffers that have the launch's width. They do not broadcast. */
  RP_FOREIGN_IN = 1,     /* const T* */
  RP_FOREIGN_IN_OUT = 2, /* T* */
  RP_FOREIGN_OUT = 3,    /* T*: an element that is not written becomes 0. */
  /* Buffers of any width. */
  RP_FOREIGN_SPAN = 4,         /* const T* */
  RP_FOREIGN_MUTABLE_SPAN = 5, /* T* */
  RP_FOREIGN_STRUCT = 6,       /* const void*: an aggregate. Its type is ignored. */
  /* These four take no argument, and are 32- or 64-bit integers that the launch's width must fit.
   */
  RP_FOREIGN_WIDTH = 7, /* The launch's width. */
  /* On the CPU a function is called once, unless it has an index, or a begin and an end. Then it is
   * called for each element, or for ranges that cover the width, from several threads at once. */
  RP_FOREIGN_INDEX = 8,
  RP_FOREIGN_BEGIN = 9,
  RP_FOREIGN_END = 10,
  /* T*: a mutable span, or a span if the code is shown never to write it. */
  RP_FOREIGN_POINTER = 11,
  /* The last two need an rp_foreign_spec. */
  /* No parameter, but a __constant__ variable that each launch sets. It follows all parameters. Its
   * argument is a buffer that fits in it, after which come zeros, or a number if it holds one. */
  RP_FOREIGN_CONSTANT = 12,
  /* A struct that is passed by value. It takes no argument, but its members may. */
  RP_FOREIGN_BY_VALUE = 13
};

typedef struct rp_foreign_param {
  rp_foreign_kind kind;
  rp_type type; /* Of the value, or of the buffer's elements. */
} rp_foreign_param;

/* Takes the function `name` from `code`: LLVM IR or bitcode for the CPU, PTX or a cubin for CUDA.
 * The name is its symbol, or as C++ writes it: "ns::tile<16>", or "scale(float*)" for an overload.
 * `params` lists all the function's parameters, and is refused where the code contradicts it.
 *
 * The result is used like any kernel. rp_kernel_param lists the parameters that take an argument,
 * and reports RP_FOREIGN_IN as RP_PARAM_VALUE. A buffer that is written overlaps no other argument.
 * A launch that has no use for a width needs none, and then has width 1. An argument of
 * RP_KIND_NONE is a null pointer, unless the code follows that pointer and never tests it. */
RP_API rp_status rp_kernel_create_foreign(rp_device* device, const void* code, size_t code_bytes,
                                          const char* name, const rp_foreign_param* params,
                                          size_t param_count, rp_kernel** kernel);

/* An rp_foreign_param with more to say. Zero is each field's default. */
typedef struct rp_foreign_spec {
  rp_foreign_kind kind;
  rp_type type;     /* A buffer's may be a record type. */
  const char* name; /* For messages. A constant's is that of its variable. */
  /* Of a member, in its struct. Members ascend, and the bytes between them are zeros. */
  uint32_t offset;
  /* Of RP_FOREIGN_BY_VALUE: its sizeof, and how many of the next specs are its members. Those of a
   * nested struct or array are listed as its own. */
  uint32_t bytes;
  uint32_t member_count;
  /* The rest are for pointers. A buffer whose address is no multiple of this, a power of two up to
   * 64, is RP_ERROR_GUARD. 0 is what the code's widest access needs. */
  uint32_t alignment;
  /* It may be null even if the code never tests it. */
  bool optional;
  /* A strided buffer is passed as the address of its first element, and not as a packed copy. */
  bool strided;
} rp_foreign_spec;

typedef struct rp_foreign_options {
  size_t struct_size;
  /* A buffer that is written may overlap others, unless it is RP_FOREIGN_OUT or either is packed.
   */
  bool may_overlap;
  /* NVRTC's, such as "-DTILE=16" and "-Iinclude", for rp_kernel_create_cuda. */
  const char* const* compiler_options;
  size_t compiler_option_count;
} rp_foreign_options;

/* rp_kernel_create_foreign, with specs. Code that reads a __constant__ variable which has neither a
 * value nor a spec is RP_ERROR_TYPE. */
RP_API rp_status rp_kernel_declare_foreign(rp_device* device, const void* code, size_t code_bytes,
                                           const char* name, const rp_foreign_spec* specs,
                                           size_t spec_count, const rp_foreign_options* options,
                                           rp_kernel** kernel);

/* Likewise, from CUDA C++, which may include the toolkit's headers. `name` is that of a __global__
 * function, with any template arguments. The kernel's code is the PTX for that device. */
RP_API rp_status rp_kernel_create_cuda(rp_device* device, const char* source, const char* name,
                                       const rp_foreign_spec* specs, size_t spec_count,
                                       const rp_foreign_options* options, rp_kernel** kernel);

typedef struct rp_foreign_launch_options {
  size_t struct_size;
  const rp_size* width; /* As in rp_launch_options. */
  /* The rest have no effect on the CPU. A NULL extent is 1, but block[0] is then 256, and grid[0]
   * is then the width divided by block[0], rounded up. An empty grid runs nothing. */
  const rp_size* grid[3];
  const rp_size* block[3];
  const rp_size* shared_bytes; /* Of dynamic shared memory. NULL is 0. */
} rp_foreign_launch_options;

/* rp_launch for a foreign kernel, with a say in its geometry. */
RP_API rp_status rp_launch_foreign(rp_stream* stream, rp_kernel* kernel, const rp_value* args,
                                   size_t arg_count, const rp_foreign_launch_options* options);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_FOREIGN_H_ */
