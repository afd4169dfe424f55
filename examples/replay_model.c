/* Replays a saved model without Python. Its inputs all have the shape on the command line, and come
 * raw from standard input. Its first output goes raw to standard output.
 *
 *   replay_model model.rpr 4 32 < x.bin > y.bin
 */
#include <stdio.h>
#include <stdlib.h>

#include <reprise/reprise.h>

static void stop(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(rp_status status) {
  if (status != RP_OK) stop(rp_last_error());
}

static void* allocate(size_t count, size_t bytes) {
  void* memory = calloc(count + 1, bytes);
  if (memory == NULL) stop("out of memory");
  return memory;
}

static rp_buffer* read_input(rp_stream* stream, rp_type type, const rp_shape* shape) {
  size_t width = 1;
  for (int k = 0; k < shape->rank; ++k) width *= (size_t)shape->extents[k];
  void* data = allocate(width, rp_type_size(type));
  if (fread(data, rp_type_size(type), width, stdin) != width) stop("the input is too short");

  rp_wrap_options options = RP_INIT(rp_wrap_options);
  options.release = free;
  options.user_data = data;
  rp_buffer* buffer;
  check(
      rp_buffer_wrap_strided(rp_stream_device(stream), type, data, shape, NULL, &options, &buffer));
  return buffer;
}

static void write_output(rp_stream* stream, rp_buffer* buffer) {
  rp_size size;
  int64_t width;
  check(rp_buffer_width(stream, buffer, &size));
  check(rp_size_read(stream, size, &width));
  const size_t bytes = rp_type_size(rp_buffer_type(buffer));
  void* data = allocate((size_t)width, bytes);
  check(rp_buffer_read(stream, buffer, data, width));
  if (fwrite(data, bytes, (size_t)width, stdout) != (size_t)width) stop("cannot write the output");
  free(data);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc - 2 > RP_MAX_RANK) stop("usage: replay_model FILE EXTENT...");
  rp_shape shape = {.rank = argc - 2};
  for (int k = 0; k < shape.rank; ++k) shape.extents[k] = atoll(argv[k + 2]);

  rp_device* cpu;
  rp_stream* stream;
  rp_recording* model;
  check(rp_device_get("cpu", &cpu));
  check(rp_stream_create(cpu, NULL, &stream));
  check(rp_recording_load(argv[1], &model));

  const size_t input_count = rp_recording_input_count(model);
  const size_t output_count = rp_recording_output_count(model);
  rp_value* inputs = allocate(input_count, sizeof(rp_value));
  rp_buffer** outputs = allocate(output_count, sizeof(rp_buffer*));
  for (size_t i = 0; i < input_count; ++i) {
    rp_input_info input = RP_INIT(rp_input_info);
    check(rp_recording_input(model, i, &input));
    inputs[i] = rp_value_buffer(read_input(stream, input.type, &shape));
  }
  check(rp_freeze_replay(stream, model, inputs, input_count, outputs, output_count, NULL));
  write_output(stream, outputs[0]);

  for (size_t i = 0; i < input_count; ++i) rp_buffer_release(inputs[i].as.buffer);
  for (size_t i = 0; i < output_count; ++i) rp_buffer_release(outputs[i]);
  free(inputs);
  free(outputs);
  rp_freeze_destroy(model);
  rp_stream_destroy(stream);
}
