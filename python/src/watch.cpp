#include "watch.h"

#include <algorithm>
#include <span>

namespace reprise::python {
namespace {

// As in _watch.py.
enum WatchField { kAccess, kHolder, kKey, kValue };
enum class Access { kAttribute, kItem, kCell, kContents };

// == takes 1 for True, and 0.0 for -0.0, also inside a tuple. Their texts differ.
bool needs_same_text(PyObject* object) {
  return PyTuple_Check(object) || PyFrozenSet_Check(object) ||
         (PyNumber_Check(object) != 0 && !PyLong_Check(object));
}

bool has_same_items(nb::handle container, nb::handle items) {
  const Py_ssize_t count = PyTuple_GET_SIZE(items.ptr());
  if (PyList_CheckExact(container.ptr()) &&
      std::ranges::equal(
          std::span(PySequence_Fast_ITEMS(container.ptr()), PyList_GET_SIZE(container.ptr())),
          std::span(PySequence_Fast_ITEMS(items.ptr()), count))) {
    return true;
  }
  // Comparing may run Python code, which could change the container.
  const nb::object now = owned(PySequence_Tuple(container.ptr()));
  if (PyTuple_GET_SIZE(now.ptr()) != count) return false;
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!is_same(PyTuple_GET_ITEM(now.ptr(), i), PyTuple_GET_ITEM(items.ptr(), i))) return false;
  }
  return true;
}

}  // namespace

bool is_same(nb::handle a, nb::handle b) try {
  if (a.is(b)) return true;
  PyTypeObject* type = Py_TYPE(a.ptr());
  if (type != Py_TYPE(b.ptr()) || type->tp_hash == PyObject_HashNotImplemented) return false;
  if (PyUnicode_CheckExact(a.ptr()) || PyLong_CheckExact(a.ptr())) return a.equal(b);
  // An array's == is about its elements.
  if (nb::hasattr(a.type(), "__dlpack__") || !a.equal(b)) return false;
  return !needs_same_text(a.ptr()) || nb::repr(a).equal(nb::repr(b));
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  return false;
}

bool holds(nb::handle watch) {
  const auto field = [&](WatchField index) { return PyTuple_GET_ITEM(watch.ptr(), index); };
  PyObject* holder = field(kHolder);
  nb::object now;
  switch (static_cast<Access>(PyLong_AsLong(field(kAccess)))) {
    case Access::kAttribute: now = nb::getattr(holder, field(kKey), nb::handle()); break;
    case Access::kItem: now = nb::borrow(PyDict_GetItem(holder, field(kKey))); break;
    case Access::kCell: now = nb::borrow(PyCell_GET(holder)); break;
    case Access::kContents: return has_same_items(holder, field(kValue));
  }
  return now.is(field(kValue)) || (now.is_valid() && is_same(now, field(kValue)));
}

}  // namespace reprise::python
