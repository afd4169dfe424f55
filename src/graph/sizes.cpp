#include "graph/sizes.h"

namespace reprise {
namespace {

constexpr int kBroadcastSearchDepth = 6;
constexpr int kPrintDepth = 12;
constexpr size_t kPrintBytes = 160;

uint32_t key_of(TypedOp typed) {
  return static_cast<uint32_t>(typed.op) | static_cast<uint32_t>(typed.type) << 8 |
         static_cast<uint32_t>(typed.from) << 16 | static_cast<uint32_t>(typed.is_ieee) << 24;
}

// A check that is deferred has the key of the plain expression, which can take its place.
std::tuple<uint64_t, int64_t> key_of(const Expr& expr) {
  if (expr.typed.op == SizeOp::kConstant) return {key_of(expr.typed), expr.constant};
  const uint64_t is_lenient = expr.role == Expr::Role::kLenient ? 1 : 0;
  return {is_lenient << 32 | key_of(expr.typed), int64_t{expr.a} << 32 | expr.b};
}

bool is_never_negative(SizeOp op, bool a, bool b) {
  if (is_scalar_op(op)) return gives_bool(op);
  switch (op) {
    case SizeOp::kSub: return false;
    case SizeOp::kMax: return a || b;
    case SizeOp::kRem: return b;
    default: return a && b;
  }
}

}  // namespace

Sizes::Sizes() {
  exprs_.reserve(16);
  add({.typed = {SizeOp::kConstant}, .never_negative = true, .constant = 0});
  add({.typed = {SizeOp::kConstant}, .never_negative = true, .constant = 1});
}

void Sizes::charge(uint64_t units) {
  effort_ += units;
  if (effort_ > effort_limit_) {
    fail(RP_ERROR_LIMIT, "it takes more memory or time to check than its size allows");
  }
}

ExprId Sizes::add(const Expr& expr) {
  charge(2 * sizeof(Expr));
  exprs_.push_back(expr);
  return size() - 1;
}

ExprId Sizes::constant(int64_t bits) {
  if (bits == 0 || bits == 1) return static_cast<ExprId>(bits);
  const auto [entry, is_new] =
      known_.try_emplace({key_of(TypedOp{SizeOp::kConstant}), bits}, size());
  if (is_new) add({.typed = {SizeOp::kConstant}, .never_negative = bits >= 0, .constant = bits});
  return entry->second;
}

ExprId Sizes::input(std::string name, bool never_negative) {
  names_.push_back(std::move(name));
  return add({.typed = {SizeOp::kInput},
              .never_negative = never_negative,
              .note = static_cast<uint32_t>(names_.size() - 1)});
}

ExprId Sizes::count(std::string name, ExprId bound, bool never_negative) {
  names_.push_back(std::move(name));
  return add({.typed = {SizeOp::kCount},
              .never_negative = never_negative,
              .a = bound,
              .stage = ++stages_,
              .note = static_cast<uint32_t>(names_.size() - 1)});
}

ExprId Sizes::carried(SizeOp leaf, std::string name, ExprId a, ExprId b) {
  names_.push_back(std::move(name));
  const bool are_natural = exprs_[a].never_negative && exprs_[b].never_negative;
  return add({.typed = {leaf},
              .never_negative = leaf == SizeOp::kCount || (leaf == SizeOp::kEither && are_natural),
              .a = a,
              .b = b,
              .stage = stages_,
              .note = static_cast<uint32_t>(names_.size() - 1)});
}

// Whether `part` is known to be 1 or `whole`.
bool Sizes::fits(ExprId part, ExprId whole, int depth) const {
  if (part == whole || part == kOne) return true;
  const Expr& expr = exprs_[whole];
  return expr.typed.op == SizeOp::kBroadcast && depth > 0 &&
         (fits(part, expr.b, depth - 1) || fits(part, expr.a, depth - 1));
}

bool Sizes::is_at_most(ExprId a, ExprId b) const {
  const auto picks = [&](SizeOp op, ExprId choice, ExprId candidate) {
    const Expr& expr = exprs_[choice];
    return expr.typed.op == op && (expr.a == candidate || expr.b == candidate);
  };
  return a == b || (a == kZero && exprs_[b].never_negative) || picks(SizeOp::kMin, a, b) ||
         picks(SizeOp::kMax, b, a);
}

// Returns an expression that already has the value (kZero for a guard that holds), or kNone.
ExprId Sizes::simplify(SizeOp op, ExprId a, ExprId b) const {
  switch (op) {
    case SizeOp::kAdd: return b == kZero ? a : a == kZero ? b : kNone;
    case SizeOp::kSub: return b == kZero ? a : a == b ? kZero : kNone;
    case SizeOp::kMul: return b == kOne ? a : a == kOne ? b : kNone;
    case SizeOp::kFloorDiv:
    case SizeOp::kCeilDiv: return b == kOne ? a : kNone;
    case SizeOp::kMin:
    case SizeOp::kMax: return a == b ? a : kNone;
    case SizeOp::kRequireEq: return a == b ? kZero : kNone;
    case SizeOp::kRequireLe: return is_at_most(a, b) ? kZero : kNone;
    case SizeOp::kRequireGe: return simplify(SizeOp::kRequireLe, b, a);
    case SizeOp::kRequireFits: return fits(a, b, kBroadcastSearchDepth) ? kZero : kNone;
    case SizeOp::kBroadcast:
      if (fits(b, a, kBroadcastSearchDepth)) return a;
      return fits(a, b, kBroadcastSearchDepth) ? b : kNone;
    default: return kNone;
  }
}

ExprId Sizes::lenient(Expr expr) {
  expr.role = Expr::Role::kLenient;
  const auto [entry, is_new] = known_.try_emplace(key_of(expr), size());
  return is_new ? add(expr) : entry->second;
}

ExprId Sizes::apply_in(uint32_t scope, TypedOp typed, ExprId a, ExprId b, Wording wording) {
  charge(1);
  if (is_constant(a) && is_constant(b)) {
    int64_t result = 0;
    if (evaluate(typed, exprs_[a].constant, exprs_[b].constant, result)) return constant(result);
    if (scope == 0) throw wording().error(exprs_[a].constant, exprs_[b].constant);
  } else if (const ExprId same = simplify(typed.op, a, b); same != kNone) {
    return same;
  }

  Expr expr{.typed = typed, .a = a, .b = b, .stage = std::max(exprs_[a].stage, exprs_[b].stage)};
  const auto value_of = [&](ExprId id) {
    return exprs_[id].role == Expr::Role::kDeferred ? static_cast<ExprId>(exprs_[id].constant) : id;
  };
  const auto [entry, is_new] = known_.try_emplace(key_of(expr), kNone);
  ExprId& known = entry->second;
  if (known != kNone && exprs_[known].scope <= scope && is_open(exprs_[known].scope)) {
    return value_of(known);
  }

  expr.never_negative =
      is_never_negative(typed.op, exprs_[a].never_negative, exprs_[b].never_negative);
  if (expr.stage > 0) {
    expr.stage = std::max(expr.stage, scope);
    expr.scope = scope;
  } else if (can_fail(typed) && scope > 0) {
    expr.constant = is_guard(typed.op) ? kZero : lenient(expr);
    expr.role = Expr::Role::kDeferred;
    expr.scope = scope;
  }
  if (can_fail(typed)) {
    expr.note = static_cast<uint32_t>(failures_.size());
    failures_.push_back(wording());
    charge(sizeof(Failure) + failures_.back().bytes());
    if (expr.stage > 0 || scope > 0) failures_.back().set_status(RP_ERROR_DATA);
    if (scope > 0) failures_.back().set_cause(RP_CAUSE_OTHER);
  }
  known = add(expr);
  return value_of(known);
}

void Sizes::assume(SizeOp guard, ExprId a, ExprId b, Wording wording) {
  const bool is_decided = exprs_[a].stage == 0 && exprs_[b].stage == 0;
  apply_in(is_decided ? 0 : scope(), {guard}, a, b, wording);
}

AxesId Sizes::axes_id(const Axes& axes) {
  if (const auto known = known_axes_.find(axes); known != known_axes_.end()) return known->second;
  charge(4 * (sizeof(Axes) + axes.size() * sizeof(Axis)));
  axes_.push_back(axes);
  return known_axes_[axes] = static_cast<AxesId>(axes_.size());
}

Sizes::Mark Sizes::mark() const {
  return {exprs_.size(), names_.size(), failures_.size(), scopes_.size(),
          axes_.size(),  stages_,       effort_};
}

void Sizes::roll_back(const Mark& mark) {
  for (; exprs_.size() > mark.exprs; exprs_.pop_back()) {
    if (exprs_.back().typed.op <= SizeOp::kConstant) known_.erase(key_of(exprs_.back()));
  }
  for (; axes_.size() > mark.axes; axes_.pop_back()) known_axes_.erase(axes_.back());
  names_.resize(mark.names);
  while (failures_.size() > mark.failures) failures_.pop_back();
  scopes_.resize(mark.scopes);
  stages_ = mark.stages;
  effort_ = mark.effort;
}

void Sizes::print(ExprId id, Type type, int outer_precedence, int depth, std::string& out) const {
  const Expr& expr = exprs_[id];
  const SizeOp op = expr.typed.op;
  if (op == SizeOp::kConstant) return absl::StrAppend(&out, literal_text(type, expr.constant));
  if (op > SizeOp::kConstant) return absl::StrAppend(&out, names_[expr.note]);
  if (depth == 0 || out.size() > kPrintBytes) return absl::StrAppend(&out, "...");

  const int precedence = precedence_of(op);
  const bool parenthesised = precedence == 0 || precedence < outer_precedence;
  if (precedence == 0) out += symbol_of(expr.typed);
  if (parenthesised) out += '(';
  print(expr.a, expr.typed.from, is_comparison(op) ? precedence + 1 : precedence, depth - 1, out);
  if (!is_unary(op)) {
    out += precedence == 0 ? ", " : absl::StrCat(" ", symbol_of(op), " ");
    print(expr.b, expr.typed.right_type(), precedence == 0 ? 0 : precedence + 1, depth - 1, out);
  }
  if (parenthesised) out += ')';
}

void Sizes::show_shape(const Extents& extents, Failure& failure) const {
  spell_shape(
      extents, [&](const char* part) { failure.add(part); },
      [&](ExprId id) {
        exprs_[id].stage == 0 ? failure.add(Shown{id, text(id)}) : failure.add(text(id));
      });
}

std::string Sizes::text(ExprId id, Type type) const {
  std::string out;
  print(id, type, 0, kPrintDepth, out);
  return out;
}

}  // namespace reprise
