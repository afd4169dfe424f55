#include "random/program.h"

#include <algorithm>
#include <map>

namespace rp::test {
namespace {

int result_count(const Instruction& step) {
  switch (step.code) {
    case Instruction::kRequire:
    case Instruction::kBranch:
    case Instruction::kPause: return 0;
    case Instruction::kMkperm: return 2;
    case Instruction::kWhile:
    case Instruction::kRepeat:
    case Instruction::kIf: return static_cast<int>(step.blocks[1].results.size());
    case Instruction::kNested: return static_cast<int>(step.nested->outputs.size());
    case Instruction::kLaunch:
      return static_cast<int>(
          std::ranges::count_if(step.kernel->params, &KernelSpec::Param::written));
    default: return 1;
  }
}

// `next` numbers the first result. Returns the number after the last.
Id list(const std::vector<Instruction>& steps, Id next, int depth, testing::Message& text) {
  constexpr const char* kNames[] = {
      "literal",  "width",  "arithmetic", "from_element", "require", "branch", "constant",
      "create",   "view",   "upload",     "copy",         "fill",    "reduce", "prefix",
      "compress", "mkperm", "sort",       "argsort",      "launch",  "scene",  "pause",
      "nested",   "scalar", "convert",    "while",        "repeat",  "if"};
  const std::string indent(2 * static_cast<size_t>(depth), ' ');
  for (const Instruction& step : steps) {
    text << indent << next << ": " << kNames[step.code] << " ";
    if (step.kernel != nullptr) text << step.kernel->name << " ";
    text << testing::PrintToString(step.args) << " op " << step.op;
    if (step.code == Instruction::kLiteral) text << " = " << step.value.number();
    text << "\n";
    if (step.nested != nullptr) text << "{\n" << describe(*step.nested) << "}\n";
    Id inner = next + result_count(step);
    for (const Block& block : step.blocks) {
      inner =
          list(block.instructions, step.code == Instruction::kIf ? next : inner, depth + 1, text);
      text << indent << "  yield " << testing::PrintToString(block.results) << "\n";
    }
    next += result_count(step);
  }
  return next;
}

using Copies = std::map<std::shared_ptr<Storage>, std::shared_ptr<Storage>>;

void give_own_storage(std::vector<Item>& items, Copies& copies) {
  for (Item& item : items) {
    if (item.storage == nullptr) continue;
    std::shared_ptr<Storage>& copy = copies[item.storage];
    if (copy == nullptr) {
      copy = std::make_shared<Storage>(*item.storage);
      give_own_storage(copy->fields, copies);
    }
    item.storage = copy;
  }
}

}  // namespace

Item Item::of(Array array) {
  const int64_t width = array.width();
  const rp_type type = array.type;
  return {RP_KIND_BUFFER, type, 0, std::make_shared<Storage>(Storage{std::move(array)}), 0, width};
}

Array Item::array() const { return storage->array.slice(offset, width); }

Bits& Item::operator[](uint64_t index) const {
  if (index >= static_cast<uint64_t>(width)) throw Refusal();
  return storage->array.elements[offset + index];
}

bool Item::overlaps(const Item& other) const {
  return storage != nullptr && storage == other.storage &&
         std::max(offset, other.offset) < std::min(offset + width, other.offset + other.width);
}

bool Item::same_range(const Item& other) const {
  return storage == other.storage && offset == other.offset && width == other.width;
}

std::vector<Item> clone(std::vector<Item> items) {
  Copies copies;
  give_own_storage(items, copies);
  return items;
}

std::vector<Item> generate_inputs(const std::vector<Parameter>& parameters, int64_t width,
                                  bool unruly, Random& random) {
  const auto rarely = [&](int one_in) { return unruly && random() % one_in == 0; };
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  const int64_t second = below(3) == 0 ? width : below(2 * width + 3);
  std::vector<Item> inputs;
  for (const Parameter& parameter : parameters) {
    if (parameter.kind == RP_KIND_SIZE) {
      inputs.push_back(Item::size(rarely(30) ? -1 : below(7)));
      continue;
    }
    if (parameter.kind == RP_KIND_SCALAR) {
      const Bits bits = random_array(parameter.type, 1, random).elements[0];
      inputs.push_back({RP_KIND_SCALAR, parameter.type, bits});
      continue;
    }
    if (parameter.twin != kNoId && !rarely(6)) {
      inputs.push_back(inputs[parameter.twin]);
      continue;
    }
    const int64_t widths[] = {width, second, 1, below(2) == 0 ? width : 1};
    const int64_t wanted = rarely(40) ? below(width + 3) : widths[parameter.shape];
    Item input = Item::of(random_array(parameter.type, wanted + 3, random));
    input.offset = below(4);
    for (const Item& earlier : inputs) {
      if (earlier.storage == nullptr || earlier.type != input.type) continue;
      if (earlier.storage->array.width() >= wanted + 3 && rarely(8))
        input.storage = earlier.storage;
    }
    input.width = wanted;
    inputs.push_back(input);
  }
  return inputs;
}

std::string describe(const Program& program) {
  testing::Message text;
  for (const Item& input : program.sample) {
    text << "input " << rp_type_name(input.type) << "[" << input.width << "]\n";
  }
  list(program.instructions, static_cast<Id>(program.parameters.size()), 0, text);
  return (text << "outputs " << testing::PrintToString(program.outputs) << "\n").GetString();
}

}  // namespace rp::test
