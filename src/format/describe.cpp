#include "format/describe.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "format/code.h"
#include "format/format.h"
#include "format/tables.h"

namespace reprise::format {
namespace {

template <class Enum, size_t kCount>
const char* pick(Enum value, const char* const (&names)[kCount]) {
  return names[static_cast<size_t>(value)];
}

const char* word_for(Type type) { return name_of(type); }
const char* word_for(Operator op) { return name_of(op); }
const char* word_for(Reducer::Given given) { return pick(given, {"", "type", "axis", "both"}); }
const char* word_for(Kind kind) { return pick(kind, {"", "buffer", "scalar", "size"}); }
const char* word_for(Slot::Origin origin) {
  return pick(origin, {"input", "constant", "temporary", "carried"});
}
const char* word_for(Access access) {
  return pick(access, {"address", "read", "write", "read_write", "scatter"});
}
const char* word_for(FieldKind kind) {
  return pick(kind, {"value", "element", "address", "mutable_address", "ref", "mutable_ref"});
}
const char* word_for(ParamKind kind) {
  return pick(kind, {"value", "in_out", "out", "span", "mutable_span", "struct", "index"});
}
const char* word_for(ForeignKind kind) {
  return pick(kind, {"value", "in", "in_out", "out", "span", "mutable_span", "struct", "width",
                     "index", "begin", "end", "pointer", "constant"});
}

// The `io` of schema.h, which adds the fields to an object.
struct FieldPrinter {
  void number(const char* name, auto value) { object[name] = value; }
  void flag(const char* name, bool value) { object[name] = value; }
  void choice(const char* name, auto value, auto /*first*/, auto /*last*/) {
    object[name] = word_for(value);
  }
  void element_type(const char* name, Type type) { object[name] = word_for(type); }
  void text(const char* name, const std::string& value, size_t /*limit*/) { object[name] = value; }
  void blob(const char* name, const Bytes& bytes) { object[name] = bytes->size(); }
  void kernel(const char* name, const auto& kernel) { object[name] = tables.index_of(*kernel); }
  void list(const char* name, const auto& items, size_t /*limit*/) {
    Json& array = object[name] = Json::array();
    for (const auto& item : items) {
      FieldPrinter printer{tables, array.emplace_back()};
      walk(printer, item);
    }
  }

  const Tables& tables;
  Json& object;
};

Json describe_params(const auto& params) {
  Json json = Json::array();
  for (const auto& param : params) {
    json.push_back({{"kind", word_for(param.kind)}, {"type", word_for(param.type)}});
    if constexpr (requires { param.rank; }) {
      if (param.rank > 0) json.back()["rank"] = param.rank;
    }
  }
  return json;
}

Json describe_kernel(const Kernel& kernel, bool with_source) {
  const KernelSource& source = kernel.source();
  Json json{{"name", source.name},
            {"foreign", false},
            {"fast_math", source.fast_math},
            {"unchecked", source.unchecked},
            {"params", describe_params(kernel.signature().params)},
            {"source_bytes", source.text.size()}};
  for (size_t i = 0, arg = 0; i < json["params"].size(); ++i) {
    Json& param = json["params"][i];
    param["name"] = kernel.signature().name_of(i);
    if (kernel.signature().params[i].kind == ParamKind::kIndex) continue;
    const Item& item = kernel.element(arg++).item;
    param["type"] = word_for(item.type);
    if (item.rank == 0) continue;
    param["element_shape"] = std::vector<int>(item.rank, item.extent);
    if (param["kind"] == word_for(ParamKind::kStruct)) param["kind"] = word_for(ParamKind::kValue);
  }
  if (with_source) json["source"] = source.text;
  return json;
}

// A struct that is passed by value has its members inside it.
Json describe_foreign_params(const ForeignKernel& kernel) {
  const ForeignSource& source = kernel.source();
  Json flat = describe_params(source.params);
  for (size_t i = 0; i < flat.size(); ++i) {
    const ForeignParam& param = source.params[i];
    if (!param.name.empty()) flat[i]["name"] = param.name;
    if (param.alignment != 0) flat[i]["alignment"] = param.alignment;
    if (param.is_optional) flat[i]["optional"] = true;
    if (param.is_strided) flat[i]["strided"] = true;
    if (param.is_constant()) flat[i]["bytes"] = kernel.findings()[i].bytes;
  }
  Json json = Json::array();
  size_t next = 0;
  for (const ForeignGroup& group : source.structs) {
    while (next < group.first) json.push_back(std::move(flat[next++]));
    Json members = Json::array();
    for (; next < group.end(); ++next) {
      members.emplace_back(std::move(flat[next]))["offset"] = source.params[next].offset;
    }
    json.push_back({{"kind", "by_value"},
                    {"type", word_for(Type::kU8)},
                    {"bytes", group.bytes},
                    {"members", std::move(members)}});
  }
  while (next < flat.size()) json.push_back(std::move(flat[next++]));
  return json;
}

Json describe_kernel(const ForeignKernel& kernel, bool with_source) {
  const ForeignSource& source = kernel.source();
  const std::string& code = source.code;
  Json json{{"name", source.name},
            {"foreign", true},
            {"fast_math", false},
            {"unchecked", true},
            {"params", describe_foreign_params(kernel)},
            {"source_bytes", code.size()}};
  if (source.may_overlap) json["may_overlap"] = true;
  // It may be machine code.
  const bool is_text = code.find('\0') >= code.find_last_not_of('\0');
  if (with_source) json["source"] = is_text ? Json(code.c_str()) : Json();
  return json;
}

Json describe_code(const Frozen& frozen) {
  std::map<std::string, std::pair<size_t, size_t>> totals;
  for (const auto& [key, binary] : code_of(frozen, {})) {
    auto& [count, bytes] = totals[binary->target];
    ++count;
    bytes += binary->bytes.size();
  }
  Json code = Json::array();
  for (const auto& [target, total] : totals) {
    code.push_back({{"target", target}, {"binaries", total.first}, {"bytes", total.second}});
  }
  return code;
}

// Each function once.
Json describe_calls(const Recording& recording) {
  std::map<std::pair<std::string, uint32_t>, std::pair<size_t, std::set<std::string>>> functions;
  for (const Op& op : recording.ops) {
    const auto* call = std::get_if<Call>(&op.kind);
    if (call == nullptr) continue;
    auto& [count, needs] = functions[{call->site->name, call->site->version}];
    ++count;
    for (const absl::string_view library :
         absl::StrSplit(call->site->needs, ',', absl::SkipWhitespace())) {
      needs.emplace(absl::StripAsciiWhitespace(library));
    }
  }
  Json json = Json::array();
  for (const auto& [function, uses] : functions) {
    json.push_back({{"name", function.first},
                    {"version", function.second},
                    {"ops", uses.first},
                    {"needs", uses.second}});
  }
  return json;
}

Json describe_axes(const Sizes& sizes, const Axes& axes, ExprId Axis::* part) {
  Json json = Json::array();
  for (const Axis& axis : axes) json.push_back(sizes.text(axis.*part));
  return json;
}

Json describe_input(const Recording& recording, const Input& input, const std::vector<bool>& used) {
  const Operand& value = input.value;
  return {
      {"name", input.name},
      {"kind", word_for(value.kind)},
      {"type", word_for(value.type)},
      {"rank", value.is_buffer() && input.rank != kAnyRank ? Json(input.rank) : Json()},
      {"used", value.is_buffer() && used[value.slot]},
      {"written", value.is_buffer() && recording.slots[value.slot].written},
      {"same_as", input.same_as == kNone ? Json() : Json(recording.inputs[input.same_as].name)}};
}

Json describe_output(const Recording& recording, const Output& output) {
  const Operand& value = output.value;
  return {{"name", output.name},
          {"type", word_for(value.type)},
          {"width", recording.sizes.text(value.size)},
          {"shape", describe_axes(recording.sizes, axes_of(value, recording.sizes), &Axis::extent)},
          {"data_dependent", depends_on_data(value, recording.sizes)}};
}

Json describe_buffers(const Recording& recording) {
  Json buffers = Json::array();
  for (const Slot& slot : recording.slots) {
    buffers.push_back({{"name", slot.name},
                       {"origin", word_for(slot.origin)},
                       {"type", word_for(slot.type)},
                       {"width", recording.sizes.text(slot.width)}});
  }
  // The memory of a ring changes hands, so a spare stands for the slot that it relieves.
  std::vector<SlotId> original(recording.slots.size());
  std::iota(original.begin(), original.end(), 0);
  for (const Ring& ring : recording.rings) {
    for (const SlotId spare : ring.spares)
      buffers[spare]["spare_for"] = original[spare] = ring.slot;
  }
  for (size_t id = 0; id < buffers.size(); ++id) {
    if (recording.slots[id].origin != Slot::Origin::kCarried) continue;
    std::set<SlotId> roots;
    for (const SlotId root : recording.slots[id].roots) roots.insert(original[root]);
    buffers[id]["may_be"] = roots;
  }
  return buffers;
}

Json describe_operand(const Recording& recording, const Operand& operand) {
  const Sizes& sizes = recording.sizes;
  if (operand.kind == Kind::kAbsent) return {};
  if (!operand.is_buffer()) {
    return {{"value", value_text(sizes, operand.size, operand.type)},
            {"type", word_for(operand.type)}};
  }
  Json json{{"buffer", operand.slot}, {"access", word_for(operand.access)}};
  if (!is_whole(operand, recording.slots[operand.slot])) {
    json["offset"] = sizes.text(operand.offset);
    json["width"] = sizes.text(operand.size);
  }
  const Axes axes = axes_of(operand, sizes);
  if (operand.axes != kFlat) json["shape"] = describe_axes(sizes, axes, &Axis::extent);
  if (operand.is_strided()) json["strides"] = describe_axes(sizes, axes, &Axis::stride);
  return json;
}

// Moves a foreign launch's sizes from `operands` to `json`. The CPU uses only the width.
void take_geometry(const Frozen& frozen, const ForeignLaunch& launch,
                   std::vector<Operand>& operands, Json& json) {
  const auto geometry = operands.begin() + static_cast<ptrdiff_t>(launch.first_size());
  const auto text = [&](uint32_t at) { return frozen.recording().sizes.text(geometry[at].size); };
  const auto axes = [&](uint32_t at) { return Json{text(at), text(at + 1), text(at + 2)}; };
  json["width"] = text(Geometry::kWidth);
  if (frozen.device() != "cpu") {
    json["geometry"] = {{"grid", axes(Geometry::kGrid)},
                        {"block", axes(Geometry::kBlock)},
                        {"shared_bytes", text(Geometry::kSharedBytes)}};
  }
  operands.erase(geometry, geometry + Geometry::kCount);
}

bool is_counted(const Recording& recording, const Region& loop) {
  return std::get<BeginLoop>(recording.ops[loop.ops[Region::kBegin]].kind).is_counted;
}

// Without what is only implied, and without the condition that a counted loop is given.
std::span<const Operand> stated_operands(const Recording& recording, const Op& op) {
  size_t count = op.operands.size();
  while (count > 0 && op.operands[count - 1].is_implied) --count;
  if (std::holds_alternative<TestLoop>(op.kind) &&
      is_counted(recording, recording.regions[op.region]))
    --count;
  return {op.operands.data(), count};
}

// Every size that the op needs before it runs.
std::vector<ExprId> sizes_needed(const Recording& recording, const Op& op) {
  std::vector<ExprId> needed{op.width != kNone ? op.width : kZero};
  if (op.count != kNone) needed.push_back(recording.sizes[op.count].a);
  for (const Operand& operand : stated_operands(recording, op)) {
    needed.push_back(operand.offset);
    if (operand.size != op.count) needed.push_back(operand.size);
    if (operand.axes == kFlat) continue;
    for (const auto [extent, stride] : recording.sizes.axes(operand.axes)) {
      needed.insert(needed.end(), {extent, stride});
    }
  }
  if (std::holds_alternative<BeginLoop>(op.kind)) {
    const Region& loop = recording.regions[op.region];
    needed.push_back(loop.trip_limit);
    std::ranges::remove_copy(loop.bounds, std::back_inserter(needed), kNone);
  }
  return needed;
}

Json describe_op(const Frozen& frozen, const Tables& tables, const Op& op,
                 const std::string& label) {
  const Recording& recording = frozen.recording();
  Json json{{"op", ""}, {"label", label}, {"fields", Json::object()}};
  const std::span<const Operand> stated = stated_operands(recording, op);
  std::vector<Operand> operands(stated.begin(), stated.end());
  size_t own_operands = operands.size();
  std::visit(
      [&]<class T>(const T& kind) {
        std::string name = T::kName;
        std::ranges::replace(name, ' ', '_');
        json["op"] = std::move(name);
        FieldPrinter printer{tables, json["fields"]};
        walk(printer, kind);
        if constexpr (requires { kind.kernel; }) {
          json["width"] = recording.sizes.text(op.width);
          if (op.shape != kFlat) {
            json["shape"] =
                describe_axes(recording.sizes, recording.sizes.axes(op.shape), &Axis::extent);
          }
          if constexpr (std::is_same_v<T, ForeignLaunch>)
            take_geometry(frozen, kind, operands, json);
          own_operands = kind.kernel->arguments().size();
          json["addressed"] = Json::array();
        }
        if constexpr (std::is_same_v<T, Copy>) operands.resize(Copy::kAxes);
        if constexpr (std::is_same_v<T, Call>) {
          json["fields"].erase("accesses");
          json["fields"].erase("attributes");
          json["fields"]["attribute_bytes"] = kind.site->attributes->size();
          const bool has_scratch = operands.size() > kind.arg_count();
          json["fields"]["scratch_bytes"] =
              recording.sizes.text(has_scratch ? operands.back().size : kZero);
          operands.resize(kind.arg_count());
        }
        if constexpr (requires { T::kBlock; }) {
          const ExprId block = operands[T::kBlock].size;
          if (block != kZero && !kind.reducer.has_axis()) {
            json["fields"]["block"] = recording.sizes.text(block);
          }
          // These two are left out where they have no effect.
          json["fields"].erase("given");
          if (!kind.reducer.ignores_nan || !is_float(operands[T::kIn].type)) {
            json["fields"].erase("ignores_nan");
          }
          operands.resize(T::kBlock);
        }
      },
      op.kind);
  if (op.count != kNone) json["count"] = recording.sizes.text(op.count);
  if (op.region != kNone) json["region"] = op.region;
  json["operands"] = Json::array();
  for (size_t i = 0; i < operands.size(); ++i) {
    json[i < own_operands ? "operands" : "addressed"].push_back(
        describe_operand(recording, operands[i]));
  }
  return json;
}

// The buffers from outside a region that it may write in place.
std::set<SlotId> written_by(const Recording& recording, const Region& region) {
  std::set<SlotId> written;
  for (uint32_t op = region.ops[Region::kBegin]; op <= region.ops[Region::kEnd]; ++op) {
    for (const Operand& operand : recording.ops[op].operands) {
      const bool is_outside = operand.is_buffer() && operand.slot < region.first_slot;
      if (is_outside && writes(operand.access)) written.insert(operand.slot);
    }
  }
  return written;
}

Json describe_region(const Recording& recording, const Region& region) {
  const auto list = [&](std::span<const Operand> values) {
    Json array = Json::array();
    for (const Operand& value : values) {
      array.emplace_back(describe_operand(recording, value)).erase("access");
    }
    return array;
  };
  Json json{{"kind", region.is_loop ? "loop" : "branches"},
            {"parent", region.parent == kNone ? Json() : Json(region.parent)},
            {"ops", region.ops},
            {"writes", written_by(recording, region)},
            {"results", list(region.results)}};
  if (!region.is_loop) return json;
  json["state"] = list(region.state);
  json["trip_limit"] = recording.sizes.text(region.trip_limit);
  Json& bounds = json["bounds"] = Json::array();
  for (const ExprId bound : region.bounds) {
    bounds.push_back(bound == kNone ? Json() : Json(recording.sizes.text(bound)));
  }
  return json;
}

Json describe_ops(const Frozen& frozen, const Tables& tables, const CountOrigins& counts) {
  const Recording& recording = frozen.recording();
  Json ops = Json::array();
  for (const Op& op : recording.ops) {
    const char* packing =
        op.operands.empty() || !op.operands[0].is_strided() ? "to pack" : "to unpack";
    ops.push_back(describe_op(frozen, tables, op,
                              op.is_packing ? packing : recording.statements[op.statement].label));
    ops.back()["counts_from"] = counts.of(sizes_needed(recording, op));
  }
  return ops;
}

}  // namespace

std::string value_text(const Sizes& sizes, ExprId id, Type type) {
  return sizes.is_constant(id) ? number_text(type, sizes[id].constant) : sizes.text(id);
}

std::string describe(const Frozen& frozen, const rp_describe_options& options) {
  const Recording& recording = frozen.recording();
  const Tables tables(recording);
  const auto each = [&](const auto& items, auto describe_item) {
    Json array = Json::array();
    for (const auto& item : items) array.push_back(describe_item(recording, item));
    return array;
  };
  uint64_t constant_bytes = 0;
  for (const Slot& slot : recording.slots) {
    if (slot.origin == Slot::Origin::kConstant) constant_bytes += slot.bytes->size();
  }

  Json json{{"device", frozen.device()},
            {"disabled_passes", frozen.disabled_passes()},
            {"op_count", recording.ops.size()},
            {"constant_bytes", constant_bytes}};
  // An ordered object copies its values when it grows.
  json.get_ref<Json::object_t&>().reserve(16);
  const std::vector<bool> used = used_slots(recording);
  json["inputs"] = each(recording.inputs, [&](const Recording&, const Input& input) {
    return describe_input(recording, input, used);
  });
  json["outputs"] = each(recording.outputs, describe_output);
  json["guards"] = describe_guards(recording);
  json["kernels"] = each(tables.kernels(), [&](const Recording&, const AnyKernel& any) {
    return std::visit([&](const auto& kernel) { return describe_kernel(*kernel, options.sources); },
                      any);
  });
  json["calls"] = describe_calls(recording);
  json["code"] = describe_code(frozen);
  if (options.ops) {
    json["buffers"] = describe_buffers(recording);
    json["regions"] = each(recording.regions, describe_region);
    const CountOrigins counts(recording);
    json["ops"] = describe_ops(frozen, tables, counts);
    for (size_t i = 0; i < recording.outputs.size(); ++i) {
      const Operand& value = recording.outputs[i].value;
      json["outputs"][i]["buffer"] = value.slot;
      json["outputs"][i]["counts_from"] = counts.of(std::array{value.offset, value.size});
    }
  }
  if (options.plan) {
    const std::string device = options.device != nullptr ? options.device : frozen.device();
    json["plan"] = describe_plan(recording, frozen.plan(backend_for_device(device)));
    json["plan"]["device"] = device;
  }
  // Names and sources are whatever bytes the user gave.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace reprise::format
