// The types of per-element parameters.
namespace rp {

// The element's index. It converts to an integer.
enum Index : int64_t {};

// An f16. Arithmetic happens in float, and is rounded when assigned.
struct half {
  half() = default;
  RP_INLINE half(float x) : bits(detail::float_to_half(x)) {}
  RP_INLINE operator float() const { return detail::half_to_float(bits); }
  RP_INLINE half& operator+=(float x) { return *this = *this + x; }
  RP_INLINE half& operator-=(float x) { return *this = *this - x; }
  RP_INLINE half& operator*=(float x) { return *this = *this * x; }
  RP_INLINE half& operator/=(float x) { return *this = *this / x; }

  uint16_t bits;
};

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

// Takes a scalar as a frame holds it.
template <class T>
RP_INLINE T from_bits(uint64_t bits) {
  if constexpr (kSame<T, double>) {
    return bit_cast<T>(bits);
  } else if constexpr (kSame<T, float>) {
    return bit_cast<T>(uint32_t(bits));
  } else if constexpr (kSame<T, half>) {
    return bit_cast<T>(uint16_t(bits));
  } else {
    return T(bits);
  }
}

}  // namespace detail
}  // namespace rp
