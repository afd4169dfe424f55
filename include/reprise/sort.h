/* Stable sorts of any element type. The conventions of reprise.h apply.
 *
 * They see the keys in C order, and a result that they allocate has one axis. Keys that tie keep
 * their order in both directions. The two zeros tie, and so do all NaNs, which come last in both.
 */
#ifndef REPRISE_SORT_H_
#define REPRISE_SORT_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rp_sort_options {
  size_t struct_size;
  bool descending;
} rp_sort_options;

/* The keys in order, each with its own bits. `out` may be `keys`. */
RP_API rp_status rp_sort(rp_stream* stream, rp_value out, rp_buffer* keys,
                         const rp_sort_options* options);

/* The u32 indices of the keys, in that order. */
RP_API rp_status rp_argsort(rp_stream* stream, rp_value out, rp_buffer* keys,
                            const rp_sort_options* options);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_SORT_H_ */
