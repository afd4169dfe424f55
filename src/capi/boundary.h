// What every C function does at the boundary: checks its arguments, and turns exceptions into a
// status and a message.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "graph/error.h"
#include "graph/record_type.h"

namespace reprise {

// Stores the message of the exception being handled for rp_last_error, and returns its status.
rp_status report_exception() noexcept;

// How many of this thread's calls have failed.
uint64_t failed_calls() noexcept;

template <class Body>
rp_status guarded(Body body) noexcept {
  try {
    body();
    return RP_OK;
  } catch (...) {
    return report_exception();
  }
}

// The object behind a pointer argument called `name`.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    fail(RP_ERROR_ARGUMENT, name, " is null");
  }
  return *pointer;
}

// Sets a handle that the call returns to null. Do so before anything that can fail.
template <class T>
void clear(T** result) {
  if (result != nullptr) *result = nullptr;
}

template <class T>
std::span<T> required(T* items, size_t count, const char* name) {
  if (count > 0) required(items, name);
  return {items, count};
}

// `what` is plural.
template <class Items>
const auto& item(const Items& items, size_t index, const char* what) {
  if (index >= items.size()) {
    fail(RP_ERROR_ARGUMENT, "the index is ", index, " but there are ", items.size(), " ", what);
  }
  return items[index];
}

// Checks an enumerator that runs from 0 to `last`.
template <class Enum>
Enum checked_enum(int32_t value, int32_t last, const char* name) {
  if (value < 0 || value > last) fail(RP_ERROR_ARGUMENT, value, " is not ", name);
  return static_cast<Enum>(value);
}

inline Type checked_type(rp_type type) {
  return checked_enum<Type>(type, kTypeCount - 1, "an rp_type");
}

// Also takes a record type.
inline Type checked_element_type(rp_type type) {
  return is_known_record(static_cast<Type>(type)) ? static_cast<Type>(type) : checked_type(type);
}

// Returns how much of a struct of `known` bytes the caller's has.
size_t shared_size(const void* callers, size_t known, bool is_input);

// Fields that the caller's struct lacks are zero. Padding is not, so a field added to a released
// struct must start at or past its old size.
template <class Options>
Options read_options(const Options* given) {
  if (given != nullptr && given->struct_size == sizeof(Options)) return *given;
  Options options{};
  if (given != nullptr) std::memcpy(&options, given, shared_size(given, sizeof(Options), true));
  return options;
}

// Fills the fields that the caller's struct has.
template <class Info>
void write_info(Info* to, const char* name, Info info) {
  info.struct_size = required(to, name).struct_size;
  std::memcpy(to, &info, shared_size(to, sizeof(Info), false));
}

}  // namespace reprise
