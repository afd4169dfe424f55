// Measurements that need a fresh process. Each command prints a JSON object.
#include <malloc.h>
#include <algorithm>
#include <cmath>
#include <numeric>

#include <reprise/file.hpp>

#include "chains.h"
#include "pathtracer/tracer.h"
#include "sides/worker.h"

namespace bench {
namespace {

using Arguments = std::vector<std::string>;

int64_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kibibytes) return kibibytes << 10;
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

// Prints the time that `work` takes, and how far it raises the resident memory at its peak.
void report_cost(const auto& work) {
  malloc_trim(0);
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush)) {
    throw std::runtime_error("cannot reset the peak of resident memory");
  }
  const int64_t before = status_bytes("VmRSS:");
  const double seconds = seconds_of(work);
  std::cout << R"({"seconds": )" << seconds << R"(, "bytes": )" << status_bytes("VmHWM:") - before
            << "}\n";
}

// Rounds of five ops: two launches that fuse, a stencil, a copy and a running maximum.
class LongProgram {
 public:
  rp::Recording record(int64_t ops) {
    rp::Buffer x = stream_.from_host(std::vector<float>(16, 1));
    stream_.freeze_start({{"x", x}});
    for (int64_t round = 0; round < ops / 5; ++round) {
      x = stream_.launch(step_, {x, 0.5F, 1.0F})[0];
      x = stream_.launch(step_, {x, 2.0F, -1.0F})[0];
      x = stream_.launch(smooth_, {x}, stream_.width(x))[0];
      x = stream_.prefix_reduce(RP_MAX, stream_.copy(x));
    }
    return stream_.freeze_stop({{"y", x}});
  }

  // Each round adds one.
  static void check(const rp::Recording& recording) {
    rp::Stream stream;
    const rp::Buffer y = stream.replay(recording, {stream.from_host(std::vector<float>(5))})[0];
    const size_t rounds = rp_recording_op_count(recording.get()) / 5;
    if (stream.read<float>(y) != std::vector<float>(5, float(rounds))) {
      throw std::runtime_error("wrong result");
    }
  }

 private:
  rp::Stream stream_;
  rp::Kernel step_{stream_.device(), kChainSource, "step"};
  rp::Kernel smooth_{stream_.device(), kChainSource, "smooth"};
};

// OPS. A short recording compiles the kernels first.
void record(const Arguments& arguments) {
  LongProgram program;
  const rp::Recording warm = program.record(100);
  rp::Recording recording;
  report_cost([&] { recording = program.record(std::stoll(arguments.at(0))); });
  LongProgram::check(recording);
}

// TRIPS. The peaks cover recording, which runs the loop too, and a replay.
void loop_memory(const Arguments& arguments) {
  const int64_t trips = std::stoll(arguments.at(0));
  rp::Stream stream;
  const rp::Recording recording = record_loop(stream, trips, /*has_predicate=*/true);
  const rp::Buffer y = stream.replay(recording, {stream.from_host(std::vector<float>(64))})[0];
  float expected = 0;
  for (int64_t trip = 0; trip < trips; ++trip) expected = std::fma(expected, kScale, kShift);
  if (stream.read<float>(y) != std::vector(64, expected)) throw std::runtime_error("wrong result");
  std::cout << R"({"buffers": )" << rp::stats().peak_bytes << R"(, "resident": )"
            << status_bytes("VmHWM:") << "}\n";
}

// FILE OPS
void save_ops(const Arguments& arguments) {
  rp::save(LongProgram().record(std::stoll(arguments.at(1))), arguments.at(0));
  LongProgram::check(rp::load(arguments[0]));
  std::cout << "{}\n";
}

// FILE BYTES
void save_constant(const Arguments& arguments) {
  std::vector<uint32_t> values(std::stoll(arguments.at(1)) / sizeof(uint32_t));
  std::iota(values.begin(), values.end(), 0);
  rp::Stream stream;
  const rp::Buffer constant = stream.from_host(values);
  stream.freeze_start({});
  stream.freeze_constant(constant);
  rp::save(stream.freeze_stop({{"copy", stream.copy(constant)}}), arguments.at(0));
  if (stream.read<uint32_t>(stream.replay(rp::load(arguments[0]), {})[0]) != values) {
    throw std::runtime_error("wrong result");
  }
  std::cout << "{}\n";
}

// FILE
void load(const Arguments& arguments) {
  rp::Recording recording;
  report_cost([&] { recording = rp::load(arguments.at(0)); });
}

constexpr pathtracer::Frame kFrame{16, 9, 1};

void print_replay(rp::Stream& stream, const rp::Recording& recording) {
  const std::vector<float> light = stream.read<float>(stream.replay(recording, kFrame.inputs())[0]);
  std::cout << R"({"light": )" << std::accumulate(light.begin(), light.end(), 0.0) << "}\n";
}

// [FILE to save it to]
void record_demo(const Arguments& arguments) {
  rp::Stream stream;
  const rp::Recording recording = pathtracer::Tracer(stream).record(kFrame);
  print_replay(stream, recording);
  if (!arguments.empty()) rp::save(recording, arguments[0]);
}

// FILE
void load_demo(const Arguments& arguments) {
  rp::Stream stream;
  print_replay(stream, rp::load(arguments.at(0)));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  using namespace bench;
  const std::map<std::string, void (*)(const Arguments&)> commands = {
      {"record", record},
      {"save-ops", save_ops},
      {"save-constant", save_constant},
      {"load", load},
      {"record-demo", record_demo},
      {"load-demo", load_demo},
      {"loop-memory", loop_memory}};
  if (argc < 2 || !commands.contains(argv[1])) throw std::runtime_error("unknown command");
  std::cout.precision(17);
  commands.at(argv[1])({argv + 2, argv + argc});
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
