// The part of generated source that all back ends share.
#pragma once

#include <span>
#include <string>

#include "backends/pipeline.h"

namespace reprise {

// The prelude and the user's source, then
//   extern "C" rp_signature: the words that parse_signature() takes
//   extern "C" void rp_probe(): reaches all that the kernel calls, so that a compiler can tell
//                               whether it raises, prints and divides
std::string signature_source(const KernelSource& source);
// Throws if the words say that the function is no kernel. `signature` has all but its parameters.
Signature parse_signature(std::span<const uint32_t> words, Signature signature);
std::vector<uint32_t> signature_words(const Signature& signature);

// The prelude and the stages' sources, then
//   void rp_element(int64_t i, rp::detail::Fault& fault, [rp::Index2 or rp::Index3 at,] <ports>)
// which runs every stage on element i, and fails as the prelude's faults.h does.
// Port k is passed as:
//   kValue                                          T pk
//   kElement, if loaded, stored or fed to a reduce  T& pk, a variable of the caller's
//   kSpan                                           void* pk, int64_t nk, which counts its items,
//   and for a view axesk kStruct                                         void* pk
// and the others not at all. The back end adds the loop, the loads and the stores.
std::string element_source(const Pipeline& pipeline);

// The kernels' own sources, as parts of what signature_source() or element_source() gave.
std::vector<std::string_view> kernel_texts(std::string_view generated);

// Whether rp_element takes the port, and its arguments for all ports: ", p0, p2, n2".
bool is_passed(const Port& port);
std::string element_arguments(const Pipeline& pipeline);

// Defines `axesk` for a view. `cell(arg, is_extent)` spells a value of one of the step's ports.
std::string view_axes(const Pipeline& pipeline, size_t port,
                      absl::FunctionRef<std::string(uint32_t, bool)> cell);

// The C++ type of an element in a variable, and in memory, where any non-zero byte is true.
const char* variable_type(Type type);
const char* memory_type(Type type);
// Likewise, where it may be a vector, a matrix or a record.
std::string variable_type(const Port& port);
std::string memory_type(const Port& port);

}  // namespace reprise
