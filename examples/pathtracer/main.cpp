// Records the path tracer on a tiny frame, replays it on large ones, and writes a picture.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <future>

#include <stb/stb_image_write.h>
#include <CLI/CLI.hpp>
#include <reprise/file.hpp>

#include "pathtracer/tracer.h"

namespace pathtracer {
namespace {

using Image = std::vector<float>;

struct Options {
  std::string device = "cpu";
  std::filesystem::path output = "build/demo.png";
  bool small = false;
};

class Stopwatch {
 public:
  // Milliseconds since the last call.
  double lap() {
    const auto start = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(start_ - start).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void require_same(const Image& a, const Image& b, const std::string& what) {
  if (a.size() != b.size() || std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) != 0) {
    throw std::runtime_error(what + " differs from the direct run");
  }
}

// Runs the `reprise` command, which is built beside this program.
void run_tool(std::vector<std::string> words) {
  words.insert(words.begin(), "reprise");
  std::vector<char*> arguments;
  std::printf("\n$");
  for (std::string& word : words) {
    std::printf(" %s", word.c_str());
    arguments.push_back(word.data());
  }
  std::printf("\n");
  arguments.push_back(nullptr);
  const auto tool = std::filesystem::read_symlink("/proc/self/exe").replace_filename("reprise");
  pid_t child = 0;
  int status = 0;
  if (posix_spawn(&child, tool.c_str(), nullptr, nullptr, arguments.data(), environ) != 0 ||
      waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error(tool.string() + " " + words[1] + " failed");
  }
}

// The data of an .npy file is at its end.
Image read_npy(const std::filesystem::path& path, size_t count) {
  Image image(count);
  const auto bytes = std::streamoff(count * sizeof(float));
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char*>(image.data()), bytes)) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return image;
}

// A filmic curve, then gamma.
uint8_t to_byte(float light) {
  const float x = light * 0.8F;
  const float shown = x * (2.51F * x + 0.03F) / (x * (2.43F * x + 0.59F) + 0.14F);
  return static_cast<uint8_t>(std::lround(255 * std::pow(std::min(shown, 1.0F), 1 / 2.2F)));
}

class Demo {
 public:
  explicit Demo(const std::string& device) : stream_(rp::Device(device)) {
    Stopwatch watch;
    recording_ = tracer_.record({4, 3, 0});
    std::printf("Recorded %zu ops on a 4x3 frame on %s in %.0f ms\n\n",
                rp_recording_op_count(recording_.get()), device.c_str(), watch.lap());
  }

  void compare_with_direct(const Frame& frame) {
    const rp::DryRun dry = recording_.dry_run(frame.inputs());
    // The first run of each kind pays for fresh memory.
    require_same(replay(stream_, frame), direct(frame), "the first replay");
    Stopwatch watch;
    const Image expected = direct(frame);
    const double direct_ms = watch.lap();
    const Image replayed = replay(stream_, frame);
    const double replay_ms = watch.lap();
    require_same(replayed, expected, "the replay");
    if (dry.output_widths[0] != std::ssize(replayed)) {
      throw std::runtime_error("the dry run gave the wrong width");
    }
    std::printf("%4d x %-4d %10.2f MiB %9.2f ms %9.2f ms   same bits\n", int(frame.width),
                int(frame.height), double(dry.report.scratch_bytes) / (1 << 20), direct_ms,
                replay_ms);
  }

  void replay_on_two_threads(const Frame& first, const Frame& second) {
    const auto on_own_stream = [&](const Frame& frame) {
      rp::Stream stream(stream_.device());
      return replay(stream, frame);
    };
    Stopwatch watch;
    std::future<Image> pending = std::async(std::launch::async, on_own_stream, first);
    const Image second_image = on_own_stream(second);
    const Image first_image = pending.get();
    const double ms = watch.lap();
    require_same(first_image, direct(first), "the first thread's replay");
    require_same(second_image, direct(second), "the second thread's replay");
    std::printf("\nTwo threads replayed two sizes at once in %.2f ms: same bits\n", ms);
  }

  // Saves NAME.rpr beside NAME.png. The tool's replay goes to NAME-replay/light.npy.
  void replay_in_another_process(const Frame& frame, std::filesystem::path picture) {
    const std::string stem = picture.replace_extension();
    const std::string file = stem + ".rpr";
    rp::save(recording_, file);
    const std::string width = "width=" + std::to_string(frame.width);
    const std::string height = "height=" + std::to_string(frame.height);
    const std::string seed = "seed=" + std::to_string(frame.seed);
    run_tool({"validate", file, "-i", width, "-i", height, "-i", seed});
    run_tool({"run", file, "-i", width, "-i", height, "-i", seed, "-o", stem + "-replay"});
    const Image expected = direct(frame);
    require_same(read_npy(stem + "-replay/light.npy", expected.size()), expected,
                 "the other process's replay");
    std::printf("\nAnother process replayed the saved file: same bits\n");
  }

  // Averages one replay for each seed below `passes`.
  void write_picture(Frame frame, uint32_t passes, const std::filesystem::path& path) {
    Stopwatch watch;
    Image mean(frame.width * frame.height * 3);
    for (frame.seed = 0; frame.seed < passes; ++frame.seed) {
      const Image pass = replay(stream_, frame);
      for (size_t i = 0; i < mean.size(); ++i) mean[i] += pass[i] / float(passes);
    }
    if (!std::ranges::all_of(mean, [](float x) { return std::isfinite(x) && x >= 0; })) {
      throw std::runtime_error("the picture has a pixel that is not a brightness");
    }
    std::vector<uint8_t> bytes(mean.size());
    std::ranges::transform(mean, bytes.begin(), to_byte);
    const int width = int(frame.width);
    if (stbi_write_png(path.c_str(), width, int(frame.height), 3, bytes.data(), width * 3) == 0) {
      throw std::runtime_error("cannot write " + path.string());
    }
    std::printf("Averaged %u replays into %s in %.1f s\n", passes, path.c_str(), watch.lap() / 1e3);
  }

 private:
  Image direct(const Frame& frame) {
    return stream_.read<float>(tracer_.trace(frame.width, frame.height, frame.seed));
  }

  Image replay(rp::Stream& stream, const Frame& frame) const {
    return stream.read<float>(stream.replay(recording_, frame.inputs())[0]);
  }

  rp::Stream stream_;
  Tracer tracer_{stream_};
  rp::Recording recording_;
};

void run(const Options& options) {
  const std::vector<Frame> frames =
      options.small ? std::vector<Frame>{{7, 5, 1}, {16, 9, 2}}
                    : std::vector<Frame>{{16, 9, 1}, {97, 61, 2}, {320, 180, 3}, {800, 450, 4}};
  std::filesystem::create_directories(std::filesystem::absolute(options.output).parent_path());

  Demo demo(options.device);
  const uint64_t compiles = rp::stats().compiles;
  std::printf("%-11s %14s %12s %12s\n", "Frame", "Scratch", "Direct", "Replay");
  for (const Frame& frame : frames) demo.compare_with_direct(frame);
  demo.replay_on_two_threads(frames[frames.size() - 2], frames.back());
  demo.replay_in_another_process(frames[frames.size() - 2], options.output);
  demo.write_picture(frames.back(), options.small ? 2 : 64, options.output);

  const uint64_t later = rp::stats().compiles - compiles;
  std::printf("Compiles: %d while recording, %d since\n", int(compiles), int(later));
  if (later != 0) throw std::runtime_error("a replay compiled a kernel");
}

}  // namespace
}  // namespace pathtracer

int main(int argc, char** argv) try {
  pathtracer::Options options;
  CLI::App app("Records a path tracer once and replays it at other sizes.");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", options.device, "cpu or cuda:N");
  app.add_option("--output", options.output, "Where to write the picture");
  app.add_flag("--small", options.small, "Use tiny frames, for tests and slow devices");
  CLI11_PARSE(app, argc, argv);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  pathtracer::run(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 1;
}
