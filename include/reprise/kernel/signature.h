// Derives a kernel's signature from its type.
namespace rp::detail {

// In the order of the library's ParamKind, from 1.
enum : uint32_t { kValue = 1, kInOut, kOut, kSpan, kMutableSpan, kStruct, kIndex };

// An rp_type, plus 16 if C++ keeps the type apart from the fixed-width one of its size.
constexpr uint32_t kNoElement = 15;
template <class T>
constexpr uint32_t kElement = kSame<T, bool>                 ? 0
                              : kSame<T, int8_t>             ? 1
                              : kSame<T, uint8_t>            ? 2
                              : kSame<T, int16_t>            ? 3
                              : kSame<T, uint16_t>           ? 4
                              : kSame<T, int32_t>            ? 5
                              : kSame<T, uint32_t>           ? 6
                              : kSame<T, int64_t>            ? 7
                              : kSame<T, uint64_t>           ? 8
                              : kSame<T, half>               ? 9
                              : kSame<T, float>              ? 10
                              : kSame<T, double>             ? 11
                              : kSame<T, char>               ? 16 + 1
                              : kSame<T, long long>          ? 16 + 7
                              : kSame<T, unsigned long long> ? 16 + 8
                                                             : kNoElement;

template <uint32_t kKind, class T>
struct ElementParam {
  static_assert(kElement<T> != kNoElement,
                "a buffer holds bool, integers, rp::half, float or double; take a struct by value "
                "or by const reference");
  static constexpr uint32_t kWord = kKind | kElement<T> << 3;
};

template <class T, bool = __is_class(T) && !kSame<T, half>>
struct ValueParam : ElementParam<kValue, T> {};
template <class T>
struct ValueParam<T, true> {
  static_assert(__is_trivially_copyable(T) && alignof(T) <= 16 && sizeof(T) <= 1 << 20,
                "a struct parameter is plain data of at most 1 MiB, aligned to at most 16 bytes");
  static constexpr uint32_t kWord = kStruct | kElement<uint8_t> << 3 | uint32_t(sizeof(T)) << 8;
};

template <class T>
struct Param : ValueParam<T> {};
template <class T>
struct Param<const T&> : Param<T> {};
template <class T>
struct Param<T&> : ElementParam<kInOut, T> {};
template <class T>
struct Param<Out<T>> : ElementParam<kOut, T> {};
template <class T>
struct Param<Span<const T>> : ElementParam<kSpan, T> {};
template <class T>
struct Param<Span<T>> : ElementParam<kMutableSpan, T> {};
template <>
struct Param<Index> : ElementParam<kIndex, int64_t> {};

// A word for each parameter, then zeros.
struct Descriptor {
  uint32_t words[129];
};

template <class Result, class... Params>
constexpr Descriptor describe(Result (*)(Params...)) {
  static_assert(kSame<Result, void>, "a kernel returns void; give it an rp::Out parameter");
  static_assert(sizeof...(Params) <= 128, "a kernel has at most 128 parameters");
  return {{Param<Params>::kWord...}};
}

// Stands for the struct that an aggregate holds.
struct Packed {
  template <class T>
  RP_INLINE operator const T&() const {
    return *static_cast<const T*>(data);
  }
  const void* data;
};

template <class T>
struct Pointee {
  using Type = T;
};
template <class T>
struct Pointee<T&> {
  using Type = T;
};

// Is compiled but never run.
template <class Result, class... Params>
RP_INLINE void probe(Result (*kernel)(Params...), void** args) {
  kernel(*static_cast<typename Pointee<Params>::Type*>(*(void* volatile*)args)...);
}

}  // namespace rp::detail
