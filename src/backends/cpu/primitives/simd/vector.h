// One SIMD register of the instruction set being compiled, through the compiler's vector types.
//
// Nothing in this folder may call an inline function from outside its namespace, std::min included:
// the linker could keep the AVX-512 copy of it for the whole program.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace reprise::cpu::REPRISE_ISA {

#if defined(__AVX512VL__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int N>
struct VectorOf {
  using Type [[gnu::vector_size(N * sizeof(T))]] = T;
};

template <class T, int N = kVectorBytes / sizeof(T)>
using Vector = typename VectorOf<T, N>::Type;

template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

// The signed vector of V's shape, which holds lane numbers or the result of a comparison.
template <class V>
using Indices = Vector<std::conditional_t<sizeof(LaneOf<V>) == 8, int64_t, int32_t>>;

constexpr int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

template <class V, int... I>
constexpr V splat(LaneOf<V> value, std::integer_sequence<int, I...>) {
  return V{(static_cast<void>(I), value)...};
}

template <class V>
constexpr V splat(LaneOf<V> value) {
  return splat<V>(value, std::make_integer_sequence<int, kLanesOf<V>>{});
}

template <class Pattern, class V, int... I>
constexpr V tabulate(std::integer_sequence<int, I...>) {
  return V{Pattern::source(I, sizeof...(I))...};
}

template <class Pattern, class V>
inline constexpr V kPattern = tabulate<Pattern, V>(std::make_integer_sequence<int, kLanesOf<V>>{});

struct InOrder {
  static constexpr int source(int i, int) { return i; }
};

template <class V>
inline constexpr V kLaneNumbers = kPattern<InOrder, V>;

template <class Pattern, class V, int... I>
V shuffle(V a, V b, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(a, b, Pattern::source(I, sizeof...(I))...);
}

// Lane i is lane `Pattern::source(i, lanes)` of `a` followed by `b`.
template <class Pattern, class V>
V shuffle(V a, V b) {
  return shuffle<Pattern>(a, b, std::make_integer_sequence<int, kLanesOf<V>>{});
}

struct LastLane {
  static constexpr int source(int, int lanes) { return lanes - 1; }
};

struct Mirrored {
  static constexpr int source(int i, int lanes) { return lanes - 1 - i; }
};

// The last kCount lanes of `a`, then the first lanes of `b`.
template <int kCount>
struct ShiftedIn {
  static constexpr int source(int i, int lanes) { return lanes - kCount + i; }
};

// Lane i is lane `from[i]` of `v`, modulo the number of lanes.
template <class V>
V permute(V v, Indices<V> from) {
#if defined(__AVX512VL__)
  if constexpr (kLanesOf<V> == 16)
    return V(_mm512_maskz_permutexvar_epi32(-1, __m512i(from), __m512i(v)));
  return V(_mm512_maskz_permutexvar_epi64(-1, __m512i(from), __m512i(v)));
#elif defined(__AVX2__)
  if constexpr (kLanesOf<V> == 4) {
    const auto low = Vector<uint64_t>(from & 3) * 2;
    from = Indices<V>(low | (low + 1) << 32);
  }
  return V(_mm256_permutevar8x32_epi32(__m256i(v), __m256i(from)));
#else
  V result = v;
  for (int i = 0; i < kLanesOf<V>; ++i) result[i] = v[from[i] & (kLanesOf<V> - 1)];
  return result;
#endif
}

// For patterns that cross 16-byte boundaries. Clang turns those into two dependent instructions
// where one permute will do, unless `volatile` hides the pattern from it.
template <class Pattern, class V>
V shuffle_far(V v) {
  if constexpr (kVectorBytes > 16) {
    static const volatile auto kSources = kPattern<Pattern, Indices<V>>;
    return permute(v, kSources);
  }
  return shuffle<Pattern>(v, v);
}

// Loads and stores convert between elements in memory and lanes, which are as wide or wider.
template <class V, class T>
V load(const T* from) {
  Vector<T, kLanesOf<V>> elements;
  __builtin_memcpy(&elements, from, sizeof(elements));
  return __builtin_convertvector(elements, V);
}

template <class V, class T>
void store(V v, T* to) {
  const auto elements = __builtin_convertvector(v, Vector<T, kLanesOf<V>>);
  __builtin_memcpy(to, &elements, sizeof(elements));
}

// Writes past the caches, which saves reading the line first. `to` is aligned to the vector, and
// end_streaming() must follow. Clang would merge the intrinsic with a plain store in another
// branch.
template <class V, class T>
void stream(V v, T* to) {
#ifdef __x86_64__
  if constexpr (sizeof(T) == sizeof(LaneOf<V>)) {
    // NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ.
    if constexpr (kVectorBytes > 16)
      asm("vmovntps %1, %0" : "=m"(*reinterpret_cast<V*>(to)) : "v"(v));
    else
      asm("movntps %1, %0" : "=m"(*reinterpret_cast<V*>(to)) : "x"(v));
    return;
  }
#endif
  store(v, to);
}

// Orders those writes before the ones that tell other threads about them.
inline void end_streaming() {
#ifdef __x86_64__
  asm volatile("sfence" ::: "memory");
#endif
}

// Touches only the first `count` <= lanes elements. The other lanes are zero.
template <class V, class T>
V load_first(const T* from, int count) {
#if defined(__AVX512VL__)
  const unsigned mask = (1U << count) - 1;
  if constexpr (sizeof(T) == 8) return V(_mm512_maskz_loadu_epi64(mask, from));
  if constexpr (sizeof(T) == 4) return V(_mm512_maskz_loadu_epi32(mask, from));
  return V(_mm512_maskz_cvtepu8_epi32(mask, _mm_maskz_loadu_epi8(mask, from)));
#else
#ifdef __AVX2__
  if constexpr (sizeof(T) > 1) {
    const auto mask = __m256i(kLaneNumbers<Indices<V>> < count);
    return V(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), mask));
  }
#endif
  V v{};
  for (int i = 0; i < kLanesOf<V>; ++i) {
    if (i < count) v[i] = from[i];
  }
  return v;
#endif
}

template <class V, class T>
void store_first(V v, T* to, int count) {
#if defined(__AVX512VL__)
  const unsigned mask = (1U << count) - 1;
  if constexpr (sizeof(T) == 8) _mm512_mask_storeu_epi64(to, mask, __m512i(v));
  if constexpr (sizeof(T) == 4) _mm512_mask_storeu_epi32(to, mask, __m512i(v));
  if constexpr (sizeof(T) == 1) _mm512_mask_cvtepi32_storeu_epi8(to, mask, __m512i(v));
#else
  for (int i = 0; i < kLanesOf<V>; ++i) {
    if (i < count) to[i] = v[i];
  }
#endif
}

// The first level can wait for few lines at once, so bursts and scattered lines go to the second.
enum class Cache : uint8_t { kSecondLevel = 2, kFirstLevel = 3 };

// The address need not be valid.
template <Cache kInto = Cache::kFirstLevel>
void prefetch(const void* at, int64_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + bytes_ahead),
                     0, static_cast<int>(kInto));
}

// How far ahead a streaming loop prefetches. The processor's own prefetcher stops at each page.
inline constexpr int64_t kStreamAhead = 2048;

}  // namespace reprise::cpu::REPRISE_ISA
