/* The kernel cache, which all devices share, and the process's counters. The conventions of
 * reprise.h apply. */
#ifndef REPRISE_CACHE_H_
#define REPRISE_CACHE_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rp_cache_options {
  size_t struct_size;
  /* Where compiled code is kept between processes; "" keeps none. NULL selects $REPRISE_CACHE_DIR
   * if that is set, or else $XDG_CACHE_HOME/reprise or ~/.cache/reprise. It is made when it is
   * first written. If it cannot be used, kernels are compiled and nothing fails. */
  const char* directory;
  /* Past these sizes the least recently used code goes. 0 selects 1 GiB and 64 MiB. */
  uint64_t disk_bytes;
  uint64_t memory_bytes;
} rp_cache_options;

/* Replaces all the settings, for the whole process. */
RP_API rp_status rp_cache_configure(const rp_cache_options* options);

/* The absolute path in use, or "". Valid until this thread calls this function again. */
RP_API const char* rp_cache_directory(void);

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

#endif /* REPRISE_CACHE_H_ */
