#include "backends/cpu/calls/gemm.h"

#include <cstdlib>
#include <mutex>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "backends/library_paths.h"

namespace reprise::cpu {
namespace {

char transposition(const Factor& factor) { return factor.order.is_transposed ? 'T' : 'N'; }

class OneDnnGemm final : public Gemm {
 public:
  using Routine = int (*)(char, char, int64_t, int64_t, int64_t, float, const void*, int64_t,
                          const void*, int64_t, float, void*, int64_t);

  OneDnnGemm(const SharedLibrary& library, Type type, Routine routine)
      : Gemm(library, type, /*is_onednn=*/true), routine_(routine) {}

  void run(const GemmCall& call) const override {
    constexpr int kOutOfMemory = 1;
    const int status =
        routine_(transposition(call.a), transposition(call.b), call.rows, call.columns, call.depth,
                 1, call.a.data, call.a.order.step, call.b.data, call.b.order.step,
                 call.adds ? 1 : 0, call.sums, call.sums_step);
    if (status == kOutOfMemory) fail(RP_ERROR_OUT_OF_MEMORY, "oneDNN is out of memory");
    if (status != 0) fail(RP_ERROR_DEVICE, "oneDNN failed with status ", status);
  }

  std::string file() const override { return file_that_holds(reinterpret_cast<void*>(routine_)); }

 private:
  Routine routine_;
};

template <class Real>
class BlasGemm final : public Gemm {
 public:
  // Fortran also passes the lengths of the two strings.
  using Routine = void (*)(const char*, const char*, const int*, const int*, const int*,
                           const Real*, const void*, const int*, const void*, const int*,
                           const Real*, void*, const int*, size_t, size_t);

  BlasGemm(const SharedLibrary& library, Type type, Routine routine)
      : Gemm(library, type, /*is_onednn=*/false), routine_(routine) {}

  // Its matrices are in column order, so it computes the transpose, with `b` first.
  void run(const GemmCall& call) const override {
    const auto narrow = [](auto... numbers) { return std::array{static_cast<int>(numbers)...}; };
    const auto [rows, columns, depth, a_step, b_step, sums_step] = narrow(
        call.rows, call.columns, call.depth, call.a.order.step, call.b.order.step, call.sums_step);
    const char a_order = transposition(call.a);
    const char b_order = transposition(call.b);
    const Real alpha = 1;
    const Real beta = call.adds ? 1 : 0;
    // OpenBLAS's serial build is not thread-safe, and its build on pthreads has a single pool.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!can_run_alone()) lock.lock();
    routine_(&b_order, &a_order, &columns, &rows, &depth, &alpha, call.b.data, &b_step, call.a.data,
             &a_step, &beta, call.sums, &sums_step, 1, 1);
  }

  std::string file() const override { return file_that_holds(reinterpret_cast<void*>(routine_)); }

 private:
  Routine routine_;
  mutable std::mutex mutex_;
};

// Null if the library lacks the routine.
template <class Kind>
const Gemm* gemm_named(const char* name, const SharedLibrary& library, Type type) {
  const auto routine = library.find_optional<typename Kind::Routine>(name);
  return routine != nullptr ? new Kind(library, type, routine) : nullptr;
}

const Gemm* gemm_in(const SharedLibrary& library, Type type) {
  if (type == Type::kF64) return gemm_named<BlasGemm<double>>("dgemm_", library, type);
  if (type == Type::kBF16) return gemm_named<OneDnnGemm>("dnnl_gemm_bf16bf16f32", library, type);
  const Gemm* const onednn = gemm_named<OneDnnGemm>("dnnl_sgemm", library, type);
  return onednn != nullptr ? onednn : gemm_named<BlasGemm<float>>("sgemm_", library, type);
}

#ifdef __x86_64__
bool is_intel() { return __builtin_cpu_is("intel"); }
// Without such instructions, oneDNN's bf16 routine is slower than widening, or is missing.
bool multiplies_bfloat16() { return __builtin_cpu_supports("avx512bf16"); }
#else
bool is_intel() { return false; }
bool multiplies_bfloat16() { return false; }
#endif

// It has MKL inside, and is used only if the process has loaded it.
constexpr const char* kTorchFile = "libtorch_cpu.so";

// In order of preference. MKL keeps its best code for Intel's processors.
std::vector<std::string> library_files(Type type) {
  const char* const chosen = secure_getenv("REPRISE_BLAS");
  if (chosen != nullptr && *chosen != '\0') return absl::StrSplit(chosen, ':', absl::SkipEmpty());
  std::vector<std::string> files;
  if (type != Type::kF64) {
    files = {own_library_or("libreprise_dnnl.so", "libdnnl.so.3"), "libdnnl.so.2"};
  }
  if (type == Type::kBF16) return files;
  files.push_back(own_library_or("libreprise_openblas.so", "libopenblas.so.0"));
  files.insert(is_intel() ? files.begin() : files.end() - 1, kTorchFile);
  return files;
}

const Gemm* first_gemm(Type type) {
  for (const std::string& file : library_files(type)) {
    // Binding now makes it use the OpenMP that OpenMp::of() finds.
    const SharedLibrary library = SharedLibrary::if_present(
        file.c_str(), file == kTorchFile ? RTLD_LAZY | RTLD_NOLOAD : RTLD_NOW);
    if (const Gemm* gemm = gemm_in(library, type)) return gemm;
  }
  return nullptr;
}

const Gemm& required_gemm(Type type, const char* remedy) {
  if (const Gemm* gemm = first_gemm(type)) return *gemm;
  fail(RP_ERROR_UNAVAILABLE, "found no library that multiplies ", name_of(type), " among ",
       absl::StrJoin(library_files(type), ", "), ". Install ", remedy,
       ", or put the path of a BLAS in REPRISE_BLAS");
}

}  // namespace

std::optional<OpenMp> OpenMp::of(const SharedLibrary& library) {
  if (library.find_optional<void*>("GOMP_parallel") == nullptr) return std::nullopt;
  OpenMp found;
  // As the loader does, it prefers the process's global symbols, where PyTorch puts its own copy.
  const auto bind = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
    if (function == nullptr) function = library.find<Function>(name);
  };
  bind(found.team_size_, "omp_get_max_threads");
  bind(found.set_team_size_, "omp_set_num_threads");
  bind(found.thread_index_, "omp_get_thread_num");
  bind(found.region_size_, "omp_get_num_threads");
  bind(found.run_region_, "GOMP_parallel");
  return found;
}

int OpenMp::exchange_team_size(int threads) const {
  const int before = team_size_();
  if (before != threads) set_team_size_(threads);
  return before;
}

// A team that shrinks loses its threads, so all come, even if there is little to do.
void OpenMp::on_team(absl::FunctionRef<void(int, int)> body) const {
  auto member = [&] { body(thread_index_(), region_size_()); };
  run_region_([](void* data) { (*static_cast<decltype(member)*>(data))(); }, &member, 0, 0);
}

Gemm::Gemm(const SharedLibrary& library, Type type, bool is_onednn)
    : factor_type(type),
      sum_type(type == Type::kF64 ? type : Type::kF32),
      is_onednn(is_onednn),
      openmp(OpenMp::of(library)),
      exchange_mkl_threads_(library.find_optional<int (*)(int)>("MKL_Set_Num_Threads_Local")) {}

void Gemm::run_alone(const GemmCall& call) const {
  const auto exchange_threads = [&](int threads) {
    return exchange_mkl_threads_ == nullptr && openmp ? openmp->exchange_team_size(threads)
                                                      : exchange_mkl_threads_(threads);
  };
  const absl::Cleanup restore = [&, before = exchange_threads(1)] { exchange_threads(before); };
  run(call);
}

const Gemm& Gemm::for_type(Type type) {
  if (type == Type::kF64) {
    static const Gemm& f64 = required_gemm(type, "OpenBLAS (apt install libopenblas0-openmp)");
    return f64;
  }
  if (type == Type::kBF16 && multiplies_bfloat16()) {
    static const Gemm* const bf16 = first_gemm(type);
    if (bf16 != nullptr) return *bf16;
  }
  static const Gemm& f32 = required_gemm(Type::kF32, "oneDNN (apt install libdnnl2, or libdnnl3)");
  return f32;
}

}  // namespace reprise::cpu
