// reprise doctor.
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>

#include <reprise/cache.h>
#include <reprise/system.h>

#include <reprise/shapes.hpp>

#include "report.h"

namespace tool {
namespace {

// One line of the report. It is fine if it has no `problem`.
struct Check {
  std::string name;
  std::string found;
  std::string problem;
  // Whether a problem fails the command. What only some programs need does not.
  bool is_required = false;
};

Json describe_system() {
  char* text = nullptr;
  rp::check(rp_system_describe(&text));
  return Json::parse(std::unique_ptr<char, decltype(&rp_free)>(text, rp_free).get());
}

Check check_processor(const Json& processor) {
  const char* const chosen = std::getenv("REPRISE_CPU");
  return {"processor",
          concat(text_of(processor["level"]), ", ", counted(processor["threads"], "thread"),
                 chosen != nullptr && *chosen != '\0' ? concat(", REPRISE_CPU=", chosen) : "")};
}

Check check_library(const Json& library) {
  if (library.contains("problem")) return {library["name"], "", library["problem"]};
  const std::string version = library.value("version", "");
  return {library["name"], concat(version, version.empty() ? "" : ", ", text_of(library["path"]))};
}

// It makes nothing, so it asks of the nearest folder that exists.
Check check_cache() {
  const std::filesystem::path directory = rp_cache_directory();
  if (directory.empty()) return {"cache", "off"};
  std::filesystem::path nearest = directory;
  while (access(nearest.c_str(), F_OK) != 0 && errno == ENOENT) nearest = nearest.parent_path();
  if (access((nearest / ".").c_str(), W_OK | X_OK) == 0) return {"cache", directory};
  return {"cache", "",
          concat("cannot write to ", directory.string(), ": ", std::strerror(errno),
                 ". Each process compiles its kernels again until REPRISE_CACHE_DIR names a "
                 "folder that can be written")};
}

std::vector<float> counting(size_t width) {
  std::vector<float> values(width);
  for (size_t i = 0; i < width; ++i) values[i] = static_cast<float>(i);
  return values;
}

// Takes the compiler, its math library and a primitive. Returns what it ran.
std::string replay_sum(rp::Stream& stream) {
  const rp::Kernel wave(stream.device(), "void wave(float x, rp::Out<float> y) { y = sin(x); }",
                        "wave");
  const rp::Buffer few = stream.from_host(counting(4));
  stream.freeze_start({{"x", few}});
  const rp::Recording recording =
      stream.freeze_stop({{"sum", stream.reduce(RP_ADD, stream.launch(wave, {few})[0])}});

  const std::vector<float> many = counting(1000);
  const float sum = stream.read<float>(stream.replay(recording, {stream.from_host(many)})[0])[0];
  double expected = 0;
  for (const double x : many) expected += std::sin(x);
  if (std::abs(sum - expected) < 1e-3) return "a replay";
  fail(RP_ERROR_INTERNAL, "a replay gave ", sum, ", not ", expected);
}

// Returns the same, to follow the above, or nothing if the device lacks the library.
template <class Real>
std::string try_product(rp::Stream& stream) try {
  const rp::Buffer matrix =
      rp::reshape(stream, stream.from_host(std::vector<Real>{1, 2, 3, 4}), {2, 2});
  const char* const type = rp_type_name(matrix.type());
  if (stream.read<Real>(stream.matmul(matrix, matrix)) != std::vector<Real>{7, 10, 15, 22}) {
    fail(RP_ERROR_INTERNAL, "a product of ", type, " is wrong");
  }
  return concat(", an ", type, " product");
} catch (const rp::Error& error) {
  if (error.status() != RP_ERROR_UNAVAILABLE) throw;
  return "";
}

Check check_device(const std::string& name) try {
  const rp::Device device(name);
  const char* target = nullptr;
  rp::check(rp_device_target(device.get(), &target));
  rp::Stream stream(device);
  std::string ran = replay_sum(stream);
  ran += try_product<float>(stream);
  ran += try_product<double>(stream);
  return {name, concat(target, ", ran ", ran), "", true};
} catch (const rp::Error& error) {
  return {name, "", error.what(), true};
}

}  // namespace

Report doctor(const Options& /*options*/) {
  const Json system = describe_system();
  std::vector<Check> checks{check_processor(system["processor"])};
  for (const Json& library : system["libraries"]) checks.push_back(check_library(library));
  checks.push_back(check_cache());

  // Cached code would hide a compiler that does not work.
  rp_cache_options no_cache = RP_INIT(rp_cache_options);
  no_cache.directory = "";
  rp::check(rp_cache_configure(&no_cache));
  checks.push_back(check_device("cpu"));
  for (int i = 0; i < system["gpu_count"]; ++i) checks.push_back(check_device(concat("cuda:", i)));

  Json list = Json::array();
  Rows rows;
  std::vector<std::string> failed;
  for (const Check& check : checks) {
    const bool is_fine = check.problem.empty();
    const char* const state = is_fine ? "ok" : check.is_required ? "failed" : "missing";
    const std::string& detail = is_fine ? check.found : check.problem;
    list.push_back({{"name", check.name}, {"state", state}, {"detail", detail}});
    rows.push_back({check.name, state, printable(detail)});
    if (!is_fine && check.is_required) failed.push_back(check.name);
  }
  Json fields{{"version", rp_version()}, {"checks", std::move(list)}};
  std::string text = section(concat("reprise ", rp_version()), rows);
  if (failed.empty()) return success(std::move(fields), std::move(text));
  return failure(std::move(fields), std::move(text), rp_status_name(RP_ERROR_UNAVAILABLE),
                 "cannot run on " + join(failed));
}

}  // namespace tool
