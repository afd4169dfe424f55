// reprise inspect: a recording's description as text, or as a drawing.
#include "drawing.h"
#include "op_text.h"
#include "values.h"

namespace tool {
namespace {

// "3", or "0-4, 7".
std::string numbers_text(const Json& ascending) {
  std::vector<std::string> runs;
  for (size_t i = 0, end = 1; i < ascending.size(); i = end++) {
    const auto first = ascending[i].get<size_t>();
    while (end < ascending.size() && ascending[end].get<size_t>() == first + end - i) ++end;
    runs.push_back(end - i == 1 ? concat(first) : concat(first, "-", first + end - i - 1));
  }
  return join(runs);
}

// "width 3", or "shape (2, 3)".
std::string extents_text(const Json& owner) {
  const bool has_axes = owner.contains("shape") && owner["shape"].size() != 1;
  return has_axes ? "shape (" + items_text(owner["shape"]) + ")"
                  : "width " + text_of(owner["width"]);
}

// "0.5", "%2[at 1, width 3]", or "u[at 0, shape (2, 3), strides (1, 2)]".
std::string operand_text(const Json& description, const Json& operand) {
  if (operand.is_null()) return "none";
  if (operand.contains("value")) return text_of(operand["value"]);
  std::string name = buffer_name(description, operand["buffer"]);
  if (!operand.contains("offset")) return name;
  return concat(
      name, "[at ", text_of(operand["offset"]), ", ", extents_text(operand),
      operand.contains("strides") ? ", strides (" + items_text(operand["strides"]) + ")" : "", "]");
}

std::string list_text(const Json& description, const Json& operands) {
  std::vector<std::string> texts;
  for (const Json& operand : operands) texts.push_back(operand_text(description, operand));
  return join(texts);
}

// "x, 0.5 -> %2 over width(x)".
std::string operands_text(const Json& description, const Json& op) {
  std::vector<std::string> sources;
  std::vector<std::string> destinations;
  const std::vector<const Json*> operands = all_operands(op);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Json& operand = *operands[i];
    std::string text = operand_text(description, operand);
    if (!operand.contains("buffer")) {
      sources.push_back(text);
      continue;
    }
    if (i >= op["operands"].size()) text += " (via struct)";
    if (reads(operand))
      sources.push_back(text_of(operand["access"]) == "address" ? "&" + text : text);
    if (writes(operand)) destinations.push_back(text);
  }
  if (op.contains("count")) destinations.push_back(text_of(op["count"]));
  std::string text = join(sources) + (sources.empty() ? "-> " : " -> ") + join(destinations);
  if (!op.contains("width")) return text;
  return text + " over " + (op.contains("shape") ? extents_text(op) : text_of(op["width"]));
}

// "%4, at first x, width at most n".
std::string state_text(const Json& description, const Json& loop, size_t entry) {
  const Json& value = loop["state"][entry];
  const Json& initial = description["ops"][marking_op(loop, Mark::kBegin)]["operands"][entry];
  const Json& bound = loop["bounds"][entry];
  std::string text = value.contains("buffer") ? operand_text(description, value)
                                              : text_of(value["type"]) + " number";
  text += ", at first " + operand_text(description, initial);
  if (bound.is_null()) return text;
  return text + (value.contains("buffer") ? ", width at most " : ", at most ") + text_of(bound);
}

// What a region holds is indented. A row with no number tells what the op beside it passes on.
Rows op_rows(const Json& description) {
  Rows rows;
  size_t depth = 0;
  const auto add_row = [&](std::string number, const std::string& what, std::string details) {
    rows.push_back({std::move(number), std::string(2 * depth, ' ') + what, std::move(details)});
  };
  for (size_t i = 0; i < description["ops"].size(); ++i) {
    const Json& op = description["ops"][i];
    const Mark mark = mark_of(description, i);
    if (mark == Mark::kNone) {
      add_row(concat(i), op_text(description, op), operands_text(description, op));
      continue;
    }
    const Json& region = description["regions"][op["region"].get<size_t>()];
    const std::string operands = list_text(description, op["operands"]);
    std::string details;
    if (mark == (is_loop(region) ? Mark::kMiddle : Mark::kBegin)) {
      details = operands;
    } else if (mark == Mark::kBegin) {
      details = trips_text(description, region);
    } else if (!operands.empty()) {
      add_row("", is_loop(region) ? "next state" : "gives", operands);
      if (mark == Mark::kEnd) details = "-> " + list_text(description, region["results"]);
    }
    if (mark != Mark::kBegin) --depth;
    add_row(concat(i), op_text(description, op), details);
    if (mark != Mark::kEnd) ++depth;
    if (mark != Mark::kBegin || !is_loop(region)) continue;
    for (size_t entry = 0; entry < region["state"].size(); ++entry) {
      add_row("", concat("state ", entry), state_text(description, region, entry));
    }
  }
  return rows;
}

Rows buffer_rows(const Json& description) {
  Rows rows;
  for (const Json& buffer : description["buffers"]) {
    std::string notes = text_of(buffer["origin"]);
    if (buffer.contains("may_be")) {
      std::vector<std::string> names;
      for (const Json& other : buffer["may_be"]) names.push_back(buffer_name(description, other));
      notes += ", is " + join(names, " or ");
    }
    if (buffer.contains("spare_for")) {
      notes += ", takes turns with " + buffer_name(description, buffer["spare_for"]);
    }
    rows.push_back({buffer_name(description, rows.size()), shape_text(buffer), notes});
  }
  for (const Json& output : description["outputs"]) {
    rows[output["buffer"]].back() += ", holds output " + text_of(output["name"]);
  }
  return rows;
}

Rows call_rows(const Json& description) {
  Rows rows;
  for (const Json& function : description["calls"]) {
    rows.push_back({text_of(function["name"]), "version " + text_of(function["version"]),
                    counted(function["ops"], "op"),
                    function["needs"].empty() ? "" : "needs " + items_text(function["needs"])});
  }
  return rows;
}

std::string listing_text(const Json& description) {
  Rows kernels;
  for (const Json& kernel : description["kernels"]) {
    std::vector<std::string> params;
    for (const Json& param : kernel["params"]) {
      const std::string kind = text_of(param["kind"]);
      const bool is_typed = kind != "index" && kind != "struct" && kind != "by_value";
      params.push_back(is_typed ? kind + " " + text_of(param["type"]) : kind);
      if (param.contains("bytes")) params.back() += " of " + bytes_text(param["bytes"]);
      if (param.contains("rank")) params.back() += " of rank " + text_of(param["rank"]);
    }
    std::string text = text_of(kernel["name"]) + "(" + join(params) + ")";
    for (const char* flag : {"foreign", "fast_math", "unchecked"}) {
      if (kernel[flag].get<bool>()) text += concat(", ", flag);
    }
    kernels.push_back({concat(kernels.size()), text});
  }
  return concat("recorded on ", text_of(description["device"]), ": ",
                counted(description["op_count"], "op"), ", and ",
                bytes_text(description["constant_bytes"]), " of constants\n") +
         constraints_text(description) + section("buffers", buffer_rows(description)) +
         section("ops", op_rows(description)) + section("kernels", kernels) +
         section("calls", call_rows(description)) + code_text(description);
}

std::string plan_text(const Json& plan) {
  Rows steps;
  for (const Json& step : plan["steps"]) {
    steps.push_back(
        {concat("step ", steps.size()),
         (step["ops"].size() > 1 ? "fuses ops " : "op ") + numbers_text(step["ops"]),
         step["after"].empty() ? "" : "after step " + numbers_text(step["after"]),
         step["unfused"].is_null() ? "" : "not fused further: " + text_of(step["unfused"])});
    if (step.contains("host_waits")) {
      steps.back().back() = "the host waits, as " + text_of(step["host_waits"]);
    }
  }
  if (!plan["removed"].empty()) steps.push_back({"removed", "op " + numbers_text(plan["removed"])});
  Rows blocks;
  for (const Json& block : plan["scratch"]) {
    std::vector<std::string> tenants;
    for (const Json& buffer : block["holds"]) tenants.push_back(shape_text(buffer));
    if (!block["workspace_of"].empty()) {
      tenants.push_back("the workspace of step " + numbers_text(block["workspace_of"]));
    }
    blocks.push_back({concat("block ", blocks.size()), "step " + numbers_text(block["steps"]),
                      (tenants.size() > 1 ? "the largest of " : "") + join(tenants)});
  }
  return section("plan for " + text_of(plan["device"]), steps) + section("scratch", blocks);
}

Report kernel_source(const rp::Recording& recording, const std::string& wanted) {
  const Json kernels = description_of(recording, {.sources = true})["kernels"];
  std::vector<std::string> known;
  std::vector<const Json*> found;
  for (const Json& kernel : kernels) {
    if (parse_count(wanted) == std::ssize(known) || wanted == text_of(kernel["name"]))
      found.push_back(&kernel);
    known.push_back(concat(known.size(), " (", text_of(kernel["name"]), ")"));
  }
  if (found.size() != 1) {
    misuse(found.empty() ? "no kernel is " : "several kernels are ", "called ", wanted,
           "; give one of these numbers: ", known.empty() ? "none" : join(known));
  }
  const Json& source = (*found[0])["source"];
  if (source.is_null()) fail(RP_ERROR_TYPE, "kernel ", wanted, " is binary code and has no source");
  std::string text = printable(source.get<std::string>(), "\n\r\t");
  if (!text.ends_with('\n')) text += '\n';
  return success({{"kernel", *found[0]}}, text);
}

}  // namespace

Report inspect(const Options& options) {
  const rp::Recording recording = rp::load(options.file);
  if (options.kernel) return kernel_source(recording, *options.kernel);
  const bool with_plan = options.plan || options.dot || !options.device.empty();
  Json description = description_of(
      recording, {.device = options.device_or_null(), .ops = true, .plan = with_plan});
  if (options.dot) {
    const std::string dot = drawing(description);
    return success({{"dot", dot}}, dot);
  }
  const std::string text =
      listing_text(description) + (with_plan ? plan_text(description["plan"]) : "");
  return success(std::move(description), text);
}

}  // namespace tool
