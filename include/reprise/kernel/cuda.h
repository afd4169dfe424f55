// What the prelude needs of CUDA. NVRTC is told to take unannotated code as device code.
#ifdef __CUDACC__

#define RP_INLINE __device__ __forceinline__
#define RP_GLOBAL __device__
#define RP_ENTRY __global__

// Fails the launch. The kernel goes on. The back end's wrapper defines it.
extern "C" __device__ void rp_raise(uint32_t site, int64_t index, int64_t extent);
RP_INLINE void rp_assert(bool good, uint32_t site) {
  if (!good) rp_raise(site, 0, 0);
}
// Room for the element that a bad index names, which is this thread's own. The wrapper defines it.
extern "C" __device__ void* rp_dummy();
// What a division sets when it fails, which is this thread's own too. The wrapper defines it.
extern "C" __device__ uint32_t* rp_division_flag();
// Always 0, which no compiler can know.
__constant__ uint64_t rp_zero;

namespace rp::detail {

// The lowest that a thread has met.
struct Fault {
  uint32_t site = kNoSite;
  int64_t index = 0;
  int64_t extent = 0;
  // A constant. Without it, all that is kept is the site of some fault.
  bool has_details = true;
};

RP_INLINE void lower_if(bool has_failed, Fault& fault, uint32_t code) {
  const uint32_t found = has_failed ? site_of(code, 0) : kNoSite;
  fault.site = found < fault.site ? found : fault.site;
}

// Free of branches, so that the loads of several elements can be in flight.
template <class... Pairs>
RP_INLINE void check(bool are_good, Fault& fault, uint32_t site, int64_t index, int64_t extent,
                     Pairs... pairs) {
  if (!fault.has_details) {
    fault.site = are_good ? fault.site : site;
    return;
  }
  const bool good = uint64_t(index) < uint64_t(extent);
  const bool is_lowest =
      !good & ((site < fault.site) | ((site == fault.site) & (index < fault.index)));
  fault.site = is_lowest ? site : fault.site;
  fault.index = is_lowest ? index : fault.index;
  fault.extent = is_lowest ? extent : fault.extent;
  if constexpr (sizeof...(pairs) > 0) check(are_good, fault, site + site_of(1, 0), pairs...);
}

template <class To, class From>
RP_INLINE To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// A struct may reach into the dummies of other threads.
template <class T>
RP_INLINE T& element_if(bool good, T* element) {
  if (good) return *element;
  char* const dummy = static_cast<char*>(rp_dummy());
  return *reinterpret_cast<T*>(alignof(T) > 8 ? dummy - size_t(dummy) % alignof(T) : dummy) = T();
}

RP_INLINE void forget_bad_writes() {}

RP_INLINE uint32_t& division_flag() { return *rp_division_flag(); }

// Makes NVRTC's optimiser forget what it knows of a value, at no cost at run time.
template <class T>
RP_INLINE void forget(T& x) {
  if constexpr (kSame<T, float>) {
    asm("" : "+f"(x));
  } else if constexpr (kSame<T, double>) {
    asm("" : "+d"(x));
  } else if constexpr (sizeof(T) == 8) {
    asm("" : "+l"(x));
  } else if constexpr (__is_class(T)) {
    asm("" : "+h"(x.bits));
  } else {
    uint32_t word = x;
    asm("" : "+r"(word));
    x = T(word);
  }
}

// Both NVRTC and ptxas work out an inexact function of a constant themselves, to other bits than
// the GPU gives. Whether an argument is constant depends on fusion and unrolling.
RP_INLINE float at_run_time(float x) {
  return bit_cast<float>(bit_cast<uint32_t>(x) ^ uint32_t(rp_zero));
}
RP_INLINE double at_run_time(double x) { return bit_cast<double>(bit_cast<uint64_t>(x) ^ rp_zero); }

#define RP_FORWARD_AS(name, pass)               \
  template <class T, class... Rest>             \
  RP_INLINE T name(T x, Rest... rest) {         \
    if constexpr (kSame<T, float>) {            \
      return ::name##f(pass(x), pass(rest)...); \
    } else {                                    \
      return ::name(pass(x), pass(rest)...);    \
    }                                           \
  }
#define RP_INEXACT(name) RP_FORWARD_AS(name, at_run_time)
#define RP_EXACT(name) RP_FORWARD_AS(name, T)
RP_UNARY_LIBRARY_MATH(RP_INEXACT)
RP_BINARY_LIBRARY_MATH(RP_INEXACT)
RP_UNARY_EXACT_MATH(RP_EXACT)
RP_EXACT(fma)
RP_EXACT(copysign)
#undef RP_EXACT
#undef RP_INEXACT
#undef RP_FORWARD_AS

RP_INLINE int popcount(uint32_t x) { return __popc(x); }
RP_INLINE int popcount(uint64_t x) { return __popcll(x); }
RP_INLINE int countl_zero(uint32_t x) { return __clz(x); }
RP_INLINE int countl_zero(uint64_t x) { return __clzll(x); }

RP_INLINE float half_to_float(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

RP_INLINE uint16_t float_to_half(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

// The types that CUDA's atomics are declared for.
template <size_t kBytes, bool kSigned = false>
struct Word {
  using Type = unsigned;
};
template <>
struct Word<2, false> {
  using Type = unsigned short;
};
template <>
struct Word<4, true> {
  using Type = int;
};
template <>
struct Word<8, false> {
  using Type = unsigned long long;
};
template <>
struct Word<8, true> {
  using Type = long long;
};

// The atomics are relaxed, and return the old value. T has 4 or 8 bytes, or is a 16-bit float.
template <class T>
RP_INLINE T atomic_compare_exchange(T* at, T expected, T value) {
  using W = typename Word<sizeof(T)>::Type;
  return bit_cast<T>(atomicCAS((W*)at, detail::bit_cast<W>(expected), detail::bit_cast<W>(value)));
}

#define RP_ATOMIC(name, function, is_signed)                  \
  template <class T>                                          \
  RP_INLINE T name(T* at, T value) {                          \
    using W = typename Word<sizeof(T), is_signed>::Type;      \
    return bit_cast<T>(function((W*)at, bit_cast<W>(value))); \
  }
RP_ATOMIC(atomic_min, atomicMin, (T(-1) < T(0)))
RP_ATOMIC(atomic_max, atomicMax, (T(-1) < T(0)))
RP_ATOMIC(atomic_and, atomicAnd, false)
RP_ATOMIC(atomic_or, atomicOr, false)
RP_ATOMIC(atomic_xor, atomicXor, false)
#undef RP_ATOMIC

// Replaces an element of any size with change(element). A byte is exchanged with its neighbour.
template <class T, class Change>
RP_INLINE T atomic_change(T* at, Change change) {
  using W = typename Word<sizeof(T) == 1 ? 2 : sizeof(T)>::Type;
  const size_t offset = size_t(at) % sizeof(W);
  W* const word = (W*)((char*)at - offset);
  for (W expected = *static_cast<volatile W*>(word);;) {
    T old;
    W wanted;
    if constexpr (sizeof(T) == 1) {
      old = T(uint8_t(expected >> 8 * offset));
      wanted = (expected & 0xff00 >> 8 * offset) | uint8_t(change(old)) << 8 * offset;
    } else {
      old = bit_cast<T>(expected);
      wanted = detail::bit_cast<W>(change(old));
    }
    const W seen = atomicCAS(word, expected, wanted);
    if (seen == expected) return old;
    expected = seen;
  }
}

template <class T>
RP_INLINE T atomic_exchange(T* at, T value) {
  if constexpr (kIsShortFloat<T>) {
    return atomic_change(at, [=](T) { return value; });
  } else {
    using W = typename Word<sizeof(T)>::Type;
    return bit_cast<T>(atomicExch((W*)at, bit_cast<W>(value)));
  }
}

template <class T>
RP_INLINE T atomic_add(T* at, T value) {
  T old;
  if constexpr (kSame<T, half>) {
    asm volatile("atom.add.noftz.f16 %0, [%1], %2;"
                 : "=h"(old.bits)
                 : "l"(at), "h"(value.bits)
                 : "memory");
  } else if constexpr (!kSame<T, bfloat16>) {
    using W = typename Word<sizeof(T)>::Type;
    old = bit_cast<T>(atomicAdd((W*)at, bit_cast<W>(value)));
  } else if constexpr (__CUDA_ARCH__ >= 900) {
    asm volatile("atom.add.noftz.bf16 %0, [%1], %2;"
                 : "=h"(old.bits)
                 : "l"(at), "h"(value.bits)
                 : "memory");
  } else {
    old = atomic_change(at, [=](T seen) { return T(seen + value); });
  }
  return old;
}

// The instruction takes subnormal numbers for 0, which shows only if `value` is tiny too.
RP_INLINE float atomic_add(float* at, float value) {
  if (::fabsf(value) >= 0x1p-100f) return atomicAdd(at, value);
  if (value == 0) {
    const float old = *static_cast<volatile float*>(at);
    if (bit_cast<int>(old + value) == bit_cast<int>(old)) return old;
  }
  return atomic_change(at, [=](float old) { return old + value; });
}
RP_INLINE double atomic_add(double* at, double value) { return atomicAdd(at, value); }

}  // namespace rp::detail

#endif
