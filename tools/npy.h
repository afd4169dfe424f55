// NumPy's .npy files, versions 1 to 3. Elements are given and taken in C order.
#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <vector>

#include <reprise/reprise.h>

namespace tool {

struct NpyHeader {
  rp_type type;
  bool big_endian;
  bool fortran_order;
  std::vector<int64_t> shape;
  int64_t width;

  int64_t bytes() const { return width * static_cast<int64_t>(rp_type_size(type)); }
};

// Refuses any dtype but `expected`. Leaves the stream at the data.
NpyHeader read_npy_header(std::istream& in, rp_type expected);

// Memory grows only as the data arrives, whatever the header says.
std::string read_npy_data(std::istream& in, const NpyHeader& header);

// Checks that the data is all there, without keeping it.
void skip_npy_data(std::istream& in, const NpyHeader& header);

// What comes before the elements of an array.
std::string npy_prefix(rp_type type, const std::vector<int64_t>& shape);

}  // namespace tool
