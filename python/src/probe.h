// Reads again what a frozen function's body read, and finds its recording's inputs on the way.
// _steps.py describes the steps.
#pragma once

#include <vector>

#include "call.h"

namespace reprise::python {

// What each step found.
using Slots = absl::InlinedVector<nb::object, 32>;

// By input, the last object that was imported for it and the result. Variants share these.
using Imports = Small<std::pair<nb::object, nb::object>>;

class Probe {
 public:
  Probe(nb::tuple steps, nb::tuple inputs, const std::string& device);

  // These return whether all is as it was. If not, the last of the slots is the one that differs.
  bool follow(std::span<const nb::object> arguments, Slots& slots) const;
  bool take_inputs(Slots& slots, Imports& imports, Call& call, Small<rp_value>& values) const;

  // What the steps find whether or not it is as it was. Arguments may be left out.
  void read(std::span<const nb::object> arguments, Slots& slots) const;

  // Whether new arrays would go where they did.
  bool has_device(Call& call) const { return call.stream().device() == device_; }

  int traverse(visitproc visit, void* arg) const;

 private:
  enum class Access { kArgument, kItem, kCell, kDict, kAttribute, kCall, kCode };
  enum class Check { kEqual, kIdentical, kType, kPresent, kArray };

  // What an earlier step found, or else a constant.
  struct Reference {
    nb::handle in(const Slots& slots) const { return slot < 0 ? constant : slots[slot]; }
    int slot;
    nb::handle constant;
  };

  struct Step {
    Access access;
    Check check;
    Reference holder;
    Reference key;
    Reference expected;
    std::vector<Reference> arguments;
  };

  struct Input {
    size_t slot;
    rp_kind kind;
    rp_type type;
    // Null if any class of number will do.
    nb::handle number_class;
    size_t rank;
    // Null unless the body used the array's shape or views.
    nb::handle followed_class;
  };

  static Reference reference(nb::handle object);
  static nb::object fetch(const Step& step, std::span<const nb::object> arguments,
                          const Slots& slots);
  static bool holds(const Step& step, nb::handle found, const Slots& slots);
  bool take_input(const Input& input, nb::handle object, Imports::value_type& import, Call& call,
                  Small<rp_value>& values) const;

  // They own all that the handles refer to.
  nb::tuple step_objects_;
  nb::tuple input_objects_;
  std::vector<Step> steps_;
  std::vector<Input> inputs_;
  rp_device* device_;
  nb::handle missing_;
};

}  // namespace reprise::python
