// Whole buffers, for gather and scatter. A bad index touches no buffer and fails the launch.
namespace rp {
namespace detail {

// `Self::admits(index)` checks an index, and reports a bad one.
template <class Self, class T>
class Elements {
  using Value = typename Mutable<T>::Type;

 public:
  RP_INLINE int64_t size() const { return size_; }

  // A value if T is const, and otherwise a reference.
  RP_INLINE decltype(auto) operator[](Subscript at) const {
    const bool good = self().admits(at);
    const int64_t index = at.index;
    if constexpr (!Mutable<T>::kWasConst) {
      return element_if(good, data_ + index);
    } else if constexpr (kSame<Value, bool>) {
      return good && reinterpret_cast<const uint8_t*>(data_)[index] != 0;
    } else {
      return good ? Value(data_[index]) : Value();
    }
  }

  // The atomics return the old value. They order nothing but the updates of that element.
  RP_INLINE Value atomic_add(Subscript at, Value value) const {
    return admits_atomic<(kParts<T> > 1)>(at) ? detail::atomic_add(data_ + at.index, value)
                                              : Value();
  }
  RP_INLINE Value atomic_min(Subscript at, Value value) const {
    return atomic_extreme<true>(at, value);
  }
  RP_INLINE Value atomic_max(Subscript at, Value value) const {
    return atomic_extreme<false>(at, value);
  }
  RP_INLINE Value atomic_and(Subscript at, Value value) const {
    return admits_atomic(at) ? detail::atomic_and(data_ + at.index, value | 0) : Value();
  }
  RP_INLINE Value atomic_or(Subscript at, Value value) const {
    return admits_atomic(at) ? detail::atomic_or(data_ + at.index, value | 0) : Value();
  }
  RP_INLINE Value atomic_xor(Subscript at, Value value) const {
    return admits_atomic(at) ? detail::atomic_xor(data_ + at.index, value | 0) : Value();
  }
  RP_INLINE Value atomic_exchange(Subscript at, Value value) const {
    return admits_atomic(at) ? detail::atomic_exchange(data_ + at.index, value) : Value();
  }
  // Stores `value` if the element has the bits of `expected`. A bad index seems to succeed, which
  // ends a loop that retries.
  RP_INLINE Value atomic_compare_exchange(Subscript at, Value expected, Value value) const {
    return admits_atomic(at) ? detail::atomic_compare_exchange(data_ + at.index, expected, value)
                             : expected;
  }

 protected:
  Elements() = default;
  RP_INLINE Elements(T* data, int64_t size) : data_(data), size_(size) {}

  T* data_;
  int64_t size_;

 private:
  RP_INLINE const Self& self() const { return static_cast<const Self&>(*this); }

  template <bool kGoesByParts = false>
  RP_INLINE bool admits_atomic(Subscript at) const {
    static_assert(!Mutable<T>::kWasConst, "atomics need elements that are not const");
    static_assert(kGoesByParts || alignof(T) == sizeof(T),
                  "only atomic_add takes a vector or a matrix, and no atomic takes a struct");
    static_assert(kGoesByParts || sizeof(T) == 4 || sizeof(T) == 8 || kIsShortFloat<Value>,
                  "atomics need floats, or integers of 32 or 64 bits");
    return self().admits(at);
  }

  template <bool kMin>
  RP_INLINE Value atomic_extreme(Subscript at, Value value) const {
    if (!admits_atomic(at)) return Value();
    if constexpr (!kIsReal<Value> && !kIsShortFloat<Value>) {
      return kMin ? detail::atomic_min(data_ + at.index, value)
                  : detail::atomic_max(data_ + at.index, value);
    } else {
      const Bits<T> first = *reinterpret_cast<volatile Bits<T>*>(data_ + at.index);
      for (Value old = detail::bit_cast<Value>(first);;) {
        const Value best = kMin ? math::min(old, value) : math::max(old, value);
        const Value seen = detail::atomic_compare_exchange(data_ + at.index, old, best);
        if (detail::bit_cast<Bits<T>>(seen) == detail::bit_cast<Bits<T>>(old)) return old;
        old = seen;
      }
    }
  }
};

}  // namespace detail

// A kernel's parameter.
template <class T>
class Span : public detail::Elements<Span<T>, T> {
 public:
  RP_INLINE Span(const void* data, int64_t size, bool checked, detail::Fault& fault, uint32_t code)
      : detail::Elements<Span, T>((T*)data, size), checked_(checked), fault_(&fault), code_(code) {}

  RP_INLINE operator Span<const T>() const {
    return {this->data_, this->size_, checked_, *fault_, code_};
  }

 private:
  friend class detail::Elements<Span, T>;

  RP_INLINE bool admits(detail::Subscript at) const {
    return !checked_ || detail::check_index(at, this->size_, *fault_, code_);
  }

  bool checked_;
  detail::Fault* fault_;
  uint32_t code_;
};

// A member of a struct that an aggregate fills: an address, then a width.
template <class T>
class Ref : public detail::Elements<Ref<T>, T> {
  static_assert(sizeof(T) <= detail::kMostElementBytes, "an element has at most 1024 bytes");

 public:
  RP_INLINE int64_t size() const { return uint64_t(this->size_) / detail::kParts<T>; }

 private:
  friend class detail::Elements<Ref, T>;

  RP_INLINE bool admits(detail::Subscript at) const {
    if (uint64_t(at.index) < uint64_t(size())) return true;
    rp_raise(detail::site_of(detail::kBadRef, at.line.number), at.index, size());
    return false;
  }
};

}  // namespace rp
