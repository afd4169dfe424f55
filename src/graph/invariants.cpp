#include "graph/invariants.h"

#include "graph/region_builder.h"

namespace reprise {
namespace {

template <class T>
T* op_if(Statement& statement) {
  return std::get_if<T>(std::get_if<OpKind>(&statement.action));
}

// Lets vary whatever the end of the innermost loop shows to. Returns whether there was any.
bool widen_variation(BeginLoop& loop, const Statement& end, const Builder& builder) {
  if (end.args.size() != loop.state.size()) return false;
  bool has_changed = false;
  for (size_t i = 0; i < loop.state.size(); ++i) {
    const Variation found = difference(builder.resolve(end.args[i]), builder.innermost().state[i],
                                       builder.recording().sizes);
    Variation& parts = loop.state[i];
    const Variation wider{parts.buffer || found.buffer, parts.offset || found.offset,
                          parts.size || found.size, parts.strides || found.strides};
    has_changed |= std::exchange(parts, wider) != wider;
  }
  return has_changed;
}

}  // namespace

ValueId end_with_invariants(Builder& builder, const Builder::Mark& begin, Statement end) {
  const LongList<Statement>& all = builder.recording().statements;
  std::vector<Statement> statements;
  for (size_t i = begin.statements; i < all.size(); ++i) statements.push_back(all[i]);
  statements.push_back(std::move(end));
  for (Statement& statement : statements) {
    if (auto* loop = op_if<BeginLoop>(statement)) {
      std::ranges::fill(loop->state, Variation{false, false, false});
      loop->is_draft = false;
    }
  }

  builder.roll_back(begin);
  std::vector<Builder::Mark> loops;
  ValueId first_result = 0;
  for (size_t i = 0; i < statements.size();) {
    if (op_if<BeginLoop>(statements[i]) != nullptr) loops.push_back(builder.mark());
    if (op_if<EndLoop>(statements[i]) != nullptr) {
      const Builder::Mark mark = loops.back();
      loops.pop_back();
      const size_t first = mark.statements - begin.statements;
      if (widen_variation(*op_if<BeginLoop>(statements[first]), statements[i], builder)) {
        builder.roll_back(mark);
        i = first;
        continue;
      }
    }
    first_result = builder.add(statements[i++]);
  }
  return first_result;
}

}  // namespace reprise
