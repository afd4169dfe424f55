/* Loops and branches on data. See docs/control.md.
 *
 * Outside a recording the host reads each condition, and calls the bodies as often as they run.
 * While recording, each body is called exactly once, on buffers and numbers that have no values.
 * Its calls are recorded and do not run, and what they make may not be used after it. The outermost
 * loop or branch runs before it returns, so its results are real. */
#ifndef REPRISE_CONTROL_H_
#define REPRISE_CONTROL_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  RP_DEFAULT_MAX_TRIPS = 1000000,
  RP_MAX_NESTING = 8, /* Of loops and branches inside each other. */
  RP_MAX_STATE = 1024 /* Entries of a loop's state, or results of a branch. */
};

/* A predicate, a body or a branch. It borrows `state`, which is empty for a branch, and gives its
 * results with rp_yield. Any status but RP_OK ends the loop or branch, which returns it. */
typedef rp_status (*rp_body)(rp_stream* stream, const rp_value* state, void* user_data);

/* Gives the results of the callback that is running: buffers, which it retains, scalars and sizes.
 * A predicate gives one condition, and a loop's body the next state, of the same kinds and types.
 *
 * A condition is a buffer of one element, a size or a scalar other than a float. It holds unless it
 * is 0. */
RP_API rp_status rp_yield(rp_stream* stream, const rp_value* values, size_t count);

typedef struct rp_loop_options {
  size_t struct_size;
  /* A while loop whose condition holds after this many trips is RP_ERROR_DATA. NULL means
   * RP_DEFAULT_MAX_TRIPS. */
  const rp_size* max_trips;
  /* NULL, or for each entry of the state NULL or the most that a buffer's width or a size may
   * become. By default that is the widest initial buffer, and a size has no bound. */
  const rp_size* const* bounds;
} rp_loop_options;

/* Replaces the state with what `body` makes of it, for as long as `predicate` holds. On success
 * `results`, which may be `initial`, has the last state, whose buffers the caller must release. */
RP_API rp_status rp_while_loop(rp_stream* stream, rp_body predicate, rp_body body, void* user_data,
                               const rp_value* initial, rp_value* results, size_t count,
                               const rp_loop_options* options);

/* Likewise, `trips` times. */
RP_API rp_status rp_repeat(rp_stream* stream, rp_size trips, rp_body body, void* user_data,
                           const rp_value* initial, rp_value* results, size_t count,
                           const rp_loop_options* options);

/* Runs one of two branches, whose results agree in number, kinds and types. `results` has room for
 * `*count` values. On success that is how many there are, and the caller must release the buffers.
 */
RP_API rp_status rp_cond(rp_stream* stream, rp_value condition, rp_body on_true, rp_body on_false,
                         void* user_data, rp_value* results, size_t* count);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_CONTROL_H_ */
