/* Records "neighbour differences, then their running sum" on 4 values and replays it on 6. */
#include <stdio.h>
#include <stdlib.h>

#include <reprise/reprise.h>

static const char* const kSource =
    "void diff(rp::Index i, rp::Span<const int> x, rp::Out<int> d) { d = x[i + 1] - x[i]; }";

static void check(rp_status status) {
  if (status == RP_OK) return;
  fprintf(stderr, "%s\n", rp_last_error());
  exit(1);
}

int main(void) {
  rp_device* cpu;
  rp_stream* stream;
  rp_kernel* diff;
  rp_buffer *x, *y, *d, *result;
  check(rp_device_get("cpu", &cpu));
  check(rp_stream_create(cpu, NULL, &stream));
  check(rp_kernel_create(cpu, kSource, "diff", NULL, &diff));
  check(rp_buffer_from_host(stream, RP_I32, (int[]){1, 2, 4, 7}, 4, &x));
  check(rp_buffer_from_host(stream, RP_I32, (int[]){1, 2, 4, 7, 11, 16}, 6, &y));

  /* Record on x. The launch's width is kept as "the width of the input, minus one". */
  rp_size width;
  rp_recording* recording;
  check(rp_freeze_start(stream, &(rp_input){"x", rp_value_buffer(x)}, 1));
  check(rp_buffer_width(stream, x, &width));
  check(rp_size_apply(stream, RP_SIZE_SUB, width, rp_size_constant(1), &width));
  rp_launch_options launch = RP_INIT(rp_launch_options);
  launch.width = &width;
  check(rp_launch(stream, diff, (rp_value[]){rp_value_buffer(x), rp_value_new(&d)}, 2, &launch));
  check(rp_prefix_reduce(stream, RP_ADD, rp_value_buffer(d), d, NULL));
  check(rp_freeze_stop(stream, &(rp_output){"sums", d}, 1, NULL, &recording));

  /* Replay on y. Nothing is compiled or recorded again. */
  int sums[5];
  check(rp_freeze_replay(stream, recording, (rp_value[]){rp_value_buffer(y)}, 1, &result, 1, NULL));
  check(rp_buffer_read(stream, result, sums, 5));
  printf("%d %d %d %d %d\n", sums[0], sums[1], sums[2], sums[3], sums[4]); /* 1 3 6 10 15 */

  rp_buffer* buffers[] = {x, y, d, result};
  for (int i = 0; i < 4; ++i) rp_buffer_release(buffers[i]);
  rp_freeze_destroy(recording);
  rp_kernel_destroy(diff);
  rp_stream_destroy(stream);
}
