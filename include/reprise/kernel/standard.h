// Parts of the standard library, each for a source that names it.
namespace std {

#ifdef RP_NAMES_swap
template <class T>
RP_INLINE constexpr void swap(T& a, T& b) {
  T old = static_cast<T&&>(a);
  a = static_cast<T&&>(b);
  b = static_cast<T&&>(old);
}

template <class T, size_t kCount>
RP_INLINE constexpr void swap(T (&a)[kCount], T (&b)[kCount]) {
  for (size_t i = 0; i < kCount; ++i) swap(a[i], b[i]);
}
#endif

#ifdef RP_NAMES_numeric_limits
template <class T, bool kIsInteger, int kDigits>
struct rp_limits {
  static constexpr bool is_specialized = true;
  static constexpr bool is_integer = kIsInteger;
  static constexpr bool is_exact = kIsInteger;
  static constexpr bool has_infinity = !kIsInteger;
  static constexpr bool has_quiet_NaN = !kIsInteger;
  static constexpr int radix = 2;
  static constexpr int digits = kDigits;
  // The fraction is log10(2).
  static constexpr int digits10 = (kIsInteger ? kDigits : kDigits - 1) * 30103 / 100000;
  static constexpr int max_digits10 = kIsInteger ? 0 : kDigits * 30103 / 100000 + 2;
};

template <class T, int kDigits = rp::detail::kSame<T, bool> ? 1 : 8 * sizeof(T) - (T(-1) < T(0))>
struct rp_integer_limits : rp_limits<T, true, kDigits> {
  static constexpr bool is_signed = T(-1) < T(0);
  static constexpr int min_exponent = 0;
  static constexpr int max_exponent = 0;
  static RP_INLINE constexpr T max() { return T(~0ul >> (64 - kDigits)); }
  static RP_INLINE constexpr T min() { return is_signed ? T(-max() - 1) : T(); }
  static RP_INLINE constexpr T lowest() { return min(); }
  static RP_INLINE constexpr T epsilon() { return T(); }
  static RP_INLINE constexpr T infinity() { return T(); }
  static RP_INLINE constexpr T quiet_NaN() { return T(); }
  static RP_INLINE constexpr T denorm_min() { return T(); }
};

template <class T, int kDigits>
struct rp_float_limits : rp_limits<T, false, kDigits> {
  static constexpr bool is_signed = true;
  static constexpr int max_exponent = 1 << (8 * sizeof(T) - kDigits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static RP_INLINE constexpr T max() { return of(kInfinity - 1); }
  static RP_INLINE constexpr T min() { return of(kExponentUnit); }
  static RP_INLINE constexpr T lowest() { return of((kInfinity - 1) | 1ul << (8 * sizeof(T) - 1)); }
  static RP_INLINE constexpr T epsilon() { return of((max_exponent - kDigits) * kExponentUnit); }
  static RP_INLINE constexpr T infinity() { return of(kInfinity); }
  static RP_INLINE constexpr T quiet_NaN() { return of(kInfinity | kExponentUnit / 2); }
  static RP_INLINE constexpr T denorm_min() { return of(1); }

 private:
  static constexpr uint64_t kExponentUnit = 1ul << (kDigits - 1);
  static constexpr uint64_t kInfinity = (2 * max_exponent - 1) * kExponentUnit;
  static RP_INLINE constexpr T of(uint64_t bits) {
    return __builtin_bit_cast(T, rp::detail::Bits<T>(bits));
  }
};

template <class T>
struct numeric_limits {
  static constexpr bool is_specialized = false;
};
template <class T>
struct numeric_limits<const T> : numeric_limits<T> {};

#define RP_INTEGER(T) \
  template <>         \
  struct numeric_limits<T> : rp_integer_limits<T> {}
#define RP_FLOAT(T, digits) \
  template <>               \
  struct numeric_limits<T> : rp_float_limits<T, digits> {}
RP_INTEGER(bool);
RP_INTEGER(char);
RP_INTEGER(int8_t);
RP_INTEGER(uint8_t);
RP_INTEGER(int16_t);
RP_INTEGER(uint16_t);
RP_INTEGER(int32_t);
RP_INTEGER(uint32_t);
RP_INTEGER(int64_t);
RP_INTEGER(uint64_t);
RP_INTEGER(long long);
RP_INTEGER(unsigned long long);
RP_FLOAT(rp::bfloat16, 8);
RP_FLOAT(rp::half, 11);
RP_FLOAT(float, 24);
RP_FLOAT(double, 53);
#undef RP_INTEGER
#undef RP_FLOAT
#endif

}  // namespace std
