// Sizes, scalars and conditions, with C++ operators. Each is a constant, or comes from a stream
// that must outlive it. Each replay does their arithmetic anew, and only reading one adds a guard.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include <reprise/reprise.h>
#include <reprise/base.hpp>

namespace rp {

class Scalar;
class Size;

// The outcome of a comparison. To use it as a bool guards replays to that outcome.
class Condition {
 public:
  // From a bool scalar.
  explicit Condition(const Scalar& flag);

  operator bool() const;
  // The bool scalar that each replay computes. It adds no guard, so it may use run-time counts.
  Scalar scalar() const;

  friend Condition operator&(Condition a, Condition b) { return join(RP_SCALAR_AND, a, b); }
  friend Condition operator|(Condition a, Condition b) { return join(RP_SCALAR_OR, a, b); }
  Condition operator~() const;

 private:
  friend Size;
  Condition(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b)
      : stream_(stream), comparison_(comparison), left_(rp_value_size(a)), right_(b) {}
  static Condition join(rp_scalar_op op, Condition a, Condition b);

  rp_stream* stream_;
  // Of two sizes, which is recorded once its use is known. Without one, `left_` is the bool scalar.
  std::optional<rp_comparison> comparison_;
  rp_value left_;
  rp_size right_{};
};

class Size {
 public:
  Size(int64_t constant = 0) : size_(rp_size_constant(constant)) {}
  // Otherwise a width of 0.5 would be 0.
  Size(std::floating_point auto) = delete;
  // 1 or 0, with no guard.
  Size(const Condition& condition);
  Size(rp_stream* stream, rp_size size) : stream_(stream), size_(size) {}
  const rp_size& get() const { return size_; }

  int64_t read() const {
    int64_t value = 0;
    check(rp_size_read(stream_, size_, &value));
    return value;
  }

  friend Size operator+(Size a, Size b) { return apply(RP_SIZE_ADD, a, b); }
  friend Size operator-(Size a, Size b) { return apply(RP_SIZE_SUB, a, b); }
  friend Size operator*(Size a, Size b) { return apply(RP_SIZE_MUL, a, b); }
  // Rounds down, also below zero. `Scalar(a) / b` gives the true quotient.
  friend Size operator/(Size a, Size b) { return apply(RP_SIZE_FLOOR_DIV, a, b); }
  friend Size operator%(Size a, Size b) { return apply(RP_SIZE_REM, a, b); }
  friend Size operator<<(Size a, Size b) { return apply(RP_SIZE_SHIFT_LEFT, a, b); }
  friend Size operator>>(Size a, Size b) { return apply(RP_SIZE_SHIFT_RIGHT, a, b); }
  friend Size ceil_div(Size a, Size b) { return apply(RP_SIZE_CEIL_DIV, a, b); }
  friend Size min(Size a, Size b) { return apply(RP_SIZE_MIN, a, b); }
  friend Size max(Size a, Size b) { return apply(RP_SIZE_MAX, a, b); }
  friend Size pow(Size a, Size b) { return apply(RP_SIZE_POW, a, b); }
  friend Condition operator==(Size a, Size b) { return compare(RP_EQ, a, b); }
  friend Condition operator!=(Size a, Size b) { return compare(RP_NE, a, b); }
  friend Condition operator<(Size a, Size b) { return compare(RP_LT, a, b); }
  friend Condition operator<=(Size a, Size b) { return compare(RP_LE, a, b); }
  friend Condition operator>(Size a, Size b) { return compare(RP_GT, a, b); }
  friend Condition operator>=(Size a, Size b) { return compare(RP_GE, a, b); }

 private:
  friend Scalar;

  static Size apply(rp_size_op op, Size a, Size b) {
    Size result(a.stream_ != nullptr ? a.stream_ : b.stream_, {});
    check(rp_size_apply(result.stream_, op, a.size_, b.size_, &result.size_));
    return result;
  }

  static Condition compare(rp_comparison comparison, Size a, Size b) {
    return {a.stream_ != nullptr ? a.stream_ : b.stream_, comparison, a.size_, b.size_};
  }

  rp_stream* stream_ = nullptr;
  rp_size size_;
};

// A number of any element type, or a size. Arithmetic is done in the widest float type among the
// operands, or in f64 if there is none. Comparisons are exact.
class Scalar {
 public:
  template <Element T>
  Scalar(T constant) : value_(rp_value_scalar(type_of<T>(), &constant)) {}
  Scalar(const Size& size) : stream_(size.stream_), value_(rp_value_size(size.get())) {}
  Scalar(rp_stream* stream, rp_value value) : stream_(stream), value_(value) {}
  const rp_value& get() const { return value_; }
  rp_type type() const { return value_.type; }

  // The same number. Arithmetic on it and on its results is as with rp_scalar_options.ieee.
  Scalar ieee() const {
    Scalar same = *this;
    same.is_ieee_ = true;
    return same;
  }

  Scalar to(rp_type type) const {
    if (value_.kind == RP_KIND_SCALAR && value_.type == type) return *this;
    const rp_scalar_options options{sizeof(options), is_ieee_};
    Scalar result = *this;
    check(rp_scalar_convert(stream_, value_, type, &options, &result.value_));
    return result;
  }

  // Converts it, and guards replays to the result.
  template <Element T>
  T read() const {
    T value{};
    check(rp_scalar_read(stream_, to(type_of<T>()).value_, &value));
    return value;
  }

  friend Scalar operator+(Scalar a, Scalar b) { return binary(RP_SCALAR_ADD, a, b); }
  friend Scalar operator-(Scalar a, Scalar b) { return binary(RP_SCALAR_SUB, a, b); }
  friend Scalar operator*(Scalar a, Scalar b) { return binary(RP_SCALAR_MUL, a, b); }
  friend Scalar operator/(Scalar a, Scalar b) { return binary(RP_SCALAR_DIV, a, b); }
  friend Scalar pow(Scalar a, Scalar b) { return binary(RP_SCALAR_POW, a, b); }
  Scalar operator-() const { return unary(RP_SCALAR_NEG); }
  friend Scalar abs(Scalar a) { return a.unary(RP_SCALAR_ABS); }
  friend Scalar sqrt(Scalar a) { return a.unary(RP_SCALAR_SQRT); }
  friend Scalar exp(Scalar a) { return a.unary(RP_SCALAR_EXP); }
  friend Scalar log(Scalar a) { return a.unary(RP_SCALAR_LOG); }
  friend Scalar sin(Scalar a) { return a.unary(RP_SCALAR_SIN); }
  friend Scalar cos(Scalar a) { return a.unary(RP_SCALAR_COS); }
  friend Size floor(Scalar a) { return a.rounded(RP_SCALAR_FLOOR); }
  friend Size ceil(Scalar a) { return a.rounded(RP_SCALAR_CEIL); }
  friend Size trunc(Scalar a) { return a.rounded(RP_SCALAR_TRUNC); }
  friend Condition operator==(Scalar a, Scalar b) { return test(RP_SCALAR_EQ, a, b); }
  friend Condition operator!=(Scalar a, Scalar b) { return test(RP_SCALAR_NE, a, b); }
  friend Condition operator<(Scalar a, Scalar b) { return test(RP_SCALAR_LT, a, b); }
  friend Condition operator<=(Scalar a, Scalar b) { return test(RP_SCALAR_LE, a, b); }
  friend Condition operator>(Scalar a, Scalar b) { return test(RP_SCALAR_GT, a, b); }
  friend Condition operator>=(Scalar a, Scalar b) { return test(RP_SCALAR_GE, a, b); }

 private:
  friend Condition;

  static Scalar apply(rp_scalar_op op, std::initializer_list<Scalar> operands) {
    Scalar result(nullptr, {});
    rp_value values[2] = {};
    size_t count = 0;
    for (const Scalar& operand : operands) {
      if (result.stream_ == nullptr) result.stream_ = operand.stream_;
      result.is_ieee_ = result.is_ieee_ || operand.is_ieee_;
      values[count++] = operand.value_;
    }
    const rp_scalar_options options{sizeof(options), result.is_ieee_};
    check(rp_scalar_apply(result.stream_, op, values, count, &options, &result.value_));
    return result;
  }

  // The narrowest float that holds those among the two types, and f64 if neither is one.
  static rp_type float_type(rp_type a, rp_type b) {
    if (a < RP_F16) return b < RP_F16 ? RP_F64 : b;
    if (b < RP_F16 || a == b) return a;
    return a == RP_F64 || b == RP_F64 ? RP_F64 : RP_F32;
  }

  static Scalar binary(rp_scalar_op op, Scalar a, Scalar b) {
    const bool are_sizes = a.value_.kind == RP_KIND_SIZE && b.value_.kind == RP_KIND_SIZE;
    if (op == RP_SCALAR_DIV && are_sizes) return apply(op, {a, b});
    const rp_type type = float_type(a.type(), b.type());
    return apply(op, {a.to(type), b.to(type)});
  }

  Scalar unary(rp_scalar_op op) const { return apply(op, {to(float_type(type(), type()))}); }
  Size rounded(rp_scalar_op op) const { return {stream_, apply(op, {*this}).value_.as.size}; }
  static Condition test(rp_scalar_op op, Scalar a, Scalar b) {
    return Condition(apply(op, {a, b}));
  }

  rp_stream* stream_ = nullptr;
  rp_value value_;
  bool is_ieee_ = false;
};

// A size and a plain float compute as scalars.
template <class A, class B>
concept SizeAndFloat = (std::same_as<A, Size> && std::floating_point<B>) ||
                       (std::floating_point<A> && std::same_as<B, Size>);

template <class A, SizeAndFloat<A> B>
Scalar operator+(A a, B b) {
  return Scalar(a) + Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Scalar operator-(A a, B b) {
  return Scalar(a) - Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Scalar operator*(A a, B b) {
  return Scalar(a) * Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Scalar operator/(A a, B b) {
  return Scalar(a) / Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Condition operator==(A a, B b) {
  return Scalar(a) == Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Condition operator!=(A a, B b) {
  return Scalar(a) != Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Condition operator<(A a, B b) {
  return Scalar(a) < Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Condition operator<=(A a, B b) {
  return Scalar(a) <= Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Condition operator>(A a, B b) {
  return Scalar(a) > Scalar(b);
}
template <class A, SizeAndFloat<A> B>
Condition operator>=(A a, B b) {
  return Scalar(a) >= Scalar(b);
}

inline Size::Size(const Condition& condition) : Size(trunc(condition.scalar())) {}

inline Condition::Condition(const Scalar& flag) : stream_(flag.stream_), left_(flag.value_) {
  if (flag.type() != RP_BOOL) throw Error(RP_ERROR_TYPE, "the scalar is not a bool");
}

inline Condition::operator bool() const {
  if (!comparison_) return scalar().read<bool>();
  bool holds = false;
  check(rp_size_compare(stream_, *comparison_, left_.as.size, right_, &holds));
  return holds;
}

inline Scalar Condition::scalar() const {
  const Scalar left(stream_, left_);
  if (!comparison_) return left;
  return Scalar::apply(RP_SCALAR_EQ + *comparison_, {left, Size(stream_, right_)});
}

inline Condition Condition::operator~() const {
  return Condition(Scalar::apply(RP_SCALAR_NOT, {scalar()}));
}

inline Condition Condition::join(rp_scalar_op op, Condition a, Condition b) {
  return Condition(Scalar::apply(op, {a.scalar(), b.scalar()}));
}

}  // namespace rp
