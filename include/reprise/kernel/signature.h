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
                              : kSame<T, bfloat16>           ? 12
                              : kSame<T, char>               ? 16 + 1
                              : kSame<T, long long>          ? 16 + 7
                              : kSame<T, unsigned long long> ? 16 + 8
                                                             : kNoElement;

// In the order of the library's messages. A word of kind 0 holds one, which the library reports in
// fewer words than a compiler would.
enum : uint32_t {
  kNotOneFunction = 1,
  kReturnsValue,
  kTooManyParams,
  kPointer,
  kReferenceToView,
  kBadElement,
  kBadStruct,
  kBadRecord,
};

template <uint32_t kMistake>
struct Refused {
  static constexpr uint32_t kWord = kMistake << 8;
};

template <class T>
constexpr bool kIsStruct = __is_class(T) && !kIsShortFloat<T>;

template <uint32_t kKind, class T, bool = kIsStruct<T>>
struct ElementParam {
  static constexpr uint32_t kWord =
      kElement<T> != kNoElement ? kKind | kElement<T> << 3 : Refused<kBadElement>::kWord;
};

template <uint32_t kKind, class T>
struct ElementParam<kKind, T, true> {
  static constexpr uint32_t kWord =
      __is_trivially_copyable(T) && alignof(T) <= 16 && sizeof(T) <= kMostElementBytes
          ? kKind | kElement<uint8_t> << 3 | uint32_t(sizeof(T)) << 16
          : Refused<kBadRecord>::kWord;
};

template <class T, bool = kIsStruct<T>>
struct ValueParam : ElementParam<kValue, T> {};
template <class T>
struct ValueParam<T, true> {
  static constexpr uint32_t kWord =
      __is_trivially_copyable(T) && alignof(T) <= 16 && sizeof(T) <= 1 << 20
          ? kStruct | kElement<uint8_t> << 3 | uint32_t(sizeof(T)) << 8
          : Refused<kBadStruct>::kWord;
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
// A view is a span with a rank.
template <class Base, int kRank>
struct RankedParam {
  static constexpr uint32_t kWord = Base::kWord | (Base::kWord % 8 != 0 ? kRank << 8 : 0);
};
template <class T, int kRank>
struct Param<View<T, kRank>> : RankedParam<Param<Span<T>>, kRank> {};
template <>
struct Param<Index2> : RankedParam<Param<Index>, 2> {};
template <>
struct Param<Index3> : RankedParam<Param<Index>, 3> {};
template <class T, int kRank>
struct Param<View<T, kRank>&> : Refused<kReferenceToView> {};
template <>
struct Param<Index2&> : Refused<kReferenceToView> {};
template <>
struct Param<Index3&> : Refused<kReferenceToView> {};
template <class T>
struct Param<T*> : Refused<kPointer> {};
template <class T>
struct Param<Out<T>&> : Refused<kReferenceToView> {};
template <class T>
struct Param<Span<T>&> : Refused<kReferenceToView> {};
template <>
struct Param<Index&> : Refused<kReferenceToView> {};

// A word for each parameter, then zeros.
struct Descriptor {
  uint32_t words[129];
};

// A call of this with a dependent tag fails softly if the name is that of several functions.
template <class Tag, class Result, class... Params>
constexpr auto one_function(Tag, Result (*function)(Params...)) {
  return function;
}
struct NoFunction {};

constexpr Descriptor describe(NoFunction) { return {{Refused<kNotOneFunction>::kWord}}; }

template <class Result, class... Params>
constexpr Descriptor describe(Result (*)(Params...)) {
  if constexpr (!kSame<Result, void>) {
    return {{Refused<kReturnsValue>::kWord}};
  } else if constexpr (sizeof...(Params) > 128) {
    return {{Refused<kTooManyParams>::kWord}};
  } else {
    return {{Param<Params>::kWord...}};
  }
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

// The type of the elements that a parameter takes.
template <class T>
struct Held : Mutable<T> {};
template <class T>
struct Held<T&> : Held<typename Mutable<T>::Type> {};
template <class T>
struct Held<Out<T>> : Mutable<T> {};
template <class T>
struct Held<Span<T>> : Mutable<T> {};
template <class T, int kRank>
struct Held<View<T, kRank>> : Mutable<T> {};

template <size_t kPlace, class First, class... Rest>
struct HeldAt : HeldAt<kPlace - 1, Rest...> {};
template <class First, class... Rest>
struct HeldAt<0, First, Rest...> : Held<First> {};

// Only for decltype.
template <size_t kPlace, class... Params>
typename HeldAt<kPlace, Params...>::Type held_by(void (*)(Params...));

constexpr bool is_accepted(const Descriptor& descriptor) {
  const uint32_t* word = descriptor.words;
  while (*word % 8 != 0) ++word;
  return *word == 0;
}

// Is compiled but never run.
template <class Result, class... Params>
RP_INLINE void probe(Result (*kernel)(Params...), void** args) {
  if constexpr (is_accepted(describe(decltype(kernel)()))) {
    kernel(*static_cast<typename Pointee<Params>::Type*>(*(void* volatile*)args)...);
  }
}
RP_INLINE void probe(NoFunction, void**) {}

}  // namespace rp::detail
