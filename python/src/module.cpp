// reprise._core: the errors and process-wide calls, and the list of the other parts.
#include <map>

#include <nanobind/stl/string.h>
#include <reprise/cache.h>

#include "stream.h"

namespace reprise::python {
namespace {

void set_error(const rp::Error& error) noexcept {
  try {
    const nb::object exception = exception_of(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (nb::python_error& raised) {
    raised.restore();
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void translate(const std::exception_ptr& exception, void*) {
  try {
    std::rethrow_exception(exception);
  } catch (const rp::Error& error) {
    set_error(error);
  }
}

const char* target(const std::string& device) {
  const Unlocked unlocked;
  const char* text = nullptr;
  rp::check(rp_device_target(find_device(device), &text));
  return text;
}

void configure_cache(nb::handle directory, uint64_t disk_bytes, uint64_t memory_bytes) {
  const char* path = directory.is_none() ? nullptr : nb::cast<nb::bytes>(directory).c_str();
  const rp_cache_options options{sizeof(options), path, disk_bytes, memory_bytes};
  rp::check(rp_cache_configure(&options));
}

// The category and size of each rp_type.
nb::list element_types() {
  nb::list types;
  for (rp_type type = 0; rp_type_size(type) > 0; ++type) {
    types.append(nb::make_tuple(rp_type_category_of(type), rp_type_size(type)));
  }
  return types;
}

nb::tuple stats() {
  const rp_stats now = rp::stats();
  return nb::make_tuple(now.compiles, now.live_kernels, now.allocations, now.live_bytes,
                        now.pooled_bytes, now.peak_bytes, now.captures, now.instantiations);
}

}  // namespace

nb::handle from_package(const char* module, const char* name) {
  return from_module(module, name, "reprise.");
}

nb::handle from_module(const char* module, const char* name, const char* package) {
  static auto& known = *new std::map<std::pair<const char*, const char*>, nb::handle>;
  if (const auto found = known.find({module, name}); found != known.end()) return found->second;
  nb::object object = nb::module_::import_((std::string(package) + module).c_str()).attr(name);
  return known[{module, name}] = object.release();
}

nb::object exception_of(const rp::Error& error) {
  if (error.status() == RP_ERROR_CANCELLED && PyErr_CheckSignals() != 0) throw nb::python_error();
  return call_package("_errors", "make", rp_status_name(error.status()), text_of(error.what()),
                      error.cause());
}

std::string class_name(nb::handle object) {
  const nb::handle type = object.type();
  std::string name = nb::str(type.attr("__name__")).c_str();
  if (PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_IMMUTABLETYPE) == 0) return name;
  const std::string module = nb::str(nb::getattr(type, "__module__", nb::str("builtins"))).c_str();
  return module == "builtins" ? name : module + "." + name;
}

void restore_error() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const rp::Error& error) {
    set_error(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

NB_MODULE(_core, module) {
  // Arrays that a module's globals still hold at exit are not leaks.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);

  bind_stream(module);
  bind_interrupt(module);
  bind_elements(module);
  bind_event(module);
  bind_numbers(module);
  bind_array(module);
  bind_ops(module);
  bind_functions(module);
  bind_kernel(module);
  bind_control(module);
  bind_recording(module);
  bind_probe(module);
  bind_dispatcher(module);
  bind_profile(module);
  bind_tensors(module);

  module.def("version", rp_version);
  module.def("element_types", element_types);
  module.def("target", target);
  module.def("stats", stats);
  module.def("reset_peak", rp_stats_reset_peak);
  module.def("clear_caches", [] {
    const Unlocked unlocked;
    rp::check(rp_clear_caches());
  });
  module.def("configure_cache", configure_cache, nb::arg().none(), nb::arg(), nb::arg());
  module.def("cache_directory", [] { return nb::bytes(rp_cache_directory()); });
  module.def("thread_count", rp_thread_count);
  module.def("set_thread_count", [](int32_t count) { rp::check(rp_set_thread_count(count)); });
  module.def("keep_gil", Unlocked::forbid);
  module.def("allow_gil_release", Unlocked::allow);
}

}  // namespace reprise::python
