/* Replays a saved recording, such as that of examples/quickstart.py, on [1, 2, 4, 7]. A second
 * input, if it has one, is the size 10. */
#include <stdio.h>

#include <reprise/reprise.h>

int main(int argc, char** argv) {
  const int32_t x[] = {1, 2, 4, 7};
  int32_t y[3];
  rp_device* device;
  rp_stream* stream;
  rp_recording* recording;
  rp_buffer* in;
  rp_buffer* out;
  if (argc == 2 && !rp_device_get("cpu", &device) && !rp_stream_create(device, NULL, &stream) &&
      !rp_recording_load(argv[1], &recording) && !rp_buffer_from_host(stream, RP_I32, x, 4, &in)) {
    const rp_value inputs[] = {rp_value_buffer(in), rp_value_size(rp_size_constant(10))};
    const size_t count = rp_recording_input_count(recording) == 1 ? 1 : 2;
    if (!rp_freeze_replay(stream, recording, inputs, count, &out, 1, NULL) &&
        !rp_buffer_read(stream, out, y, 3)) {
      printf("%d %d %d\n", y[0], y[1], y[2]);
      return 0;
    }
  }
  fprintf(stderr, "%s\n", rp_last_error());
  return 1;
}
