#include "random/shaped/library.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <reprise/control.hpp>

#include "random/shaped/runner.h"
#include "support/environment.h"

namespace rp::test::shaped {
namespace {

constexpr const char* kSource = R"(
uint32_t word(T x) { return float(x) > 0 ? uint32_t(x) : 0; }
T element(uint32_t word) { return T(float(word % kElementLimit)); }

void is_odd(T x, rp::Out<bool> odd) { odd = word(x) % 2 == 1; }
void mix(T x, T y, rp::Out<T> out) { out = element(3 * word(x) + word(y) + 1); }
void update(T& x, T y) { x = element(3 * word(x) + word(y) + 1); }
void number(rp::Index i, T x, rp::Out<T> out) { out = element(word(x) + i); }
void mirror(rp::Index2 at, rp::View<const T, 2> x, rp::Out<T> out) {
  out = element(word(x(x.extent(0) - 1 - at.i, at.j)) + 7 * at.i + at.j);
}
void stamp(rp::Index3 at, rp::View<T, 3> x) {
  x[at] = element(word(x[at]) + 7 * at.i + 3 * at.j + at.k);
}
void sweep(rp::Index i, rp::Span<T> x) { x[i] = element(word(x[i]) + 2 * i); })";

// An axis that takes no step gets a stride that must not matter.
Numbers strides_of(const Tensor& tensor) {
  Numbers strides(tensor.rank(), -3);
  int64_t inner = 1;
  for (int k = tensor.rank(); tensor.width() > 0 && k-- > 0; inner *= tensor.shape[k]) {
    if (tensor.shape[k] > 1) strides[k] = tensor.places[inner] - tensor.places[0];
  }
  return strides;
}

Buffer wrap_within(Stream& stream, const Buffer& memory, const Tensor& tensor) {
  void* data = nullptr;
  check(rp_buffer_data(stream.get(), memory.get(), &data));
  const int64_t first = tensor.places.empty() ? 0 : tensor.places[0];
  rp_buffer* buffer = nullptr;
  check(rp_buffer_wrap_strided(stream.device().get(), memory.type(),
                               static_cast<char*>(data) + first * rp_type_size(memory.type()),
                               &Shape(tensor.shape).get(), strides_of(tensor).data(), nullptr,
                               &buffer));
  return Buffer(buffer);
}

State state_of(const Buffers& buffers) { return {buffers.begin(), buffers.end()}; }

Buffers buffers_of(const State& state) {
  Buffers buffers;
  for (const Carried& entry : state) buffers.push_back(entry.as<Buffer>());
  return buffers;
}

}  // namespace

Placed::Placed(Stream& stream, const Tensors& tensors) {
  std::map<const Memory*, Buffer> uploaded;
  for (const Tensor& tensor : tensors) {
    Buffer& memory = uploaded[tensor.memory.get()];
    if (memory.get() == nullptr) memory = upload(stream, tensor.memory->array);
    memories.push_back(memory);
    buffers.push_back(wrap_within(stream, memory, tensor));
  }
}

Library::Library(Stream& stream, const Program& program, uint32_t disabled_passes)
    : stream_(stream), program_(program), disabled_passes_(disabled_passes) {
  prepare(program.block);
}

void Library::prepare(const Block& block) {
  for (const Step& step : block.steps) {
    if (step.code == Step::kConstant) {
      constants_.try_emplace(&step.constant, stream_, Tensors{step.constant});
    }
    for (const Block& inner : step.blocks) prepare(inner);
    if (step.nested == nullptr) continue;
    prepare(step.nested->block);
    nested_[step.nested.get()] = record(*step.nested);
  }
}

Buffers Library::run(const Buffers& inputs) { return Runner(*this).run(program_.block, inputs); }

Recording Library::record(const Program& program) {
  const Placed sample(stream_, program.sample);
  std::vector<Input> inputs;
  for (const Buffer& input : sample.buffers) {
    inputs.push_back({absl::StrCat("in", inputs.size()), input});
  }
  stream_.freeze_start(inputs);
  const absl::Cleanup end_recording = [&] { rp_freeze_abort(stream_.get()); };
  std::vector<Output> outputs;
  for (const Buffer& output : Runner(*this).run(program.block, sample.buffers)) {
    outputs.push_back({absl::StrCat("out", outputs.size()), output});
  }
  return stream_.freeze_stop(outputs, disabled_passes_);
}

const Kernel& Library::kernel_named(const char* name) const {
  return kernel(absl::StrCat("using T = ", spelling(program_.type),
                             "; constexpr uint32_t kElementLimit = ", kElementLimit, ";", kSource),
                name);
}

Size Library::count_odd(const Buffer& x) {
  return width(stream_.compress(stream_.launch(kernel_named("is_odd"), {x})[0]));
}

Size Library::element(const Buffer& x, Size index) {
  return stream_.size_from_element(x, index, kElementBound);
}

Buffer Library::constant(const Tensor& x) {
  const Buffer& buffer = constants_.at(&x).buffers[0];
  stream_.freeze_constant(buffer);
  return buffer;
}

Buffer Library::mix(const Buffer& x, const Buffer& y, const Buffer& out) {
  if (out.get() == nullptr) return stream_.launch(kernel_named("mix"), {x, y})[0];
  stream_.launch(kernel_named("mix"), {x, y, out});
  return out;
}

Buffer Library::update(const Buffer& x, const Buffer& y) {
  stream_.launch(kernel_named("update"), {x, y});
  return x;
}

Buffer Library::launch_over(const char* name, const Buffer& x, const Buffer& out) {
  std::vector<rp::Value> args{x};
  if (out.get() != nullptr) args.emplace_back(out);
  const Buffers made = launch(stream_, kernel_named(name), args, shape(x));
  return !made.empty() ? made[0] : out.get() != nullptr ? out : x;
}

Buffer Library::sweep(const Buffer& x) {
  stream_.launch(kernel_named("sweep"), {x}, width(x));
  return x;
}

Reducer Library::reducer(std::optional<int> axis) const {
  const Reducer whole(operator_for(program_.type));
  return axis ? whole.along(*axis) : whole;
}

Buffer Library::reduce(const Buffer& x, std::optional<int> axis, const Buffer& out) {
  return stream_.reduce(reducer(axis), x, {}, out);
}

Buffer Library::scan(const Buffer& x, std::optional<int> axis, const Buffer& out) {
  return stream_.prefix_reduce(reducer(axis), x, {}, out);
}

Buffers Library::replay(const Program& program, const Buffers& inputs) {
  return stream_.replay(nested_.at(&program), {inputs.begin(), inputs.end()});
}

Buffers Library::repeat(Size trips, const std::function<Buffers(const Buffers&)>& body,
                        const Buffers& state) {
  return buffers_of(rp::repeat(
      stream_, trips, [&](const State& own) { return state_of(body(buffers_of(own))); },
      state_of(state)));
}

Buffers Library::branch(Size condition, const std::function<Buffers()>& on_true,
                        const std::function<Buffers()>& on_false) {
  return buffers_of(cond(
      stream_, condition, [&] { return state_of(on_true()); },
      [&] { return state_of(on_false()); }));
}

}  // namespace rp::test::shaped
