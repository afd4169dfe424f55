/* Matrix products, by the device's own library. The conventions of reprise.h apply.
 * See docs/matmul.md. */
#ifndef REPRISE_MATMUL_H_
#define REPRISE_MATMUL_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rp_matmul_options {
  size_t struct_size;
  rp_buffer* bias; /* NULL, or what is added to the product. It broadcasts to the result's shape. */
  bool tf32;       /* On CUDA, f32 operands may be rounded to 11 bits for the tensor cores. */
  /* On the CPU it runs on the calling thread's OpenMP team, in place of Reprise's workers. That
   * suits a recording whose other calls use OpenMP, since idle teams spin. */
  bool openmp;
} rp_matmul_options;

/* out = a @ b + bias, with the rules of numpy.matmul for vectors, batches and broadcasting. All
 * have one type, which is f16, bf16, f32 or f64, and any strides. `out` overlaps none of the
 * others. Without the library, this and a replay are RP_ERROR_UNAVAILABLE. */
RP_API rp_status rp_matmul(rp_stream* stream, rp_value out, rp_buffer* a, rp_buffer* b,
                           const rp_matmul_options* options);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_MATMUL_H_ */
