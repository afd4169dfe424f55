// Indices and whole buffers with several axes. A view checks each index against its own extent.
namespace rp {

struct Index2 {
  int64_t i, j;
};
struct Index3 {
  int64_t i, j, k;
};

namespace detail {

// The strides count the elements of the buffer, but along the last axis the view's own are
// adjacent.
template <int kRank>
struct Axes {
  int64_t extents[kRank];
  int64_t strides[kRank];
};

template <int kRank>
struct Indices {
  template <class... Rest>
  RP_INLINE Indices(Subscript first, int64_t second, Rest... rest)
      : Indices(first.line, first.index, second, int64_t(rest)...) {}
  template <class T>
  RP_INLINE Indices(const T& only, Line line = {__builtin_LINE()}) : Indices(line, int64_t(only)) {}
  RP_INLINE Indices(Index2 index, Line line = {__builtin_LINE()})
      : Indices(line, index.i, index.j) {}
  RP_INLINE Indices(Index3 index, Line line = {__builtin_LINE()})
      : Indices(line, index.i, index.j, index.k) {}

  int64_t at[kRank];
  Line line;

 private:
  template <class... Rest>
  RP_INLINE Indices(Line line, int64_t first, Rest... rest) : at{first, rest...}, line(line) {
    static_assert(1 + sizeof...(Rest) == kRank, "an rp::View takes one index for each axis");
  }
};

// One element, which has been checked.
template <class T>
class Place : public Elements<Place<T>, T> {
 public:
  RP_INLINE Place(T* element, bool is_good) : Elements<Place, T>(element, 1), is_good_(is_good) {}
  RP_INLINE bool admits(Subscript) const { return is_good_; }

 private:
  bool is_good_;
};

}  // namespace detail

// A kernel's parameter.
template <class T, int kRank>
class View {
  static_assert(kRank >= 1 && kRank <= 8, "an rp::View has from 1 to 8 axes");
  using Value = typename detail::Mutable<T>::Type;
  using At = detail::Indices<kRank>;

 public:
  RP_INLINE View(const void* data, int64_t size, const detail::Axes<kRank>& axes, bool checked,
                 detail::Fault& fault, uint32_t code)
      : data_((T*)data), size_(size), axes_(axes), checked_(checked), fault_(&fault), code_(code) {}

  RP_INLINE operator View<const T, kRank>() const {
    return {data_, size_, axes_, checked_, *fault_, code_};
  }

  RP_INLINE int64_t size() const { return size_; }
  // 0 for an axis that it lacks.
  RP_INLINE int64_t extent(int64_t axis) const { return extent_from<0>(axis); }

  // A value if T is const, and otherwise a reference.
  template <class... Rest>
  RP_INLINE decltype(auto) operator()(detail::Subscript first, int64_t second, Rest... rest) const {
    return place(At(first, second, rest...))[0];
  }
  RP_INLINE decltype(auto) operator()(At index) const { return place(index)[0]; }
  RP_INLINE decltype(auto) operator[](At index) const { return place(index)[0]; }

#define RP_ATOMIC(name) \
  RP_INLINE Value name(At index, Value value) const { return place(index).name(0, value); }
  RP_ATOMIC(atomic_add)
  RP_ATOMIC(atomic_min)
  RP_ATOMIC(atomic_max)
  RP_ATOMIC(atomic_and)
  RP_ATOMIC(atomic_or)
  RP_ATOMIC(atomic_xor)
  RP_ATOMIC(atomic_exchange)
#undef RP_ATOMIC
  RP_INLINE Value atomic_compare_exchange(At index, Value expected, Value value) const {
    return place(index).atomic_compare_exchange(0, expected, value);
  }

 private:
  // These recur in place of a loop, which would keep the axes in memory until it is unrolled.
  template <int kAxis>
  RP_INLINE int64_t extent_from(int64_t axis) const {
    if constexpr (kAxis == kRank) {
      return 0;
    } else {
      return axis == kAxis ? axes_.extents[kAxis] : extent_from<kAxis + 1>(axis);
    }
  }

  // `pairs` are the index and the extent of each earlier axis.
  template <int kAxis = 0, class... Pairs>
  RP_INLINE detail::Place<T> place(const At& index, int64_t offset = 0, bool good = true,
                                   Pairs... pairs) const {
    const int64_t along = index.at[kAxis];
    const int64_t extent = axes_.extents[kAxis];
    good &= !checked_ | (uint64_t(along) < uint64_t(extent));
    if constexpr (kAxis + 1 < kRank) {
      return place<kAxis + 1>(index, offset + along * axes_.strides[kAxis], good, pairs..., along,
                              extent);
    } else {
      if (checked_)
        detail::check(good, *fault_, detail::site_of(code_, index.line.number), pairs..., along,
                      extent);
      if constexpr (detail::kParts<T> > 1) {
        return {(T*)((char*)data_ + offset * int64_t(sizeof(T) / detail::kParts<T>)) + along, good};
      }
      return {data_ + offset + along, good};
    }
  }

  T* data_;
  int64_t size_;
  detail::Axes<kRank> axes_;
  bool checked_;
  detail::Fault* fault_;
  uint32_t code_;
};

}  // namespace rp
