#include "backends/code_cache.h"

#include <atomic>
#include <cstring>
#include <mutex>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "backends/compile_errors.h"
#include "backends/cuda_inputs.h"
#include "backends/foreign_code.h"
#include "backends/kernel_source.h"
#include "graph/hash_map.h"

namespace reprise {
namespace {

// The numbers rise when such an entry changes its form, or is checked for more.
constexpr const char* kSignatureOptions = "signature 2";
constexpr const char* kForeignOptions = "foreign 3";
constexpr const char* kCudaOptions = "cuda 1";

// The device, the pipeline, the reduction it feeds, and the host that stands in for the device's.
using LoadKey = std::tuple<const Device*, Digest, int, std::string>;

// Lives as long as its code is in use or being made.
struct Entry : LoadedCode {
  explicit Entry(LoadKey key) : key(std::move(key)) {}
  ~Entry();

  const LoadKey key;
  std::mutex loading;
};

struct Registry {
  std::mutex mutex;
  HashMap<LoadKey, std::weak_ptr<Entry>> entries;
  std::atomic<uint64_t> compiles{0};
  std::atomic<uint64_t> loaded{0};
  std::atomic<CodeObserver> observer{nullptr};
};

// Never destroyed: kernels may be released by static destructors.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

Entry::~Entry() {
  if (code != nullptr) --registry().loaded;
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().entries.find(key);
  if (found != registry().entries.end() && found->second.expired()) registry().entries.erase(found);
}

std::shared_ptr<Entry> entry_for(const LoadKey& key) {
  const std::lock_guard lock(registry().mutex);
  std::weak_ptr<Entry>& known = registry().entries[key];
  std::shared_ptr<Entry> entry = known.lock();
  if (entry == nullptr) known = entry = std::make_shared<Entry>(key);
  return entry;
}

std::string name_of(const Pipeline& pipeline, const Step& step) {
  std::vector<std::string> names;
  names.reserve(pipeline.stages.size() + 1);
  for (const Stage& stage : pipeline.stages) names.push_back(stage.kernel->source().name);
  if (std::holds_alternative<Reduce>(step.op)) names.emplace_back(Reduce::kName);
  return join_names(names);
}

std::shared_ptr<const Binary> noted(const CacheAnswer& answer, CodeHistory& history) {
  history.target = answer.binary->target;
  history.key = hex_of(answer.binary->key);
  history.cache = answer.result;
  return answer.binary;
}

// A file's code, as one compiler may use it.
class StoredCode {
 public:
  // Only a replay takes code for another host.
  StoredCode(Compiler& compiler, const StoredBinaries& stored, bool is_to_run)
      : compiler_(compiler), stored_(stored) {
    if (!is_to_run || stored.empty() || from_host(compiler.host()) != nullptr) return;
    stand_in_ =
        compiler.stand_in([&](const std::string& host) { return from_host(host) != nullptr; });
  }

  const std::string& stand_in() const { return stand_in_; }

  // Null if the file lacks it. Code that was saved on a host like this one is found without asking
  // the compiler for its target.
  std::shared_ptr<const Binary> find(std::string_view source, std::string_view options,
                                     CodeHistory& history) const {
    if (stored_.empty()) return nullptr;
    history.generated = now_ns();
    const auto for_target = [&](const std::string& target) {
      return stored_.find(CacheRequest{source, options, target, compiler_.version()}.key());
    };
    const Binary* alike = from_host(stand_in_.empty() ? compiler_.host() : stand_in_);
    auto found = alike != nullptr ? for_target(alike->target) : stored_.end();
    if (found == stored_.end()) found = for_target(compiler_.target());
    return found != stored_.end() ? noted({found->second, RP_CACHE_HIT_RECORDING}, history)
                                  : nullptr;
  }

 private:
  const Binary* from_host(const std::string& host) const {
    const auto found = std::ranges::find_if(
        stored_, [&](const auto& entry) { return entry.second->host == host; });
    return !host.empty() && found != stored_.end() ? found->second.get() : nullptr;
  }

  Compiler& compiler_;
  const StoredBinaries& stored_;
  std::string stand_in_;
};

std::shared_ptr<const Binary> obtain(Compiler& compiler, std::string_view source,
                                     std::string_view options,
                                     absl::FunctionRef<std::string()> compile,
                                     CodeHistory& history) {
  const CacheRequest request{source, options, compiler.target(), compiler.version()};
  history.generated = now_ns();
  const auto timed_compile = [&] {
    ++registry().compiles;
    history.compile_begin = now_ns();
    std::string bytes = compile();
    history.compile_end = now_ns();
    return bytes;
  };
  return noted(find_or_compile(request, timed_compile), history);
}

std::shared_ptr<const Binary> obtain(Compiler& compiler, const Pipeline& pipeline, const Step& step,
                                     const StoredCode& stored, CodeHistory& history) {
  history = {name_of(pipeline, step)};
  const std::string source = compiler.generate(pipeline, step);
  const char* options = pipeline.fast_math() ? "fast" : "";
  if (auto binary = stored.find(source, options, history)) return binary;
  for (const Stage& stage : pipeline.stages) {
    if (stage.kernel->signature().claimed) check_claim(compiler, *stage.kernel);
  }
  return obtain(
      compiler, source, options, [&] { return compiler.compile(source, pipeline.fast_math()); },
      history);
}

std::shared_ptr<const Binary> obtain(Compiler& compiler, const ForeignKernel& kernel,
                                     const StoredCode& stored, CodeHistory& history) {
  history = {kernel.name()};
  const std::string source = hex_of(kernel.digest());
  if (auto binary = stored.find(source, kForeignOptions, history)) return binary;
  return obtain(
      compiler, source, kForeignOptions, [&] { return compiler.compile_foreign(kernel.source()); },
      history);
}

std::shared_ptr<const CodeHistory> publish(CodeHistory history) {
  history.end = now_ns();
  auto shared = std::make_shared<const CodeHistory>(std::move(history));
  if (const CodeObserver observer = registry().observer) observer(shared);
  return shared;
}

std::shared_ptr<const LoadedCode> load_once(
    Device& device, const LoadKey& key,
    absl::FunctionRef<std::shared_ptr<const Binary>(CodeHistory&)> find_binary) {
  const std::shared_ptr<Entry> entry = entry_for(key);
  const std::lock_guard lock(entry->loading);
  if (entry->code == nullptr) {
    CodeHistory history;
    entry->binary = find_binary(history);
    std::shared_ptr<const Code> code = device.load(entry->binary->bytes);
    entry->history = publish(std::move(history));
    entry->code = std::move(code);
    ++registry().loaded;
  }
  return entry;
}

std::shared_ptr<const LoadedCode> load_foreign(Device& device, const ForeignKernel& kernel,
                                               const StoredBinaries& stored) {
  // Before the compiler is opened: installing a missing one would not help such a kernel.
  check_foreign_device(kernel, device.backend());
  const StoredCode code(device.compiler(), stored, true);
  auto loaded = load_once(
      device, {&device, kernel.digest(), -1, code.stand_in()},
      [&](CodeHistory& history) { return obtain(device.compiler(), kernel, code, history); });
  kernel.keep(loaded);
  return loaded;
}

// In the cache a signature is a line of layouts, one of names, its flags as bits, and the words of
// parse_signature().
std::string encode(const Signature& signature) {
  std::vector<uint32_t> words = signature_words(signature);
  words.insert(words.begin(), (signature.raises ? 1 : 0) | (signature.divides ? 2 : 0) |
                                  (signature.prints ? 4 : 0));
  return (encode_layouts(signature.layouts) + '\n' + absl::StrJoin(signature.names, ",") + '\n')
      .append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0]));
}

Signature decode(const std::string& bytes) {
  const size_t names = bytes.find('\n') + 1;
  const size_t start = bytes.find('\n', names) + 1;
  std::vector<uint32_t> words((bytes.size() - start) / sizeof(uint32_t));
  std::memcpy(words.data(), bytes.data() + start, words.size() * sizeof(words[0]));
  return parse_signature(std::span(words).subspan(1),
                         {.raises = (words[0] & 1) != 0,
                          .divides = (words[0] & 2) != 0,
                          .layouts = decode_layouts(bytes.substr(0, names)),
                          .prints = (words[0] & 4) != 0,
                          .names = absl::StrSplit(bytes.substr(names, start - 1 - names), ',')});
}

Signature derive_signature(Compiler& compiler, const std::string& text,
                           const KernelSource& source) {
  try {
    return compiler.describe(text, source);
  } catch (const Error& error) {
    if (error.status() != RP_ERROR_COMPILE) throw;
    fail(RP_ERROR_COMPILE, in_terms_of_source(error.what(), source));
  }
}

}  // namespace

std::shared_ptr<const Kernel> create_kernel(Compiler& compiler, KernelSource source) {
  CodeHistory history{.name = source.name, .signature = true};
  const std::string text = signature_source(source);
  const std::shared_ptr<const Binary> signature = obtain(
      compiler, text, kSignatureOptions,
      [&] { return encode(derive_signature(compiler, text, source)); }, history);
  publish(std::move(history));
  return std::make_shared<const Kernel>(std::move(source), decode(signature->bytes));
}

std::shared_ptr<const Kernel> check_claim(Compiler& compiler, const Kernel& kernel) {
  std::shared_ptr<const Kernel> compiled = create_kernel(compiler, kernel.source());
  const Signature& actual = compiled->signature();
  const Signature& claimed = kernel.signature();
  if (actual.params != claimed.params || (actual.raises && !claimed.raises) ||
      (actual.prints && !claimed.prints) ||
      (!kernel.lacks_layouts() &&
       !layouts_agree(actual.layouts, claimed.layouts, actual.struct_count()))) {
    fail(RP_ERROR_FORMAT, "kernel ", kernel.source().name, " was saved with a signature that its ",
         "source does not have on ", compiler.target());
  }
  return compiled;
}

std::shared_ptr<const ForeignKernel> create_foreign_kernel(Device& device, ForeignSource source) {
  auto kernel = std::make_shared<ForeignKernel>(std::move(source));
  const std::shared_ptr<const LoadedCode> loaded = load_foreign(device, *kernel, {});
  kernel->set_findings(loaded->code->findings(kernel->source().params.size()));
  return kernel;
}

std::shared_ptr<const ForeignKernel> create_cuda_kernel(Device& device, ForeignSource source,
                                                        std::vector<std::string> options) {
  CudaSource cuda{std::exchange(source.code, {}), source.name, {}, std::move(options)};
  // It refuses bad declarations before the compiler takes its time.
  const ForeignKernel declared(source);
  for (const ForeignParam& param : source.params) {
    if (param.is_constant()) cuda.constants.push_back(param.name);
  }
  Compiler& compiler = device.compiler();
  const auto compile = [&] { return compiler.compile_cuda(cuda); };
  std::string compiled;
  if (const std::optional<Digest> inputs = digest_of_inputs(cuda)) {
    CodeHistory history{.name = source.name};
    compiled = obtain(compiler, hex_of(*inputs), kCudaOptions, compile, history)->bytes;
    publish(std::move(history));
  } else {
    ++registry().compiles;
    compiled = compile();
  }
  source.symbol = compiled.substr(0, compiled.find('\n'));
  source.code = std::move(compiled.erase(0, source.symbol.size() + 1));
  return create_foreign_kernel(device, std::move(source));
}

std::shared_ptr<const Binary> binary_for(Compiler& compiler, const Program& program,
                                         const Step& step, const StoredBinaries& stored) {
  CodeHistory history;
  std::shared_ptr<const Binary> binary;
  if (const auto* foreign = std::get_if<ForeignLaunch>(&step.op)) {
    check_foreign_device(*foreign->kernel, backend_for_target(compiler.target()));
    binary = obtain(compiler, *foreign->kernel, {compiler, stored, false}, history);
  } else {
    binary = obtain(compiler, program.pipelines[step.pipeline], step, {compiler, stored, false},
                    history);
  }
  publish(std::move(history));
  return binary;
}

std::shared_ptr<const LoadedCode> load_code(Device& device, const Program& program,
                                            const Step& step, const StoredBinaries& stored) {
  if (const auto* foreign = std::get_if<ForeignLaunch>(&step.op)) {
    return load_foreign(device, *foreign->kernel, stored);
  }
  const Pipeline& pipeline = program.pipelines[step.pipeline];
  const auto* reduce = std::get_if<Reduce>(&step.op);
  const StoredCode code(device.compiler(), stored, true);
  const LoadKey key{&device, pipeline.digest(), reduce != nullptr ? reduce->reducer.code() : -1,
                    code.stand_in()};
  auto loaded = load_once(device, key, [&](CodeHistory& history) {
    return obtain(device.compiler(), pipeline, step, code, history);
  });
  if (pipeline.stages.size() == 1 && reduce == nullptr) pipeline.stages[0].kernel->keep(loaded);
  return loaded;
}

void clear_code_cache() { clear_memory_cache(); }

CodeStats code_stats() { return {registry().compiles, registry().loaded}; }

void observe_code(CodeObserver observer) { registry().observer = observer; }

}  // namespace reprise
