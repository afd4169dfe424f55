/* Elements that are vectors, matrices or structs. See docs/elements.md. */
#ifndef REPRISE_ELEMENTS_H_
#define REPRISE_ELEMENTS_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Records ------------------------------------------------------------------------------- */

/* A record type is an rp_type whose elements are structs. Buffers of it are created, wrapped,
 * viewed, copied, carried by loops and given to kernels. Other ops refuse them, and no scalar has
 * one. Its category is RP_CATEGORY_RECORD. */

typedef struct rp_record_field {
  const char* name;
  uint32_t offset;
  rp_type type;   /* It may be a record type too. */
  rp_shape shape; /* Of an array, a vector or a matrix. Otherwise its rank is 0. */
} rp_record_field;

/* The fields are in the order of their offsets, and do not overlap. Equal arguments give the same
 * type, which lasts as long as the process and means nothing outside it. */
RP_API rp_status rp_type_record(size_t bytes, const rp_record_field* fields, size_t field_count,
                                rp_type* type);

/* 0 unless it is a record type. */
RP_API size_t rp_type_field_count(rp_type type);
RP_API rp_status rp_type_field(rp_type type, size_t index, rp_record_field* field);

/* What a buffer's address must be a multiple of: the largest power of two up to 16 that divides
 * the type's size. 0 for an unknown type. */
RP_API size_t rp_type_alignment(rp_type type);

/* ---- What the compiler made of a kernel's parameters ---------------------------------------- */

typedef struct rp_element_info {
  size_t struct_size;
  /* That of a buffer of such elements. -1 for a struct that only an aggregate can fill. */
  rp_type type;
  /* The trailing axes of that buffer which a vector or a matrix takes. */
  rp_shape shape;
  /* Of a vector, a matrix or a struct, for rp_kernel_layout. Otherwise -1. */
  int64_t layout;
} rp_element_info;

/* `index` is that of rp_kernel_param. */
RP_API rp_status rp_kernel_element(const rp_kernel* kernel, size_t index, rp_element_info* info);

typedef int32_t rp_layout_kind;
enum {
  RP_LAYOUT_UNKNOWN = 0, /* Such as void. */
  RP_LAYOUT_NUMBER = 1,
  RP_LAYOUT_ENUM = 2,
  RP_LAYOUT_BITS = 3, /* The integer that holds a bit-field. */
  RP_LAYOUT_STRUCT = 4,
  RP_LAYOUT_UNION = 5,
  RP_LAYOUT_ARRAY = 6,   /* Or a vector, or a matrix as an array of its rows. */
  RP_LAYOUT_POINTER = 7, /* Or a reference. */
  RP_LAYOUT_REF = 8      /* rp::Ref */
};

typedef struct rp_layout_info {
  size_t struct_size;
  rp_layout_kind kind;
  uint32_t bytes;
  rp_type number;      /* Of a number. */
  uint32_t element;    /* The layout that an array holds, or a pointer or an rp::Ref addresses. */
  bool is_const;       /* Whether the last two address what is const. */
  size_t member_count; /* Of a struct or a union, with those of its bases. */
} rp_layout_info;

typedef struct rp_member_info {
  size_t struct_size;
  const char* name; /* Empty for an anonymous struct or union. Lives as long as the kernel. */
  uint32_t offset;
  uint32_t layout;
} rp_member_info;

RP_API rp_status rp_kernel_layout(const rp_kernel* kernel, size_t layout, rp_layout_info* info);
/* Members are in the order of their offsets. */
RP_API rp_status rp_kernel_member(const rp_kernel* kernel, size_t layout, size_t index,
                                  rp_member_info* info);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_ELEMENTS_H_ */
