// Dr.Jit's side of each row, through the C API of drjit-core. Its array class only builds the
// traces; timed calls are jit_freeze_replay or a primitive, then jit_sync_thread.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>

#include <drjit-core/array.h>

#include "sides/worker.h"

namespace bench {
namespace {

constexpr JitBackend kLlvm = JitBackend::LLVM;
constexpr int kChainLength = 100;
using Float = drjit::LLVMArray<float>;
using Double = drjit::LLVMArray<double>;
using UInt = drjit::LLVMArray<uint32_t>;
using Variables = std::vector<uint32_t>;

// Gives a variable that lives as long as the process.
template <class T>
uint32_t upload(const Inputs& inputs, const std::string& name) {
  const std::vector<T> data = inputs.array<T>(name);
  return drjit::LLVMArray<T>::copy(data.data(), data.size()).release();
}

void* data_of(uint32_t variable) {
  void* data = nullptr;
  jit_var_dec_ref(jit_var_data(variable, &data));
  return data;
}

void finish(std::string* result, const void* data, size_t bytes) {
  jit_sync_thread();
  if (result != nullptr) result->append(static_cast<const char*>(data), bytes);
}

// Records `trace` on the first set, and replays that for every set. It skips jit_freeze_dry_run,
// which these programs do not need.
std::vector<Call> replays(const std::vector<Inputs>& sets,
                          const std::function<Variables(const Inputs&)>& bind, const auto& trace) {
  const Variables first = bind(sets[0]);
  jit_freeze_start(kLlvm, first.data(), first.size());
  const uint32_t traced = trace(first).eval().release();
  Recording* recording = jit_freeze_stop(kLlvm, &traced, 1);
  jit_var_dec_ref(traced);
  return each([&](const Inputs& inputs) -> Call {
    return [recording, variables = bind(inputs)](std::string* result) {
      uint32_t output = 0;
      jit_freeze_replay(recording, variables.data(), &output);
      jit_sync_thread();
      if (result != nullptr) {
        finish(result, data_of(output), jit_var_size(output) * jit_type_size(jit_var_type(output)));
      }
      jit_var_dec_ref(output);
    };
  })(sets);
}

Case chain(int length, bool launch_each) {
  return [=](const std::vector<Inputs>& sets) {
    const auto bind = [](const Inputs& inputs) { return Variables{upload<float>(inputs, "x")}; };
    return replays(sets, bind, [&](const Variables& in) {
      Float x = Float::borrow(in[0]);
      for (int i = 0; i < length; ++i) {
        x = fmadd(x, 0.999F, 0.001F);
        if (launch_each) x.eval();
      }
      return x;
    });
  };
}

std::vector<Call> stencil(const std::vector<Inputs>& sets) {
  const auto bind = [](const Inputs& inputs) {
    const uint32_t x = upload<float>(inputs, "x");
    return Variables{x, drjit::opaque<UInt>(jit_var_size(x) - 1).release()};
  };
  return replays(sets, bind, [](const Variables& in) {
    Float x = Float::borrow(in[0]);
    for (int i = 0; i < kChainLength; ++i) {
      x = (x + gather(x, min(UInt::counter(x.size()) + 1U, UInt::borrow(in[1])))) * 0.5F;
      x.eval();
    }
    return x;
  });
}

// An input in Dr.Jit's memory, and room for as many 32-bit results.
struct Arrays {
  explicit Arrays(uint32_t variable)
      : size(jit_var_size(variable)),
        in(data_of(variable)),
        out(static_cast<uint32_t*>(jit_malloc(kLlvm, size * sizeof(uint32_t)))) {}
  uint32_t size;
  void* in;
  uint32_t* out;
};

template <class T>
Call prefix_sum(const Inputs& inputs) {
  return [a = Arrays(upload<T>(inputs, "x"))](std::string* result) {
    jit_block_prefix_reduce(kLlvm, drjit::LLVMArray<T>::Type, ReduceOp::Add, a.size, a.size, 0, 0,
                            a.in, a.out);
    finish(result, a.out, a.size * sizeof(T));
  };
}

Call sum(const Inputs& inputs) {
  return [a = Arrays(upload<float>(inputs, "x"))](std::string* result) {
    jit_block_reduce(kLlvm, VarType::Float32, ReduceOp::Add, a.size, a.size, a.in, a.out);
    finish(result, a.out, sizeof(float));
  };
}

Call compress(const Inputs& inputs) {
  return [a = Arrays(upload<uint8_t>(inputs, "mask"))](std::string* result) {
    const uint32_t count = jit_compress(kLlvm, static_cast<uint8_t*>(a.in), a.size, a.out);
    finish(result, a.out, count * sizeof(uint32_t));
  };
}

Call mkperm(const Inputs& inputs) {
  const auto buckets = inputs.scalar<uint32_t>("buckets");
  return [buckets, a = Arrays(upload<uint32_t>(inputs, "keys")),
          offsets = std::vector<uint32_t>(buckets * 4 + 1)](std::string* result) mutable {
    jit_block_mkperm(kLlvm, static_cast<uint32_t*>(a.in), a.size, a.size, buckets, a.out,
                     offsets.data());
    finish(result, a.out, a.size * sizeof(uint32_t));
  };
}

Float uniform(const UInt& seed, size_t count) {
  UInt x = UInt::counter(count) + seed * 0x9e3779b9U;
  x = (x ^ (x >> 16U)) * 0x7feb352dU;
  x = (x ^ (x >> 15U)) * 0x846ca68bU;
  return Float((x ^ (x >> 16U)) >> 8U) * 0x1p-24F;
}

// Unrolled for at most `most` entries, which is faster than a symbolic loop.
UInt search(const Float& sums, UInt first, UInt count, size_t most, const Float& level) {
  for (int step = std::bit_width(most - 1); step > 0; --step) {
    const UInt half = count >> 1U;
    const UInt middle = first + half;
    first = select(gather(sums, first + max(half, UInt(1U)) - 1U) <= level, middle, first);
    count -= half;
  }
  return first;
}

// The sample count and the number of columns are compiled in; the number of entries is an input.
Case sample(bool table) {
  return [table](const std::vector<Inputs>& sets) {
    const auto count = sets[0].scalar<uint32_t>("count");
    const uint32_t columns = table ? sets[0].scalar<uint32_t>("columns") : 1;
    size_t most_rows = 0;
    for (const Inputs& inputs : sets) {
      most_rows = std::max(most_rows, inputs.array<float>("weights").size() / columns);
    }
    const auto bind = [&](const Inputs& inputs) {
      const uint32_t weights = upload<float>(inputs, "weights");
      return Variables{weights, upload<uint32_t>(inputs, "seed"),
                       drjit::opaque<UInt>(jit_var_size(weights) / columns).release()};
    };
    return replays(sets, bind, [&](const Variables& in) {
      Float weights = Float::borrow(in[0]);
      const UInt seed = UInt::borrow(in[1]);
      const UInt rows = UInt::borrow(in[2]);
      const auto last_of = [&](const UInt& row) { return row * columns + (columns - 1); };
      Float within;
      if (table) {
        within = block_prefix_sum(weights, columns, false);
        weights = gather(within, last_of(UInt::counter(weights.size() / columns)));
      }
      const Float sums = block_prefix_sum(weights, weights.size(), false);
      const Float cdf = (sums / gather(sums, rows - 1U)).eval();
      UInt row = search(cdf, 0U, rows, most_rows, uniform(seed, count));
      if (!table) return row;
      return search(within, row * columns, columns, columns,
                    uniform(~seed, count) * gather(within, last_of(row)));
    });
  };
}

// Dr.Jit can run an element for each face or for each value, and can merge the launches of an
// exchange that have one width.
Case resample(bool per_face, bool merge) {
  static constexpr uint32_t kNodes = 10;
  static constexpr int kBatches = 16;
  const auto bind = [](const Inputs& inputs) {
    Variables variables = {upload<double>(inputs, "field")};
    for (int i = 0; i < kBatches; ++i) {
      for (const char* name : {"from", "to", "pick"}) {
        variables.push_back(upload<uint32_t>(inputs, name + std::to_string(i)));
      }
    }
    return variables;
  };
  const auto trace = [=](const Variables& in) {
    Double field = Double::borrow(in[0]);
    Double opposite = drjit::zeros<Double>(field.size());
    const auto move = [&](const UInt& from, const UInt& to, const UInt& pick, const UInt& node) {
      const Double value = gather(field, from * kNodes + gather(pick, node));
      opposite = Double::steal(
          jit_var_scatter(opposite.index(), value.index(), (to * kNodes + node).index(),
                          Double::Mask(true).index(), ReduceOp::Identity, ReduceMode::Permute));
    };
    for (int exchange = 0; exchange < 16; ++exchange) {
      for (int i = 0; i < kBatches; ++i) {
        const UInt from = UInt::borrow(in[3 * i + 1]);
        const UInt to = UInt::borrow(in[3 * i + 2]);
        const UInt pick = UInt::borrow(in[3 * i + 3]);
        if (per_face) {
          for (uint32_t node = 0; node < kNodes; ++node) move(from, to, pick, node);
        } else {
          const UInt value = UInt::counter(from.size() * kNodes);
          move(gather(from, value / kNodes), gather(to, value / kNodes), pick, value % kNodes);
        }
        if (!merge) jit_eval();
      }
      field = (opposite * 0.125 + field * 0.875).eval();
    }
    return field;
  };
  return [=](const std::vector<Inputs>& sets) { return replays(sets, bind, trace); };
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  jit_set_log_level_stderr(LogLevel::Warn);
  jit_init(1U << uint32_t(kLlvm));
  if (jit_has_backend(kLlvm) == 0) {
    std::cerr << "Dr.Jit found no LLVM: set DRJIT_LIBLLVM_PATH\n";
    return 1;
  }
  // The harness sets it for all sides, and only to x86-64-v3.
  if (const char* level = std::getenv("REPRISE_CPU")) jit_llvm_set_target(level, "+avx2,+fma", 8);
  const int status = serve(argc, argv,
                           {{"single", chain(1, false)},
                            {"chain", chain(kChainLength, false)},
                            {"chain_launches", chain(kChainLength, true)},
                            {"stencil", stencil},
                            {"prefix_u32", each(prefix_sum<uint32_t>)},
                            {"prefix_f32", each(prefix_sum<float>)},
                            {"sum", each(sum)},
                            {"compress", each(compress)},
                            {"mkperm", each(mkperm)},
                            {"sample_list", sample(false)},
                            {"sample_table", sample(true)},
                            {"resample_by_face", resample(true, false)},
                            {"resample_by_value", resample(false, false)},
                            {"resample_by_face_merged", resample(true, true)},
                            {"resample_by_value_merged", resample(false, true)}},
                           [](int threads) { jit_llvm_set_thread_count(threads); });
  // Dr.Jit's own shutdown would list the inputs as leaks.
  std::quick_exit(status);
}
