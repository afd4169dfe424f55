#ifdef RP_NAMES_Random

namespace rp {

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw. Its key is the seed, and its counter is `block`
// below `stream`. Each block gives four words, and then the next one follows.
class Random {
 public:
  RP_INLINE Random(uint64_t seed, uint64_t stream, uint64_t block = 0)
      : seed_(seed), stream_(stream), block_(block) {}

  RP_INLINE uint32_t bits32() {
    if (left_ == 0) refill();
    // To shift them keeps them in registers, as an index would not.
    const uint32_t word = a_;
    a_ = b_;
    b_ = c_;
    c_ = d_;
    --left_;
    return word;
  }

  RP_INLINE uint64_t bits64() {
    const uint64_t low = bits32();
    return uint64_t(bits32()) << 32 | low;
  }

  // In [0, count). It scales 64 bits, so no chance is off by more than 2^-64.
  RP_INLINE uint32_t below(uint32_t count) {
    const uint64_t low = uint64_t(bits32()) * count;
    return (uint64_t(bits32()) * count + (low >> 32)) >> 32;
  }

  // In [0, 1): a multiple of 2^-24, or of 2^-53 for a double.
  template <class T = float>
  RP_INLINE T uniform() {
    static_assert(detail::kIsReal<T>, "rp::Random gives a float or a double");
    if constexpr (detail::kSame<T, float>) {
      return float(int32_t(bits32() >> 8)) * 0x1p-24f;
    } else {
      return double(int64_t(bits64() >> 11)) * 0x1p-53;
    }
  }

  // With mean 0 and variance 1, by the Box-Muller transform.
  template <class T = float>
  RP_INLINE T normal() {
    const T radius = math::sqrt(-2 * math::log(1 - uniform<T>()));
    return radius * math::cos(T(6.283185307179586) * uniform<T>());
  }

 private:
  RP_INLINE void refill() {
    a_ = uint32_t(block_);
    b_ = uint32_t(block_ >> 32);
    c_ = uint32_t(stream_);
    d_ = uint32_t(stream_ >> 32);
#pragma unroll
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t(a_) * 0xD2511F53u;
      const uint64_t second = uint64_t(c_) * 0xCD9E8D57u;
      a_ = uint32_t(second >> 32) ^ b_ ^ (uint32_t(seed_) + round * 0x9E3779B9u);
      b_ = uint32_t(second);
      c_ = uint32_t(first >> 32) ^ d_ ^ (uint32_t(seed_ >> 32) + round * 0xBB67AE85u);
      d_ = uint32_t(first);
    }
    ++block_;
    left_ = 4;
  }

  uint64_t seed_;
  uint64_t stream_;
  uint64_t block_;
  uint32_t a_ = 0, b_ = 0, c_ = 0, d_ = 0;
  int left_ = 0;
};

}  // namespace rp

#endif
