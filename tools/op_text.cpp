#include "op_text.h"

namespace tool {
namespace {

// "grid [width(x), 1, 1], block [32, 1, 1], 0 shared bytes".
std::string geometry_text(const Json& geometry) {
  const auto axes = [](const Json& sizes) { return concat("[", items_text(sizes), "]"); };
  return concat("grid ", axes(geometry["grid"]), ", block ", axes(geometry["block"]), ", ",
                text_of(geometry["shared_bytes"]), " shared bytes");
}

// Most of a call's fields are usually at their defaults. What it needs is listed once for the file.
bool is_left_out(const Json& op, const std::string& field, const Json& value) {
  return op["op"] == "call" && (field == "needs" || text_of(value) == "0");
}

}  // namespace

std::string buffer_name(const Json& description, size_t index) {
  const Json& buffer = description["buffers"][index];
  return text_of(buffer["origin"]) == "input" ? text_of(buffer["name"]) : concat("%", index);
}

std::string op_text(const Json& description, const Json& op) {
  std::string text = text_of(op["op"]);
  std::ranges::replace(text, '_', ' ');
  std::vector<std::string> details;
  for (const auto& field : op["fields"].items()) {
    const Json& value = field.value();
    if (field.key() == "kernel") {
      text += " " + text_of(description["kernels"][value.get<size_t>()]["name"]);
    } else if (field.key() == "name") {
      text += " " + text_of(value);
    } else if (value.is_boolean()) {
      if (value.get<bool>()) details.push_back(field.key());
    } else if (!value.is_array() && !is_left_out(op, field.key(), value)) {
      details.push_back(field.key() + " " + text_of(value));
    }
  }
  if (op.contains("geometry")) details.push_back(geometry_text(op["geometry"]));
  if (!details.empty()) text += " (" + join(details) + ")";
  const std::string label = text_of(op["label"]);
  return label.empty() ? text : text + " \"" + label + "\"";
}

bool reads(const Json& operand) { return text_of(operand["access"]) != "write"; }
bool writes(const Json& operand) {
  const std::string access = text_of(operand["access"]);
  return access != "read" && access != "address";
}

std::vector<const Json*> all_operands(const Json& op) {
  std::vector<const Json*> all;
  for (const char* list : {"operands", "addressed"}) {
    if (!op.contains(list)) continue;
    for (const Json& operand : op[list]) all.push_back(&operand);
  }
  return all;
}

std::string trips_text(const Json& description, const Json& loop) {
  const Json& fields = description["ops"][marking_op(loop, Mark::kBegin)]["fields"];
  const std::string limit = text_of(loop["trip_limit"]);
  return concat(fields["counted"].get<bool>() ? "" : "at most ", limit,
                limit == "1" ? " trip" : " trips");
}

Mark mark_of(const Json& description, size_t op) {
  const Json& described = description["ops"][op];
  if (!described.contains("region")) return Mark::kNone;
  const Json& marks = description["regions"][described["region"].get<size_t>()]["ops"];
  return static_cast<Mark>(std::find(marks.begin(), marks.end(), op) - marks.begin());
}

size_t marking_op(const Json& region, Mark mark) {
  return region["ops"][static_cast<size_t>(mark)].get<size_t>();
}

bool is_loop(const Json& region) { return text_of(region["kind"]) == "loop"; }

}  // namespace tool
