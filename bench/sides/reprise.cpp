// Reprise's side of each row. Timed calls go straight to the C API.
#include <algorithm>
#include <cstring>

#include <reprise/profile.h>

#include "adjoint/adjoint.h"
#include "chains.h"
#include "hessian/hessian.h"
#include "resample/resample.h"
#include "sampler/sampler.h"
#include "sides/worker.h"

namespace bench {
namespace {

rp::Stream& stream() {
  static rp::Stream stream;
  return stream;
}

// Inputs live as long as the process, since an rp::Value does not keep its buffer.
rp::Buffer keep(const rp::Buffer& buffer) {
  static std::vector<rp::Buffer> buffers;
  return buffers.emplace_back(buffer);
}

template <class T>
rp::Buffer upload(const Inputs& inputs, const std::string& name) {
  return keep(stream().from_host(inputs.array<T>(name)));
}

void append(std::string* result, rp_buffer* handle) {
  if (result == nullptr) return;
  const rp::Buffer buffer(rp_buffer_retain(handle));
  const int64_t width = stream().width(buffer).read();
  std::string bytes(width * rp_type_size(buffer.type()), '\0');
  rp::check(rp_buffer_read(stream().get(), handle, bytes.data(), width));
  *result += bytes;
}

// One recording serves every set. Each call allocates and releases the outputs.
std::vector<Call> replays(rp::Recording made, const std::vector<Inputs>& sets,
                          const std::function<std::vector<rp::Value>(const Inputs&)>& bind) {
  const auto recording = std::make_shared<rp::Recording>(std::move(made));
  return each([&](const Inputs& inputs) -> Call {
    std::vector<rp_value> values;
    for (const rp::Value& value : bind(inputs)) values.push_back(value.get());
    std::vector<rp_buffer*> outputs(rp_recording_output_count(recording->get()));
    return [recording, values, outputs, on = stream().get()](std::string* result) mutable {
      rp::check(rp_freeze_replay(on, recording->get(), values.data(), values.size(), outputs.data(),
                                 outputs.size(), nullptr));
      rp::check(rp_stream_wait(on));
      for (rp_buffer* output : outputs) {
        if (result != nullptr) append(result, output);
        rp_buffer_release(output);
      }
    };
  })(sets);
}

Case over_x(const std::function<rp::Recording()>& record) {
  return [record](const std::vector<Inputs>& sets) {
    return replays(record(), sets, [](const Inputs& inputs) {
      return std::vector<rp::Value>{upload<float>(inputs, "x")};
    });
  };
}

// The call that a recording of one kernel replays.
Call direct_launch(const Inputs& inputs) {
  const auto step = std::make_shared<rp::Kernel>(stream().device(), kChainSource, "step");
  return [step, x = upload<float>(inputs, "x"), on = stream().get()](std::string* result) {
    rp_buffer* y = nullptr;
    const rp_value args[] = {rp_value_buffer(x.get()), rp_value_f32(kScale), rp_value_f32(kShift),
                             rp_value_new(&y)};
    rp::check(rp_launch(on, step->get(), args, std::size(args), nullptr));
    rp::check(rp_stream_wait(on));
    append(result, y);
    rp_buffer_release(y);
  };
}

rp::Recording unfused_chain() { return record_chain(stream(), kChainLength, kFusion); }

rp::Recording unfused_chain_after_profile() {
  rp::check(rp_profile_start(nullptr));
  rp::Recording recording = unfused_chain();
  stream().replay(recording, {stream().from_host(std::vector<float>(3))});
  rp_profile* profile = nullptr;
  rp::check(rp_profile_stop(&profile));
  rp_profile_destroy(profile);
  return recording;
}

// Replays a recording of `op`, which takes `in` and returns its result.
Call primitive(const Inputs& inputs, const rp::Buffer& in, const std::function<rp::Buffer()>& op) {
  stream().freeze_start({{"in", in}});
  const rp::Buffer out = op();
  return replays(stream().freeze_stop({{"out", out}}), {inputs},
                 [&](const Inputs&) { return std::vector<rp::Value>{keep(in)}; })[0];
}

Call copy_bytes(const Inputs& inputs) {
  const rp::Buffer in = upload<uint32_t>(inputs, "x");
  return primitive(inputs, in, [&] { return stream().copy(in); });
}

// The C library's memcpy, on one thread.
Call libc_memcpy(const Inputs& inputs) {
  const rp::Buffer in = upload<uint32_t>(inputs, "x");
  const rp::Buffer out = stream().create(RP_U32, stream().width(in));
  void* from = nullptr;
  void* to = nullptr;
  rp::check(rp_buffer_data(stream().get(), in.get(), &from));
  rp::check(rp_buffer_data(stream().get(), out.get(), &to));
  return [=, bytes = stream().width(in).read() * 4](std::string* result) {
    std::memcpy(to, from, bytes);
    append(result, out.get());
  };
}

template <class T>
Call prefix_sum(const Inputs& inputs) {
  const rp::Buffer in = upload<T>(inputs, "x");
  return primitive(inputs, in, [&] { return stream().prefix_reduce(RP_ADD, in); });
}

Call sum(const Inputs& inputs) {
  const rp::Buffer in = upload<float>(inputs, "x");
  return primitive(inputs, in, [&] { return stream().reduce(RP_ADD, in); });
}

Call direct_sum(const Inputs& inputs) {
  return [x = upload<float>(inputs, "x"), on = stream().get()](std::string* result) {
    rp_buffer* total = nullptr;
    rp::check(rp_reduce(on, RP_ADD, rp_value_new(&total), x.get(), nullptr));
    rp::check(rp_stream_wait(on));
    append(result, total);
    rp_buffer_release(total);
  };
}

Call compress(const Inputs& inputs) {
  const std::vector<uint8_t> bytes = inputs.array<uint8_t>("mask");
  const rp::Buffer mask = stream().from_host(std::vector<bool>(bytes.begin(), bytes.end()));
  return primitive(inputs, mask, [&] { return stream().compress(mask); });
}

Call mkperm(const Inputs& inputs) {
  const rp::Buffer keys = upload<uint32_t>(inputs, "keys");
  const auto buckets = inputs.scalar<uint32_t>("buckets");
  return primitive(inputs, keys, [&] { return stream().mkperm(keys, buckets).indices; });
}

Case sample(bool table) {
  return [table](const std::vector<Inputs>& sets) {
    sampler::Sampler sampler(stream());
    return replays(table ? sampler.record_table() : sampler.record_list(), sets,
                   [&](const Inputs& inputs) {
                     std::vector<rp::Value> values = {upload<float>(inputs, "weights"),
                                                      rp::Size(inputs.scalar<uint32_t>("count")),
                                                      inputs.scalar<uint32_t>("seed")};
                     if (table) values.emplace_back(rp::Size(inputs.scalar<uint32_t>("columns")));
                     return values;
                   });
  };
}

std::vector<Call> exchange_faces(const std::vector<Inputs>& sets) {
  return replays(resample::record(stream()), sets, [](const Inputs& inputs) {
    std::vector<resample::Batch> batches;
    for (int i = 0; i < resample::kBatches; ++i) {
      const std::string n = std::to_string(i);
      batches.push_back({upload<uint32_t>(inputs, "from" + n), upload<uint32_t>(inputs, "to" + n),
                         upload<uint32_t>(inputs, "pick" + n)});
    }
    return resample::inputs(upload<double>(inputs, "field"), batches);
  });
}

std::vector<Call> hessians(const std::vector<Inputs>& sets) {
  const auto mesh = [](const Inputs& inputs) {
    return hessian::Mesh{upload<double>(inputs, "corners"), upload<double>(inputs, "rest_inverses"),
                         upload<double>(inputs, "volumes"), inputs.scalar<double>("mu"),
                         inputs.scalar<double>("lam")};
  };
  return replays(hessian::record(stream(), mesh(sets[0])), sets,
                 [&](const Inputs& inputs) { return mesh(inputs).inputs(); });
}

std::vector<Call> gradients(const std::vector<Inputs>& sets) {
  return replays(adjoint::record(stream()), sets, [](const Inputs& inputs) {
    return std::vector<rp::Value>{upload<double>(inputs, "x"), inputs.scalar<double>("rate")};
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  using namespace bench;
  // As on the other sides, loading the compiler is not part of a case's preparation.
  const char* target = nullptr;
  rp::check(rp_device_target(stream().device().get(), &target));
  return serve(argc, argv,
               {{"single", over_x([] { return record_chain(stream(), 1); })},
                {"single_direct", each(direct_launch)},
                {"chain", over_x([] { return record_chain(stream(), kChainLength); })},
                {"chain_launches", over_x(unfused_chain)},
                {"chain_after_profile", over_x(unfused_chain_after_profile)},
                {"chain_repeat", over_x([] { return record_loop(stream(), kChainLength, false); })},
                {"chain_while", over_x([] { return record_loop(stream(), kChainLength, true); })},
                {"stencil", over_x([] { return record_stencils(stream()); })},
                {"copy", each(copy_bytes)},
                {"memcpy", each(libc_memcpy)},
                {"prefix_u32", each(prefix_sum<uint32_t>)},
                {"prefix_f32", each(prefix_sum<float>)},
                {"sum", each(sum)},
                {"sum_direct", each(direct_sum)},
                {"compress", each(compress)},
                {"mkperm", each(mkperm)},
                {"sample_list", sample(false)},
                {"sample_table", sample(true)},
                {"resample", exchange_faces},
                {"hessian", hessians},
                {"adjoint", gradients}},
               [](int threads) { rp::check(rp_set_thread_count(threads)); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
