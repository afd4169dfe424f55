/* Controls of the simulated CUDA driver. Link them, or look them up in libcuda.so.1 with dlsym.
 * All are thread-safe, and none counts as a driver call. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Restarts the random choices: the order of streams, nodes, blocks and warps, and query progress.
 */
void rpsim_set_seed(uint64_t seed);

/* Calls made so far to one function, named with or without its _v2 or _v3, or to all if null. */
uint64_t rpsim_call_count(const char* function);

/* Calls so far that may block on the device: synchronisations, blocking copies, frees, unloads and
 * resets of a context. */
uint64_t rpsim_host_waits(void);

/* While `held` is nonzero no work runs: a call that would wait for some blocks, without keeping
 * other threads out of the driver, and a query says that it is not ready. */
void rpsim_hold(int held);

/* Threads that the hold is blocking now. */
uint64_t rpsim_blocked_threads(void);

/* Kernels, thread blocks and warp instructions that have run so far. The blocks of a kernel that
 * faults do not count. */
uint64_t rpsim_kernels_run(void);
uint64_t rpsim_blocks_run(void);
uint64_t rpsim_instructions_run(void);

/* Bodies that have begun so far: those of WHILE nodes, and those of IF and SWITCH nodes. */
uint64_t rpsim_trips_run(void);
uint64_t rpsim_branches_run(void);

/* Bytes that kernels have loaded from global memory, other than by atomic or volatile accesses.
 * A value that a whole warp loads counts once. */
uint64_t rpsim_bytes_loaded(void);

typedef struct rpsim_live_counts {
  uint64_t allocations;
  uint64_t allocated_bytes;
  uint64_t pinned_allocations;
  uint64_t modules;
  uint64_t graphs; /* With the bodies of conditional nodes. */
  uint64_t execs;
  uint64_t streams;
  uint64_t events;
  uint64_t context_references;
  uint64_t user_objects; /* Until a synchronising call sends them to their destructors. */
} rpsim_live_counts;

/* What exists now, on all devices. A context's last release destroys what it holds, so a test for
 * leaks should retain the context itself. */
rpsim_live_counts rpsim_live(void);

/* Broken rules, oldest first. Any that remain when the process ends make it exit with status 70.
 * A message is valid until the list is cleared; it is null if the index is out of range. */
uint64_t rpsim_violation_count(void);
const char* rpsim_violation(uint64_t index);
void rpsim_clear_violations(void);

/* Drops the queued work and the captures of every context that has a sticky error, and makes it
 * usable again. */
void rpsim_reset_error(void);

/* Makes the nth call from now (1 is the next) return `error` and do nothing; 0 cancels. With a
 * function's name, only calls to it count. With null, all count except those that a program needs
 * for cleaning up: destroy, free, unload, release, error names, the context stack and cuCtxGetId.
 */
void rpsim_fail_call(const char* function, uint64_t nth, int error);

/* A failure that lasts. With CUDA_ERROR_OUT_OF_MEMORY, only calls that may take memory count, and
 * all from the nth on fail until rpsim_fail_call cancels it. Any other error becomes the sticky
 * error of every context at the nth call, so that cleaning up fails too, until rpsim_reset_error.
 */
void rpsim_fail_from_call(uint64_t nth, int error);

/* Whether the failure asked for has yet to happen. */
int rpsim_failure_pending(void);

/* The memory of each device; 0 restores the default of 2 GiB. */
void rpsim_set_memory_limit(uint64_t bytes);

/* Warp instructions after which a block is taken to hang. Returns the previous limit. */
uint64_t rpsim_set_step_limit(uint64_t steps);

/* Trips, of all its WHILE nodes together, after which a launch of a graph is taken to hang. Returns
 * the previous limit. */
uint64_t rpsim_set_trip_limit(uint64_t trips);

/* What a driver may lack: the first two if it is old, the others because nothing promises them. */
enum {
  /* Making a conditional handle or node gives CUDA_ERROR_NOT_SUPPORTED. */
  RPSIM_CONDITIONAL_NODES = 1,
  /* Loading a module that calls cudaGraphSetConditional gives CUDA_ERROR_INVALID_PTX. */
  RPSIM_SET_CONDITIONAL = 2,
  /* Setting the parameters or the enabled flag of one node in a body of an exec gives
   * CUDA_ERROR_NOT_SUPPORTED. */
  RPSIM_HOST_UPDATES_IN_BODIES = 4,
  /* Instantiation gives CUDA_ERROR_NOT_SUPPORTED if a body has a device-updatable node, or a kernel
   * that updates nodes. */
  RPSIM_DEVICE_UPDATES_IN_BODIES = 8
};

/* Makes the driver refuse a sum of these, which is no violation. Returns the previous sum. */
unsigned rpsim_withhold(unsigned features);

#ifdef __cplusplus
}
#endif
