// printf, with the conversions that the CPU and CUDA share. Its format is checked when compiling.
#ifdef RP_NAMES_printf

namespace rp::detail {

enum class Printed { kNothing, kInt, kLong, kReal, kText, kPointer, kUnknown };

// An argument as `...` takes it.
template <class T>
RP_INLINE auto promoted(T x) {
  if constexpr (kIsReal<T> || kIsShortFloat<T>) {
    return double(x);
  } else if constexpr (__is_enum(T)) {
    return +static_cast<__underlying_type(T)>(x);
  } else if constexpr (__is_class(T)) {
    return x;
  } else {
    return +x;
  }
}

template <class T>
constexpr Printed kPrintedAs = kSame<T, double>                      ? Printed::kReal
                               : kSame<T, int> || kSame<T, unsigned> ? Printed::kInt
                               : kSame<T, long> || kSame<T, unsigned long> || kSame<T, long long> ||
                                       kSame<T, unsigned long long>
                                   ? Printed::kLong
                                   : Printed::kUnknown;
template <class T>
constexpr Printed kPrintedAs<T*> =
    kSame<typename Mutable<T>::Type, char> ? Printed::kText : Printed::kPointer;

constexpr bool is_among(char c, const char* choices) {
  while (*choices != 0 && *choices != c) ++choices;
  return *choices != 0;
}

// What the next conversion takes. `at` moves past it.
constexpr Printed next_conversion(const char*& at) {
  for (; *at != '%' || at[1] == '%'; at += *at == '%' ? 2 : 1) {
    if (*at == 0) return Printed::kNothing;
  }
  ++at;
  while (is_among(*at, "#+- 0")) ++at;
  while (is_among(*at, "0123456789")) ++at;
  if (*at == '.') ++at;
  while (is_among(*at, "0123456789")) ++at;
  const char size = is_among(*at, "hl") ? *at++ : 0;
  const bool is_long_long = size == 'l' && *at == 'l';
  if (is_long_long) ++at;
  const char letter = *at++;
  if (is_among(letter, "diouxX")) return size == 'l' ? Printed::kLong : Printed::kInt;
  if (is_among(letter, "aAeEfgG") && size != 'h' && !is_long_long) return Printed::kReal;
  if (size != 0 || !is_among(letter, "csp")) return Printed::kUnknown;
  return letter == 'c' ? Printed::kInt : letter == 's' ? Printed::kText : Printed::kPointer;
}

// Where a format and its arguments first differ.
struct Mismatch {
  Printed wanted;
  Printed given;
};

template <class... Arguments>
constexpr Mismatch first_mismatch(const char* format) {
  constexpr Printed kGiven[] = {kPrintedAs<Arguments>..., Printed::kNothing};
  for (const Printed given : kGiven) {
    const Printed wanted = next_conversion(format);
    const bool suits = wanted == given || (wanted == Printed::kPointer && given == Printed::kText);
    if (!suits || wanted == Printed::kUnknown) return {wanted, given};
  }
  return {};
}

}  // namespace rp::detail

// `format()` is a constant.
template <class Format, class... Arguments>
RP_INLINE void rp_printf(Format format, const char*, Arguments... arguments) {
  using namespace rp::detail;
  constexpr Mismatch kAt = first_mismatch<decltype(promoted(arguments))...>(format());
  if constexpr (kAt.wanted == Printed::kUnknown) {
    static_assert(
        kAt.wanted != Printed::kUnknown,
        "printf takes the conversions d i o u x X a A e E f g G c s p, the sizes h l ll, and no *");
  } else if constexpr (kAt.wanted == Printed::kNothing || kAt.given == Printed::kNothing) {
    static_assert(kAt.wanted == kAt.given, "printf needs one argument for each conversion");
  } else {
    static_assert(kAt.wanted == kAt.given,
                  "an argument of printf does not suit its conversion; %d takes an integer of up "
                  "to 32 bits, %ld one of 64 or an rp::Index, and %g a float");
  }
  static_assert(sizeof...(arguments) <= 32, "printf takes at most 32 arguments after its format");
#ifdef __CUDACC__
  (::printf)(format(), promoted(arguments)...);
#else
  rp_print(format(), promoted(arguments)...);
#endif
}

namespace std {
using ::rp_printf;
}

#define RP_FIRST(first, ...) first
#define printf(...)                                                          \
  rp_printf(                                                                 \
      [] {                                                                   \
        constexpr const char* rp_constant_format = RP_FIRST(__VA_ARGS__, 0); \
        return rp_constant_format;                                           \
      },                                                                     \
      __VA_ARGS__)

#endif
