// NVRTC has no options for the language's rules on division, shifts and updates. So the back end
// rewrites a source to use the operators of this file:
//   a / b, a % b        a / rp_right()->*b
//   a << b, a >> b      a << rp_right() + b
//   x /= b, x <<= b     rp_local(x) /= b
//   h[k] += b, ++h[k]   rp_update<decltype((h))>(h[k]) += b
// It knows no types, so whatever is not a plain number must pass through unchanged.
#ifdef __CUDACC__

namespace rp {
enum Index : int64_t;

namespace detail {

template <bool>
struct Enabled {};
template <>
struct Enabled<true> {
  using Type = int;
};
template <bool kCondition>
using If = typename Enabled<kCondition>::Type;

template <class T>
T&& some();

template <class T, class... Others>
constexpr bool kIsOneOf = (kSame<T, Others> || ...);
template <class T>
constexpr bool kIsInteger = kIsOneOf<T, bool, char, int8_t, uint8_t, int16_t, uint16_t, int,
                                     unsigned, long, unsigned long, long long, unsigned long long>;
template <class T>
constexpr bool kIsObject = __is_class(T) || __is_union(T);
template <class T>
constexpr bool kIsObject<T&> = kIsObject<T>;
template <class T>
constexpr bool kIsArray = false;
template <class T, size_t kCount>
constexpr bool kIsArray<T (&)[kCount]> = true;

template <class A, class B, class R = decltype(A() + B())>
RP_INLINE constexpr R quotient(A a, B b) {
  if constexpr (kIsInteger<R>) {
    if (b == 0) return division_flag() = 1, 0;
    const bool is_lowest = R(a) < 0 && R(uint64_t(a) << 1) == 0;
    if (is_lowest && R(b) == R(-1)) return division_flag() = 1, R(a);
  }
  return a / b;
}

template <class A, class B, class R = decltype(A() % B())>
RP_INLINE constexpr R remainder(A a, B b) {
  if (b == 0) return division_flag() = 1, 0;
  return R(-1) < 0 && R(b) == R(-1) ? 0 : a % b;
}

template <class A, class B, class R = decltype(A() << B())>
RP_INLINE constexpr R shifted_left(A a, B b) {
  return R(typename Word<sizeof(R)>::Type(a) << (b & (8 * sizeof(R) - 1)));
}

template <class A, class B, class R = decltype(A() >> B())>
RP_INLINE constexpr R shifted_right(A a, B b) {
  return a >> (b & (8 * sizeof(R) - 1));
}

// An integer on the right of an operator becomes one of these. A source's own operators take it as
// they would the integer.
#define RP_RIGHT(Name, T) \
  enum Name : T {};       \
  RP_INLINE constexpr Name as_right(T x) { return Name(x); }
RP_RIGHT(RightInt, int)
RP_RIGHT(RightUnsigned, unsigned)
RP_RIGHT(RightLong, long)
RP_RIGHT(RightUnsignedLong, unsigned long)
RP_RIGHT(RightLongLong, long long)
RP_RIGHT(RightUnsignedLongLong, unsigned long long)
#undef RP_RIGHT
template <class T>
constexpr bool kIsRight = kIsOneOf<T, RightInt, RightUnsigned, RightLong, RightUnsignedLong,
                                   RightLongLong, RightUnsignedLongLong>;
// As those, but with none of the operators below.
enum PlainEnum : int {};

template <class T>
RP_INLINE constexpr auto marked(T x) {
  if constexpr (kIsInteger<T> || kSame<T, Index> || kIsRight<T>) {
    return as_right(+x);
  } else {
    return x;
  }
}

// Numbers pass by value, since a bit-field or a lambda's constant cannot be bound to a reference.
struct Right {
#define RP_MARK(op)                             \
  template <class T, If<!kIsObject<T>> = 0>     \
  RP_INLINE constexpr auto operator op(T x) {   \
    return marked(x);                           \
  }                                             \
  template <class T, If<kIsObject<T>> = 0>      \
  RP_INLINE constexpr T&& operator op(T && x) { \
    return static_cast<T&&>(x);                 \
  }
  RP_MARK(->*)
  RP_MARK(+)
#undef RP_MARK
};

// A shift's count may go on.
template <class A, class B, If<kIsRight<A> && !kIsObject<B>> = 0>
RP_INLINE constexpr auto operator+(A a, B b) {
  return marked(+a + +b);
}
template <class A, class B, If<kIsRight<A> && !kIsObject<B>> = 0>
RP_INLINE constexpr auto operator-(A a, B b) {
  return marked(+a - +b);
}

// The first is for an integer, or an enum with no such operator of its own. The second is for a
// class whose operator insists on the integer's own type.
#define RP_OPERATOR(op, name)                                                         \
  template <class A, class = decltype(operator op(some<A>(), 1))>                     \
  constexpr bool has_own_##name(int) {                                                \
    return true;                                                                      \
  }                                                                                   \
  template <class A>                                                                  \
  constexpr bool has_own_##name(...) {                                                \
    return false;                                                                     \
  }                                                                                   \
  template <class A, class = decltype(some<A>() op PlainEnum())>                      \
  constexpr bool takes_enum_##name(int) {                                             \
    return true;                                                                      \
  }                                                                                   \
  template <class A>                                                                  \
  constexpr bool takes_enum_##name(...) {                                             \
    return false;                                                                     \
  }                                                                                   \
  template <class A, class B, If<kIsRight<B> && (kIsInteger<A> || __is_enum(A))> = 0, \
            If<!has_own_##name<A>(0)> = 0>                                            \
  RP_INLINE constexpr auto operator op(A a, B b) {                                    \
    return name(+a, +b);                                                              \
  }                                                                                   \
  template <class A, class B, If<kIsRight<B> && kIsObject<A>> = 0,                    \
            If<!takes_enum_##name<A>(0)> = 0>                                         \
  RP_INLINE constexpr decltype(auto) operator op(A&& a, B b) {                        \
    return static_cast<A&&>(a) op(+b);                                                \
  }
RP_OPERATOR(/, quotient)
RP_OPERATOR(%, remainder)
RP_OPERATOR(<<, shifted_left)
RP_OPERATOR(>>, shifted_right)
#undef RP_OPERATOR

// A number that is being changed. That is done atomically if it is an element of a buffer.
template <class T, bool kMayBeShared>
struct Update {
  RP_INLINE constexpr bool is_shared() const {
    return kMayBeShared && !__builtin_is_constant_evaluated() && __isGlobal(&place);
  }

  // These two return the old value.
  template <class Change>
  RP_INLINE constexpr T apply(Change change) const {
    if (is_shared()) return atomic_change(&place, change);
    const T old = place;
    place = change(old);
    return old;
  }
  template <bool kSubtracts, class B>
  RP_INLINE constexpr T add(B b) const {
    if constexpr (sizeof(T) >= 4 &&
                  (kSame<decltype(T() + b), T> || (kIsInteger<T> && kIsInteger<B>))) {
      if (is_shared()) return atomic_add(&place, kSubtracts ? T(-T(b)) : T(b));
    } else if constexpr (kIsShortFloat<T>) {
      // The instruction rounds `b` first.
      if (is_shared() && T(b) == b) return atomic_add(&place, T(kSubtracts ? -b : b));
    }
    return apply([&](T a) { return T(kSubtracts ? a - b : a + b); });
  }

  // What others may change has to be given by value.
  RP_INLINE constexpr decltype(auto) result(T value) const {
    if constexpr (kMayBeShared) {
      return T(value);
    } else {
      return (place);
    }
  }

  template <class B>
  RP_INLINE constexpr decltype(auto) operator+=(B b) const {
    return result(T(add<false>(b) + b));
  }
  template <class B>
  RP_INLINE constexpr decltype(auto) operator-=(B b) const {
    return result(T(add<true>(b) - b));
  }
  RP_INLINE constexpr decltype(auto) operator++() const { return *this += 1; }
  RP_INLINE constexpr decltype(auto) operator--() const { return *this -= 1; }
  RP_INLINE constexpr T operator++(int) const { return add<false>(1); }
  RP_INLINE constexpr T operator--(int) const { return add<true>(1); }

#define RP_ASSIGN(op, value)                                  \
  template <class B>                                          \
  RP_INLINE constexpr decltype(auto) operator op(B b) const { \
    const auto change = [&](T a) { return T(value); };        \
    return result(change(apply(change)));                     \
  }
  RP_ASSIGN(*=, (a * b))
  RP_ASSIGN(&=, (a & b))
  RP_ASSIGN(|=, a | b)
  RP_ASSIGN(^=, a ^ b)
  RP_ASSIGN(/=, a / Right()->*b)
  RP_ASSIGN(%=, a % Right()->*b)
  RP_ASSIGN(<<=, a << Right() + b)
  RP_ASSIGN(>>=, a >> Right() + b)
#undef RP_ASSIGN

  T& place;
};

template <bool kMayBeShared, class T>
RP_INLINE constexpr T&& updated(T&& x, long) {
  return static_cast<T&&>(x);
}
template <bool kMayBeShared, class T, If<kIsInteger<T> || kIsReal<T>> = 0>
RP_INLINE constexpr Update<T, kMayBeShared> updated(T& x, int) {
  return {x};
}

template <class T>
RP_INLINE Update<T, true> updated_float(T& x) {
  return {x};
}

}  // namespace detail
}  // namespace rp

using rp_right = rp::detail::Right;

template <class T>
RP_INLINE constexpr decltype(auto) rp_local(T&& x) {
  return rp::detail::updated<false>(static_cast<T&&>(x), 0);
}

// `Indexed` is what has the element. An array is no buffer, and knowing that keeps it in registers.
template <class Indexed = void, class T>
RP_INLINE constexpr decltype(auto) rp_update(T&& x) {
  return rp::detail::updated<!rp::detail::kIsArray<Indexed>>(static_cast<T&&>(x), 0);
}

#endif
