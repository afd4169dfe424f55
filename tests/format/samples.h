// Small programs. Each is also the golden file tests/golden/NAME.rpr, so a sample never changes:
// add another. With the two files that Python made, they use all that the format can hold.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include <reprise/file.hpp>

namespace rp::test {

struct Sample {
  const char* name;
  Recording (*record)(Stream& stream);
  // Replays at widths other than the recorded ones, and compares with values worked out on paper.
  void (*check)(Stream& stream, const Recording& recording);
  // A foreign kernel runs on one kind of device.
  enum class Needs : uint8_t { kAnyDevice, kCpu, kCuda } needs = Needs::kAnyDevice;

  friend std::ostream& operator<<(std::ostream& out, const Sample& s) { return out << s.name; }
};

// Those whose files are of version 2.
Sample control_sample();
Sample scalars_sample();
Sample reducers_sample();
Sample layouts_sample();
Sample shapes_sample();
Sample calls_sample();
Sample records_sample();
Sample axes_sample();
Sample structs_sample();
Sample constants_sample();

const std::vector<Sample>& samples();
const Sample& sample(const std::string& name);

std::string golden_path(const std::string& name);
std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& contents);

}  // namespace rp::test
