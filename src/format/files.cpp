// Saving to and loading from paths.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "format/format.h"
#include "format/header.h"

namespace reprise::format {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, Close>;

void check_call(bool succeeded, const char* action) {
  if (!succeeded) {
    fail(RP_ERROR_FILE, "cannot ", action, ": ", std::generic_category().message(errno));
  }
}

// A file that takes the place of `path` only once it is whole and on the disk.
class Replacement {
 public:
  explicit Replacement(const std::string& path) {
    // Through a symbolic link, it is the file that is replaced.
    std::error_code error;
    path_ = fs::weakly_canonical(path, error);
    if (error) fail(RP_ERROR_FILE, "cannot write: ", error.message());
    if (struct stat old{}; stat(path_.c_str(), &old) == 0) {
      if (!S_ISREG(old.st_mode)) fail(RP_ERROR_FILE, "cannot write: it is not a regular file");
      mode_ = old.st_mode & 0777;
    }
    folder_ = path_.has_parent_path() ? path_.parent_path() : ".";
    static std::atomic<uint64_t> serial{0};
    do {
      temporary_ = folder_ / absl::StrCat(".reprise-", getpid(), "-", serial++, ".tmp");
      file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
    } while (file_ == nullptr && errno == EEXIST);
    check_call(file_ != nullptr, "write");
    // Some file systems have no modes, which is no reason to fail.
    if (mode_) fchmod(fileno(file_.get()), *mode_);
  }

  ~Replacement() {
    if (!committed_) unlink(temporary_.c_str());
  }

  void write(std::string_view bytes) {
    check_call(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size(), "write");
  }

  void commit() {
    check_call(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0, "write");
    check_call(std::fclose(file_.release()) == 0, "write");
    check_call(std::rename(temporary_.c_str(), path_.c_str()) == 0, "write");
    committed_ = true;
    // The new file is in place by now, so a failure to make its name durable is not reported.
    if (const int folder = open(folder_.c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
      fsync(folder);
      close(folder);
    }
  }

 private:
  fs::path path_;
  fs::path folder_;
  fs::path temporary_;
  std::optional<mode_t> mode_;
  File file_;
  bool committed_ = false;
};

// Reads until `contents` has `size` bytes, and tells whether the file had that many.
bool read_up_to(FILE* file, size_t size, std::string& contents) {
  const size_t before = contents.size();
  contents.resize(size);
  contents.resize(before + std::fread(contents.data() + before, 1, size - before, file));
  check_call(std::ferror(file) == 0, "read");
  return contents.size() == size;
}

// A file of another kind is refused by its header, without reading the rest.
std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  check_call(file != nullptr, "read");
  std::string contents;
  read_up_to(file.get(), kHeaderBytes, contents);
  const Header header = read_header(contents);
  const size_t expected = kHeaderBytes + header.payload_bytes;

  if (struct stat status{}; fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    check_length(header, status.st_size);
    read_up_to(file.get(), expected, contents);
    return contents;
  }
  // A pipe has no size, so memory grows only as its bytes arrive.
  while (contents.size() <= expected &&
         read_up_to(file.get(), std::min(2 * contents.size(), expected + 1), contents)) {
  }
  return contents;
}

}  // namespace

void save_file(const Frozen& frozen, std::span<const std::string> targets,
               const std::string& path) try {
  std::optional<Replacement> file;
  save(
      frozen, targets, [&](uint64_t) { file.emplace(path); },
      [&](std::string_view bytes) { file->write(bytes); });
  file->commit();
} catch (const Error& error) {
  if (error.status() != RP_ERROR_FILE) throw;
  fail(error.status(), path, ": ", error.what());
}

std::shared_ptr<Frozen> load_file(const std::string& path) try {
  return load(read_file(path));
} catch (const Error& error) {
  fail(error.status(), path, ": ", error.what());
}

}  // namespace reprise::format
