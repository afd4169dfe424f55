/* Settings of the kernel cache, which all devices share. The conventions of reprise.h apply. */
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

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_CACHE_H_ */
