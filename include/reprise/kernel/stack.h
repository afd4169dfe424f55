namespace rp {

// One element's tape for reverse-mode differentiation. Pushing onto a full stack, or reading an
// empty one, fails the launch.
template <class T, int kCapacity>
class Stack {
  static_assert(kCapacity > 0, "an rp::Stack needs room for at least one entry");

 public:
  struct Entry {
    T primal;
    T adjoint;
  };

  // Leaves the entries unwritten, also in `Stack stack{}`.
  RP_INLINE Stack() {}

  RP_INLINE int size() const { return size_; }
  RP_INLINE bool empty() const { return size_ <= 0; }

  RP_INLINE void push(T primal, T adjoint = T()) {
    if (size_ == kCapacity) return detail::raise(detail::kStackOverflow);
    entries_[uint32_t(size_++)] = {primal, adjoint};
  }

  RP_INLINE Entry& top() {
    if (!empty()) return entries_[uint32_t(size_ - 1)];
    detail::raise(detail::kStackUnderflow);
    return entries_[0] = Entry();
  }

  RP_INLINE Entry pop() {
    const Entry entry = top();
    if (!empty()) --size_;
    return entry;
  }

 private:
  // It comes first and indices have no sign, so that a compiler sees that no entry can be the size.
  int size_ = 0;
  Entry entries_[kCapacity];
};

}  // namespace rp
