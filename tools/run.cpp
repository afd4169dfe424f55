// reprise run: one replay, from .npy files to .npy files.
#include <unistd.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <iomanip>

#include "npy.h"
#include "report.h"
#include "session.h"

namespace tool {
namespace {

namespace fs = std::filesystem;

// One plain file name, and another for every other name.
std::string file_name(const std::string& name) {
  std::string escaped;
  for (const char c : name) {
    const bool plain = c != '/' && c != '\\' && c != '%' && std::iscntrl(uint8_t(c)) == 0;
    escaped += plain
                   ? std::string(1, c)
                   : concat('%', std::uppercase, std::hex, std::setw(2), std::setfill('0'), int{c});
  }
  escaped += ".npy";
  if (escaped.size() > NAME_MAX) fail(RP_ERROR_FILE, name, " is too long for a file name");
  return escaped;
}

// Renaming replaces a link at `path` and does not follow it, and leaves no partial file.
void write_file(const fs::path& path, const std::string& contents) {
  const fs::path temporary = path.parent_path() / concat(".reprise-", getpid(), ".tmp");
  unlink(temporary.c_str());
  FILE* file = std::fopen(temporary.c_str(), "wbx");
  bool written = file != nullptr && std::fwrite(contents.data(), contents.size(), 1, file) == 1;
  if (file != nullptr && std::fclose(file) != 0) written = false;
  if (written && std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const std::string why = std::strerror(errno);
  unlink(temporary.c_str());
  fail(RP_ERROR_FILE, path.string(), ": cannot write: ", why);
}

// Returns the width.
int64_t write_npy(rp::Stream& stream, const rp::Buffer& buffer, const fs::path& path) {
  const int64_t width = stream.width(buffer).read();
  std::string contents = npy_prefix(buffer.type(), width);
  const size_t prefix = contents.size();
  contents.resize(prefix + width * rp_type_size(buffer.type()));
  rp::check(rp_buffer_read(stream.get(), buffer.get(), contents.data() + prefix, width));
  write_file(path, contents);
  return width;
}

// Makes the folder now, so that a bad one does not waste a replay.
fs::path path_for(const std::string& name, const fs::path& folder) {
  const fs::path path = folder / file_name(name);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail(RP_ERROR_FILE, folder.string(), ": cannot make the folder: ", error.message());
  return path;
}

struct Result {
  const char* list;
  std::string name;
  fs::path path;
  rp::Buffer buffer;
};

}  // namespace

Report run(const Options& options) {
  Session session(options);
  const fs::path folder = options.output_dir;
  std::vector<Result> results;
  for (size_t i = 0; i < rp_recording_output_count(session.recording.get()); ++i) {
    rp_output_info info = RP_INIT(rp_output_info);
    rp::check(rp_recording_output(session.recording.get(), i, &info));
    results.push_back({"outputs", info.name, path_for(info.name, folder)});
  }
  for (size_t i = 0; i < session.arguments.size(); ++i) {
    const Argument& input = session.arguments[i];
    if (!input.written) continue;
    results.push_back(
        {"written", input.name, path_for(input.name, folder / "written"), session.buffers[i]});
  }
  const std::vector<rp::Buffer> outputs = session.replay();
  for (size_t i = 0; i < outputs.size(); ++i) results[i].buffer = outputs[i];

  const std::string device = session.stream.device().name();
  const uint64_t compiles = rp::stats().compiles;
  Json json{{"device", device},
            {"compiles", compiles},
            {"outputs", Json::array()},
            {"written", Json::array()}};
  Rows rows;
  Progress progress("writing", results.size());
  for (const Result& result : results) {
    progress.show(rows.size());
    const int64_t width = write_npy(session.stream, result.buffer, result.path);
    const char* type = rp_type_name(result.buffer.type());
    json[result.list].push_back(
        {{"name", result.name}, {"type", type}, {"width", width}, {"path", result.path.string()}});
    rows.push_back(
        {printable(result.name), concat(type, "[", width, "]"), printable(result.path.string())});
  }
  return success(std::move(json), concat("ran on ", device, " with ", counted(compiles, "compile"),
                                         "\n", section("wrote", rows)));
}

}  // namespace tool
