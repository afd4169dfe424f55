// Small vectors and square matrices. Every operation is made of IEEE ones in a fixed order, so it
// gives the same bits on all platforms. The generator defines RP_VECTORS if a source names one.
#ifdef RP_VECTORS

// These keep the language's rule on division, which on CUDA only a kernel's own text is given.
#ifdef __CUDACC__
#define RP_RIGHT rp_right()->*
#define RP_LOCAL(x) rp_local(x)
#else
#define RP_RIGHT
#define RP_LOCAL(x) x
#endif

namespace rp {
namespace detail {

// A vector's components, or a matrix's rows.
template <class Part, int N>
struct Parts {
  static_assert(N >= 2 && N <= 4, "a vector or a matrix has a size of 2, 3 or 4");
};
template <class Part>
struct Parts<Part, 2> {
  Part x, y;
};
template <class Part>
struct Parts<Part, 3> {
  Part x, y, z;
};
template <class Part>
struct Parts<Part, 4> {
  Part x, y, z, w;
};

// An index that is out of range names the last part.
template <int N, class Whole>
RP_INLINE constexpr auto& part(Whole& whole, int64_t index) {
  if constexpr (N == 2) {
    return index == 0 ? whole.x : whole.y;
  } else if constexpr (N == 3) {
    return index == 0 ? whole.x : index == 1 ? whole.y : whole.z;
  } else {
    return index == 0 ? whole.x : index == 1 ? whole.y : index == 2 ? whole.z : whole.w;
  }
}

// Each of its parts is `function` of those parts of the operands.
template <class Whole, class Function, class... Operands>
RP_INLINE constexpr Whole zip(Function function, Operands&&... a) {
  if constexpr (Whole::kSize == 2) {
    return {function(a.x...), function(a.y...)};
  } else if constexpr (Whole::kSize == 3) {
    return {function(a.x...), function(a.y...), function(a.z...)};
  } else {
    return {function(a.x...), function(a.y...), function(a.z...), function(a.w...)};
  }
}

// Combines the parts from first to last.
template <class Function, class Part, int N>
RP_INLINE constexpr Part fold(Function function, Parts<Part, N> a) {
  Part result = function(a.x, a.y);
  if constexpr (N > 2) result = function(result, a.z);
  if constexpr (N > 3) result = function(result, a.w);
  return result;
}

template <class S>
using IfNumber = decltype(real(+S()));

template <class T, class S>
RP_INLINE constexpr T scalar(S number) {
  static_assert(kIsReal<decltype(+T())> || !kIsReal<decltype(+number)>,
                "a vector of integers cannot take a float; convert it first, as in rp::vec3f(v)");
  return T(number);
}

// Calls `change` with each part, and that part of `b` or else the number `b`.
template <class Whole, class B, class Change>
RP_INLINE constexpr Whole& update(Whole& a, B b, Change change) {
  if constexpr (kSame<Whole, B>) {
    change(a.x, b.x);
    change(a.y, b.y);
    if constexpr (Whole::kSize > 2) change(a.z, b.z);
    if constexpr (Whole::kSize > 3) change(a.w, b.w);
  } else {
    const auto number = scalar<typename Whole::Number>(b);
    update(a, a, [&](auto& part, auto) { change(part, number); });
  }
  return a;
}

}  // namespace detail

#define RP_UPDATE(op, Operand)                                                        \
  RP_INLINE constexpr auto& operator op(Operand b) {                                  \
    return detail::update(*this, b, [](auto& part, auto q) { RP_LOCAL(part) op q; }); \
  }
#define RP_UPDATE_BY_NUMBER(op)                   \
  template <class S, class = detail::IfNumber<S>> \
  RP_UPDATE(op, S)

// Its components are x, y, z and w, with no padding.
template <class T, int N>
struct vec : detail::Parts<T, N> {
  using Number = T;
  static constexpr int kSize = N;

  vec() = default;
  template <class A, class B, class... Rest, class = detail::IfNumber<A>>
  RP_INLINE constexpr vec(A a, B b, Rest... rest) : detail::Parts<T, N>{T(a), T(b), T(rest)...} {
    static_assert(2 + sizeof...(Rest) == N, "a vector takes one number, or one for each component");
  }
  template <class S, class = detail::IfNumber<S>>
  RP_INLINE constexpr explicit vec(S all) : vec(detail::zip<vec>([=] { return T(all); })) {}
  template <class U>
  RP_INLINE constexpr explicit vec(vec<U, N> other)
      : vec(detail::zip<vec>([](U p) { return T(p); }, other)) {}

  RP_INLINE constexpr T& operator[](int64_t index) { return detail::part<N>(*this, index); }
  RP_INLINE constexpr T operator[](int64_t index) const { return detail::part<N>(*this, index); }

  RP_UPDATE(+=, vec)
  RP_UPDATE(-=, vec)
  RP_UPDATE(*=, vec)
  RP_UPDATE(/=, vec)
  RP_UPDATE_BY_NUMBER(+=)
  RP_UPDATE_BY_NUMBER(-=)
  RP_UPDATE_BY_NUMBER(*=)
  RP_UPDATE_BY_NUMBER(/=)
};

// Its rows follow each other, with no padding.
template <class T, int N>
struct mat : detail::Parts<vec<T, N>, N> {
  using Number = T;
  using Row = vec<T, N>;
  static constexpr int kSize = N;

  mat() = default;
  RP_INLINE constexpr mat(Row a, Row b) : detail::Parts<Row, 2>{a, b} {}
  RP_INLINE constexpr mat(Row a, Row b, Row c) : detail::Parts<Row, 3>{a, b, c} {}
  RP_INLINE constexpr mat(Row a, Row b, Row c, Row d) : detail::Parts<Row, 4>{a, b, c, d} {}
  template <class A, class B, class... Rest, class = detail::IfNumber<A>>
  RP_INLINE constexpr mat(A a, B b, Rest... rest) : detail::Parts<Row, N>{} {
    static_assert(2 + sizeof...(Rest) == N * N, "a matrix takes its rows, or all its entries");
    int next = 2;
    this->x.x = T(a);
    this->x.y = T(b);
    (((*this)(next / N, next % N) = T(rest), ++next), ...);
  }
  template <class U>
  RP_INLINE constexpr explicit mat(mat<U, N> other)
      : mat(detail::zip<mat>([](vec<U, N> row) { return Row(row); }, other)) {}

  static RP_INLINE constexpr mat identity() { return diagonal(Row(1)); }

  RP_INLINE constexpr Row& operator[](int64_t row) { return detail::part<N>(*this, row); }
  RP_INLINE constexpr Row operator[](int64_t row) const { return detail::part<N>(*this, row); }
  RP_INLINE constexpr T& operator()(int64_t row, int64_t column) { return (*this)[row][column]; }
  RP_INLINE constexpr T operator()(int64_t row, int64_t column) const {
    return (*this)[row][column];
  }

  RP_UPDATE(+=, mat)
  RP_UPDATE(-=, mat)
  RP_UPDATE_BY_NUMBER(*=)
  RP_UPDATE_BY_NUMBER(/=)
};

#undef RP_UPDATE_BY_NUMBER
#undef RP_UPDATE

namespace detail {

template <class T, int N>
constexpr int kParts<vec<T, N>> = N;
template <class T, int N>
constexpr int kParts<mat<T, N>> = N * N;

// Each number is added by itself.
template <class T, int N>
RP_INLINE vec<T, N> atomic_add(vec<T, N>* at, vec<T, N> value) {
  static_assert(sizeof(T) >= 4 || kIsShortFloat<T>,
                "atomics need floats, or integers of 32 or 64 bits");
  return zip<vec<T, N>>([](T& p, T q) { return detail::atomic_add(&p, q); }, *at, value);
}
template <class T, int N>
RP_INLINE mat<T, N> atomic_add(mat<T, N>* at, mat<T, N> value) {
  return zip<mat<T, N>>([](auto& p, auto q) { return detail::atomic_add(&p, q); }, *at, value);
}

}  // namespace detail

#define RP_NAMES(N)                   \
  using vec##N##f = vec<float, N>;    \
  using vec##N##d = vec<double, N>;   \
  using vec##N##i = vec<int32_t, N>;  \
  using vec##N##u = vec<uint32_t, N>; \
  using mat##N##f = mat<float, N>;    \
  using mat##N##d = mat<double, N>;
RP_NAMES(2)
RP_NAMES(3)
RP_NAMES(4)
#undef RP_NAMES

// Part by part. `value` is an expression of p and q.

#define RP_OF_TWO(Kind, name, value)                                            \
  template <class T, int N>                                                     \
  RP_INLINE constexpr Kind<T, N> name(Kind<T, N> a, Kind<T, N> b) {             \
    return detail::zip<Kind<T, N>>([](auto p, auto q) { return value; }, a, b); \
  }
#define RP_NUMBER_SECOND(Kind, name, value)                           \
  template <class T, int N, class S, class = detail::IfNumber<S>>     \
  RP_INLINE constexpr Kind<T, N> name(Kind<T, N> a, S number) {       \
    const T q = detail::scalar<T>(number);                            \
    return detail::zip<Kind<T, N>>([&](auto p) { return value; }, a); \
  }
#define RP_NUMBER_FIRST(Kind, name, value)                            \
  template <class T, int N, class S, class = detail::IfNumber<S>>     \
  RP_INLINE constexpr Kind<T, N> name(S number, Kind<T, N> b) {       \
    const T p = detail::scalar<T>(number);                            \
    return detail::zip<Kind<T, N>>([&](auto q) { return value; }, b); \
  }
#define RP_OF_ONE(Kind, name, value)                                 \
  template <class T, int N>                                          \
  RP_INLINE constexpr Kind<T, N> name(Kind<T, N> a) {                \
    return detail::zip<Kind<T, N>>([](auto p) { return value; }, a); \
  }
#define RP_OF_VECTORS(name, value) \
  RP_OF_TWO(vec, name, value) RP_NUMBER_SECOND(vec, name, value) RP_NUMBER_FIRST(vec, name, value)
#define RP_MATH(name) RP_OF_ONE(vec, name, math::name(p))

RP_OF_VECTORS(operator+, p + q)
RP_OF_VECTORS(operator-, p - q)
RP_OF_VECTORS(operator*, (p * q))
RP_OF_VECTORS(operator/, p / RP_RIGHT q)
RP_OF_VECTORS(operator%, p % RP_RIGHT q)
RP_OF_VECTORS(min, math::min(p, q))
RP_OF_VECTORS(max, math::max(p, q))
RP_OF_ONE(vec, operator-, -p)
RP_MATH(abs)
RP_UNARY_EXACT_MATH(RP_MATH)
RP_UNARY_LIBRARY_MATH(RP_MATH)

RP_OF_TWO(mat, operator+, p + q)
RP_OF_TWO(mat, operator-, p - q)
RP_NUMBER_SECOND(mat, operator*, (p * q))
RP_NUMBER_FIRST(mat, operator*, (p * q))
RP_NUMBER_SECOND(mat, operator/, p / q)
RP_OF_ONE(mat, operator-, -p)

#undef RP_MATH
#undef RP_OF_VECTORS
#undef RP_OF_ONE
#undef RP_NUMBER_FIRST
#undef RP_NUMBER_SECOND
#undef RP_OF_TWO

namespace detail {

template <class Part, int N>
RP_INLINE constexpr bool operator==(Parts<Part, N> a, Parts<Part, N> b) {
  return fold([](bool p, bool q) { return p && q; },
              zip<vec<bool, N>>([](Part p, Part q) { return p == q; }, a, b));
}

template <class Part, int N>
RP_INLINE constexpr bool operator!=(Parts<Part, N> a, Parts<Part, N> b) {
  return !(a == b);
}

}  // namespace detail

// Vectors.

using math::clamp;

template <class T, int N>
RP_INLINE constexpr T sum(vec<T, N> a) {
  return detail::fold([](T p, T q) { return p + q; }, a);
}

template <class T, int N>
RP_INLINE constexpr T min(vec<T, N> a) {
  return detail::fold([](T p, T q) { return math::min(p, q); }, a);
}

template <class T, int N>
RP_INLINE constexpr T max(vec<T, N> a) {
  return detail::fold([](T p, T q) { return math::max(p, q); }, a);
}

template <class T, int N>
RP_INLINE constexpr T dot(vec<T, N> a, vec<T, N> b) {
  return rp::sum(a * b);
}

template <class T>
RP_INLINE constexpr T cross(vec<T, 2> a, vec<T, 2> b) {
  return a.x * b.y - a.y * b.x;
}

template <class T>
RP_INLINE constexpr vec<T, 3> cross(vec<T, 3> a, vec<T, 3> b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <class T, int N>
RP_INLINE auto length(vec<T, N> a) {
  return math::sqrt(rp::dot(a, a));
}

// A vector of length 0 stays as it is.
template <class T, int N>
RP_INLINE vec<T, N> normalize(vec<T, N> a) {
  const auto size = rp::length(a);
  return a / (size == 0 ? 1 : size);
}

// Exact at both ends.
template <class T, int N, class Weight>
RP_INLINE constexpr vec<T, N> lerp(vec<T, N> a, vec<T, N> b, Weight t) {
  return a * (1 - t) + b * t;
}

// Matrices.

template <class T, int N>
RP_INLINE constexpr mat<T, N> diagonal(vec<T, N> entries) {
  mat<T, N> m{};
  m.x.x = entries.x;
  m.y.y = entries.y;
  if constexpr (N > 2) m.z.z = entries.z;
  if constexpr (N > 3) m.w.w = entries.w;
  return m;
}

template <class T, int N>
RP_INLINE constexpr T trace(mat<T, N> m) {
  int next = 0;
  return rp::sum(detail::zip<vec<T, N>>([&](vec<T, N> row) { return row[next++]; }, m));
}

template <class T, int N>
RP_INLINE constexpr mat<T, N> transpose(mat<T, N> m) {
  const auto column = [](auto... entries) { return vec<T, N>(entries...); };
  if constexpr (N == 2) {
    return detail::zip<mat<T, N>>(column, m.x, m.y);
  } else if constexpr (N == 3) {
    return detail::zip<mat<T, N>>(column, m.x, m.y, m.z);
  } else {
    return detail::zip<mat<T, N>>(column, m.x, m.y, m.z, m.w);
  }
}

template <class T, int N>
RP_INLINE constexpr mat<T, N> outer(vec<T, N> a, vec<T, N> b) {
  return detail::zip<mat<T, N>>([&](T p) { return p * b; }, a);
}

template <class T, int N>
RP_INLINE constexpr vec<T, N> operator*(mat<T, N> m, vec<T, N> column) {
  return detail::zip<vec<T, N>>([&](vec<T, N> row) { return rp::dot(row, column); }, m);
}

template <class T, int N>
RP_INLINE constexpr vec<T, N> operator*(vec<T, N> row, mat<T, N> m) {
  return rp::transpose(m) * row;
}

template <class T, int N>
RP_INLINE constexpr mat<T, N> operator*(mat<T, N> a, mat<T, N> b) {
  return detail::zip<mat<T, N>>([&](vec<T, N> row) { return row * b; }, a);
}

namespace detail {

// Each entry's signed minor.
template <class T, int N>
RP_INLINE constexpr mat<T, N> cofactors(mat<T, N> m) {
  if constexpr (N == 2) {
    return {{m.y.y, -m.y.x}, {-m.x.y, m.x.x}};
  } else if constexpr (N == 3) {
    return {rp::cross(m.y, m.z), rp::cross(m.z, m.x), rp::cross(m.x, m.y)};
  } else {
    // The vector whose dot product with any row d is the determinant of the rows d, a, b, c.
    const auto across = [](vec<T, 4> a, vec<T, 4> b, vec<T, 4> c) -> vec<T, 4> {
      const vec<T, 3> p(a.x, a.y, a.z), q(b.x, b.y, b.z), r(c.x, c.y, c.z);
      const vec<T, 3> qr = rp::cross(q, r);
      const vec<T, 3> first = qr * a.w + rp::cross(p, q * c.w - r * b.w);
      return {first.x, first.y, first.z, -rp::dot(p, qr)};
    };
    return {across(m.y, m.z, m.w), -across(m.x, m.z, m.w), across(m.w, m.x, m.y),
            -across(m.z, m.x, m.y)};
  }
}

}  // namespace detail

template <class T, int N>
RP_INLINE constexpr T determinant(mat<T, N> m) {
  return rp::dot(m.x, detail::cofactors(m).x);
}

// That of a singular matrix is not finite.
template <class T, int N>
RP_INLINE constexpr mat<T, N> inverse(mat<T, N> m) {
  static_assert(detail::kIsReal<T>, "only a matrix of float or double has an inverse");
  return rp::transpose(detail::cofactors(m)) / rp::determinant(m);
}

}  // namespace rp

#ifdef __CUDACC__

namespace rp::detail {
template <class Whole>
struct SharedParts;
}

// An update of a vector or a matrix is one of each of its numbers. See cuda_operators.h.
#define RP_SHARED(Kind)                                                 \
  template <class Indexed = void, class T, int N>                       \
  RP_INLINE constexpr decltype(auto) rp_update(rp::Kind<T, N>& place) { \
    if constexpr (rp::detail::kIsArray<Indexed>) {                      \
      return place;                                                     \
    } else {                                                            \
      return rp::detail::SharedParts<rp::Kind<T, N>>{place};            \
    }                                                                   \
  }
RP_SHARED(vec)
RP_SHARED(mat)
#undef RP_SHARED

template <class Whole>
struct rp::detail::SharedParts {
#define RP_UPDATE(op)                                                          \
  template <class B = Whole, class = decltype(some<Whole&>() op some<B>())>    \
  RP_INLINE constexpr Whole& operator op(B b) const {                          \
    return update(place, b, [](auto& part, auto q) { rp_update(part) op q; }); \
  }
  RP_UPDATE(+=)
  RP_UPDATE(-=)
  RP_UPDATE(*=)
  RP_UPDATE(/=)
#undef RP_UPDATE

  Whole& place;
};

#endif

#undef RP_LOCAL
#undef RP_RIGHT

#endif
