// Makes programs from short recipes, which favour what the planner can rework.
#include <algorithm>

#include "random/control_recipes.h"

namespace rp::test {
namespace {

constexpr Parameter::Shape kShapes[] = {Parameter::kFirst,      Parameter::kFirst,
                                        Parameter::kSecond,     Parameter::kOne,
                                        Parameter::kFirstOrOne, Parameter::kFirstOrOne};

class Generator final : ControlRecipes {
 public:
  using ControlRecipes::ControlRecipes;

  Program generate(int depth) && {
    depth_ = depth;
    // Each program has leanings of its own, so that some are dense in each kind of op.
    const std::pair<void (Generator::*)(), int> weights[] = {
        {&Generator::mix, 10},        {&Generator::update, 5},   {&Generator::convert, 3},
        {&Generator::misc_kernel, 3}, {&Generator::widen, 3},    {&Generator::slide, 3},
        {&Generator::gather, 3},      {&Generator::scatter, 2},  {&Generator::copy, 5},
        {&Generator::fork, 2},        {&Generator::fill, 4},     {&Generator::host_data, 1},
        {&Generator::concatenate, 1}, {&Generator::views, 4},    {&Generator::reduce, 4},
        {&Generator::prefix, 2},      {&Generator::compress, 2}, {&Generator::mkperm, 1},
        {&Generator::scene, 1},       {&Generator::guard, 1},    {&Generator::pause, 1},
        {&Generator::nested, 1},      {&Generator::sort, 1}};
    for (const auto& [recipe, weight] : weights) {
      menu_.insert(menu_.end(), weight * below(3), recipe);
    }
    menu_.push_back(&Generator::mix);
    if (style == Style::kStraight) {
      add_recipes(1 + below(depth == 0 ? 24 : 6));
      return std::move(*this).finish(/*copies_late=*/false);
    }
    menu_.insert(menu_.end(), below(12), &Generator::compute);
    menu_.insert(menu_.end(), 2 + below(12), &Generator::region);
    add_recipes(below(4));
    attempt([&] { region(); });
    add_recipes(below(depth == 0 ? 6 : 2));
    return std::move(*this).finish(/*copies_late=*/depth > 0);
  }

 private:
  void add_recipes(int64_t count) override {
    for (; count > 0; --count) attempt([&] { (this->*menu_[below(std::ssize(menu_))])(); });
  }

  void mix() {
    const rp_type t = arithmetic_type();
    const Id width = any_extent();
    std::vector<Id> args = {source(t, width), operand(t, width), destination(t, width)};
    if (chance(50)) std::swap(args[0], args[1]);
    launch(kernel_spec("mix", t), args, width);
  }

  void update() {
    const rp_type t = arithmetic_type();
    const Id width = any_extent();
    launch(kernel_spec("update", t), {operand(t, width), source(t, width)}, width);
  }

  void convert() {
    const Id in = any_buffer();
    const Id width = extent(in);
    const rp_type to = type(in) == RP_U32 ? any_type() : RP_U32;
    launch(type(in) == RP_U32 ? kernel_spec("from_word", to) : kernel_spec("to_word", type(in)),
           {in, destination(to, width)}, width);
  }

  void misc_kernel() {
    const Id width = any_extent();
    const KernelSpec& kernel = kernel_spec(chance(40) ? "iota" : chance(70) ? "split" : "bump");
    std::vector<Id> args = {operand(RP_U32, width)};
    while (args.size() < kernel.params.size()) args.push_back(destination(RP_U32, width));
    launch(kernel, args, width);
  }

  // A result of width 1, or not, that the next launch may broadcast.
  void widen() {
    const Id wide = extent_of(Parameter::kFirst);
    const Id narrow = extent(pick(RP_KIND_BUFFER, [&](Id id) {
      return id < std::ssize(parameters()) && broadcasts_to(id, wide);
    }));
    const Id result =
        launch(kernel_spec(chance(50) ? "iota" : "bump"), {operand(RP_U32, narrow), kNoId}, narrow);
    const Id other = pick(RP_KIND_BUFFER, [&](Id id) {
      return id != result && type(id) == RP_U32 && has_extent(id, wide);
    });
    launch(kernel_spec("mix", RP_U32),
           {result, other != kNoId ? other : filled(RP_U32, wide), kNoId}, wide);
  }

  // Writes a buffer less its last element and reads it less its first, in either order.
  void slide() {
    const Id buffer = words();
    const Id width = apply(RP_SIZE_MAX, apply(RP_SIZE_SUB, extent(buffer), one()), literal(0));
    const Id front = view(buffer, literal(0), width);
    const Id back = view(buffer, apply(RP_SIZE_SUB, extent(buffer), width), width);
    const bool write_first = chance(50);
    if (write_first) launch(kernel_spec("update", RP_U32), {number(RP_U32), front}, width);
    const Id result = launch(kernel_spec("mix", RP_U32), {back, number(RP_U32), kNoId}, width);
    if (!write_first) launch(kernel_spec("update", RP_U32), {result, front}, width);
  }

  void gather() {
    const Id from = words();
    const Id width = any_extent();
    launch(kernel_spec(chance(12) ? "risky_gather" : "gather"),
           {from, source(RP_U32, width), destination(RP_U32, width)}, width);
  }

  void scatter() {
    const Id width = any_extent();
    const Id value = source(RP_U32, width);
    if (chance(30)) {
      // The width is stated, so that every element is written whatever the inputs are.
      const Id fresh = add({kCreate, {width}, RP_U32}, {width});
      add({.code = kLaunch, .args = {value, fresh, width}, .kernel = &kernel_spec("mirror")},
          {width});
      return;
    }
    const Id at = operand(RP_U32, width);
    const Id to = chance(50) ? words() : filled(RP_U32, any_extent());
    if (chance(50)) {
      launch(kernel_spec("scatter_add"), {at, value, to}, width);
    } else {
      launch(kernel_spec("mirror"), {value, to}, width);
    }
  }

  void copy() {
    const Id in = any_buffer();
    const Id width = extent(in);
    add({kCopy, {destination(type(in), width), in}}, {width});
  }

  // Copies a buffer twice, changes one of the three, and combines two.
  void fork() {
    const rp_type t = arithmetic_type();
    const Id width = any_extent();
    std::vector<Id> all = {source(t, width)};
    while (all.size() < 3)
      all.push_back(add({kCopy, {kNoId, all[below(std::ssize(all))]}}, {width}));
    launch(kernel_spec("update", t), {scalar(t), all[below(3)]}, width);
    launch(kernel_spec("mix", t), {all[1], all[below(2) * 2], kNoId}, width);
  }

  void fill() {
    if (chance(70)) {
      const rp_type t = chance(80) ? arithmetic_type() : any_type();
      const Id width = any_extent();
      const Id out = filled(t, width);
      if (chance(30)) add({kFill, {out, number(t)}}, {width});
    } else {
      const Id out = any_buffer();
      add({kFill, {out, number(type(out))}}, {extent(out)});
    }
  }

  void host_data() {
    const int64_t width = chance(50) ? 1 : below(6);
    const Id size = width == 1 ? one() : literal(width);
    const Item data =
        Item::of(random_array(chance(70) ? arithmetic_type() : any_type(), width, random));
    data.storage->constant = true;
    if (chance(50)) {
      add({.code = kConstant, .value = data}, {size});
    } else {
      add({.code = kUpload, .args = {destination(data.type, size)}, .value = data}, {size});
    }
  }

  void concatenate() {
    const Id first = any_buffer();
    const Id second = source(type(first), apply(RP_SIZE_MIN, any_extent(), literal(300)));
    const Id total = apply(RP_SIZE_ADD, extent(first), extent(second));
    const Id both = add({kCreate, {total}, type(first)}, {total});
    add({kCopy, {view(both, literal(0), extent(first)), first}}, {extent(first)});
    add({kCopy, {view(both, extent(first), extent(second)), second}}, {extent(second)});
  }

  // Two of one width, at the front and the back: halves, overlapping ranges, or the whole.
  void views() {
    const Id buffer = any_buffer();
    const Id whole = extent(buffer);
    const Id width = chance(40)   ? apply(RP_SIZE_FLOOR_DIV, whole, literal(2))
                     : chance(50) ? apply(RP_SIZE_MIN, whole, any_extent())
                     : chance(50) ? apply(RP_SIZE_MAX, apply(RP_SIZE_SUB, whole, one()), literal(0))
                                  : whole;
    if (chance(80)) view(buffer, literal(0), width);
    if (chance(80)) view(buffer, apply(RP_SIZE_SUB, whole, width), width);
  }

  Instruction reduction(Instruction::Code code) {
    std::vector<Reduction> choices = chance(70) ? native_reductions() : converted_reductions();
    const rp_type recent = type(any_buffer());
    if (chance(70) && std::ranges::count(choices, recent, &Reduction::type) > 0) {
      std::erase_if(choices, [&](Reduction choice) { return choice.type != recent; });
    }
    const Reduction choice = choices[below(std::ssize(choices))];
    const rp_type narrow = any_type();
    const bool widens = std::ranges::count(widenings(narrow), choice.type) > 0 && chance(50);
    const Id in = source(widens ? narrow : choice.type, any_extent());
    const Id block =
        chance(60) ? kNoId : apply(RP_SIZE_ADD, chance(70) ? small_size() : any_extent(), one());
    Instruction step{code, {kNoId, in, block}, choice.op, chance(50), chance(50)};
    step.result_type = choice.type;
    step.ignore_nan = (choice.op == RP_MIN || choice.op == RP_MAX) && chance(50);
    return step;
  }

  void reduce() {
    Instruction step = reduction(kReduce);
    const Id in = step.args[1];
    const Id width =
        step.args[2] == kNoId ? one() : apply(RP_SIZE_CEIL_DIV, extent(in), step.args[2]);
    step.args[0] = destination(*step.result_type, width);
    add(step, {width});
  }

  void prefix() {
    Instruction step = reduction(kPrefix);
    const Id width = extent(step.args[1]);
    step.args[0] = destination(*step.result_type, width);
    add(step, {width});
  }

  // A given destination keeps its other elements, so it has been written already.
  void compress() {
    const Id width = any_extent();
    const Id mask = source(RP_BOOL, width);
    add({kCompress, {mask, chance(30) ? source(RP_U32, width) : kNoId}});
  }

  void sort() {
    const Id keys = any_buffer();
    const Id width = extent(keys);
    const bool gives_indices = chance(50);
    add({.code = gives_indices ? kArgsort : kSort,
         .args = {destination(gives_indices ? RP_U32 : type(keys), width), keys},
         .reverse = chance(50)},
        {width});
  }

  // Sorts, and takes one bucket's range.
  void mkperm() {
    const Id width = any_extent();
    const Id buckets = apply(RP_SIZE_ADD, small_size(), one());
    Id keys = launch(kernel_spec("key"),
                     {source(RP_U32, width), chance(95) ? buckets : literal(3), kNoId}, width);
    if (chance(40)) {
      constexpr rp_type kNarrow[] = {RP_I8, RP_U8, RP_I16, RP_U16, RP_I32};
      keys = launch(kernel_spec("from_word", kNarrow[below(std::size(kNarrow))]), {keys, kNoId},
                    width);
    } else if (chance(30)) {
      // A sum of blocks of one only widens.
      keys = add({.code = kReduce,
                  .args = {kNoId, keys, one()},
                  .op = RP_ADD,
                  .result_type = chance(50) ? RP_I64 : RP_U64},
                 {width});
    }
    const Id ends = apply(RP_SIZE_ADD, buckets, one());
    const Id permutation =
        add({kMkperm, {destination(RP_U32, width), destination(RP_U32, ends), keys, buckets}},
            {width, ends});
    if (chance(30)) return;
    const Id bucket = apply(RP_SIZE_REM, small_size(), buckets);
    const Id begin = add({kFromElement, {permutation + 1, bucket, width}});
    const Id end = add({kFromElement, {permutation + 1, apply(RP_SIZE_ADD, bucket, one()), width}});
    view(permutation, begin, apply(RP_SIZE_SUB, end, begin));
  }

  void scene() {
    const int64_t use = below(3);
    const rp_field_kind kinds[] = {RP_FIELD_ADDRESS, RP_FIELD_MUTABLE_ADDRESS, RP_FIELD_REF};
    const char* kernels[] = {"read_scene", "write_scene", "read_ref"};
    const Id packed = add(
        {kScene, {scalar(RP_U32), source(RP_U32, one()), pick(RP_KIND_SIZE), words()}, kinds[use]});
    for (int64_t uses = 1 + below(2); uses > 0; --uses) {
      if (chance(50)) update();
      const Id width = any_extent();
      std::vector<Id> args = {packed, source(RP_U32, width)};
      if (kinds[use] != RP_FIELD_MUTABLE_ADDRESS) args.push_back(destination(RP_U32, width));
      launch(kernel_spec(kernels[use]), args, width);
    }
  }

  void guard() {
    const Id a = any_extent();
    const rp_comparison comparison = chance(70) ? RP_NE : static_cast<rp_comparison>(below(6));
    add({nesting() > 0 || is_late(a) || chance(50) ? kRequire : kBranch,
         {a, literal(below(9))},
         comparison});
  }

  void pause() {
    if (nesting() == 0) add({kPause, {any_buffer(), pick(RP_KIND_SIZE)}});
  }

  // Calls a program with the same parameters, on copies or on buffers that are apart.
  void nested() {
    if (depth_ == 2) return;
    Instruction step{kNested};
    for (Id id = 0; id < std::ssize(parameters()); ++id) {
      const Parameter& parameter = parameters()[id];
      if (parameter.twin != kNoId) {
        step.args.push_back(step.args[parameter.twin]);
      } else if (parameter.kind != RP_KIND_BUFFER) {
        step.args.push_back(parameter.kind == RP_KIND_SIZE ? small_size() : scalar(parameter.type));
      } else {
        const Id in = source(parameter.type, extent(id));
        const bool shared = std::ranges::any_of(
            step.args, [&](Id other) { return (*this)[other].storage == (*this)[in].storage; });
        step.args.push_back(shared ? add({kCopy, {kNoId, in}}, {extent(id)}) : in);
      }
    }
    step.nested = std::make_shared<const Program>(
        Generator(style, parameters(), nesting(), random, stream).generate(depth_ + 1));
    // A kBranch cannot depend on a run-time count. A body has none.
    if (nesting() > 0 || std::ranges::none_of(step.args, [&](Id id) { return is_late(id); }))
      add(step);
  }

  std::vector<void (Generator::*)()> menu_;
  int depth_ = 0;
};

}  // namespace

Program generate_program(Style style, Random& random, Stream& stream) {
  const auto any_of = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  std::vector<Parameter> parameters = {{RP_KIND_BUFFER, any_of(kArithmeticTypes)}};
  for (uint64_t left = random() % 5; left > 0; --left) {
    const auto earlier = static_cast<Id>(random() % parameters.size());
    Parameter next{RP_KIND_BUFFER, random() % 4 == 0 ? any_of(kAllTypes) : parameters[earlier].type,
                   any_of(kShapes)};
    if (random() % 16 == 0) {
      next = parameters[earlier];
      next.twin = earlier;
    }
    parameters.push_back(next);
  }
  parameters.push_back({RP_KIND_SCALAR, any_of(kArithmeticTypes)});
  parameters.push_back({RP_KIND_SIZE});
  return Generator(style, parameters, 0, random, stream).generate(0);
}

}  // namespace rp::test
