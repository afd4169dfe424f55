// The directory of entries on its own, with no compiler.
#include "backends/cache/disk_cache.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include <gtest/gtest.h>

#include "scratch_directory.h"

namespace rp::test {
namespace {

using reprise::Digest;

constexpr Digest kVersion{1, 1};
constexpr uint64_t kBlock = 4096;

class DiskCache : public testing::Test {
 protected:
  static std::string payload(uint64_t n) { return std::string(1000 + n, char('a' + n % 26)); }
  bool write(uint64_t n) const { return cache.write({n, 0}, kVersion, payload(n)); }
  fs::path path_of(uint64_t n) const {
    return cache.directory / (reprise::hex_of({n, 0}) + ".rpc1");
  }

  // A hit with other bytes than were written gives -1.
  rp_cache_result read(uint64_t n, Digest version = kVersion) const {
    std::string bytes;
    const rp_cache_result result = cache.read({n, 0}, version, bytes);
    return result == RP_CACHE_HIT_DISK && bytes != payload(n) ? -1 : result;
  }

  ScratchDirectory scratch;
  reprise::DiskCache cache{scratch / "not/yet/made", 16 * kBlock};
};

TEST_F(DiskCache, ReturnsWhatWasWrittenInAPrivateDirectory) {
  EXPECT_EQ(read(1), RP_CACHE_MISS_ABSENT);
  ASSERT_TRUE(write(1));
  EXPECT_EQ(read(1), RP_CACHE_HIT_DISK);
  EXPECT_EQ(read(2), RP_CACHE_MISS_ABSENT);
  EXPECT_EQ(fs::status(cache.directory).permissions(), fs::perms::owner_all);
}

TEST_F(DiskCache, AnotherVersionIsStaleAndIsReplaced) {
  write(1);
  EXPECT_EQ(read(1, {2, 2}), RP_CACHE_MISS_STALE);
  cache.write({1, 0}, {2, 2}, payload(1));
  EXPECT_EQ(read(1, {2, 2}), RP_CACHE_HIT_DISK);
  EXPECT_EQ(cache_entries(cache.directory).size(), 1);
}

TEST_F(DiskCache, AnyChangedByteOrLengthIsDamage) {
  write(1);
  const std::string good = contents_of(path_of(1));
  for (size_t i = 0; i < good.size(); i += i < 40 ? 1 : 31) {
    std::string bad = good;
    bad[i] ^= 1;
    write_file(path_of(1), bad);
    ASSERT_EQ(read(1), RP_CACHE_MISS_DAMAGED) << "byte " << i;
    write_file(path_of(1), good.substr(0, i));
    ASSERT_EQ(read(1), RP_CACHE_MISS_DAMAGED) << "length " << i;
  }
  write_file(path_of(1), good + '\0');
  EXPECT_EQ(read(1), RP_CACHE_MISS_DAMAGED);
  write(1);
  EXPECT_EQ(read(1), RP_CACHE_HIT_DISK);
}

TEST_F(DiskCache, OtherThingsInAnEntrysPlaceAreMisses) {
  write(1);
  fs::copy_file(path_of(1), path_of(2));
  ASSERT_EQ(mkfifo(path_of(3).c_str(), 0600), 0);
  fs::create_directory(path_of(4));
  for (const uint64_t n : {2, 3, 4}) EXPECT_EQ(read(n), RP_CACHE_MISS_DAMAGED) << n;
  EXPECT_TRUE(write(3));
  EXPECT_FALSE(write(4));
}

TEST_F(DiskCache, AFileInTheDirectorysPlaceIsUnusable) {
  write_file(scratch / "not", "a file");
  EXPECT_EQ(read(1), RP_CACHE_MISS_UNUSABLE);
  EXPECT_FALSE(write(1));
  EXPECT_EQ(contents_of(scratch / "not"), "a file");
}

TEST_F(DiskCache, EvictsTheLeastRecentlyUsedAndNothingElse) {
  for (uint64_t n = 0; n < 16; ++n) {
    write(n);
    fs::last_write_time(path_of(n), fs::file_time_type::clock::now() - std::chrono::hours(99 - n));
  }
  write_file(cache.directory / "notes.txt", std::string(20 * kBlock, 'x'));
  fs::last_write_time(cache.directory / "notes.txt", fs::last_write_time(path_of(0)));
  ASSERT_EQ(read(0), RP_CACHE_HIT_DISK);
  write(16);
  for (const uint64_t kept : {0, 8, 15, 16}) EXPECT_EQ(read(kept), RP_CACHE_HIT_DISK) << kept;
  EXPECT_EQ(read(1), RP_CACHE_MISS_ABSENT);
  EXPECT_TRUE(fs::exists(cache.directory / "notes.txt"));
}

TEST_F(DiskCache, StaysWithinItsBoundEvenIfTheTallyIsLost) {
  for (uint64_t n = 0; n < 100; ++n) {
    write(n);
    ASSERT_LE(cache_entries(cache.directory).size(), 16);
    if (n % 7 == 0) fs::remove(cache.directory / "reprise-tally");
  }
  EXPECT_TRUE(cache.write({100, 0}, kVersion, std::string(16 * kBlock, 'x')));
  EXPECT_FALSE(fs::exists(path_of(100)));
}

TEST_F(DiskCache, ProcessesThatRaceSeeOnlyWholeEntries) {
  std::vector<pid_t> children;
  for (uint64_t child = 0; child < 4; ++child) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() != 0) continue;
    for (uint64_t i = 0; i < 500; ++i) {
      const uint64_t n = (i * 7 + child) % 24;
      const rp_cache_result result = read(n);
      if (result != RP_CACHE_HIT_DISK && result != RP_CACHE_MISS_ABSENT) _exit(1);
      write(n);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  write(0);
  EXPECT_LE(cache_entries(cache.directory).size(), 16);
}

}  // namespace
}  // namespace rp::test
