// The loader that spares a process with cached code from loading LLVM.
#include "backends/cpu/object_loader.h"

#include <cmath>

#include <gtest/gtest.h>

#include "backends/cpu/cpu_compiler.h"

namespace reprise::cpu {
namespace {

// It has constants, addresses in data, and calls of SLEEF, the C library and rp_raise.
constexpr const char* kSource = R"(
  extern "C" double rp_math_sin(double);
  extern "C" unsigned rp_raise(unsigned, long, long);
  double sine(double x) { return rp_math_sin(x); }
  double half(double x) { return x * 0.5; }
  double (*const functions[])(double) = {sine, half};
  extern "C" void rp_body(long, long) {}
  extern "C" void rp_loop(long);
  extern "C" double rp_entry(int which, double x, char* text, unsigned long length) {
    rp_loop(1);
    __builtin_memset(text, 'x', length);
    rp_raise(which + 1, 7, 5);
    return functions[which](x) + 100;
  })";

const std::string& object() {
  static const std::string compiled = jit().compile(kSource, false);
  return compiled;
}

void expect_to_work(const Module& module) {
  const auto entry =
      reinterpret_cast<double (*)(int, double, char*, size_t)>(module.symbol("rp_entry"));
  char text[4] = "abc";
  EXPECT_DOUBLE_EQ(entry(0, 2, text, 2), std::sin(2.0) + 100);
  EXPECT_EQ(entry(1, 3, text, 0), 101.5);
  EXPECT_STREQ(text, "xxc");
  EXPECT_EQ(take_fault(0), (KernelFault{1, 7, 5}));
}

TEST(ObjectLoader, LinksAsOrcDoes) {
  expect_to_work(*jit().load(object()));
#ifdef __x86_64__
  const std::unique_ptr<Module> module = load_plain_object(object(), callbacks());
  ASSERT_NE(module, nullptr);
  expect_to_work(*module);
  EXPECT_THROW(module->symbol("absent"), Error);
#endif
}

TEST(ObjectLoader, StaysWithinADamagedObject) {
  size_t declined = 0;
  for (size_t i = 0; i < object().size(); ++i) {
    ASSERT_EQ(load_plain_object(object().substr(0, i), callbacks()), nullptr) << i;
    std::string damaged = object();
    damaged[i] ^= '\xa0';
    declined += load_plain_object(damaged, callbacks()) == nullptr ? 1 : 0;
  }
  EXPECT_GT(declined, 0);
}

}  // namespace
}  // namespace reprise::cpu
