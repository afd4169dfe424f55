// reprise run: one replay, from .npy files to .npy files.
#include <climits>
#include <filesystem>
#include <iomanip>
#include <set>

#include <reprise/shapes.hpp>

#include "files/replacement.h"
#include "npy.h"
#include "report.h"
#include "session.h"

namespace tool {
namespace {

namespace fs = std::filesystem;
using reprise::files::Replacement;

constexpr int64_t kPieceBytes = 4 << 20;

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

std::vector<int64_t> extents_of(rp::Stream& stream, const rp::Buffer& buffer) {
  std::vector<int64_t> extents;
  for (const rp::Size& extent : rp::shape(stream, buffer)) extents.push_back(extent.read());
  return extents;
}

void write_npy(rp::Stream& stream, const rp::Buffer& buffer, Replacement& file) {
  const int64_t width = stream.width(buffer).read();
  const auto element = static_cast<int64_t>(rp_type_size(buffer.type()));
  file.write(npy_prefix(buffer.type(), extents_of(stream, buffer)));
  // A strided buffer is packed once, and not for each piece.
  const rp::Buffer flat = rp::reshape(stream, buffer, {width});
  std::string piece;
  for (int64_t first = 0; first < width; first += kPieceBytes / element) {
    const int64_t count = std::min(width - first, kPieceBytes / element);
    piece.resize(count * element);
    const rp::Buffer view = stream.view(flat, first, count);
    rp::check(rp_buffer_read(stream.get(), view.get(), piece.data(), count));
    file.write(piece);
  }
  file.finish();
}

struct Result {
  const char* list;
  std::string name;
  fs::path path;
  rp::Buffer buffer;
};

// Before the replay, so that a bad folder does not waste one.
void prepare_paths(const Session& session, const std::vector<Result>& results) {
  std::set<fs::path> taken;
  for (const Result& result : results) {
    const fs::path folder = result.path.parent_path();
    std::error_code error;
    fs::create_directories(folder, error);
    const fs::path real_folder = error ? fs::path() : fs::canonical(folder, error);
    if (error) fail(RP_ERROR_FILE, folder.string(), ": cannot make the folder: ", error.message());
    session.refuse_to_overwrite(result.path, "--output-dir");
    if (!taken.insert(real_folder / result.path.filename()).second) {
      misuse("two results would both go to ", result.path.string(),
             "; choose another --output-dir");
    }
  }
}

}  // namespace

Report run(const Options& options) {
  Session session(options);
  const fs::path folder = options.output_dir;
  std::vector<Result> results;
  for (size_t i = 0; i < rp_recording_output_count(session.recording.get()); ++i) {
    rp_output_info info = RP_INIT(rp_output_info);
    rp::check(rp_recording_output(session.recording.get(), i, &info));
    results.push_back({"outputs", info.name, folder / file_name(info.name)});
  }
  for (size_t i = 0; i < session.arguments.size(); ++i) {
    const Argument& input = session.arguments[i];
    if (!input.written) continue;
    results.push_back(
        {"written", input.name, folder / "written" / file_name(input.name), session.buffers[i]});
  }
  prepare_paths(session, results);
  const std::vector<rp::Buffer> outputs = session.replay();
  for (size_t i = 0; i < outputs.size(); ++i) results[i].buffer = outputs[i];

  const std::string device = session.stream.device().name();
  const uint64_t compiles = rp::stats().compiles;
  Json json{{"device", device},
            {"compiles", compiles},
            {"outputs", Json::array()},
            {"written", Json::array()}};
  Rows rows;
  std::list<Replacement> files;
  Progress progress("writing", results.size());
  for (const Result& result : results) {
    progress.show(rows.size());
    // The recording chose the name, so a link there must not lead out of the folder.
    files.emplace_back(result.path, reprise::files::WriteOptions{.follows_link = false});
    write_npy(session.stream, result.buffer, files.back());
    Json entry{{"name", result.name},
               {"type", rp_type_name(result.buffer.type())},
               {"width", session.stream.width(result.buffer).read()},
               {"shape", extents_of(session.stream, result.buffer)},
               {"path", result.path.string()}};
    rows.push_back({printable(result.name), shape_text(entry), printable(result.path.string())});
    json[result.list].push_back(std::move(entry));
  }
  Replacement::commit_all(files);
  return success(std::move(json), concat("ran on ", device, " with ", counted(compiles, "compile"),
                                         "\n", section("wrote", rows)));
}

}  // namespace tool
