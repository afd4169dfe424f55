#include "random/interpreter.h"

#include <algorithm>

#include "random/numbers.h"

namespace rp::test {
namespace {

int64_t launch_width(const KernelSpec& kernel, const std::vector<Item>& args) {
  int64_t width = 1;
  for (size_t k = 0; k < kernel.params.size(); ++k) {
    if (args[k].kind != RP_KIND_BUFFER || !kernel.params[k].per_element()) continue;
    if (kernel.params[k].written()) return args[k].width;
    if (args[k].width != 1) width = args[k].width;
  }
  return width;
}

void require_no_races(const KernelSpec& kernel, std::vector<Item> args) {
  std::vector<KernelSpec::Param> params = kernel.params;
  if (params[0].kind == RP_PARAM_STRUCT) {
    args[0] = Item(args[0].storage->fields[3]);
    params[0].kind = kernel.name == "write_scene" ? RP_PARAM_MUTABLE_SPAN : RP_PARAM_SPAN;
  }
  for (size_t i = 0; i < params.size(); ++i) {
    if (!params[i].written()) continue;
    require(!args[i].storage->constant);
    for (size_t j = 0; j < params.size(); ++j) {
      const bool in_place = params[i].per_element() && params[j].kind == RP_PARAM_VALUE &&
                            args[i].same_range(args[j]);
      require(i == j || in_place || !args[i].overlaps(args[j]));
    }
  }
}

}  // namespace

Item Interpreter::arg(const Instruction& step, size_t index) const {
  return index < step.args.size() && step.args[index] != kNoId ? values[step.args[index]] : Item();
}

// Also makes it the next result.
Item Interpreter::destination(const Item& given, rp_type type, int64_t width) {
  const Item out = given.kind == RP_KIND_NONE ? Item::of({type, std::vector<Bits>(width)}) : given;
  require(out.width == width && !out.storage->constant);
  return values.emplace_back(out);
}

void Interpreter::store(const Item& given, const Array& array) {
  const Item out = destination(given, array.type, array.width());
  std::ranges::copy(array.elements, out.storage->array.elements.begin() + out.offset);
}

void Interpreter::reduce(const Instruction& step) {
  const Item out = arg(step, 0);
  const Item in = arg(step, 1);
  const int64_t block = arg(step, 2).number();
  const bool prefix = step.code == Instruction::kPrefix;
  require(step.args[2] == kNoId || block >= 1);
  require(!out.overlaps(in) || (prefix && out.same_range(in)));
  const Reducer by = step.reducer();
  if (is_float(by.type.value_or(in.type)) && step.op <= RP_MUL) {
    const Buffer x = upload(*stream_, in.array());
    const auto size = block == 0 ? std::nullopt : std::optional<Size>(block);
    return store(out, download(*stream_, prefix ? stream_->prefix_reduce(
                                                      by, x, {step.exclusive, step.reverse, size})
                                                : stream_->reduce(by, x, size)));
  }
  try {
    store(out, prefix
                   ? reference::prefix_reduce(by, in.array(), block, step.exclusive, step.reverse)
                   : reference::reduce(by, in.array(), block));
  } catch (const reference::Overflow&) {
    throw Refusal();
  }
}

void Interpreter::mkperm(const Instruction& step) {
  const Item keys = arg(step, 2);
  const int64_t buckets = arg(step, 3).number();
  require(buckets >= 0 && !arg(step, 0).overlaps(keys) && !arg(step, 1).overlaps(keys) &&
          !arg(step, 0).overlaps(arg(step, 1)));
  for (int64_t i = 0; i < keys.width; ++i) {
    require(static_cast<Bits>(to_integer(keys.type, keys[i])) < static_cast<Bits>(buckets));
  }
  const auto [permutation, offsets] = reference::mkperm(keys.array(), buckets);
  store(arg(step, 0), permutation);
  store(arg(step, 1), offsets);
}

void Interpreter::launch(const Instruction& step) {
  const KernelSpec& kernel = *step.kernel;
  const size_t count = kernel.params.size();
  std::vector<Item> args;
  args.reserve(count);
  for (size_t k = 0; k < count; ++k) args.push_back(arg(step, k));
  const int64_t width =
      step.args[count] == kNoId ? launch_width(kernel, args) : arg(step, count).number();
  require(width >= 0);

  std::vector<Bits> x(count);
  for (size_t k = 0; k < count; ++k) {
    const KernelSpec::Param param = kernel.params[k];
    if (param.written()) {
      args[k] = destination(args[k], param.type, param.per_element() ? width : args[k].width);
    } else if (args[k].kind != RP_KIND_BUFFER) {
      x[k] = convert(args[k], param.type);
      args[k].type = param.type;
    } else if (param.per_element()) {
      require(args[k].width == width || args[k].width == 1);
    }
  }
  require_no_races(kernel, args);

  const auto is_element = [&](size_t k) {
    return args[k].kind == RP_KIND_BUFFER && kernel.params[k].per_element();
  };
  for (int64_t i = 0; i < width; ++i) {
    for (size_t k = 0; k < count; ++k) {
      if (is_element(k)) x[k] = args[k][args[k].width == 1 ? 0 : i];
    }
    kernel.host(i, x.data(), args.data());
    for (size_t k = 0; k < count; ++k) {
      if (is_element(k) && kernel.params[k].written()) args[k][i] = x[k];
    }
  }
}

std::vector<Item> Interpreter::gather(std::span<const Id> ids) const {
  std::vector<Item> items;
  items.reserve(ids.size());
  for (const Id id : ids) items.push_back(values[id]);
  return items;
}

std::vector<Item> Interpreter::run_block(const Block& block) {
  for (const Instruction& instruction : block.instructions) step(instruction);
  return gather(block.results);
}

void Interpreter::replace_from(size_t first, const std::vector<Item>& items) {
  values.resize(first);
  values.insert(values.end(), items.begin(), items.end());
}

void Interpreter::loop(const Instruction& step) {
  const size_t count = step.args.size() / 2;
  const int64_t limit = step.args[0] == kNoId ? RP_DEFAULT_MAX_TRIPS : arg(step, 0).number();
  require(limit >= 0);
  std::vector<Item> state = gather(std::span(step.args).subspan(1, count));
  int64_t widest = 0;
  for (const Item& entry : state) widest = std::max(widest, entry.width);

  const size_t first = values.size();
  for (int64_t trip = 0;; ++trip) {
    for (size_t i = 0; i < count; ++i) {
      const Item bound = arg(step, 1 + count + i);
      const int64_t extent = state[i].kind == RP_KIND_SIZE ? state[i].number() : state[i].width;
      require(bound.kind == RP_KIND_NONE ? state[i].width <= widest
                                         : extent >= 0 && extent <= bound.number());
    }
    replace_from(first, state);
    if (step.code == Instruction::kRepeat ? trip == limit
                                          : !is_true(run_block(step.blocks[0])[0])) {
      return replace_from(first, state);
    }
    require(trip < limit);
    state = run_block(step.blocks[1]);
  }
}

void Interpreter::step(const Instruction& step) {
  Item a = arg(step, 0);
  const Item b = arg(step, 1);
  const Item c = arg(step, 2);
  switch (step.code) {
    case Instruction::kLiteral:
    case Instruction::kConstant: return values.push_back(step.value);
    case Instruction::kWidth: return values.push_back(Item::size(a.width));
    case Instruction::kArithmetic:
      return values.push_back(Item::size(arithmetic(step.op, a.number(), b.number())));
    case Instruction::kFromElement:
      require(c.number() >= 0 && a[b.bits] <= c.bits);
      return values.push_back(Item::size(to_integer(a.type, a[b.bits])));
    case Instruction::kRequire:
    case Instruction::kBranch: return require(holds(step.op, a.number(), b.number()));
    case Instruction::kCreate:
      require(a.number() >= 0);
      return store({}, {step.op, std::vector<Bits>(a.number())});
    case Instruction::kView:
      require(b.number() >= 0 && c.number() >= 0 && b.number() + c.number() <= a.width);
      a.offset += b.number();
      a.width = c.number();
      return values.push_back(a);
    case Instruction::kUpload: return store(a, step.value.array());
    case Instruction::kCopy: return store(a, b.array());
    case Instruction::kFill: return store(a, {a.type, std::vector(a.width, convert(b, a.type))});
    case Instruction::kReduce:
    case Instruction::kPrefix: return reduce(step);
    case Instruction::kCompress: {
      const Array indices = reference::compress(a.array());
      Item start = b;
      require(start.kind == RP_KIND_NONE || start.width >= a.width);
      start.width = indices.width();
      return store(start, indices);
    }
    case Instruction::kMkperm: return mkperm(step);
    case Instruction::kSort:
      require(!a.overlaps(b) || a.same_range(b));
      return store(a, reference::sort(b.array(), step.reverse));
    case Instruction::kArgsort:
      require(!a.overlaps(b));
      return store(a, reference::argsort(b.array(), step.reverse));
    case Instruction::kLaunch: return launch(step);
    case Instruction::kScene: {
      require(b.width == 1);
      const std::vector<Item> fields = {a, {RP_KIND_SCALAR, RP_U32, b[0]}, c, arg(step, 3)};
      values.emplace_back(Item::of({RP_U8})).storage->fields = fields;
      return;
    }
    case Instruction::kPause: return;
    case Instruction::kNested:
      return replace_from(values.size(),
                          Interpreter(*stream_, gather(step.args)).run(*step.nested));
    case Instruction::kScalar: return values.push_back(compute(step.op, a, b, step.ieee));
    case Instruction::kConvert: return values.push_back(to_scalar(a, step.op, step.ieee));
    case Instruction::kWhile:
    case Instruction::kRepeat: return loop(step);
    case Instruction::kIf: {
      const size_t first = values.size();
      return replace_from(first, run_block(step.blocks[is_true(a) ? 0 : 1]));
    }
  }
}

std::vector<Item> Interpreter::run(const Program& program) {
  for (const Instruction& instruction : program.instructions) step(instruction);
  return gather(program.outputs);
}

}  // namespace rp::test
