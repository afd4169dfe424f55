// Splits a frozen function's arguments into run-time inputs and a key for everything else.
#pragma once

#include <unordered_map>

#include "call.h"

namespace reprise::python {

class Flattener {
 public:
  // If `trace` is a list, it receives (token, count, object, array) for each node, parents first.
  explicit Flattener(Call& call, nb::handle trace = {}) : call_(call), trace_(trace) {}

  void add(nb::handle object) { visit(object, 0, false); }
  // Ends the key with the device that the call runs on.
  void finish() { codes_.push_back(reinterpret_cast<uint64_t>(call_.stream().device())); }
  // Numbers a mutable container, unless it has a number already, which is then returned.
  std::optional<size_t> enter(nb::handle container);

  // The key has two parts: plain bytes, and a tuple of objects.
  nb::bytes codes() const { return nb::bytes(codes_.data(), codes_.size() * sizeof(uint64_t)); }
  nb::tuple statics() const;
  // `classes` has, for each number among the inputs, the class that it must have or None.
  bool matches(nb::handle codes, nb::handle statics, nb::handle classes) const;

  std::span<const rp_value> inputs() const { return inputs_; }
  std::span<const nb::object> containers() const { return containers_; }

 private:
  // As in _tree.py.
  enum Token : uint8_t { kArray, kSize, kScalar, kStatic, kTuple, kList, kDict, kObject, kRepeat };

  // `in_object` is set below a plain object, whose attributes may be anything at all.
  void visit(nb::handle object, int depth, bool in_object);
  void visit_other(nb::handle object, int depth, bool in_object);
  void visit_items(Token token, nb::handle object, nb::handle sequence, int depth, bool in_object);
  void visit_entries(Token token, nb::handle object, const Small<nb::object>& entries, int depth,
                     bool in_object);
  void visit_object(nb::handle object, nb::handle slots, int depth, bool in_object);
  bool is_repeat(nb::handle container);
  void add_array(nb::handle object);
  void add_attribute_array(nb::handle object);
  void add_number(nb::handle object, const rp_value& value);
  void add_static(nb::handle object);
  void emit(Token token, uint64_t count, nb::handle object, nb::handle array = nb::none());

  Call& call_;
  nb::handle trace_;
  absl::InlinedVector<uint64_t, 32> codes_;
  Small<nb::object> statics_;
  Small<rp_value> inputs_;
  Small<nb::handle> number_classes_;
  Small<nb::object> containers_;
  // Made once there are too many containers to search.
  std::unique_ptr<std::unordered_map<PyObject*, size_t>> numbers_;
};

}  // namespace reprise::python
