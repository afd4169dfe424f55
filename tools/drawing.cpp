#include "drawing.h"

#include <set>

#include <absl/strings/str_replace.h>

#include "op_text.h"

namespace tool {
namespace {

// Graphviz gives backslashes and entities a meaning, even within quotes.
std::string dot_label(const std::vector<std::string>& lines) {
  const std::string label = absl::StrReplaceAll(
      join(lines, "\n"), {{"\"", "\\\""}, {"\\", "\\\\"}, {"\n", "\\n"}, {"&", "&amp;"}});
  return "label=\"" + label + "\"";
}

class Drawing {
 public:
  explicit Drawing(const Json& description)
      : description_(description),
        ops_(description["ops"]),
        regions_(description["regions"]),
        buffers_(description["buffers"]),
        writers_(buffers_.size()) {}

  std::string draw() {
    add_sources();
    for (size_t op = 0; op < ops_.size(); ++op) add_op(op);
    add_outputs();
    for (const Json& op : description_["plan"]["removed"]) {
      dot_ += "  op" + text_of(op) + " [style=dashed];\n";
    }
    add_clusters();
    return "digraph recording {\n  node [shape=box, fontname=monospace];\n" + dot_ + "}\n";
  }

 private:
  static std::string node_of(size_t op) { return concat("op", op); }

  void add_edge(const std::string& from, const std::string& to, const std::string& label,
                const char* style = "") {
    dot_ += concat("  ", from, " -> ", to, " [", style, dot_label({label}), "];\n");
  }

  void add_use(size_t buffer, const std::string& user) {
    if (writers_[buffer].empty()) return;
    add_edge(writers_[buffer], user, buffer_name(description_, buffer));
  }

  void add_counts(const Json& user, const std::string& to) {
    for (const Json& op : user["counts_from"]) {
      const bool is_count = ops_[op.get<size_t>()].contains("count");
      add_edge(node_of(op), to, is_count ? "count" : "number", "style=dotted, ");
    }
  }

  void add_sources() {
    for (size_t i = 0; i < buffers_.size(); ++i) {
      const std::string origin = text_of(buffers_[i]["origin"]);
      if (origin != "input" && origin != "constant") continue;
      writers_[i] = concat("buffer", i);
      dot_ += concat("  ", writers_[i], " [shape=ellipse, ",
                     dot_label({text_of(buffers_[i]["name"]), shape_text(buffers_[i])}), "];\n");
    }
  }

  void add_op(size_t index) {
    const Json& op = ops_[index];
    const std::string node = node_of(index);
    const Mark mark = mark_of(description_, index);
    dot_ += concat("  ", node, " [", mark == Mark::kNone ? "" : "shape=hexagon, ",
                   dot_label({concat(index, ": ", op_text(description_, op))}), "];\n");
    std::set<size_t> used;
    std::set<size_t> written;
    for (const Json* operand : all_operands(op)) {
      if (!operand->contains("buffer")) continue;
      const auto buffer = operand->at("buffer").get<size_t>();
      used.insert(buffer);
      if (!writes(*operand)) continue;
      written.insert(buffer);
      for (const Json& root : buffers_[buffer].value("may_be", Json())) {
        written.insert(root.get<size_t>());
      }
    }
    if (mark == Mark::kNone) {
      for (const size_t buffer : used) add_use(buffer, node);
      for (const size_t buffer : written) writers_[buffer] = node;
    } else {
      add_mark(regions_[op["region"].get<size_t>()], mark, std::move(used));
    }
    add_counts(op, node);
  }

  // What a region writes in place enters by its first op and leaves by its last, as its state does.
  void add_mark(const Json& region, Mark mark, std::set<size_t> used) {
    const std::string node = node_of(marking_op(region, mark));
    const std::string first = node_of(marking_op(region, Mark::kBegin));
    const bool is_test = is_loop(region) && mark == Mark::kMiddle;
    const auto in_place = is_test ? std::set<size_t>() : region["writes"].get<std::set<size_t>>();
    used.insert(in_place.begin(), in_place.end());
    for (const size_t buffer : used) add_use(buffer, node);
    for (const size_t buffer : in_place) writers_[buffer] = mark == Mark::kEnd ? node : first;
    if (mark == Mark::kMiddle) return;

    for (const Json& value : region.value(mark == Mark::kEnd ? "results" : "state", Json())) {
      if (!value.contains("buffer")) continue;
      // An entry that is always one buffer keeps that buffer's writer.
      std::string& writer = writers_[value["buffer"].get<size_t>()];
      if (writer.empty()) writer = node;
    }
    if (mark == Mark::kEnd) add_control_edges(region);
  }

  void add_control_edges(const Json& region) {
    const std::string first = node_of(marking_op(region, Mark::kBegin));
    const std::string middle = node_of(marking_op(region, Mark::kMiddle));
    const std::string last = node_of(marking_op(region, Mark::kEnd));
    constexpr const char* kControl = "style=bold, ";
    if (!is_loop(region)) {
      add_edge(first, middle, "true", kControl);
      add_edge(first, last, "false", kControl);
      add_edge(middle, last, "", kControl);
      return;
    }
    add_edge(first, middle, "", kControl);
    add_edge(middle, last, "true", kControl);
    constexpr const char* kBackwards = "color=blue, constraint=false, ";
    for (size_t i = 0; i < region["state"].size(); ++i) {
      add_edge(last, first, concat("state ", i), kBackwards);
    }
    for (const Json& buffer : region["writes"]) {
      add_edge(last, first, buffer_name(description_, buffer), kBackwards);
    }
  }

  void add_outputs() {
    for (size_t i = 0; i < description_["outputs"].size(); ++i) {
      const Json& output = description_["outputs"][i];
      dot_ += concat("  output", i, " [shape=ellipse, peripheries=2, ",
                     dot_label({text_of(output["name"]), shape_text(output)}), "];\n");
      add_use(output["buffer"], concat("output", i));
      add_counts(output, concat("output", i));
    }
  }

  // The ops of a region are consecutive, and no step fuses ops of two.
  void add_clusters() {
    std::vector<std::string> members(ops_.size());
    for (size_t op = 0; op < ops_.size(); ++op) {
      if (ops_[op].contains("region")) members[op] = "  " + node_of(op) + ";\n";
    }
    const Json& steps = description_["plan"]["steps"];
    for (size_t i = 0; i < steps.size(); ++i) {
      const Json& fused = steps[i]["ops"];
      if (fused.size() < 2) continue;
      std::string cluster =
          concat("  subgraph cluster", i, " { ", dot_label({concat("step ", i, ", fused")}), ";");
      for (const Json& op : fused) {
        cluster += " " + node_of(op) + ";";
        members[op].clear();
      }
      members[fused[0]] = cluster + " }\n";
    }
    for (size_t i = 0; i < regions_.size(); ++i) {
      const Json& region = regions_[i];
      const std::string title =
          is_loop(region) ? "loop of " + trips_text(description_, region) : "branches";
      members[marking_op(region, Mark::kBegin)].insert(
          0, concat("  subgraph cluster_region", i, " { ", dot_label({title}), ";\n"));
      members[marking_op(region, Mark::kEnd)] += "  }\n";
    }
    dot_ += join(members, "");
  }

  const Json& description_;
  const Json& ops_;
  const Json& regions_;
  const Json& buffers_;
  // For each buffer, the node that wrote it last, if any.
  std::vector<std::string> writers_;
  std::string dot_;
};

}  // namespace

std::string drawing(const Json& description) { return Drawing(description).draw(); }

}  // namespace tool
