/* Saved recordings, and descriptions of any recording. The conventions of reprise.h apply.
 * docs/format.md has the file format, its limits and the description's fields.
 *
 * Replaying a loaded recording runs the code in the file, so replay only files that you would
 * trust as a program. Loading, describing and dry runs never run or compile any of it.
 */
#ifndef REPRISE_FILE_H_
#define REPRISE_FILE_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Frees memory that a call in this file returned. */
RP_API void rp_free(void* data);

typedef struct rp_save_options {
  size_t struct_size;
  /* More targets to compile the kernels for, such as "sm_90" or a result of rp_device_target. Each
   * needs its compiler but no device, and its code replaces what the recording has for it. */
  const char* const* targets;
  size_t target_count;
} rp_save_options;

/* Writes the recording with its compiled code: that for the device it was recorded on or, if it was
 * loaded, that of its file. The same recording and options give the same bytes, wherever it has
 * been replayed. After a failure or a kill, `path` holds what it held before. A replaced file keeps
 * its mode, and a symbolic link is followed. */
RP_API rp_status rp_recording_save(const rp_recording* recording, const char* path,
                                   const rp_save_options* options);

/* Likewise, to `*size` bytes at `*data`, which the caller passes to rp_free. */
RP_API rp_status rp_recording_save_memory(const rp_recording* recording,
                                          const rp_save_options* options, void** data,
                                          size_t* size);

/* Checks a saved recording in full. Needs no device or compiler. The first replay on a device loads
 * the file's code for that device's target, or compiles the file's sources if it has none. Fails
 * with RP_ERROR_FILE, RP_ERROR_FORMAT or RP_ERROR_LIMIT. Destroy it with rp_freeze_destroy. */
RP_API rp_status rp_recording_load(const char* path, rp_recording** recording);
RP_API rp_status rp_recording_load_memory(const void* data, size_t size, rp_recording** recording);

typedef struct rp_describe_options {
  size_t struct_size;
  /* The device that the plan is for, which need not be present. NULL means the one recorded on. */
  const char* device;
  bool ops;     /* Add "ops" and "buffers", and each output's links to them. */
  bool plan;    /* Add "plan": the steps, what was not fused and why, and the scratch layout. */
  bool sources; /* Add "source" to each kernel. */
} rp_describe_options;

/* Gives a JSON object in UTF-8, which the caller passes to rp_free. It always has "device",
 * "inputs", "outputs", "guards", "kernels", "code", "op_count" and "constant_bytes". Later versions
 * only add fields. Needs no device or compiler. */
RP_API rp_status rp_recording_describe(const rp_recording* recording,
                                       const rp_describe_options* options, char** json);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_FILE_H_ */
