// How a kernel fails its launch. It runs on afterwards.
namespace rp::detail {

// A type of its own, so that no index is taken for it.
struct Line {
  uint32_t number;
};

// An index, and the line of the source that gave it.
struct Subscript {
  RP_INLINE Subscript(int64_t index, Line line = {__builtin_LINE()}) : index(index), line(line) {}
  // For a class that converts to a number.
  template <class T, int T::* = nullptr>
  RP_INLINE Subscript(T index, Line line = {__builtin_LINE()}) : index(index), line(line) {}

  int64_t index;
  Line line;
};

// Whether the index lies within the extent. If not, the launch fails with `code`.
RP_INLINE bool check_index(Subscript at, int64_t extent, Fault& fault, uint32_t code) {
  const bool good = uint64_t(at.index) < uint64_t(extent);
  check(good, fault, site_of(code, at.line.number), at.index, extent);
  return good;
}

// For what cannot reach its kernel's Fault.
RP_INLINE void raise(uint32_t reason) { rp_raise(site_of(reason, 0), 0, 0); }

}  // namespace rp::detail

#ifdef RP_NAMES_assert
#undef assert
#define assert(...) \
  rp_assert(static_cast<bool>(__VA_ARGS__), ::rp::detail::site_of(::rp::detail::kAssert, __LINE__))
#endif
