/* Recording, replays and dry runs. The conventions of reprise.h apply. */
#ifndef REPRISE_RECORDING_H_
#define REPRISE_RECORDING_H_

#include <reprise/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Recording ------------------------------------------------------------------------------- */

typedef struct rp_input {
  const char* name; /* Unique among the inputs. NULL gives "in0", "in1" and so on. */
  rp_value value;   /* A buffer, a scalar or a size. */
} rp_input;

typedef struct rp_output {
  const char* name; /* Unique among the outputs. NULL gives "out0", "out1" and so on. */
  rp_buffer* buffer;
} rp_output;

/* Starts recording. Ops still run, so they give real results. Each scalar and size in `inputs` is
 * replaced by one that the recording tracks: use those from here on. An original that is a plain
 * number is a literal to the recording, and any other, such as a buffer's width, is refused.
 *
 * If a call on the stream fails while it is recording and not paused, the recording is dropped.
 * The stream goes on running ops directly, and rp_freeze_stop reports that failure. Meanwhile other
 * streams are refused any write to its inputs and temporaries. */
RP_API rp_status rp_freeze_start(rp_stream* stream, rp_input* inputs, size_t input_count);

typedef struct rp_input_options {
  size_t struct_size;
  /* Other streams may write the buffer meanwhile, as work of their own that no replay repeats. */
  bool shared;
} rp_input_options;

/* Adds an input to the recording in progress, at any point before its first use. */
RP_API rp_status rp_freeze_input(rp_stream* stream, rp_input* input,
                                 const rp_input_options* options);

/* Lets the recording use a buffer that is not an input, by capturing its contents now. Recorded
 * ops cannot write it, and replays see those contents whatever becomes of the buffer. Declare it
 * again for later ops to see new ones. Does nothing when the stream is not recording. */
RP_API rp_status rp_freeze_constant(rp_stream* stream, rp_buffer* buffer);

/* Between these two, calls run but are not recorded, and data may be read. No replay reads it
 * again, so whatever the caller makes of it is fixed in the recording. They nest. */
RP_API rp_status rp_freeze_pause(rp_stream* stream);
RP_API rp_status rp_freeze_resume(rp_stream* stream);

/* Drops the recording in progress, if there is one. */
RP_API rp_status rp_freeze_abort(rp_stream* stream);

/* Whether calls on the stream are being recorded: started, not paused and not dropped. */
RP_API bool rp_freeze_is_recording(const rp_stream* stream);

/* The optimiser's passes. None of them changes a result. */
enum {
  RP_PASS_DEAD_OPS = 1 << 0,
  RP_PASS_ELIDE_COPIES = 1 << 1,
  RP_PASS_ELIDE_FILLS = 1 << 2,
  RP_PASS_FUSE_CHAINS = 1 << 3,
  RP_PASS_FUSE_REDUCTIONS = 1 << 4,
  RP_PASS_MERGE_LAUNCHES = 1 << 5,
  RP_PASS_REUSE_SCRATCH = 1 << 6,
  RP_PASS_IN_PLACE = 1 << 7,
  RP_PASS_ALL = 0x7fffffff
};

typedef struct rp_freeze_options {
  size_t struct_size;
  uint32_t disabled_passes; /* RP_PASS_* bits. */
  const char* metadata;     /* NULL, or text that the recording and its files keep for you. */
  /* NULL, or the names of all inputs in the order that replays are to take them. */
  const char* const* input_order;
} rp_freeze_options;

/* Ends recording, whether or not it succeeds, and prepares the recording for the stream's device,
 * so that replays there compile nothing. The output buffers stay the caller's. */
RP_API rp_status rp_freeze_stop(rp_stream* stream, const rp_output* outputs, size_t output_count,
                                const rp_freeze_options* options, rp_recording** recording);

/* Makes a recording in which the named inputs are constants, with the values that they have now.
 * None of them is written by a replay. */
RP_API rp_status rp_recording_bind(rp_stream* stream, const rp_recording* recording,
                                   const rp_input* inputs, size_t input_count,
                                   rp_recording** bound);

/* No replay call may be in progress. Queued work, outputs and contexts stay valid. */
RP_API void rp_freeze_destroy(rp_recording* recording);

typedef struct rp_input_info {
  size_t struct_size;
  const char* name; /* Lives as long as the recording. */
  rp_kind kind;
  rp_type type;
  bool written; /* A replay writes this buffer in place. */
  int64_t rank; /* Of a buffer. -1 if it takes any shape, and sees the elements in C order. */
} rp_input_info;

typedef struct rp_output_info {
  size_t struct_size;
  const char* name; /* Lives as long as the recording. */
  rp_type type;
  bool data_dependent; /* A dry run gives only a bound on the width. */
  int64_t rank;
} rp_output_info;

/* The counts are 0 for NULL. */
RP_API size_t rp_recording_input_count(const rp_recording* recording);
RP_API size_t rp_recording_output_count(const rp_recording* recording);
RP_API size_t rp_recording_op_count(const rp_recording* recording);
RP_API rp_status rp_recording_input(const rp_recording* recording, size_t index,
                                    rp_input_info* info);
RP_API rp_status rp_recording_output(const rp_recording* recording, size_t index,
                                     rp_output_info* info);

/* Lives as long as the recording. Never NULL. */
RP_API const char* rp_recording_metadata(const rp_recording* recording);

/* ---- Replay ---------------------------------------------------------------------------------- */

/* The mutable state of one replay at a time: sizes, bindings and scratch memory, which grows to the
 * largest replay and shrinks after many far smaller ones. A call that is given none leases one from
 * the recording. */
RP_API rp_status rp_context_create(const rp_recording* recording, rp_context** context);
RP_API void rp_context_destroy(rp_context* context);

typedef struct rp_replay_options {
  size_t struct_size;
  rp_context* context;
  /* NULL, or for each output NULL or the buffer to write it to. That buffer has the width that a
   * dry run reports (or more, where the width depends on data), and overlaps no input or other
   * output. This is not the array that receives the outputs. */
  rp_buffer* const* into;
} rp_replay_options;

/* Runs the recording on the stream's device with inputs in the recorded order, after the checks of
 * a dry run. Each of `outputs` receives a reference that the caller releases. If the stream is
 * recording, the ops become part of that recording. */
RP_API rp_status rp_freeze_replay(rp_stream* stream, const rp_recording* recording,
                                  const rp_value* inputs, size_t input_count, rp_buffer** outputs,
                                  size_t output_count, const rp_replay_options* options);

typedef struct rp_dry_run_options {
  size_t struct_size;
  rp_context* context;
  /* The device to report for, which need not be present. NULL means the one recorded on. */
  const char* device;
  /* NULL, or receives each output's shape. An extent that depends on data is a bound. */
  rp_shape* output_shapes;
} rp_dry_run_options;

typedef struct rp_dry_run_report {
  size_t struct_size;
  uint64_t scratch_bytes;
  uint64_t output_bytes; /* Of the buffers that a replay would allocate for its outputs. */
  uint64_t input_bytes;
  uint64_t constant_bytes;
} rp_dry_run_report;

/* Evaluates every size and guard that does not depend on data. It needs no device, and compiles,
 * runs and allocates nothing. A buffer input is given as rp_value_width() or rp_value_shape().
 * `output_widths` (when `output_count` is 0) and `report` may be NULL. */
RP_API rp_status rp_freeze_dry_run(const rp_recording* recording, const rp_value* inputs,
                                   size_t input_count, int64_t* output_widths, size_t output_count,
                                   const rp_dry_run_options* options, rp_dry_run_report* report);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_RECORDING_H_ */
