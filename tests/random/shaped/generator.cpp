// Draws steps at random, and keeps those that the model accepts on the sample.
#include <algorithm>
#include <numeric>

#include "random/shaped/model.h"
#include "random/shaped/runner.h"

namespace rp::test::shaped {
namespace {

constexpr int kMostAxes = 4;
constexpr int kMostDepth = 2;
constexpr int kAttempts = 12;

class Generator {
 public:
  Generator(rp_type type, Random& random) : type_(type), random_(random), model_(type) {}

  // Gives `program` its steps and outputs. `depth` is how deep loops and branches may nest.
  void write(Program& program, int steps, int depth, bool may_nest) {
    Tensors values = clone(program.sample);
    add_steps(program.block, values, steps, {depth, may_nest});
    program.block.results = {static_cast<Id>(values.size() - 1)};
    for (int extra = below(3); extra > 0; --extra) program.block.results.push_back(recent(values));
    // The steps that were dropped may have changed the elements.
    Runner(model_).run(program.block, clone(program.sample));
    program.excuses = model_.excuses;
  }

 private:
  struct Room {
    int depth;
    bool may_nest;
  };

  int below(size_t limit) { return static_cast<int>(random_() % limit); }

  Id recent(const Tensors& values) {
    const size_t reach = below(2) == 0 ? std::min<size_t>(values.size(), 3) : values.size();
    return static_cast<Id>(values.size()) - 1 - below(reach);
  }

  // A body may write what it is given, so that is no constant.
  Id to_carry(const Tensors& values, const std::function<bool(const Tensor&)>& fits) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Id id = recent(values);
      if (!values[id].is_constant() && fits(values[id])) return id;
    }
    throw Refusal();
  }

  void add_steps(Block& block, Tensors& values, int count, Room room) {
    for (; count > 0; --count) {
      const Step::Code code = any_code(room);
      const bool has_out = below(2) == 0;
      for (int attempt = 0; attempt < kAttempts; ++attempt) {
        if (try_step(code, has_out, block, values, room)) break;
      }
    }
  }

  Step::Code any_code(Room room) {
    if (room.depth > 0 && below(4) == 0) return below(3) == 0 ? Step::kIf : Step::kRepeat;
    if (below(6) == 0) return below(3) == 0 ? Step::kUpdate : Step::kMix;
    return static_cast<Step::Code>(below(Step::kNested + (room.may_nest ? 1 : 0)));
  }

  bool try_step(Step::Code code, bool has_out, Block& block, Tensors& values, Room room) try {
    Step step = draw(code, has_out, values, room);
    const int clashes = model_.clashes;
    Tensors after = values;
    Runner(model_).run(step, after);
    require(model_.clashes == clashes && after.back().rank() <= kMostAxes);
    values = std::move(after);
    block.steps.push_back(std::move(step));
    return true;
  } catch (const Refusal&) {
    return false;
  }

  Step draw(Step::Code code, bool has_out, const Tensors& values, Room room) {
    Step step{code, recent(values), recent(values), has_out ? recent(values) : kNoId};
    const Tensor& x = values[step.x];
    const bool needs_axis = code < Step::kAddAxis || code == Step::kFold;
    require(x.rank() > 0 || !needs_axis);
    step.axis = below(x.rank() + (needs_axis ? 0 : 1));
    step.count = static_cast<Step::Count>(below(3));
    if (code == Step::kPermute) {
      step.order.resize(x.rank());
      std::iota(step.order.begin(), step.order.end(), 0);
      std::ranges::shuffle(step.order, random_);
    }
    if (code == Step::kConstant) step.constant = any_constant();
    if (code == Step::kNested) draw_nested(step, values);
    if (code == Step::kRepeat) draw_loop(step, values, {room.depth - 1, room.may_nest});
    if (code == Step::kIf) draw_branches(step, values, {room.depth - 1, room.may_nest});
    return step;
  }

  Tensor any_constant() {
    Numbers shape(below(4));
    for (int64_t& extent : shape) extent = below(2) == 0 ? 1 : below(4);
    const Tensor constant = random_tensor(type_, shape, random_);
    constant.memory->access = Memory::kConstant;
    return constant;
  }

  void draw_nested(Step& step, const Tensors& values) {
    Program nested{type_};
    for (int inputs = 1 + below(2); inputs > 0; --inputs) {
      step.state.push_back(recent(values));
      nested.sample.push_back(random_tensor(type_, values[step.state.back()].shape, random_));
    }
    // A replay copies a region's result that it returns, which would end its sharing.
    write(nested, 1 + below(3), /*depth=*/0, /*may_nest=*/false);
    step.nested = std::make_shared<const Program>(std::move(nested));
  }

  void draw_loop(Step& step, Tensors values, Room room) {
    for (int entries = 1 + below(2); entries > 0; --entries) {
      step.state.push_back(to_carry(values, [](const Tensor&) { return true; }));
    }
    const Tensors state = Runner<Model>::picked(step.state, values);
    values.insert(values.end(), state.begin(), state.end());
    Block& body = step.blocks.emplace_back();
    add_steps(body, values, 1 + below(4), room);
    for (const Tensor& entry : state) {
      body.results.push_back(to_carry(values, [&](const Tensor& next) {
        return next.rank() == entry.rank() && next.width() <= entry.width() &&
               (next.rank() == 0 ||
                std::equal(next.shape.begin() + 1, next.shape.end(), entry.shape.begin() + 1));
      }));
    }
  }

  void draw_branches(Step& step, const Tensors& values, Room room) {
    Tensors of_first = values;
    Tensors of_second = values;
    step.blocks.resize(2);
    add_steps(step.blocks[0], of_first, below(3), room);
    add_steps(step.blocks[1], of_second, below(3), room);
    for (int results = 1 + below(2); results > 0; --results) {
      const Id first = to_carry(of_first, [](const Tensor&) { return true; });
      step.blocks[0].results.push_back(first);
      step.blocks[1].results.push_back(to_carry(of_second, [&](const Tensor& second) {
        return second.rank() == of_first[first].rank();
      }));
    }
  }

  rp_type type_;
  Random& random_;
  Model model_;
};

std::vector<Extent> any_parameter(Random& random) {
  constexpr size_t kRanks[] = {0, 1, 1, 2, 2, 2, 2, 3, 3};
  constexpr Extent kExtents[] = {Extent::kFirst,     Extent::kFirst,  Extent::kFirst,
                                 Extent::kSecond,    Extent::kSecond, Extent::kOne,
                                 Extent::kFirstOrOne};
  std::vector<Extent> extents(kRanks[random() % std::size(kRanks)]);
  for (Extent& extent : extents) extent = kExtents[random() % std::size(kExtents)];
  // Three long axes would be slow.
  if (extents.size() == 3) extents[random() % 3] = Extent::kSecond;
  return extents;
}

// As numpy.broadcast_to makes it.
Tensor repeating(rp_type type, const Numbers& shape, Random& random) {
  Numbers distinct = shape;
  distinct[random() % shape.size()] = 1;
  if (product(distinct) >= product(shape)) return random_tensor(type, shape, random);
  const Tensor made = random_tensor(type, distinct, random).broadcast_to(shape);
  made.memory->access = Memory::kReadOnly;
  return made;
}

void move_into(const std::shared_ptr<Memory>& memory, Tensor& tensor) {
  if (memory->array.width() < tensor.memory->array.width()) memory->array = tensor.memory->array;
  tensor.memory = memory;
}

}  // namespace

Program generate_program(Style style, rp_type type, Random& random) {
  while (true) {
    try {
      Program program{type};
      for (uint64_t inputs = 1 + random() % 3; inputs > 0; --inputs) {
        program.parameters.push_back(any_parameter(random));
      }
      // Extents that happen to agree give steps that other shapes refuse, so they are rare.
      const bool is_tiny = random() % 8 == 0;
      program.sample = generate_inputs(program, is_tiny ? int64_t(random() % 3) : 11,
                                       is_tiny ? 1 : 4, /*unruly=*/false, random);
      Generator(type, random)
          .write(program, 3 + static_cast<int>(random() % 9),
                 style == Style::kBranching ? kMostDepth : 0, /*may_nest=*/true);
      if (style == Style::kBranching) program.excuses.insert(kReshapeIsUndecided);
      return program;
    } catch (const Refusal&) {
      continue;
    }
  }
}

Tensors generate_inputs(const Program& program, int64_t first, int64_t second, bool unruly,
                        Random& random) {
  const auto rarely = [&](uint64_t one_in) { return unruly && random() % one_in == 0; };
  const bool are_contiguous = random() % 4 == 0;
  Tensors inputs;
  for (const std::vector<Extent>& parameter : program.parameters) {
    Numbers shape;
    for (const Extent extent : parameter) {
      const int64_t choices[] = {first, second, 1, random() % 2 == 0 ? first : 1};
      shape.push_back(choices[static_cast<int>(extent)] + (rarely(40) ? 1 : 0));
    }
    if (!shape.empty() && rarely(15)) {
      inputs.push_back(repeating(program.type, shape, random));
      continue;
    }
    const Tensor made = random_tensor(program.type, shape, random);
    inputs.push_back(are_contiguous ? Tensor::of(made.array(), shape) : made);
    if (inputs[0].memory->access == Memory::kWritable && rarely(12)) {
      move_into(inputs[0].memory, inputs.back());
    }
  }
  return inputs;
}

}  // namespace rp::test::shaped
