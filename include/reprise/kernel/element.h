// The types of per-element parameters.
namespace rp {

// The element's index. It converts to an integer.
enum Index : int64_t {};

namespace detail {

RP_INLINE float bfloat16_to_float(uint16_t bits) { return bit_cast<float>(uint32_t(bits) << 16); }

// To nearest, with ties to even. The processors' own instructions are rare, and some flush to zero.
RP_INLINE uint16_t float_to_bfloat16(float x) {
  const uint32_t bits = bit_cast<uint32_t>(x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace detail

// As templates, the updates cost nothing to a source that does not use them.
#define RP_ASSIGN(Name, op)                  \
  template <class Self = Name>               \
  RP_INLINE Name& operator op(float x) {     \
    detail::updated_float<Self>(*this) op x; \
    return *this;                            \
  }
#define RP_STEP(Name, op)                                \
  template <class Self = Name>                           \
  RP_INLINE Name operator op() {                         \
    return float(op detail::updated_float<Self>(*this)); \
  }                                                      \
  template <class Self = Name>                           \
  RP_INLINE Name operator op(int) {                      \
    return float(detail::updated_float<Self>(*this) op); \
  }
#define RP_SHORT_FLOAT(Name)                                                   \
  struct Name {                                                                \
    Name() = default;                                                          \
    RP_INLINE Name(float x) : bits(detail::float_to_##Name(x)) {}              \
    RP_INLINE operator float() const { return detail::Name##_to_float(bits); } \
    RP_ASSIGN(Name, +=)                                                        \
    RP_ASSIGN(Name, -=)                                                        \
    RP_ASSIGN(Name, *=)                                                        \
    RP_ASSIGN(Name, /=)                                                        \
    RP_STEP(Name, ++)                                                          \
    RP_STEP(Name, --)                                                          \
    uint16_t bits;                                                             \
  }

// An f16 and a bf16. Arithmetic happens in float, and is rounded when assigned.
RP_SHORT_FLOAT(half);
RP_SHORT_FLOAT(bfloat16);
#undef RP_SHORT_FLOAT
#undef RP_ASSIGN
#undef RP_STEP

// This element of a buffer, which can only be assigned. If it never is, it becomes zero.
template <class T>
class Out {
 public:
  RP_INLINE explicit Out(T& element) : element_(element) {}
  RP_INLINE T operator=(T value) const { return element_ = value; }

 private:
  T& element_;
};

template <class To, class From>
RP_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "rp::bit_cast needs two types of one size");
  return detail::bit_cast<To>(from);
}

namespace detail {

// A vector, a matrix or a struct on its way between memory and kernels, which may each have a type
// of their own for it.
template <class Word, int kCount, int kAlignment>
struct alignas(kAlignment) Item {
  Word words[kCount];
};

// Keeps what one kernel of a fused one knows of its result from the next, as forget() does.
template <class Word, int kCount, int kAlignment>
RP_INLINE void forget_words(Item<Word, kCount, kAlignment>& item) {
#ifdef __CUDACC__
#pragma unroll
  for (int k = 0; k < kCount; ++k) forget(item.words[k]);
#endif
}

// Takes a scalar as a frame holds it.
template <class T>
RP_INLINE T from_bits(uint64_t bits) {
  if constexpr (kSame<T, double>) {
    return bit_cast<T>(bits);
  } else if constexpr (kSame<T, float>) {
    return bit_cast<T>(uint32_t(bits));
  } else if constexpr (kIsShortFloat<T>) {
    return bit_cast<T>(uint16_t(bits));
  } else {
    return T(bits);
  }
}

}  // namespace detail
}  // namespace rp
