#include "capi/boundary.h"

#include <new>
#include <string>

namespace reprise {
namespace {

// No struct will grow this large, so a size past it was never initialised.
constexpr size_t kMaxStructBytes = 4096;

constinit thread_local const char* message = "";
constinit thread_local rp_cause last_cause = RP_CAUSE_OTHER;
constinit thread_local uint64_t failures = 0;

// Static destructors and exit handlers may call the API after the thread's own have run.
constinit thread_local bool text_is_gone = false;
struct Text : std::string {
  ~Text() {
    text_is_gone = true;
    message = "";
  }
};
thread_local Text message_text;

rp_status report(rp_status status, const char* text, rp_cause cause = RP_CAUSE_OTHER) noexcept {
  ++failures;
  last_cause = cause;
  try {
    message = text_is_gone ? rp_status_name(status) : message_text.assign(text).c_str();
  } catch (const std::bad_alloc&) {
    message = "out of host memory";
  }
  return status;
}

}  // namespace

uint64_t failed_calls() noexcept { return failures; }

rp_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status(), error.what(), error.cause());
  } catch (const std::bad_alloc&) {
    return report(RP_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::length_error&) {
    return report(RP_ERROR_LIMIT, "an array is too long for memory");
  } catch (const std::exception& error) {
    return report(RP_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(RP_ERROR_INTERNAL, "an unknown exception");
  }
}

size_t shared_size(const void* callers, size_t known, bool is_input) {
  const size_t size = *static_cast<const size_t*>(callers);
  if (size < sizeof(size_t) || size > kMaxStructBytes) {
    fail(RP_ERROR_ARGUMENT, "struct_size is ", size, "; initialise the struct with RP_INIT");
  }
  const auto* bytes = static_cast<const char*>(callers);
  if (is_input && size > known &&
      std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    fail(RP_ERROR_ARGUMENT, "an option is set that Reprise ", rp_version(), " does not have");
  }
  return std::min(size, known);
}

}  // namespace reprise

const char* rp_version() { return REPRISE_VERSION; }

const char* rp_last_error() { return reprise::message; }

rp_cause rp_last_error_cause() { return reprise::last_cause; }

const char* rp_status_name(rp_status status) {
  constexpr const char* kNames[] = {"RP_OK",
                                    "RP_ERROR_ARGUMENT",
                                    "RP_ERROR_TYPE",
                                    "RP_ERROR_GUARD",
                                    "RP_ERROR_OVERFLOW",
                                    "RP_ERROR_DATA",
                                    "RP_ERROR_COMPILE",
                                    "RP_ERROR_STATE",
                                    "RP_ERROR_OUT_OF_MEMORY",
                                    "RP_ERROR_UNAVAILABLE",
                                    "RP_ERROR_LIMIT",
                                    "RP_ERROR_DEVICE",
                                    "RP_ERROR_FILE",
                                    "RP_ERROR_FORMAT",
                                    "RP_ERROR_INTERNAL",
                                    "RP_ERROR_CANCELLED",
                                    "RP_ERROR_CALL"};
  return status >= 0 && status < std::ssize(kNames) ? kNames[status] : "an unknown status";
}
