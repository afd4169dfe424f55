// Null, malformed and older arguments to the C functions.
#include <algorithm>

#include "support/fixture.h"

// The call is refused as a bad argument, with a message.
#define EXPECT_BAD(call) EXPECT_REFUSED(RP_ERROR_ARGUMENT, "", check(call))

namespace rp::test {
namespace {

class Arguments : public Fixture {
 protected:
  const Buffer buffer = ints({0, 1});
  const Buffer mask = stream.from_host<bool>({true});
  const Recording recording = record({{"x", buffer}}, [&] { return stream.copy(buffer); });

  rp_stream* const s = stream.get();
  rp_device* const d = device().get();
  rp_buffer* const x = buffer.get();
  rp_recording* const r = recording.get();
  const rp_value in = rp_value_buffer(x);
  const rp_size one = rp_size_constant(1);
  const rp_size two = rp_size_constant(2);

  rp_buffer* made = nullptr;
  const rp_value out = rp_value_new(&made);
  rp_size size{};
  int32_t host[2] = {};
};

// What an uninitialised handle might hold.
template <class T>
T* garbage() {
  return reinterpret_cast<T*>(alignof(std::max_align_t));
}

TEST_F(Arguments, QueriesAndReleasesTakeNull) {
  rp_stream_destroy(nullptr);
  rp_buffer_release(nullptr);
  rp_kernel_destroy(nullptr);
  rp_freeze_destroy(nullptr);
  rp_context_destroy(nullptr);
  EXPECT_EQ(rp_buffer_retain(nullptr), nullptr);
  EXPECT_STREQ(rp_device_name(nullptr), "");
  EXPECT_EQ(rp_stream_device(nullptr), nullptr);
  EXPECT_EQ(rp_buffer_type(nullptr), -1);
  EXPECT_EQ(rp_buffer_device(nullptr), nullptr);
  EXPECT_EQ(rp_kernel_param_count(nullptr), 0u);
  EXPECT_FALSE(rp_freeze_is_recording(nullptr));
  EXPECT_EQ(rp_recording_input_count(nullptr), 0u);
  EXPECT_EQ(rp_recording_output_count(nullptr), 0u);
  EXPECT_EQ(rp_recording_op_count(nullptr), 0u);
}

TEST_F(Arguments, NamesExistForAnyNumber) {
  EXPECT_STREQ(rp_status_name(RP_OK), "RP_OK");
  EXPECT_STREQ(rp_status_name(RP_ERROR_GUARD), "RP_ERROR_GUARD");
  EXPECT_STREQ(rp_status_name(RP_ERROR_INTERNAL), "RP_ERROR_INTERNAL");
  EXPECT_STREQ(rp_type_name(RP_F16), "f16");
  for (const int32_t unknown : {-1, 256, INT32_MAX, INT32_MIN}) {
    EXPECT_NE(rp_status_name(unknown), nullptr);
    EXPECT_NE(rp_type_name(unknown), nullptr);
    EXPECT_EQ(rp_type_size(unknown), 0u);
  }
  EXPECT_EQ(std::ranges::count(std::string(rp_version()), '.'), 2);
}

TEST_F(Arguments, Devices) {
  auto* found = garbage<rp_device>();
  const char* target = nullptr;
  for (const char* name : {"", "gpu", "CPU", "cpu:0", "cuda:", "cuda:-1", "cuda:0x", "cuda:999"}) {
    EXPECT_NE(rp_device_get(name, &found), RP_OK) << name;
    EXPECT_EQ(found, nullptr);
  }
  EXPECT_BAD(rp_device_get(nullptr, &found));
  EXPECT_BAD(rp_device_get("cpu", nullptr));
  EXPECT_BAD(rp_device_target(nullptr, &target));
  EXPECT_BAD(rp_device_target(d, nullptr));
  check(rp_device_target(d, &target));
  EXPECT_STRNE(target, "");
  EXPECT_EQ(Device(device().name()).get(), d);
  EXPECT_EQ(rp_buffer_device(x), d);
  EXPECT_EQ(rp_stream_device(s), d);
  EXPECT_BAD(rp_set_thread_count(-1));
  EXPECT_GE(rp_thread_count(), 1);
  const ThreadCount three(3);
  EXPECT_EQ(rp_thread_count(), 3);
}

TEST_F(Arguments, Streams) {
  auto* created = garbage<rp_stream>();
  EXPECT_BAD(rp_stream_create(nullptr, nullptr, &created));
  EXPECT_EQ(created, nullptr);
  EXPECT_BAD(rp_stream_create(d, nullptr, nullptr));
  const rp_stream_options native{sizeof(native), host};
  EXPECT_BAD(rp_stream_create(Device("cpu").get(), &native, &created));
  EXPECT_BAD(rp_stream_wait(nullptr));
  EXPECT_BAD(rp_stream_label(nullptr, "a"));
  EXPECT_BAD(rp_stream_label(s, nullptr));
  EXPECT_BAD(rp_stats_get(nullptr));
}

TEST_F(Arguments, Sizes) {
  bool holds = false;
  int64_t value = 0;
  EXPECT_BAD(rp_size_apply(s, RP_SIZE_ADD, one, one, nullptr));
  EXPECT_BAD(rp_size_compare(s, RP_EQ, one, one, nullptr));
  for (const int32_t unknown : {-1, 11, 256}) {
    EXPECT_BAD(rp_size_apply(s, unknown, one, one, &size));
    EXPECT_BAD(rp_size_require(s, unknown, one, one));
    EXPECT_BAD(rp_size_compare(s, unknown, one, one, &holds));
  }
  EXPECT_BAD(rp_size_read(s, one, nullptr));
  EXPECT_BAD(rp_scalar_read(s, rp_value_i32(1), nullptr));
  EXPECT_REFUSED(RP_ERROR_TYPE, "", check(rp_scalar_read(s, in, &value)));
  EXPECT_BAD(rp_size_from_element(nullptr, x, one, one, &size));
  EXPECT_BAD(rp_size_from_element(s, nullptr, one, one, &size));
  EXPECT_BAD(rp_size_from_element(s, x, one, one, nullptr));
}

TEST_F(Arguments, Buffers) {
  void* data = nullptr;
  EXPECT_BAD(rp_buffer_create(nullptr, RP_I32, one, &made));
  EXPECT_BAD(rp_buffer_create(s, RP_I32, one, nullptr));
  for (const rp_type unknown : {-1, 13, 256}) {
    EXPECT_BAD(rp_buffer_create(s, unknown, one, &made));
    EXPECT_BAD(rp_buffer_from_host(s, unknown, host, 1, &made));
    EXPECT_BAD(rp_buffer_wrap(d, unknown, nullptr, 0, nullptr, &made));
  }
  EXPECT_BAD(rp_buffer_from_host(nullptr, RP_I32, host, 1, &made));
  EXPECT_BAD(rp_buffer_from_host(s, RP_I32, nullptr, 1, &made));
  EXPECT_BAD(rp_buffer_from_host(s, RP_I32, host, 1, nullptr));
  EXPECT_NE(rp_buffer_from_host(s, RP_I32, host, -1, &made), RP_OK);
  EXPECT_NE(rp_buffer_from_host(s, RP_I32, host, INT64_MAX, &made), RP_OK);
  check(rp_buffer_data(s, x, &data));
  EXPECT_BAD(rp_buffer_wrap(nullptr, RP_I32, data, 1, nullptr, &made));
  EXPECT_BAD(rp_buffer_wrap(d, RP_I32, nullptr, 1, nullptr, &made));
  EXPECT_BAD(rp_buffer_wrap(d, RP_I32, static_cast<char*>(data) + 1, 1, nullptr, &made));
  EXPECT_BAD(rp_buffer_wrap(d, RP_I32, data, 1, nullptr, nullptr));
  EXPECT_NE(rp_buffer_wrap(d, RP_I32, data, INT64_MAX, nullptr, &made), RP_OK);
  EXPECT_BAD(rp_buffer_view(nullptr, x, one, one, &made));
  EXPECT_BAD(rp_buffer_view(s, nullptr, one, one, &made));
  EXPECT_BAD(rp_buffer_view(s, x, one, one, nullptr));
  EXPECT_BAD(rp_buffer_width(nullptr, x, &size));
  EXPECT_BAD(rp_buffer_width(s, nullptr, &size));
  EXPECT_BAD(rp_buffer_width(s, x, nullptr));
  EXPECT_BAD(rp_buffer_read(nullptr, x, host, 2));
  EXPECT_BAD(rp_buffer_read(s, nullptr, host, 2));
  EXPECT_BAD(rp_buffer_read(s, x, nullptr, 2));
  for (const int64_t width : {-1, 1, 3}) EXPECT_NE(rp_buffer_read(s, x, host, width), RP_OK);
  EXPECT_BAD(rp_buffer_data(nullptr, x, &data));
  EXPECT_BAD(rp_buffer_data(s, nullptr, &data));
  EXPECT_BAD(rp_buffer_data(s, x, nullptr));
  EXPECT_EQ(made, nullptr);
}

TEST_F(Arguments, Kernels) {
  rp_kernel* const k = kernel("accumulate").get();
  auto* created = garbage<rp_kernel>();
  rp_param_info info = RP_INIT(rp_param_info);
  EXPECT_BAD(rp_kernel_create(nullptr, "", "f", nullptr, &created));
  EXPECT_EQ(created, nullptr);
  EXPECT_BAD(rp_kernel_create(d, nullptr, "f", nullptr, &created));
  EXPECT_BAD(rp_kernel_create(d, "", nullptr, nullptr, &created));
  EXPECT_BAD(rp_kernel_create(d, "", "f", nullptr, nullptr));
  EXPECT_BAD(rp_kernel_param(nullptr, 0, &info));
  EXPECT_BAD(rp_kernel_param(k, 0, nullptr));
  const rp_value args[] = {in, in};
  EXPECT_BAD(rp_launch(nullptr, k, args, 2, nullptr));
  EXPECT_BAD(rp_launch(s, nullptr, args, 2, nullptr));
  EXPECT_BAD(rp_launch(s, k, nullptr, 2, nullptr));
}

TEST_F(Arguments, MalformedValuesAreAcceptedNowhere) {
  rp_value unknown_kind = in;
  unknown_kind.kind = 77;
  rp_value unknown_type = rp_value_i32(1);
  unknown_type.type = 256 + RP_I32;
  for (const rp_value bad :
       {rp_value{}, unknown_kind, unknown_type, rp_value_buffer(nullptr), rp_value_new(nullptr),
        rp_value_scalar(-1, host), rp_value_scalar(RP_I32, nullptr)}) {
    const rp_value args[] = {in, in, bad};
    const rp_field field{RP_FIELD_VALUE, 0, bad};
    rp_input input{"bad", bad};
    const rp_status statuses[] = {rp_launch(s, kernel("add").get(), args, 3, nullptr),
                                  rp_launch(s, kernel("accumulate").get(), args + 1, 2, nullptr),
                                  rp_fill(s, x, bad),
                                  rp_memcpy(s, bad, x),
                                  rp_reduce(s, RP_ADD, bad, x, nullptr),
                                  rp_aggregate(s, &made, 8, &field, 1),
                                  rp_scalar_read(s, bad, host),
                                  rp_freeze_start(s, &input, 1),
                                  rp_freeze_replay(s, r, &bad, 1, &made, 1, nullptr),
                                  rp_freeze_dry_run(r, &bad, 1, nullptr, 0, nullptr, nullptr)};
    for (const rp_status& status : statuses) {
      EXPECT_TRUE(status == RP_ERROR_ARGUMENT || status == RP_ERROR_TYPE)
          << "call " << &status - statuses << " of kind " << bad.kind << ": " << status;
    }
  }
  EXPECT_NE(rp_fill(s, x, rp_value_width(1)), RP_OK);
  EXPECT_EQ(read(buffer), (Ints{0, 1}));
}

TEST_F(Arguments, Ops) {
  EXPECT_BAD(rp_memcpy(nullptr, out, x));
  EXPECT_BAD(rp_memcpy(s, out, nullptr));
  EXPECT_BAD(rp_memcpy_from_host(nullptr, x, host, 2));
  EXPECT_BAD(rp_memcpy_from_host(s, nullptr, host, 2));
  EXPECT_BAD(rp_memcpy_from_host(s, x, nullptr, 2));
  for (const int64_t width : {int64_t{-1}, int64_t{1} << 40, INT64_MAX}) {
    EXPECT_NE(rp_memcpy_from_host(s, x, host, width), RP_OK);
  }
  EXPECT_BAD(rp_fill(nullptr, x, rp_value_i32(1)));
  EXPECT_BAD(rp_fill(s, nullptr, rp_value_i32(1)));
  EXPECT_BAD(rp_reduce(nullptr, RP_ADD, out, x, nullptr));
  EXPECT_BAD(rp_reduce(s, RP_ADD, out, nullptr, nullptr));
  EXPECT_BAD(rp_prefix_reduce(nullptr, RP_ADD, out, x, nullptr));
  EXPECT_BAD(rp_prefix_reduce(s, RP_ADD, out, nullptr, nullptr));
  for (const rp_operator unknown : {-1, 6, 256}) {
    EXPECT_BAD(rp_reduce(s, unknown, out, x, nullptr));
    EXPECT_BAD(rp_prefix_reduce(s, unknown, out, x, nullptr));
  }
  EXPECT_BAD(rp_compress(nullptr, &made, mask.get()));
  EXPECT_BAD(rp_compress(s, nullptr, mask.get()));
  EXPECT_BAD(rp_compress(s, &made, nullptr));
  rp_buffer* offsets = nullptr;
  EXPECT_BAD(rp_mkperm(nullptr, out, rp_value_new(&offsets), x, two));
  EXPECT_BAD(rp_mkperm(s, out, rp_value_new(&offsets), nullptr, two));
  EXPECT_BAD(rp_mkperm(s, out, rp_value_new(nullptr), x, two));
  EXPECT_BAD(rp_aggregate(nullptr, &made, 8, nullptr, 0));
  EXPECT_BAD(rp_aggregate(s, nullptr, 8, nullptr, 0));
  EXPECT_BAD(rp_aggregate(s, &made, 8, nullptr, 1));
}

TEST_F(Arguments, AFailedCallClearsTheHandlesItWouldHaveReturned) {
  const rp_value bad_launch[] = {rp_value_f32(1), in, out};
  const std::function<rp_status()> calls[] = {
      [&] { return rp_buffer_create(s, RP_I32, rp_size_constant(-1), &made); },
      [&] { return rp_buffer_create(nullptr, RP_I32, one, &made); },
      [&] { return rp_buffer_from_host(s, RP_I32, nullptr, 1, &made); },
      [&] { return rp_buffer_wrap(d, RP_I32, nullptr, 1, nullptr, &made); },
      [&] { return rp_buffer_view(s, x, two, two, &made); },
      [&] { return rp_launch(s, kernel("add").get(), bad_launch, 3, nullptr); },
      [&] { return rp_launch(nullptr, kernel("add").get(), bad_launch, 3, nullptr); },
      [&] { return rp_memcpy(s, out, nullptr); },
      [&] { return rp_memcpy(nullptr, out, x); },
      [&] { return rp_reduce(s, -1, out, x, nullptr); },
      [&] { return rp_prefix_reduce(s, -1, out, mask.get(), nullptr); },
      [&] { return rp_compress(s, &made, x); },
      [&] { return rp_mkperm(s, in, out, x, two); },
      [&] { return rp_aggregate(s, &made, 8, nullptr, 1); },
      [&] { return rp_freeze_replay(s, r, nullptr, 0, &made, 1, nullptr); },
      [&] { return rp_freeze_replay(s, nullptr, &in, 1, &made, 1, nullptr); }};
  for (const auto& call : calls) {
    made = garbage<rp_buffer>();
    EXPECT_NE(call(), RP_OK);
    EXPECT_EQ(made, nullptr) << "call " << &call - calls;
  }
}

TEST_F(Arguments, Recording) {
  auto* created = garbage<rp_recording>();
  EXPECT_BAD(rp_freeze_start(nullptr, nullptr, 0));
  EXPECT_BAD(rp_freeze_start(s, nullptr, 1));
  EXPECT_BAD(rp_freeze_constant(nullptr, x));
  EXPECT_BAD(rp_freeze_constant(s, nullptr));
  EXPECT_BAD(rp_freeze_pause(nullptr));
  EXPECT_BAD(rp_freeze_resume(nullptr));
  EXPECT_BAD(rp_freeze_abort(nullptr));
  EXPECT_BAD(rp_freeze_stop(nullptr, nullptr, 0, nullptr, &created));
  EXPECT_EQ(created, nullptr);
  const rp_output null_output{"out", nullptr};
  for (const int mistake : {0, 1, 2}) {
    stream.freeze_start({});
    EXPECT_BAD(rp_freeze_stop(s, mistake == 0 ? &null_output : nullptr, mistake == 2 ? 0 : 1,
                              nullptr, mistake == 2 ? nullptr : &created));
    EXPECT_REFUSED(RP_ERROR_STATE, "", stream.freeze_stop({}));
  }
  rp_input_info input = RP_INIT(rp_input_info);
  rp_output_info output = RP_INIT(rp_output_info);
  EXPECT_BAD(rp_recording_input(nullptr, 0, &input));
  EXPECT_BAD(rp_recording_input(r, 0, nullptr));
  EXPECT_BAD(rp_recording_output(nullptr, 0, &output));
  EXPECT_BAD(rp_recording_output(r, 0, nullptr));
}

TEST_F(Arguments, Replay) {
  auto* context = garbage<rp_context>();
  int64_t widths[2];
  rp_buffer* outputs[2];
  EXPECT_BAD(rp_context_create(nullptr, &context));
  EXPECT_EQ(context, nullptr);
  EXPECT_BAD(rp_context_create(r, nullptr));
  EXPECT_BAD(rp_freeze_replay(nullptr, r, &in, 1, outputs, 1, nullptr));
  EXPECT_BAD(rp_freeze_replay(s, nullptr, &in, 1, outputs, 1, nullptr));
  EXPECT_BAD(rp_freeze_replay(s, r, nullptr, 1, outputs, 1, nullptr));
  EXPECT_BAD(rp_freeze_replay(s, r, &in, 1, nullptr, 1, nullptr));
  EXPECT_BAD(rp_freeze_replay(s, r, &in, 1, outputs, 0, nullptr));
  EXPECT_BAD(rp_freeze_replay(s, r, &in, 1, outputs, 2, nullptr));
  EXPECT_BAD(rp_freeze_dry_run(nullptr, &in, 1, widths, 1, nullptr, nullptr));
  EXPECT_BAD(rp_freeze_dry_run(r, nullptr, 1, widths, 1, nullptr, nullptr));
  EXPECT_BAD(rp_freeze_dry_run(r, &in, 1, nullptr, 1, nullptr, nullptr));
  EXPECT_BAD(rp_freeze_dry_run(r, &in, 1, widths, 2, nullptr, nullptr));
}

TEST_F(Arguments, AnOlderStructIsNeitherReadNorWrittenPastItsSize) {
  const rp_prefix_reduce_options older{offsetof(rp_prefix_reduce_options, exclusive), nullptr, true,
                                       true};
  check(rp_prefix_reduce(s, RP_ADD, out, x, &older));
  EXPECT_EQ(read(Buffer(made)), (Ints{0, 1}));

  const rp_replay_options no_into{offsetof(rp_replay_options, into), nullptr,
                                  garbage<rp_buffer*>()};
  check(rp_freeze_replay(s, r, &in, 1, &made, 1, &no_into));
  EXPECT_EQ(read(Buffer(made)), (Ints{0, 1}));

  const rp_stream_options bare{sizeof(size_t), garbage<void>()};
  Stream(device(), &bare).wait();

  const rp_dry_run_options no_device{offsetof(rp_dry_run_options, device), nullptr,
                                     garbage<char>()};
  rp_dry_run_report report{offsetof(rp_dry_run_report, input_bytes), 77, 77, 77, 77};
  check(rp_freeze_dry_run(r, &in, 1, nullptr, 0, &no_device, &report));
  EXPECT_EQ(report.struct_size, offsetof(rp_dry_run_report, input_bytes));
  EXPECT_EQ(report.output_bytes, 8u);
  EXPECT_EQ(report.input_bytes, 77u);

  rp_stats counters{.struct_size = offsetof(rp_stats, pooled_bytes), .pooled_bytes = 77};
  check(rp_stats_get(&counters));
  EXPECT_GT(counters.live_bytes, 0u);
  EXPECT_EQ(counters.pooled_bytes, 77u);

  rp_input_info info{.struct_size = offsetof(rp_input_info, kind), .kind = 77};
  check(rp_recording_input(r, 0, &info));
  EXPECT_STREQ(info.name, "x");
  EXPECT_EQ(info.kind, 77);
}

TEST_F(Arguments, AStructWithoutASizeIsRefused) {
  const rp_reduce_options options{};
  rp_stats counters{};
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "RP_INIT", check(rp_reduce(s, RP_ADD, out, x, &options)));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "RP_INIT", check(rp_stats_get(&counters)));
}

TEST_F(Arguments, ANewerStructIsTakenIfItAsksForNothingNew) {
  struct {
    rp_reduce_options known;
    uint64_t unknown;
  } newer{{sizeof(newer), nullptr}, 0};
  check(rp_reduce(s, RP_ADD, out, x, &newer.known));
  EXPECT_EQ(read(Buffer(made)), Ints{1});
  newer.unknown = 1;
  EXPECT_BAD(rp_reduce(s, RP_ADD, out, x, &newer.known));
}

TEST(Types, ACategoryAndASizeNameEachOne) {
  rp_type type = 0;
  for (; rp_type_size(type) > 0; ++type) {
    const rp_type_category category = rp_type_category_of(type);
    EXPECT_EQ(rp_type_name(type)[0], "biufb"[category]);
    EXPECT_EQ(rp_type_find(category, rp_type_size(type)), type);
  }
  EXPECT_EQ(type, RP_BF16 + 1);
  EXPECT_EQ(rp_type_category_of(type), -1);
  EXPECT_EQ(rp_type_category_of(-1), -1);
  EXPECT_EQ(rp_type_find(RP_CATEGORY_FLOAT, 1), -1);
  EXPECT_EQ(rp_type_find(4, 4), -1);
}

}  // namespace
}  // namespace rp::test
