// A program in the making. Each instruction runs on the sample as it is added, so whatever is kept
// can be recorded.
#pragma once

#include <functional>
#include <map>

#include "random/interpreter.h"

namespace rp::test {

class Draft {
 public:
  Draft(std::vector<Parameter> parameters, Random& random, Stream& stream);

  // Keeps what `recipe` adds, unless the interpreter refuses some of it.
  void attempt(const std::function<void()>& recipe);
  Program finish() &&;

  // Returns the first result. `extents` are those of the results, as far as they are known.
  Id add(const Instruction& step, const std::vector<Id>& extents = {});
  Id literal(int64_t size) {
    return add({.code = Instruction::kLiteral, .value = Item::size(size)});
  }
  Id apply(rp_size_op op, Id a, Id b) { return add({Instruction::kArithmetic, {a, b}, op}); }

  // A size that is the buffer's width for any inputs of the parameters' shapes. Buffers of one
  // extent can meet in an op.
  Id extent(Id buffer);
  Id extent_of(Parameter::Shape shape) const { return shapes_.at(shape); }
  bool has_extent(Id buffer, Id extent) const { return notes_[buffer].extent == extent; }
  bool broadcasts_to(Id buffer, Id extent) const;
  // Whether it may depend on a run-time count.
  bool is_late(Id id) const { return notes_[id].late; }
  const Item& operator[](Id id) const { return interpreter_.values[id]; }
  const std::vector<Parameter>& parameters() const { return program_.parameters; }

  // A value of the kind that `accept` takes, most often a recent one, or kNoId. Never an aggregate.
  Id pick(rp_kind kind, const std::function<bool(Id)>& accept = [](Id) { return true; });

  int64_t below(int64_t limit) { return static_cast<int64_t>(random() % limit); }
  bool chance(int percent) { return below(100) < percent; }

  Random& random;
  Stream& stream;

 private:
  struct Note {
    Id extent = kNoId;
    bool late = false;
    bool used = false;
  };

  Program program_;
  Interpreter interpreter_;
  std::vector<Note> notes_;
  std::map<Parameter::Shape, Id> shapes_;
};

}  // namespace rp::test
