// A 128-bit content hash, for the identity of kernels and compiled code.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace reprise {

using Digest = std::array<uint64_t, 2>;

// Where one part ends and the next begins is part of the content.
Digest digest_of(std::initializer_list<std::string_view> parts);

std::string hex_of(const Digest& digest);

}  // namespace reprise
