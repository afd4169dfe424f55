/* Kernel history and profiling. The conventions of reprise.h apply. Times are in nanoseconds. */
#ifndef REPRISE_PROFILE_H_
#define REPRISE_PROFILE_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A finished profile. It is immutable, and owns every string and array that is read from it. */
typedef struct rp_profile rp_profile;

typedef struct rp_profile_options {
  size_t struct_size;
  /* The most events that the trace keeps; the totals count all. 0 selects 262,144. */
  uint64_t trace_events;
} rp_profile_options;

/* Starts profiling every thread and stream of the process. Fails if it is being profiled already.
 * Until rp_profile_stop, each replay or direct op runs its steps one after another, and finishes
 * before it returns. Results do not change. */
RP_API rp_status rp_profile_start(const rp_profile_options* options);

/* Calls that failed, and calls that are still in progress, are left out. */
RP_API rp_status rp_profile_stop(rp_profile** profile);
RP_API void rp_profile_destroy(rp_profile* profile);

/* Where a kernel's code came from. */
typedef int32_t rp_cache_result;
enum {
  RP_CACHE_HIT_MEMORY = 0,
  RP_CACHE_HIT_DISK = 1,
  RP_CACHE_HIT_RECORDING = 2, /* It came with a saved recording. */
  RP_CACHE_MISS_ABSENT = 3,   /* It was never compiled, or has been evicted. */
  RP_CACHE_MISS_DISABLED = 4, /* The disk cache is off. */
  RP_CACHE_MISS_STALE = 5,    /* The entry is from another version of the compiler. */
  RP_CACHE_MISS_DAMAGED = 6,  /* The entry fails its checksum. */
  RP_CACHE_MISS_UNUSABLE = 7  /* The cache's directory cannot be read or written. */
};

/* "hit in memory", "miss: damaged entry" and so on. Never NULL. */
RP_API const char* rp_cache_result_name(rp_cache_result result);

/* A piece of compiled code that was obtained or run during the profile. */
typedef struct rp_profile_kernel_info {
  size_t struct_size;
  const char* name;   /* Of the function, or of the fused functions: "scale + shift x3". */
  const char* target; /* As rp_device_target gives it. */
  const char* key;    /* Identifies the code in the cache. */
  /* This is the compiler's check of a source in rp_kernel_create, which never runs. */
  bool signature;
  /* It was obtained before the profile began. The next four fields tell how that went. */
  bool preloaded;
  rp_cache_result cache;
  uint64_t generate_ns; /* Writing its source. */
  uint64_t compile_ns;  /* In the compiler: 0 for a hit. */
  uint64_t load_ns;     /* Reading and writing the cache, and loading the code on the device. */
  /* Over all the steps that ran it. */
  uint64_t calls;
  uint64_t total_ns;
  uint64_t min_ns;
  uint64_t max_ns;
} rp_profile_kernel_info;

/* What a device runs as a unit: one op, or several that were fused, whose shares of the time cannot
 * be told apart. An op that the optimiser removed is in no step. */
typedef struct rp_profile_step_info {
  size_t struct_size;
  const char* label; /* "launch blend", "reduce", or for fused ops "launch scale + reduce". */
  const char* device;
  /* Recordings are numbered from 1 as they are first replayed on a device. Direct ops have 0, and
   * share a step if they have the same label, device and kernel. */
  uint32_t recording;
  size_t op_count;
  const uint32_t* ops;          /* Their numbers in the recording. */
  const char* const* op_labels; /* The kind of op, then its rp_stream_label or kernel's name. */
  int64_t kernel;               /* The index for rp_profile_kernel, or -1 for a built-in op. */
  const char* unfused; /* Why it was not fused into the step that needs it next, or NULL. */
  uint64_t calls;
  uint64_t total_ns;
  uint64_t min_ns;
  uint64_t max_ns;
  /* The sizes of the buffers that it may read and write, summed over the calls. A gathered or
   * scattered buffer counts in full; a temporary that fusion removed does not count. */
  uint64_t bytes_read;
  uint64_t bytes_written;
  /* Why its last call ran a C++ kernel on the CPU without vector lanes, or NULL. */
  const char* scalar;
} rp_profile_step_info;

/* Both lists are in order of first appearance. The counts are 0 for NULL. */
RP_API size_t rp_profile_kernel_count(const rp_profile* profile);
RP_API size_t rp_profile_step_count(const rp_profile* profile);
RP_API rp_status rp_profile_kernel(const rp_profile* profile, size_t index,
                                   rp_profile_kernel_info* info);
RP_API rp_status rp_profile_step(const rp_profile* profile, size_t index,
                                 rp_profile_step_info* info);

/* Writes the timeline as JSON in Chrome's trace event format, which Perfetto opens. After a
 * failure or a kill, `path` holds what it held before. */
RP_API rp_status rp_profile_save_trace(const rp_profile* profile, const char* path);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_PROFILE_H_ */
