#include <map>
#include <mutex>

#include <gtest/gtest.h>

#include "support/environment.h"

namespace rp::test {
namespace {

constexpr const char* kCommon = R"(
void add(int a, int b, rp::Out<int> out) { out = a + b; }
void mul(int a, int b, rp::Out<int> out) { out = a * b; }
void quotient(int a, int b, rp::Out<int> out) { out = a / b; }
void accumulate(int a, int& x) { x += a; }
void above(int x, int limit, rp::Out<bool> out) { out = x > limit; }
void to_int(uint32_t x, rp::Out<int> out) { out = int(x); }
void iota(rp::Index i, rp::Out<int> out) { out = int(i); }
void diff(rp::Index i, rp::Span<const int> x, rp::Out<int> d) { d = x[i + 1] - x[i]; }
void rotate(rp::Index i, rp::Span<const int> x, rp::Out<int> out) {
  out = x[i + 1 < x.size() ? i + 1 : 0];
}
void gather(rp::Span<const int> x, int at, rp::Out<int> out) { out = x[at]; }
void scatter(rp::Span<int> x, int at, int value) { x[at] = value; }
void scatter_add(rp::Span<int> x, int at, int value) { x.atomic_add(at, value); }
)";

// Releases the kernels before static destructors run, when a driver may be gone.
struct Kernels : testing::Environment {
  void TearDown() override { known.clear(); }

  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, Kernel> known;
};

Kernels& kernels = *static_cast<Kernels*>(testing::AddGlobalTestEnvironment(new Kernels));

}  // namespace

const Kernel& kernel(const std::string& source, const std::string& name) {
  const std::lock_guard lock(kernels.mutex);
  Kernel& known = kernels.known[{name, source}];
  if (known.get() == nullptr) known = Kernel(device(), source, name);
  return known;
}

const Kernel& kernel(const std::string& name) { return kernel(kCommon, name); }

}  // namespace rp::test
