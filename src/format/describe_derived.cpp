// The parts of a description that a recording and a plan do not keep, and so are derived again.
#include <algorithm>
#include <set>

#include "format/describe.h"
#include "graph/builder.h"
#include "graph/hash_map.h"
#include "replay/frame_layout.h"

namespace reprise::format {
namespace {

// Without a limit, a running sum of counts would make the description quadratic.
constexpr int kCountSearchSteps = 1024;

// Empty if only an overflow can make the expression fail. `type` is that of a guard's sides.
std::string condition_of(const Sizes& sizes, const Expr& expr, Type type) {
  const SizeOp op = expr.typed.op;
  if (expr.role == Expr::Role::kLenient) return "";
  const auto side = [&](ExprId id) {
    return is_guard(op) ? value_text(sizes, id, type) : sizes.text(id, expr.typed.from);
  };
  const auto a = [&] { return side(expr.a); };
  const auto b = [&] { return side(expr.b); };
  if (is_guard(op)) {
    const bool is_compound = type == Type::kBool && precedence_of(sizes[expr.a].typed.op) != 0;
    return absl::StrCat(is_compound ? "(" + a() + ")" : a(), " ", symbol_of(op), " ", b());
  }
  if (!can_fail(expr.typed)) return "";
  switch (op) {
    case SizeOp::kBroadcast: return absl::StrCat(a(), " == ", b(), ", or either is 1");
    case SizeOp::kFloorDiv:
    case SizeOp::kCeilDiv:
    case SizeOp::kRem:
    case SizeOp::kDivide: return sizes.is_constant(expr.b) ? "" : b() + " != 0";
    case SizeOp::kPow:
    case SizeOp::kShiftLeft:
    case SizeOp::kShiftRight: return sizes.is_constant(expr.b) ? "" : b() + " >= 0";
    case SizeOp::kFloatPow: return absl::StrCat("pow(", a(), ", ", b(), ") is defined");
    case SizeOp::kSqrt: return a() + " >= 0";
    case SizeOp::kLog: return a() + " > 0";
    case SizeOp::kSin:
    case SizeOp::kCos: return a() + " is not infinite";
    case SizeOp::kFloor:
    case SizeOp::kCeil:
    case SizeOp::kTrunc:
    case SizeOp::kConvert: return absl::StrCat(a(), " fits in ", name_of(expr.typed.type));
    default: return "";
  }
}

// For each cell that may hold an address in the scratch, the blocks that it may point into.
HashMap<Cell, std::set<size_t>> blocks_by_cell(const Plan& plan) {
  HashMap<Cell, std::vector<Cell>> passes_to;
  const auto follow = [&](const std::vector<Instruction>& instructions) {
    for (const Instruction& each : instructions) {
      if (each.typed.op == SizeOp::kAddress || each.typed.op == SizeOp::kMove) {
        passes_to[each.a].push_back(each.result);
      } else if (each.typed.op == SizeOp::kSwapIfSame) {
        passes_to[each.b].push_back(each.result);
        passes_to[each.result].push_back(each.b);
      }
    }
  };
  follow(plan.addresses);
  for (const Step& step : plan.program->steps) follow(step.then);
  for (const Flow& flow : plan.program->flows) {
    follow(flow.if_true);
    follow(flow.if_false);
  }

  HashMap<Cell, std::set<size_t>> blocks;
  for (size_t block = 0; block < plan.blocks.size(); ++block) {
    for (std::vector<Cell> pending{plan.blocks[block].address}; !pending.empty();) {
      const Cell cell = pending.back();
      pending.pop_back();
      if (!blocks[cell].insert(block).second) continue;
      const std::vector<Cell>& next = passes_to[cell];
      pending.insert(pending.end(), next.begin(), next.end());
    }
  }
  return blocks;
}

// For each scratch block, the steps that may use it.
std::vector<std::vector<uint32_t>> users_of_blocks(const Plan& plan) {
  const HashMap<Cell, std::set<size_t>> blocks = blocks_by_cell(plan);
  std::vector<std::vector<uint32_t>> users(plan.blocks.size());
  for (uint32_t i = 0; i < plan.program->steps.size(); ++i) {
    const Step& step = plan.program->steps[i];
    const auto use = [&](Cell cell) {
      const auto found = blocks.find(cell);
      if (found == blocks.end()) return;
      for (const size_t block : found->second) {
        if (users[block].empty() || users[block].back() != i) users[block].push_back(i);
      }
    };
    for (const Arg& arg : step.args) use(arg.value);
    for (const Arg& port : step.ports) use(port.value);
    use(step.workspace);
  }
  return users;
}

Json describe_scratch(const Sizes& sizes, const Plan& plan) {
  Plan unused_plan;
  Program unused_program;
  const FrameLayout layout(sizes, unused_plan, unused_program);
  HashMap<Cell, ExprId> size_at;
  for (ExprId id = 0; id < sizes.size(); ++id) size_at.try_emplace(layout.cell(id), id);

  const std::vector<std::vector<uint32_t>> users = users_of_blocks(plan);
  Json blocks = Json::array();
  for (const Plan::Block& block : plan.blocks) {
    Json holds = Json::array();
    for (const Plan::Extent& extent : block.extents) {
      holds.push_back(
          {{"type", name_of(extent.type)}, {"width", sizes.text(size_at.at(extent.width))}});
    }
    blocks.push_back({{"holds", std::move(holds)},
                      {"workspace_of", block.workspaces},
                      {"steps", users[blocks.size()]}});
  }
  return blocks;
}

}  // namespace

CountOrigins::CountOrigins(const Recording& recording) : sizes_(recording.sizes) {
  for (uint32_t op = 0; op < recording.ops.size(); ++op) {
    if (recording.ops[op].count != kNone || recording.ops[op].is_control) ops_.push_back(op);
  }
}

std::vector<uint32_t> CountOrigins::of(std::span<const ExprId> roots) const {
  // An expression comes after its operands, so taking the last first visits each once.
  std::set<ExprId, std::greater<>> pending;
  const auto add = [&](ExprId id) {
    if (sizes_[id].stage > 0) pending.insert(id);
  };
  std::ranges::for_each(roots, add);
  std::vector<uint32_t> ops;
  for (int steps = 0; !pending.empty();) {
    const Expr& expr = sizes_[pending.extract(pending.begin()).value()];
    if (expr.typed.op >= SizeOp::kCount) {
      ops.push_back(ops_[expr.stage - 1]);
    } else if (steps++ < kCountSearchSteps) {
      add(expr.a);
      add(expr.b);
    }
  }
  std::ranges::reverse(ops);
  ops.erase(std::ranges::unique(ops).begin(), ops.end());
  return ops;
}

Json describe_guards(const Recording& recording) {
  Json guards = Json::array();
  Builder builder;
  const Sizes& sizes = builder.recording().sizes;
  HashMap<uint32_t, uint32_t> region_of_scope;
  for (const Op& op : recording.ops) {
    if (op.is_control) region_of_scope[op.stage + 1] = op.region;
  }
  for (const Statement& statement : recording.statements) {
    const ExprId first = sizes.size();
    std::string origin = builder.title_of(statement);
    if (!std::holds_alternative<OpKind>(statement.action) && !statement.label.empty()) {
      absl::StrAppend(&origin, " (", statement.label, ")");
    }
    const Type type = std::holds_alternative<Guard>(statement.action)
                          ? builder.value(statement.args[0]).type
                          : Type::kI64;
    builder.add(statement);
    for (ExprId id = first; id < sizes.size(); ++id) {
      std::string condition = condition_of(sizes, sizes[id], type);
      if (condition.empty()) continue;
      guards.push_back(
          Json::object_t{{"condition", std::move(condition)},
                         {"origin", origin},
                         {"data_dependent", sizes[id].stage > 0 || sizes[id].scope > 0}});
      if (sizes[id].scope > 0) guards.back()["region"] = region_of_scope.at(sizes[id].scope);
    }
  }
  return guards;
}

Json describe_plan(const Recording& recording, const Plan& plan) {
  std::vector<bool> runs(recording.ops.size());
  const std::vector<const char*> waits = plan.backend->host_waits(*plan.program);
  Json steps = Json::array();
  for (const Step& step : plan.program->steps) {
    for (const uint32_t op : step.ops) runs[op] = true;
    const char* why = plan.unfused[steps.size()];
    const char* wait = waits.empty() ? nullptr : waits[steps.size()];
    steps.push_back(
        {{"ops", step.ops}, {"after", step.after}, {"unfused", why != nullptr ? why : Json()}});
    if (wait != nullptr) steps.back()["host_waits"] = wait;
  }
  Json removed = Json::array();
  for (size_t op = 0; op < runs.size(); ++op) {
    if (!runs[op]) removed.push_back(op);
  }
  return {{"device", nullptr},
          {"steps", std::move(steps)},
          {"removed", std::move(removed)},
          {"scratch", describe_scratch(recording.sizes, plan)}};
}

}  // namespace reprise::format
