// The libraries that multiply matrices on the CPU: oneDNN, and any BLAS.
#pragma once

#include <absl/functional/function_ref.h>

#include "backends/product.h"
#include "backends/shared_library.h"

namespace reprise::cpu {

// The OpenMP run time that a library uses.
class OpenMp {
 public:
  // Empty if the library uses none.
  static std::optional<OpenMp> of(const SharedLibrary& library);

  // The threads that the caller's next parallel region would have.
  int team_size() const { return team_size_(); }
  // Sets that number, and returns what it was.
  int exchange_team_size(int threads) const;
  // Calls `body(index, count)` on each thread of the caller's team. It must not throw.
  void on_team(absl::FunctionRef<void(int, int)> body) const;

 private:
  int (*team_size_)();
  void (*set_team_size_)(int);
  int (*thread_index_)();
  int (*region_size_)();
  void (*run_region_)(void (*body)(void*), void* data, unsigned threads, unsigned flags);
};

struct Factor {
  const void* data;
  matmul::Order order;
};

// sums = a @ b, or sums += a @ b. No extent is 0, and every number fits in 32 bits.
struct GemmCall {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Factor a;
  Factor b;
  bool adds;
  void* sums;
  int64_t sums_step;
};

// One routine of a library. Thread-safe, and immortal.
class Gemm {
 public:
  // The first use of a type chooses and loads its library for good, or throws.
  static const Gemm& for_type(Type type);

  virtual ~Gemm() = default;
  // Where the routine was loaded from.
  virtual std::string file() const = 0;
  // The library chooses the threads.
  virtual void run(const GemmCall& call) const = 0;
  // On the calling thread. Only if can_run_alone().
  void run_alone(const GemmCall& call) const;
  bool can_run_alone() const { return openmp || exchange_mkl_threads_ != nullptr; }

  const Type factor_type;
  const Type sum_type;
  const bool is_onednn;
  const std::optional<OpenMp> openmp;

 protected:
  Gemm(const SharedLibrary& library, Type type, bool is_onednn);

 private:
  int (*const exchange_mkl_threads_)(int);
};

}  // namespace reprise::cpu
