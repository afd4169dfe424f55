#include "probe.h"

#include <algorithm>
#include <bit>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace reprise::python {
namespace {

// Whether a function could not tell the two apart, other than by identity.
bool is_same(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (PyUnicode_CheckExact(a.ptr()) || PyLong_CheckExact(a.ptr())) return a.equal(b);
  if (PyFloat_CheckExact(a.ptr())) {
    return std::bit_cast<uint64_t>(float_value(a)) == std::bit_cast<uint64_t>(float_value(b));
  }
  if (!PyTuple_CheckExact(a.ptr())) return call_package("_values", "are_same", a, b).is(Py_True);
  if (length_of(a) != length_of(b)) return false;
  for (size_t i = 0; i < length_of(a); ++i) {
    if (!is_same(tuple_item(a, i), tuple_item(b, i))) return false;
  }
  return true;
}

// It reads the built-in container itself, whatever a subclass overrides.
nb::object item_of(nb::handle holder, nb::handle key) {
  if (PyDict_Check(holder.ptr())) return nb::borrow(PyDict_GetItem(holder.ptr(), key.ptr()));
  const bool is_list = PyList_Check(holder.ptr());
  if (!is_list && !PyTuple_Check(holder.ptr())) return {};
  const auto index = nb::cast<Py_ssize_t>(key);
  const size_t at = index < 0 ? index + length_of(holder) : index;
  if (at >= length_of(holder)) return {};
  return nb::borrow(is_list ? list_item(holder, at) : tuple_item(holder, at));
}

// A step that raises finds nothing. The body will meet the same error.
nb::object or_nothing(PyObject* found) {
  if (found != nullptr) return nb::steal(found);
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  PyErr_Clear();
  return {};
}

bool is_any_array(nb::handle object) {
  return is_array(object) || (can_import(object) && !PyBytes_Check(object.ptr()) &&
                              !nb::isinstance(object, from_package("_types", "NUMPY_SCALAR")));
}

// Whether the object has the shape and views of the array that it was imported as, as those of the
// class `known` do.
bool is_like_array(nb::handle object, const Array& array, nb::handle known) {
  if (array.had_no_axes) return false;
  return object.type().is(known) || object.type().is(from_package("_types", "NUMPY_ARRAY")) ||
         call_package("_frameworks", "has_own_rules", object).is(Py_False);
}

bool are_distinct(const nb::args& objects) {
  Small<PyObject*> addresses;
  for (const nb::handle object : objects) addresses.push_back(object.ptr());
  std::ranges::sort(addresses);
  return std::ranges::adjacent_find(addresses) == addresses.end();
}

// Whether the first array's range of memory meets that of any of the others.
bool overlaps(nb::handle first, const nb::args& others) {
  const nb::object array = import_array(first);
  for (const nb::handle other : others) {
    if (as_array(array).overlaps(as_array(import_array(other)))) return true;
  }
  return false;
}

nb::list to_list(const Slots& slots) {
  nb::list list;
  for (const nb::object& object : slots) list.append(object);
  return list;
}

// Returns what the call fails ("step", "input", "device" or None), the slots, and the inputs.
nb::tuple run(const Probe& probe, const std::vector<nb::object>& arguments) {
  Slots slots;
  Imports imports;
  Call call;
  Small<rp_value> values;
  const char* failure = !probe.follow(arguments, slots)                    ? "step"
                        : !probe.take_inputs(slots, imports, call, values) ? "input"
                        : !probe.has_device(call)                          ? "device"
                                                                           : nullptr;
  nb::list inputs;
  for (size_t i = 0; failure == nullptr && i < values.size(); ++i) inputs.append(imports[i].second);
  return nb::make_tuple(failure != nullptr ? nb::object(nb::str(failure)) : nb::none(),
                        to_list(slots), inputs);
}

int traverse_probe(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  return nb::inst_ready(object) ? nb::inst_ptr<Probe>(object)->traverse(visit, arg) : 0;
}

}  // namespace

Probe::Reference Probe::reference(nb::handle object) {
  if (!object.type().is(from_package("_steps", "Slot"))) return {-1, object};
  return {nb::cast<int>(nb::int_(object)), {}};
}

Probe::Probe(nb::tuple steps, nb::tuple inputs, const std::string& device)
    : step_objects_(std::move(steps)),
      input_objects_(std::move(inputs)),
      device_(find_device(device)),
      missing_(from_package("_interpreter", "MISSING")) {
  for (const nb::handle fields : step_objects_) {
    const auto field = [&](size_t i) { return nb::handle(tuple_item(fields, i)); };
    Step& step = steps_.emplace_back(Step{
        static_cast<Access>(nb::cast<int>(field(0))), static_cast<Check>(nb::cast<int>(field(3))),
        reference(field(1)), reference(field(2)), reference(field(4))});
    if (step.access == Access::kAttribute && field(2).equal(nb::str("__code__"))) {
      step.access = Access::kCode;
    }
    if (step.access != Access::kCall) continue;
    for (const nb::handle each : nb::borrow<nb::tuple>(field(2))) {
      step.arguments.push_back(reference(each));
    }
  }
  for (const nb::handle fields : input_objects_) {
    const auto class_at = [&](size_t i) {
      const nb::handle found = tuple_item(fields, i);
      return found.is_none() ? nb::handle() : found;
    };
    inputs_.push_back({nb::cast<size_t>(fields[0]), nb::cast<rp_kind>(fields[1]),
                       nb::cast<rp_type>(fields[2]), class_at(3), nb::cast<size_t>(fields[4]),
                       class_at(5)});
  }
}

[[gnu::always_inline]] inline nb::object Probe::fetch(const Step& step,
                                                      std::span<const nb::object> arguments,
                                                      const Slots& slots) {
  const nb::handle holder = step.holder.in(slots);
  switch (step.access) {
    case Access::kArgument: {
      const size_t index = PyLong_AsSize_t(step.key.constant.ptr());
      return index < arguments.size() ? arguments[index] : nb::object();
    }
    case Access::kItem: return item_of(holder, step.key.in(slots));
    case Access::kCell: return cell_contents(holder);
    case Access::kCode: return code_of(holder);
    case Access::kDict: return or_nothing(PyObject_GenericGetDict(holder.ptr(), nullptr));
    case Access::kAttribute:
      return or_nothing(PyObject_GetAttr(holder.ptr(), step.key.constant.ptr()));
    case Access::kCall: break;
  }
  const nb::object values = owned(PyTuple_New(std::ssize(step.arguments)));
  for (size_t i = 0; i < step.arguments.size(); ++i) {
    set_tuple_item(values, i, nb::borrow(step.arguments[i].in(slots)));
  }
  return or_nothing(
      outlasting_exit([&] { return PyObject_Call(holder.ptr(), values.ptr(), nullptr); }));
}

inline bool Probe::holds(const Step& step, nb::handle found, const Slots& slots) {
  const nb::handle expected = step.expected.in(slots);
  switch (step.check) {
    case Check::kEqual: return found.is(expected) || is_same(found, expected);
    case Check::kIdentical: return found.is(expected);
    case Check::kType: return found.type().is(expected);
    case Check::kPresent: return !found.is(expected);
    case Check::kArray: return found.type().is(expected) || is_any_array(found);
  }
  return false;
}

bool Probe::follow(std::span<const nb::object> arguments, Slots& slots) const {
  slots.reserve(steps_.size());
  for (const Step& step : steps_) {
    nb::object found = fetch(step, arguments, slots);
    if (!found.is_valid()) found = nb::borrow(missing_);
    if (!holds(step, slots.emplace_back(std::move(found)), slots)) return false;
  }
  return true;
}

void Probe::read(std::span<const nb::object> arguments, Slots& slots) const {
  const auto is_missing = [&](const Reference& each) { return each.in(slots).is(missing_); };
  for (const Step& step : steps_) {
    nb::object found;
    if (!is_missing(step.holder) && std::ranges::none_of(step.arguments, is_missing)) {
      found = fetch(step, arguments, slots);
    }
    slots.push_back(found.is_valid() ? found : nb::borrow(missing_));
  }
}

inline bool Probe::take_input(const Input& input, nb::handle object, Imports::value_type& import,
                              Call& call, Small<rp_value>& values) const try {
  if (input.kind != RP_KIND_BUFFER) {
    // An enumerator is not just its number.
    if (PyLong_Check(object.ptr()) && !PyLong_CheckExact(object.ptr())) return false;
    const std::optional<rp_value> number = number_value(object);
    import = {nb::object(), nb::borrow(object)};
    values.push_back(number.value_or(rp_value{}));
    return values.back().kind == input.kind &&
           (input.kind == RP_KIND_SIZE || values.back().type == input.type) &&
           (!input.number_class.is_valid() || object.type().is(input.number_class));
  }
  if (!import.first.is(object)) import = {nb::borrow(object), import_array(object)};
  const Array& array = as_array(import.second);
  values.push_back(rp_value_buffer(call.buffer(import.second)));
  return array.buffer.type() == input.type && array.device() == device_ &&
         array.rank() == input.rank &&
         (!input.followed_class.is_valid() || is_array(object) ||
          is_like_array(object, array, input.followed_class));
} catch (const rp::Error& error) {
  // The body will meet the same error, or have no use for the array.
  if (error.status() != RP_ERROR_TYPE) throw;
  return false;
} catch (const nb::python_error& error) {
  if (!error.matches(from_package("_errors", "TypeMismatchError"))) throw;
  return false;
}

bool Probe::take_inputs(Slots& slots, Imports& imports, Call& call, Small<rp_value>& values) const {
  if (imports.size() < inputs_.size()) imports.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (take_input(inputs_[i], slots[inputs_[i].slot], imports[i], call, values)) continue;
    slots.resize(inputs_[i].slot + 1);
    return false;
  }
  return true;
}

int Probe::traverse(visitproc visit, void* arg) const {
  Py_VISIT(step_objects_.ptr());
  Py_VISIT(input_objects_.ptr());
  return 0;
}

void bind_probe(nb::module_& module) {
  static const PyType_Slot type_slots[] = {
      {Py_tp_traverse, reinterpret_cast<void*>(traverse_probe)}, {0, nullptr}};
  nb::class_<Probe>(module, "Probe", nb::type_slots(type_slots))
      .def(nb::init<nb::tuple, nb::tuple, std::string>())
      .def("run", run)
      .def("read", [](const Probe& self, const std::vector<nb::object>& arguments) {
        Slots slots;
        self.read(arguments, slots);
        return to_list(slots);
      });
  const auto any = nb::arg().none();
  module.def("is_same", is_same, any, any);
  module.def("is_any_array", is_any_array, any);
  module.def("has_buffer",
             [](nb::handle object) { return PyObject_CheckBuffer(object.ptr()) != 0; });
  module.def(
      "kind_of",
      [](nb::handle number) {
        const rp_value value = number_value(number).value_or(rp_value{});
        return nb::make_tuple(value.kind, value.kind == RP_KIND_SIZE ? RP_I64 : value.type);
      },
      any);
  module.def("are_distinct", are_distinct);
  module.def("overlaps", overlaps);
  // Neither runs any code of the object's class.
  module.def("dict_of", [](nb::handle object) {
    return owned(PyObject_GenericGetDict(object.ptr(), nullptr));
  });
  module.def("has_plain_attributes", [](nb::handle type, bool to_assign) {
    return nb::type_get_slot(type, to_assign ? Py_tp_setattro : Py_tp_getattro) ==
           (to_assign ? reinterpret_cast<void*>(PyObject_GenericSetAttr)
                      : reinterpret_cast<void*>(PyObject_GenericGetAttr));
  });
}

}  // namespace reprise::python
