// The kernel cache as a user meets it.
#include <cstdio>
#include <future>

#include <reprise/profile.hpp>

#include "scratch_directory.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

using Results = std::vector<rp_cache_result>;

class Cache : public Fixture {
 protected:
  Cache() {
    // The name of the target is cached too, once in each process.
    const char* target = nullptr;
    check(rp_device_target(device().get(), &target));
    configure(directory.c_str());
  }
  ~Cache() override { rp_cache_configure(nullptr); }

  static void configure(const char* path, uint64_t disk_bytes = 0, uint64_t memory_bytes = 0) {
    const rp_cache_options options{sizeof(options), path, disk_bytes, memory_bytes};
    check(rp_cache_configure(&options));
    check(rp_clear_caches());
  }

  // Makes, runs and releases a kernel. Returns where its signature and its code came from.
  Results use(int factor = 3, KernelOptions options = {}) {
    const uint64_t before = stats().compiles;
    const Profile history = profile([&] {
      const std::string source =
          "void f(int x, rp::Out<int> y) { y = x * " + std::to_string(factor) + "; }";
      const Kernel scale(device(), source, "f", options);
      EXPECT_EQ(read(stream.launch(scale, {ints({1, 2})})[0]), (Ints{factor, 2 * factor}));
    });
    // A stream may keep the plans of its direct calls, and with them their code.
    stream = new_stream();
    Results results;
    uint64_t misses = 0;
    for (const rp_profile_kernel_info& info : history.kernels()) {
      results.push_back(info.cache);
      EXPECT_EQ(info.compile_ns > 0, info.cache >= RP_CACHE_MISS_ABSENT);
      misses += info.compile_ns > 0 ? 1 : 0;
    }
    EXPECT_EQ(stats().compiles - before, misses);
    return results;
  }

  static Results both(rp_cache_result result) { return {result, result}; }

  ScratchDirectory scratch;
  const fs::path directory = scratch / "cache";
};

TEST_F(Cache, HitsInMemoryAndThenOnDisk) {
  EXPECT_EQ(use(), both(RP_CACHE_MISS_ABSENT));
  EXPECT_EQ(use(), both(RP_CACHE_HIT_MEMORY));
  check(rp_clear_caches());
  EXPECT_EQ(use(), both(RP_CACHE_HIT_DISK));
  EXPECT_EQ(use(), both(RP_CACHE_HIT_MEMORY));
}

TEST_F(Cache, TheSameNameWithOtherContentOrOptionsIsOtherCode) {
  use(3);
  EXPECT_EQ(use(4), both(RP_CACHE_MISS_ABSENT));
  EXPECT_EQ(use(3, {.fast_math = true})[1], RP_CACHE_MISS_ABSENT);
}

TEST_F(Cache, ACachedSignatureIsTheCompilersOwn) {
  const char* source = R"(
    struct Table { rp::Ref<const int> values; };
    void f(rp::Index i, char c, const Table& table, rp::Span<long long> all, rp::Out<int> y) {
      all[i] = c;
      y = table.values[c];
    })";
  const Buffer values = ints({10, 20});
  for (int round = 0; round < 2; ++round) {
    const Kernel kernel(device(), source, "f");
    const Buffer table = stream.aggregate(16, {{RP_FIELD_REF, 0, values}});
    const Buffer all = stream.create(RP_I64, 1);
    EXPECT_EQ(read(stream.launch(kernel, {int8_t{1}, table, all}, 1)[0]), Ints{20});
    EXPECT_DATA_ERROR("rp::Ref", stream.launch(kernel, {int8_t{2}, table, all}, 1));
    EXPECT_REFUSED(RP_ERROR_GUARD, "struct has 16",
                   stream.launch(kernel, {int8_t{1}, stream.aggregate(8, {}), all}, 1));
    check(rp_clear_caches());
  }
}

TEST_F(Cache, DamageIsReportedAndRepaired) {
  use();
  for (const fs::path& entry : cache_entries(directory)) {
    fs::resize_file(entry, fs::file_size(entry) - 1);
  }
  check(rp_clear_caches());
  EXPECT_EQ(use(), both(RP_CACHE_MISS_DAMAGED));
  check(rp_clear_caches());
  EXPECT_EQ(use(), both(RP_CACHE_HIT_DISK));
}

TEST_F(Cache, WorksWithoutAUsableDirectory) {
  write_file(directory, "a file");
  EXPECT_EQ(use(), both(RP_CACHE_MISS_UNUSABLE));
  configure("");
  EXPECT_STREQ(rp_cache_directory(), "");
  EXPECT_EQ(use(), both(RP_CACHE_MISS_DISABLED));
  EXPECT_EQ(use(), both(RP_CACHE_HIT_MEMORY));
}

TEST_F(Cache, BothLevelsAreBounded) {
  configure(directory.c_str(), 0, 1);
  use();
  EXPECT_EQ(use(), both(RP_CACHE_HIT_DISK));
  configure(directory.c_str(), 3 * 4096);
  use(4);
  EXPECT_LE(cache_entries(directory).size(), 3);
}

TEST_F(Cache, ACompileErrorIsNotKept) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_REFUSED(RP_ERROR_COMPILE, "nowhere", Kernel(device(), "void f() { nowhere; }", "f"));
  }
  EXPECT_FALSE(fs::exists(directory));
}

// What client.cpp prints. `variables` are assignments for the shell, where $D is `directory`.
std::string run_client(const fs::path& directory, const std::string& variables) {
  const std::string command = "unset REPRISE_CACHE_DIR XDG_CACHE_HOME; D='" + directory.string() +
                              "'; HOME=\"$D/home\" " + variables + " '" CACHE_CLIENT "'";
  FILE* pipe = popen(command.c_str(), "r");
  std::string output(4096, '\0');
  output.resize(fread(output.data(), 1, output.size(), pipe));
  EXPECT_EQ(pclose(pipe), 0);
  return output;
}

constexpr const char* kCold = "12 16 20 compiles=3 clang=1";
constexpr const char* kWarm = "12 16 20 compiles=0 clang=0";

TEST_F(Cache, AfterRacingProcessesAnotherNeedsNoCompiler) {
  const auto client = [&] { return run_client(directory, "REPRISE_CACHE_DIR=\"$D\""); };
  std::future<std::string> racers[3];
  for (auto& racer : racers) racer = std::async(std::launch::async, client);
  for (auto& racer : racers) EXPECT_EQ(racer.get().substr(0, 9), "12 16 20 ");
  EXPECT_EQ(client(), kWarm);
  // The signature, two binaries, and the name of the target.
  EXPECT_EQ(cache_entries(directory).size(), 4);
}

TEST_F(Cache, TheEnvironmentChoosesTheDirectory) {
  EXPECT_EQ(run_client(directory, "REPRISE_CACHE_DIR="), kCold);
  EXPECT_FALSE(fs::exists(directory));
  EXPECT_EQ(run_client(directory, "XDG_CACHE_HOME=relative"), kCold);
  fs::rename(directory / "home/.cache", directory / "xdg");
  EXPECT_EQ(run_client(directory, "XDG_CACHE_HOME=\"$D/xdg\""), kWarm);
}

// Sanitizers need far more address space.
#ifndef REPRISE_SANITIZED
TEST_F(Cache, AProcessWithLittleAddressSpaceStillCompiles) {
  EXPECT_EQ(run_client(directory, "; ulimit -v 1040000; REPRISE_CACHE_DIR="), kCold);
}
#endif

TEST_F(Cache, ARelativeDirectoryIsFixedWhenItIsSet) {
  configure("kernels/");
  EXPECT_EQ(rp_cache_directory(), fs::current_path() / "kernels");
}

}  // namespace
}  // namespace rp::test
