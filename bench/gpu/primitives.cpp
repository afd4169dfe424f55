// Prefix sum, compress, mkperm and the sorts beside CUB. Both sides pass the same check.
#include "cub.h"
#include "graph.h"
#include "replay.h"

namespace gpu_bench {
namespace {

// The tests compare each index with its span's size, so that a wrong one is not a data error.
constexpr const char* kPrimitiveKernels = R"(
void iota(rp::Index i, rp::Out<uint32_t> out) { out = uint32_t(i); }
void to_real(uint32_t x, rp::Out<float> out) { out = float(int32_t(x)) / 2147483648.0f; }
void to_bool(uint32_t x, rp::Out<bool> out) { out = x != 0; }

template <class T>
void is_prefix_sum(rp::Index i, T x, rp::Span<const T> sums, rp::Out<uint32_t> ok) {
  ok = sums[i] == (i == 0 ? x : sums[i - 1] + x);
}
void is_next_true(rp::Index i, rp::Span<const uint32_t> indices, rp::Span<const bool> mask,
                  rp::Out<uint32_t> ok) {
  ok = indices[i] < mask.size() && mask[indices[i]] && (i == 0 || indices[i - 1] < indices[i]);
}
template <class Key>
void is_key_at(Key sorted, uint32_t at, rp::Span<const Key> keys, rp::Out<uint32_t> ok) {
  ok = at < keys.size() && sorted == keys[at];
}
template <class Key>
void is_stably_sorted(rp::Index i, rp::Span<const uint32_t> order, rp::Span<const Key> keys,
                      rp::Out<uint32_t> ok) {
  const uint32_t a = order[i == 0 ? 0 : i - 1], b = order[i];
  ok = a < keys.size() && b < keys.size() &&
       (i == 0 || keys[a] < keys[b] || (keys[a] == keys[b] && a < b));
}
void starts_its_bucket(rp::Index bucket, uint32_t offset, rp::Span<const uint32_t> order,
                       rp::Span<const uint32_t> keys, rp::Out<uint32_t> ok) {
  ok = offset <= order.size() && (offset == 0 || keys[order[offset - 1]] < bucket) &&
       (offset == order.size() || keys[order[offset]] >= bucket);
}
)";

constexpr double kOfCub = 0.9;
constexpr double kOfCubSort = 0.8;

class Primitives {
 public:
  Primitives(Harness& harness, int64_t width)
      : harness_(harness), stream_(harness.stream), width_(width) {}

  template <class T>
  void time_prefix_sum(const rp::Buffer& x, const std::string& type) {
    const rp::Kernel test = kernel("is_prefix_sum<" + type + ">");
    const auto is_right = [&](const Buffers& out) {
      return harness_.holds(test, {x, out[0]}, width_);
    };
    const auto body = [&] { return Buffers{stream_.prefix_reduce(RP_ADD, x)}; };
    const Timing ours = time_replay_of(harness_, x, body, is_right);

    const rp::Buffer sums = stream_.create(x.type(), width_);
    const auto cub = [in = address(x), out = address(sums)](CubCall& call) {
      cub_prefix_sum<T>(call, in, out);
    };
    row(std::string("Prefix sum ") + rp_type_name(x.type()), ours, time_cub(cub, {sums}, is_right));
  }

  // Half of the mask is true.
  void time_compress() {
    const rp::Buffer bits = harness_.random(width_, 1);
    const rp::Buffer mask = stream_.launch(kernel("to_bool"), {bits})[0];
    const int64_t trues = stream_.read<uint32_t>(stream_.reduce(RP_ADD, bits))[0];
    const auto are_right = [&](const rp::Buffer& indices, int64_t count) {
      return count == trues && harness_.holds(kernel("is_next_true"), {indices, mask}, count);
    };
    const Timing ours = time_replay_of(
        harness_, mask, [&] { return Buffers{stream_.compress(mask)}; },
        [&](const Buffers& out) { return are_right(out[0], stream_.width(out[0]).read()); });

    const rp::Buffer indices = stream_.create(RP_U32, width_);
    const rp::Buffer count = stream_.create(RP_U32, 1);
    const auto cub = [in = address(mask), out = address(indices), total = address(count)](
                         CubCall& call) { cub_compress(call, in, out, total); };
    row("Compress", ours, time_cub(cub, {indices, count}, [&](const Buffers&) {
          return are_right(indices, stream_.read<uint32_t>(count)[0]);
        }));
  }

  // CUB is not asked for the offsets.
  void time_mkperm(int bits) {
    const int64_t buckets = int64_t{1} << bits;
    const rp::Buffer keys = harness_.random(width_, bits);
    const auto is_sorted = [&](const Buffers& out) {
      return harness_.holds(kernel("is_stably_sorted<uint32_t>"), {out[0], keys}, width_);
    };
    const auto body = [&] {
      const rp::Permutation permutation = stream_.mkperm(keys, buckets);
      return Buffers{permutation.indices, permutation.offsets};
    };
    const Timing ours = time_replay_of(harness_, keys, body, [&](const Buffers& out) {
      return is_sorted(out) &&
             harness_.holds(kernel("starts_its_bucket"), {out[1], out[0], keys}, buckets + 1);
    });
    row("mkperm, " + width_name(buckets) + " buckets", ours,
        time_cub_pairs<uint32_t>(keys, bits, is_sorted));
  }

  // The sorted keys are checked through a permutation, which the other row checks.
  template <class Key>
  void time_sorts(const rp::Buffer& keys, const std::string& type) {
    const std::string name = rp_type_name(keys.type());
    const auto is_sorted = [&](const Buffers& out) {
      return harness_.holds(kernel("is_stably_sorted<" + type + ">"), {out[0], keys}, width_);
    };
    const Timing indices =
        time_replay_of(harness_, keys, [&] { return Buffers{stream_.argsort(keys)}; }, is_sorted);
    row("Argsort " + name, indices, time_cub_pairs<Key>(keys, 32, is_sorted), kOfCubSort);

    const rp::Buffer order = stream_.argsort(keys);
    const auto is_in_order = [&](const Buffers& out) {
      return harness_.holds(kernel("is_key_at<" + type + ">"), {out[0], order, keys}, width_);
    };
    const Timing ours =
        time_replay_of(harness_, keys, [&] { return Buffers{stream_.sort(keys)}; }, is_in_order);
    const rp::Buffer sorted = stream_.create(keys.type(), width_);
    const auto cub = [in = address(keys), out = address(sorted)](CubCall& call) {
      cub_sort_keys<Key>(call, in, out);
    };
    row("Sort " + name, ours, time_cub(cub, {sorted}, is_in_order), kOfCubSort);
  }

  void time_sorts() {
    time_sorts<uint32_t>(harness_.random(width_), "uint32_t");
    time_sorts<float>(stream_.launch(kernel("to_real"), {harness_.random(width_)})[0], "float");
  }

 private:
  rp::Kernel kernel(const std::string& name) const {
    return {harness_.device, kPrimitiveKernels, name};
  }
  CUdeviceptr address(const rp::Buffer& buffer) { return harness_.address(buffer); }

  // The faster of calling CUB and launching a graph of that call.
  Baseline time_cub(const std::function<void(CubCall&)>& cub, const Buffers& outputs,
                    const std::function<bool(const Buffers&)>& is_right) {
    if (!harness_.options.cub) return {};
    CubCall call{harness_.native, static_cast<int>(width_)};
    cub(call);
    const rp::Buffer temp = stream_.create(RP_U8, static_cast<int64_t>(call.temp_bytes) + 1);
    call.temp = reinterpret_cast<void*>(address(temp));
    const auto time = [&](const std::function<void(int)>& issue) {
      for (const rp::Buffer& output : outputs) harness_.poison(output);
      const double seconds = harness_.time(width_, issue);
      return Timing{seconds, is_right(outputs)};
    };
    const Timing called = time([&](int) { cub(call); });
    const Graph graph(harness_.native, [&] { cub(call); });
    const Timing launched = time([&](int) { graph.launch(); });
    const bool both_are_right = called.is_right && launched.is_right;
    if (called.seconds <= launched.seconds) return {"CUB", {called.seconds, both_are_right}};
    return {"CUB in a graph", {launched.seconds, both_are_right}};
  }

  // CUB is given its indices ready-made.
  template <class Key>
  Baseline time_cub_pairs(const rp::Buffer& keys, int bits,
                          const std::function<bool(const Buffers&)>& is_sorted) {
    const rp::Buffer indices = stream_.launch(kernel("iota"), {}, width_)[0];
    const rp::Buffer order = stream_.create(RP_U32, width_);
    const rp::Buffer sorted_keys = stream_.create(keys.type(), width_);
    const auto cub = [bits, keys_in = address(keys), keys_out = address(sorted_keys),
                      in = address(indices), out = address(order)](CubCall& call) {
      cub_sort_pairs<Key>(call, keys_in, keys_out, in, out, bits);
    };
    return time_cub(cub, {order}, is_sorted);
  }

  void row(const std::string& name, Timing ours, const Baseline& cub, double target = kOfCub) {
    harness_.row(name + ", " + width_name(width_), ours, cub, target);
  }

  Harness& harness_;
  rp::Stream& stream_;
  const int64_t width_;
};

}  // namespace

void time_prefix_sums(Harness& harness) {
  for (const int64_t width : harness.options.widths) {
    Primitives(harness, width).time_prefix_sum<uint32_t>(harness.random(width), "uint32_t");
  }
  for (const int64_t width : harness.options.widths) {
    Primitives(harness, width).time_prefix_sum<float>(harness.random_floats(width), "float");
  }
}

void time_compress(Harness& harness) {
  for (const int64_t width : harness.options.widths) Primitives(harness, width).time_compress();
}

void time_mkperm(Harness& harness) {
  for (const int bits : {1, 8, 16}) {
    for (const int64_t width : harness.options.widths) Primitives(harness, width).time_mkperm(bits);
  }
}

void time_sorts(Harness& harness) {
  for (const int64_t width : harness.options.widths) Primitives(harness, width).time_sorts();
}

}  // namespace gpu_bench
