#include "random/issue.h"

#include <cstring>
#include <map>
#include <mutex>

#include <reprise/call.hpp>
#include <reprise/control.hpp>

#include "support/environment.h"

namespace rp::test {
namespace {

Value value_of(const Item& number) {
  if (number.kind == RP_KIND_SIZE) return Size(number.number());
  return rp_value_scalar(number.type, &number.bits);
}

// Returns a copy of argument 0 as argument 1, in memory that is spoiled when it is released.
void copy_to_own_memory(const CallFrame& frame) {
  struct alignas(64) Line {
    char bytes[64];
  };
  using Lines = std::vector<Line>;
  rp_call_arg own = frame.args()[0];
  const size_t bytes = own.width * rp_type_size(own.type);
  auto* const lines = new Lines(bytes / sizeof(Line) + 1);
  if (bytes > 0) std::memcpy(lines->data(), own.data, bytes);
  own.data = lines->data();
  const auto release = [](void* owner) {
    const std::unique_ptr<Lines> held(static_cast<Lines*>(owner));
    explicit_bzero(held->data(), held->size() * sizeof(Line));
  };
  check(rp_call_return(&frame.get(), 1, &own, release, lines));
}

using Recordings = std::map<const Program*, Recording>;

class Issuer {
 public:
  Issuer(Stream& stream, const std::vector<Value>& inputs, const Recordings& nested)
      : stream_(stream), nested_(nested), values_(inputs) {}

  std::vector<Buffer> run(const Program& program) {
    for (const Instruction& step : program.instructions) issue(step);
    std::vector<Buffer> outputs;
    outputs.reserve(program.outputs.size());
    for (const Id id : program.outputs) outputs.push_back(buffer(id));
    return outputs;
  }

 private:
  Buffer buffer(Id id) const {
    return Buffer(id == kNoId ? nullptr : rp_buffer_retain(values_[id].get().as.buffer));
  }
  Size size(Id id) { return stream_.size(values_[id]); }
  std::optional<Size> optional_size(Id id) {
    return id == kNoId ? std::nullopt : std::optional(size(id));
  }

  void yield(const Size& result) { values_.emplace_back(result); }
  void yield(const Buffer& result) { values_.emplace_back(held_.emplace_back(result)); }

  // For the C calls with several destinations.
  rp_value destination(Id id, rp_buffer** made) const {
    return id == kNoId ? rp_value_new(made) : values_[id].get();
  }
  void yield_destination(Id id, rp_buffer* made) { yield(id == kNoId ? Buffer(made) : buffer(id)); }

  void paused(const std::function<void()>& calls) {
    const bool recording = rp_freeze_is_recording(stream_.get());
    if (recording) stream_.freeze_pause();
    calls();
    if (recording) stream_.freeze_resume();
  }

  void launch(const Instruction& step) {
    const size_t count = step.kernel->params.size();
    std::vector<rp_buffer*> made(count);
    std::vector<rp_value> args;
    args.reserve(count);
    for (size_t k = 0; k < count; ++k) args.push_back(destination(step.args[k], &made[k]));
    const std::optional<Size> width = optional_size(step.args[count]);
    const rp_launch_options options{sizeof(options), width ? &width->get() : nullptr};
    check(rp_launch(stream_.get(), kernel(step.kernel->source, step.kernel->name).get(),
                    args.data(), count, &options));
    for (size_t k = 0; k < count; ++k) {
      if (step.kernel->params[k].written()) yield_destination(step.args[k], made[k]);
    }
  }

  // On the CPU, about half of the copies to a new buffer are made by a function.
  Buffer copy(const Buffer& in, const Buffer& out) {
    if (out.get() != nullptr || !on_cpu() || values_.size() % 2 == 0) return stream_.copy(in, out);
    static std::once_flag once;
    std::call_once(once, [] { register_call("test.copy", copy_to_own_memory); });
    Buffer made = stream_.create(in.type(), stream_.width(in));
    call(stream_, "test.copy", {in, returned(made)});
    return made;
  }

  void mkperm(const std::vector<Id>& args) {
    rp_buffer* made[2] = {};
    check(rp_mkperm(stream_.get(), destination(args[0], &made[0]), destination(args[1], &made[1]),
                    buffer(args[2]).get(), size(args[3]).get()));
    for (const int k : {0, 1}) yield_destination(args[k], made[k]);
  }

  void scene(const std::vector<Id>& args, rp_field_kind address) {
    std::vector<Field> fields = {{RP_FIELD_VALUE, 0, values_[args[0]]},
                                 {RP_FIELD_ELEMENT, 4, values_[args[1]]},
                                 {RP_FIELD_VALUE, 8, values_[args[2]]},
                                 {address, 16, values_[args[3]]}};
    if (address < RP_FIELD_REF)
      fields.push_back({RP_FIELD_VALUE, 24, stream_.width(buffer(args[3]))});
    yield(stream_.aggregate(32, fields));
  }

  void nested(const Instruction& step) {
    std::vector<Value> inputs;
    inputs.reserve(step.args.size());
    for (const Id id : step.args) inputs.push_back(values_[id]);
    const auto recording = nested_.find(step.nested.get());
    for (const Buffer& output : recording == nested_.end()
                                    ? Issuer(stream_, inputs, nested_).run(*step.nested)
                                    : stream_.replay(recording->second, inputs)) {
      yield(output);
    }
  }

  void compute(const Instruction& step) {
    const rp_value operands[] = {values_[step.args.front()].get(), values_[step.args.back()].get()};
    const rp_scalar_options options{sizeof(options), step.ieee};
    rp_value result{};
    check(step.code == Instruction::kConvert
              ? rp_scalar_convert(stream_.get(), operands[0], step.op, &options, &result)
              : rp_scalar_apply(stream_.get(), step.op, operands, step.args.size(), &options,
                                &result));
    values_.emplace_back(result);
  }

  Carried carried(Id id) {
    const rp_value& value = values_[id].get();
    if (value.kind == RP_KIND_BUFFER) return buffer(id);
    return value.kind == RP_KIND_SIZE ? Carried(size(id)) : Carried(Scalar(stream_.get(), value));
  }

  State run_block(const Block& block) {
    for (const Instruction& step : block.instructions) issue(step);
    State results;
    for (const Id id : block.results) results.push_back(carried(id));
    return results;
  }

  void region(const Instruction& step) {
    const auto start_with = [&, first = std::ssize(values_),
                             held = held_.size()](const State& state) {
      values_.erase(values_.begin() + first, values_.end());
      held_.resize(held);
      for (const Carried& entry : state) {
        if (const auto* array = std::get_if<Buffer>(&entry)) held_.push_back(*array);
        values_.push_back(entry.value());
      }
    };
    const auto run_part = [&](int part, const State& state) {
      start_with(state);
      return run_block(step.blocks[part]);
    };
    if (step.code == Instruction::kIf) {
      return start_with(cond(
          stream_, carried(step.args[0]), [&] { return run_part(0, {}); },
          [&] { return run_part(1, {}); }));
    }
    const size_t count = step.args.size() / 2;
    State initial;
    LoopOptions options;
    for (size_t i = 1; i <= count; ++i) {
      initial.push_back(carried(step.args[i]));
      options.bounds.push_back(optional_size(step.args[count + i]));
    }
    if (step.code == Instruction::kRepeat) {
      const auto body = [&](const State& state) { return run_part(1, state); };
      return start_with(repeat(stream_, size(step.args[0]), body, initial, options));
    }
    options.max_trips = optional_size(step.args[0]);
    start_with(while_loop(
        stream_, [&](const State& state) { return run_part(0, state)[0]; },
        [&](const State&) { return run_block(step.blocks[1]); }, initial, options));
  }

  void issue(const Instruction& step) {
    const std::vector<Id>& a = step.args;
    switch (step.code) {
      case Instruction::kLiteral: return values_.push_back(value_of(step.value));
      case Instruction::kWidth: return yield(stream_.width(buffer(a[0])));
      case Instruction::kArithmetic: {
        rp_size result{};
        check(rp_size_apply(stream_.get(), step.op, size(a[0]).get(), size(a[1]).get(), &result));
        return yield(Size(stream_.get(), result));
      }
      case Instruction::kFromElement:
        return yield(stream_.size_from_element(buffer(a[0]), size(a[1]), size(a[2])));
      case Instruction::kRequire: return stream_.require(step.op, size(a[0]), size(a[1]));
      case Instruction::kBranch: {
        bool holds = false;
        check(rp_size_compare(stream_.get(), step.op, size(a[0]).get(), size(a[1]).get(), &holds));
        if (!holds) throw Error(RP_ERROR_GUARD, "the program takes another branch");
        return;
      }
      case Instruction::kConstant:
        paused([&] { yield(upload(stream_, step.value.array())); });
        return stream_.freeze_constant(held_.back());
      case Instruction::kCreate: return yield(stream_.create(step.op, size(a[0])));
      case Instruction::kView: return yield(stream_.view(buffer(a[0]), size(a[1]), size(a[2])));
      case Instruction::kUpload:
        if (a[0] == kNoId) return yield(upload(stream_, step.value.array()));
        overwrite(stream_, buffer(a[0]), step.value.array());
        return yield(buffer(a[0]));
      case Instruction::kCopy: return yield(copy(buffer(a[1]), buffer(a[0])));
      case Instruction::kFill: return yield(stream_.fill(buffer(a[0]), values_[a[1]]));
      case Instruction::kReduce:
        return yield(
            stream_.reduce(step.reducer(), buffer(a[1]), optional_size(a[2]), buffer(a[0])));
      case Instruction::kPrefix:
        return yield(stream_.prefix_reduce(step.reducer(), buffer(a[1]),
                                           {step.exclusive, step.reverse, optional_size(a[2])},
                                           buffer(a[0])));
      case Instruction::kCompress: return yield(stream_.compress(buffer(a[0]), buffer(a[1])));
      case Instruction::kMkperm: return mkperm(a);
      case Instruction::kSort:
        return yield(stream_.sort(buffer(a[1]), {step.reverse}, buffer(a[0])));
      case Instruction::kArgsort:
        return yield(stream_.argsort(buffer(a[1]), {step.reverse}, buffer(a[0])));
      case Instruction::kLaunch: return launch(step);
      case Instruction::kScene: return scene(a, step.op);
      case Instruction::kPause:
        return paused([&] {
          download(stream_, stream_.copy(buffer(a[0])));
          size(a[1]).read();
        });
      case Instruction::kNested: return nested(step);
      case Instruction::kScalar:
      case Instruction::kConvert: return compute(step);
      case Instruction::kWhile:
      case Instruction::kRepeat:
      case Instruction::kIf: return region(step);
    }
  }

  Stream& stream_;
  const Recordings& nested_;
  std::vector<Value> values_;
  std::vector<Buffer> held_;
};

void record_nested(Stream& stream, const std::vector<Instruction>& steps, Recordings& nested) {
  for (const Instruction& step : steps) {
    for (const Block& block : step.blocks) record_nested(stream, block.instructions, nested);
    if (step.nested == nullptr) continue;
    nested[step.nested.get()] = record_program(stream, *step.nested, RP_PASS_ALL);
  }
}

}  // namespace

DeviceInputs::DeviceInputs(Stream& stream, const std::vector<Item>& items)
    : storage(items.size()), buffers(items.size()) {
  for (size_t i = 0; i < items.size(); ++i) {
    const Item& item = items[i];
    if (item.kind != RP_KIND_BUFFER) {
      values.push_back(value_of(item));
      continue;
    }
    for (size_t j = 0; j < i; ++j) {
      if (items[j].storage == item.storage) storage[i] = storage[j];
      if (items[j].same_range(item)) buffers[i] = buffers[j];
    }
    if (storage[i].get() == nullptr) storage[i] = upload(stream, item.storage->array);
    if (buffers[i].get() == nullptr) buffers[i] = stream.view(storage[i], item.offset, item.width);
    values.emplace_back(buffers[i]);
  }
}

std::vector<Buffer> run_directly(Stream& stream, const Program& program,
                                 const DeviceInputs& inputs) {
  return Issuer(stream, inputs.values, {}).run(program);
}

Recording record_program(Stream& stream, const Program& program, uint32_t disabled_passes) {
  Recordings nested;
  record_nested(stream, program.instructions, nested);
  const DeviceInputs sample(stream, program.sample);
  std::vector<Input> inputs;
  inputs.reserve(sample.values.size());
  for (const Value& value : sample.values) {
    inputs.push_back({"in" + std::to_string(inputs.size()), value});
  }
  std::vector<Output> outputs;
  for (const Buffer& output : Issuer(stream, stream.freeze_start(inputs), nested).run(program)) {
    outputs.push_back({"out" + std::to_string(outputs.size()), output});
  }
  return stream.freeze_stop(outputs, disabled_passes);
}

}  // namespace rp::test
