// The replay path of a frozen function. rp.Frozen derives from Dispatcher and does the recording.
#include <algorithm>

#include "flatten.h"
#include "recording.h"
#include "watch.h"

namespace reprise::python {
namespace {

// The leading fields of a Variant in _variant.py.
enum VariantField { kCodes, kStatics, kClasses, kWatches, kHandle, kRecipe };

bool freezing = true;

struct Dispatcher {
  // The parameters' names, and those of their defaults that exist, by name.
  nb::tuple names;
  nb::dict defaults;
  // Parameters in [first_keyword, positional_count) may be given either way.
  size_t first_keyword;
  size_t positional_count;
  bool has_star_parameters;
  // Most recently used first.
  nb::list variants;
};

// Gives a value for each parameter, or returns false to leave the call to inspect.Signature.
bool bind_simply(const Dispatcher& self, PyObject* args, PyObject* kwargs,
                 Small<nb::object>& bound) {
  const size_t given = PyTuple_GET_SIZE(args);
  if (self.has_star_parameters || given > self.positional_count) return false;
  for (size_t i = 0; i < given; ++i) bound.push_back(nb::borrow(PyTuple_GET_ITEM(args, i)));
  Py_ssize_t keywords_left = kwargs != nullptr ? PyDict_GET_SIZE(kwargs) : 0;
  for (size_t i = given; i < self.names.size(); ++i) {
    PyObject* name = PyTuple_GET_ITEM(self.names.ptr(), i);
    PyObject* value =
        keywords_left > 0 && i >= self.first_keyword ? PyDict_GetItem(kwargs, name) : nullptr;
    if (value != nullptr) {
      --keywords_left;
    } else if (value = PyDict_GetItem(self.defaults.ptr(), name); value == nullptr) {
      return false;
    }
    bound.push_back(nb::borrow(value));
  }
  return keywords_left == 0;
}

nb::tuple to_tuple(const Small<nb::object>& objects) {
  nb::list list;
  for (const nb::object& object : objects) list.append(object);
  return nb::tuple(list);
}

void move_to_front(PyObject* list, PyObject* variant) {
  PyObject** first = PySequence_Fast_ITEMS(list);
  PyObject** last = first + PyList_GET_SIZE(list);
  PyObject** found = std::find(first, last, variant);
  if (found != last) std::rotate(first, found, found + 1);
}

// Gives the result of the first variant that fits, or null and why those of this key did not.
nb::object try_variants(const Dispatcher& self, const Small<nb::object>& bound,
                        nb::object& refusals) {
  Call call;
  Flattener flat(call);
  for (const nb::object& argument : bound) flat.add(argument);
  flat.finish();

  // Other threads change the list while this one has let go of the GIL.
  Small<nb::object> candidates;
  PyObject* variants = self.variants.ptr();
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(variants); ++i) {
    candidates.push_back(nb::borrow(PyList_GET_ITEM(variants, i)));
  }
  for (const nb::object& variant : candidates) {
    const auto field = [&](VariantField index) { return PyTuple_GET_ITEM(variant.ptr(), index); };
    if (!flat.matches(field(kCodes), field(kStatics), field(kClasses))) continue;
    const std::span watches(PySequence_Fast_ITEMS(field(kWatches)),
                            PyTuple_GET_SIZE(field(kWatches)));
    if (!std::ranges::all_of(watches, holds)) continue;
    Small<nb::object> outputs;
    const rp_status status =
        nb::inst_ptr<Recording>(field(kHandle))->replay(call, flat.inputs(), nullptr, outputs);
    if (status == RP_ERROR_GUARD) {
      nb::str message(rp_last_error());
      if (!refusals.is_valid()) refusals = nb::list();
      nb::borrow<nb::list>(refusals).append(message);
      continue;
    }
    call.check(status);
    move_to_front(variants, variant.ptr());
    return build(field(kRecipe), outputs, flat.containers());
  }
  return {};
}

PyObject* dispatch(PyObject* object, PyObject* args, PyObject* kwargs) try {
  const nb::handle frozen = object;
  if (!nb::inst_ready(frozen)) fail(RP_ERROR_STATE, "the frozen function is not initialised");
  const Dispatcher& self = *nb::inst_ptr<Dispatcher>(frozen);
  Small<nb::object> bound;
  if (!bind_simply(self, args, kwargs, bound)) {
    bound.clear();
    const nb::object values =
        frozen.attr("_bind")(nb::handle(args), kwargs != nullptr ? nb::borrow(kwargs) : nb::dict());
    for (const nb::handle value : values) bound.push_back(nb::borrow(value));
  }
  // Inside another recording the function's ops and guards simply become part of it.
  if (!freezing || Thread::current().recorder != nullptr) {
    return frozen.attr("_run_directly")(to_tuple(bound)).release().ptr();
  }
  nb::object refusals;
  nb::object result = try_variants(self, bound, refusals);
  if (!result.is_valid()) {
    result = frozen.attr("_record")(to_tuple(bound), refusals.is_valid() ? refusals : nb::list());
  }
  return result.release().ptr();
} catch (...) {
  restore_error();
  return nullptr;
}

// The dict and the list can break any cycle through them, so no tp_clear is needed.
int traverse(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  if (!nb::inst_ready(object)) return 0;
  const Dispatcher& self = *nb::inst_ptr<Dispatcher>(object);
  Py_VISIT(self.defaults.ptr());
  Py_VISIT(self.variants.ptr());
  return 0;
}

}  // namespace

void bind_dispatcher(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(dispatch)},
                                      {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                      {0, nullptr}};
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots), nb::is_generic())
      .def(nb::init<nb::tuple, nb::dict, size_t, size_t, bool, nb::list>());
  module.def("set_freezing", [](bool enabled) { return std::exchange(freezing, enabled); });
}

}  // namespace reprise::python
