// Arithmetic and guards on sizes and scalars. _numbers.py gives them Python's operators.
#include "call.h"

namespace reprise::python {
namespace {

Symbol apply(rp_size_op op, nb::handle a, nb::handle b) {
  Call call;
  const rp_size left = call.size(a);
  const rp_size right = call.size(b);
  rp_size result{};
  call.run_briefly(
      [&](rp_stream* stream) { return rp_size_apply(stream, op, left, right, &result); });
  return {rp_value_size(result)};
}

// `b` is None for an operation of one operand.
Symbol compute(rp_scalar_op op, bool ieee, nb::handle a, nb::handle b) {
  Call call;
  const rp_value operands[] = {call.value(a), b.is_none() ? rp_value{} : call.value(b)};
  const rp_scalar_options options{sizeof(options), ieee};
  Symbol result{};
  call.run_briefly([&](rp_stream* stream) {
    return rp_scalar_apply(stream, op, operands, b.is_none() ? 1 : 2, &options, &result.value);
  });
  return result;
}

// With `ieee`, a float that is too large becomes infinite.
Symbol convert(nb::handle number, rp_type type, bool ieee) {
  Call call;
  const rp_value value = call.value(number);
  const rp_scalar_options options{sizeof(options), ieee};
  Symbol result{};
  call.run_briefly([&](rp_stream* stream) {
    return rp_scalar_convert(stream, value, type, &options, &result.value);
  });
  return result;
}

// In the next three, `place` labels the guard.

bool compare(rp_comparison comparison, nb::handle a, nb::handle b, const char* place) {
  Call call;
  const rp_size left = call.size(a);
  const rp_size right = call.size(b);
  bool holds = false;
  call.run_briefly(
      [&](rp_stream* stream) { return rp_size_compare(stream, comparison, left, right, &holds); },
      place);
  return holds;
}

void require(rp_comparison comparison, nb::handle a, nb::handle b, const char* place) {
  Call call;
  const rp_size left = call.size(a);
  const rp_size right = call.size(b);
  call.run_briefly(
      [&](rp_stream* stream) { return rp_size_require(stream, comparison, left, right); }, place);
}

// The bytes of the number, padded to eight.
nb::bytes read(const Symbol& symbol, const char* place) {
  const rp_value value = symbol.value;
  int64_t bits = 0;
  Call().run_briefly(
      [&](rp_stream* stream) {
        return value.kind == RP_KIND_SIZE ? rp_size_read(stream, value.as.size, &bits)
                                          : rp_scalar_read(stream, value, &bits);
      },
      place);
  return nb::bytes(&bits, sizeof(bits));
}

Symbol count(nb::handle array, nb::handle index, nb::handle bound) {
  Call call;
  rp_buffer* buffer = call.buffer(array);
  const rp_size at = call.size(index);
  const rp_size most = call.size(bound);
  rp_size result{};
  call.run(
      [&](rp_stream* stream) { return rp_size_from_element(stream, buffer, at, most, &result); });
  return {rp_value_size(result)};
}

}  // namespace

void bind_numbers(nb::module_& module) {
  nb::class_<Symbol>(module, "Symbol")
      .def(nb::init<const Symbol&>())
      .def_prop_ro("_is_size", [](const Symbol& self) { return self.value.kind == RP_KIND_SIZE; })
      .def_prop_ro("_type", [](const Symbol& self) -> rp_type {
        return self.value.kind == RP_KIND_SIZE ? RP_I64 : self.value.type;
      });
  module.def("apply", apply);
  module.def("compute", compute, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("convert", convert, nb::arg(), nb::arg(), nb::arg("ieee") = true);
  module.def("compare", compare);
  module.def("require", require);
  module.def("read", read);
  module.def("count", count);
}

}  // namespace reprise::python
