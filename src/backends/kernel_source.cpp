#include "backends/kernel_source.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/strings/substitute.h>

#include "graph/error.h"
#include "graph/hash_map.h"

namespace reprise {

// include/reprise/kernel/*.h, embedded by the build.
extern const char* const kKernelPrelude;

namespace {

using absl::StrAppend;
using absl::SubstituteAndAppend;

// What a kernel's own source lies between.
constexpr std::string_view kBeforeText = "using namespace rp_math;\n";
constexpr std::string_view kAfterText = "\n\n#line 1 \"<generated>\"\n}\n";

// Elements know of no blocks. NVRTC would take the word, and Clang would not know it.
constexpr std::string_view kForbidShared = R"(#undef __shared__
#define __shared__ static_assert(false, "a kernel of one element has no __shared__ memory; " \
                                        "rp.CudaKernel and rp_kernel_create_cuda take CUDA C++");
)";
constexpr std::string_view kAllowShared = R"(#undef __shared__
#define __shared__ __attribute__((shared))
)";

bool may_name(const std::string& text, const char* function) {
  // The preprocessor can put a name together from pieces.
  return absl::StrContains(text, function) ||
         std::ranges::any_of(std::array{"##", "\\\n", "\\\r", "\\ ", "\\\t"},
                             [&](const char* glue) { return absl::StrContains(text, glue); });
}

// Looks for whole words such as vec and mat3f, as "vector" and "material" are common.
bool may_name_vectors(const std::string* text) {
  const auto is_letter = [&](size_t at) {
    return at < text->size() && (absl::ascii_isalnum((*text)[at]) || (*text)[at] == '_');
  };
  for (const char* stem : {"vec", "mat"}) {
    for (size_t at = text->find(stem); at != std::string::npos; at = text->find(stem, at + 1)) {
      const bool has_size = absl::ascii_isdigit((*text)[at + 3]) && is_letter(at + 4);
      if (!is_letter(at - 1) && !is_letter(at + (has_size ? 5 : 3))) return true;
    }
  }
  return may_name(*text, "##");
}

std::string prelude_for(std::vector<const std::string*> texts) {
  std::string out = std::ranges::any_of(texts, may_name_vectors) ? "#define RP_VECTORS\n" : "";
  const auto is_named = [&](const char* name) {
    return std::ranges::any_of(texts, [&](const auto* text) { return may_name(*text, name); });
  };
  for (const char* name : {"assert", "numeric_limits", "printf", "Random", "swap"}) {
    if (is_named(name)) StrAppend(&out, "#define RP_NAMES_", name, "\n");
  }
  const std::string used_by_random = "cos log";
  if (is_named("Random")) texts.push_back(&used_by_random);
  const auto define = [&](const char* start, std::initializer_list<const char*> functions) {
    StrAppend(&out, "#define ", start);
    for (const char* function : functions) {
      if (is_named(function)) StrAppend(&out, " X(", function, ")");
    }
    out += '\n';
  };
  define("RP_UNARY_LIBRARY_MATH(X)",
         {"sin",   "cos",   "tan",   "asin", "acos", "atan",   "sinh",  "cosh", "tanh",
          "asinh", "acosh", "atanh", "exp",  "exp2", "exp10",  "expm1", "log",  "log2",
          "log10", "log1p", "cbrt",  "erf",  "erfc", "tgamma", "lgamma"});
  define("RP_BINARY_LIBRARY_MATH(X)", {"pow", "atan2", "hypot", "fmod"});
  define("RP_UNARY_EXACT_MATH(X) X(sqrt) X(fabs)", {"floor", "ceil", "trunc", "round", "rint"});
  return out + kKernelPrelude;
}

// The math functions come in through a nested namespace, so that they overload with the source's
// own functions and yet a kernel may share a name with one. The blank line ends a final comment or
// line continuation.
void append_user_source(const KernelSource& source, size_t number, std::string& out) {
  const bool may_share = may_name(source.text, "__shared__");
  if (may_share) out += kForbidShared;
  StrAppend(&out, "#line 1 \"", source.name, "\"\nnamespace rp_source", number,
            " { namespace rp_math { RP_USING_MATH } ", kBeforeText.data(), "#line 1 \"",
            source.name, "\"\n", source.text, kAfterText.data());
  if (may_share) out += kAllowShared;
}

// Keeps a source's macros out of the code that a back end appends. Until then they stay, since a
// kernel's template arguments may use them.
void append_undefs(const std::string& text, std::string& out) {
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const auto consume = [&](const char* word) {
      line = absl::StripLeadingAsciiWhitespace(line);
      return absl::ConsumePrefix(&line, word);
    };
    if (!consume("#") || !consume("define")) continue;
    // These may be a platform's own, under a condition that is false.
    if (consume("_") || consume("RP_")) continue;
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    const std::string name(line.begin(), std::ranges::find_if_not(line, is_letter));
    if (!name.empty() && absl::ascii_isalpha(name[0])) StrAppend(&out, "#undef ", name, "\n");
  }
}

const char* declared_type(const Param& param) {
  if (!param.other_spelling) return variable_type(param.type);
  if (size_of(param.type) == 1) return "char";
  return param.type == Type::kI64 ? "long long" : "unsigned long long";
}

bool may_write_by_bad_index(const Kernel& kernel) {
  return kernel.signature().raises ||
         (!kernel.source().unchecked &&
          std::ranges::count(kernel.arguments(), ParamKind::kMutableSpan, &Param::kind) > 0);
}

// Arguments are copied in and out, so that they never alias each other. Variables have reserved
// names, because the source's macros apply.
void append_call(const Pipeline& pipeline, const Stage& stage, size_t source_number,
                 uint32_t& fault_code, std::string& out) {
  const KernelSource& source = stage.kernel->source();
  std::vector<std::string> arguments;
  std::string before;
  std::string after;
  size_t next = 0;
  if (may_write_by_bad_index(*stage.kernel)) before = "rp::detail::forget_bad_writes(); ";
  for (const Param& param : stage.kernel->signature().params) {
    if (param.kind == ParamKind::kIndex) {
      arguments.emplace_back(param.rank > 0 ? "rp_at" : "rp::Index(rp_i)");
      continue;
    }
    const size_t arg = next++;
    const uint32_t port = stage.ports[arg];
    const bool is_item = !pipeline.ports[port].item().is_number();
    // The arguments so far are as many as the parameters before this one.
    const std::string type =
        is_item ? absl::Substitute("decltype(rp::detail::held_by<$0>(&rp_source$1::$2))",
                                   arguments.size(), source_number, source.name)
                : declared_type(param);
    const std::string value =
        absl::Substitute(is_item ? "rp::detail::bit_cast<$0>(rp_p$1)" : "($0)rp_p$1", type, port);
    if (pipeline.ports[port].mode == Port::Mode::kStruct) {
      arguments.push_back(absl::Substitute("rp::detail::Packed{rp_p$0}", port));
    } else if (param.kind == ParamKind::kValue || param.kind == ParamKind::kStruct) {
      arguments.push_back(value);
    } else if (param.is_span()) {
      arguments.push_back(absl::Substitute(
          param.rank > 0 ? "rp::View<$0$1, $5>(rp_p$2, rp_n$2, rp_axes$2, $3, rp_fault, $4u)"
                         : "rp::Span<$0$1>(rp_p$2, rp_n$2, $3, rp_fault, $4u)",
          param.kind == ParamKind::kSpan ? "const " : "", type, port, !source.unchecked, fault_code,
          int{param.rank}));
      fault_code += std::max<uint32_t>(param.rank, 1);
    } else {
      const bool is_out = param.kind == ParamKind::kOut;
      const std::string held = variable_type(pipeline.ports[port]);
      const std::string zero =
          is_item ? absl::Substitute("rp::detail::bit_cast<$0>($1())", type, held) : "{}";
      SubstituteAndAppend(&before, "$0 rp_a$1 = $2; ", type, arg, is_out ? zero : value);
      arguments.push_back(absl::Substitute(is_out ? "rp::Out<$0>(rp_a$1)" : "rp_a$1", type, arg));
      SubstituteAndAppend(
          &after, is_item ? " rp_p$0 = rp::detail::bit_cast<$2>(rp_a$1);" : " rp_p$0 = rp_a$1;",
          port, arg, held);
      if (is_item && pipeline.stages.size() > 1)
        SubstituteAndAppend(&after, " rp::detail::forget_words(rp_p$0);", port);
    }
  }
  if (stage.kernel->checks_divisions()) {
    before += "rp::detail::division_flag() = 0; ";
    SubstituteAndAppend(
        &after, " rp::detail::lower_if(rp::detail::division_flag(), rp_fault, $0u);", fault_code++);
  }
  StrAppend(&out, "  { ", before, "rp_source", source_number, "::", source.name, "(",
            absl::StrJoin(arguments, ", "), ");", after, " }\n");
}

// `mistake` is as in the prelude's signature.h.
[[noreturn]] void refuse_signature(uint32_t mistake, const std::string& param) {
  constexpr const char* kOfFunction[] = {
      "the name must not be overloaded, and a template needs its arguments, as in scale<float>",
      "a kernel returns void; give it an rp::Out parameter", "a kernel has at most 128 parameters"};
  constexpr const char* kOfParam[] = {
      "is a pointer; take a whole buffer as rp::Span<T>, or one element as T, T& or rp::Out<T>",
      "is a reference to an rp::Out, rp::Span, rp::View or rp::Index; drop the &",
      ("has a type that cannot be passed; a buffer holds bool, integers, rp::half, "
       "rp::bfloat16, float or double, or vectors, matrices or structs of those"),
      "is a struct, so it must be plain data of at most 1 MiB, aligned to at most 16 bytes",
      "has structs, which must be plain data of at most 1024 bytes, aligned to at most 16"};
  size_t index = mistake - 1;
  if (index < std::size(kOfFunction)) fail(RP_ERROR_COMPILE, kOfFunction[index]);
  index -= std::size(kOfFunction);
  if (index >= std::size(kOfParam))
    fail(RP_ERROR_COMPILE, "the source hides the kernel's signature");
  fail(RP_ERROR_COMPILE, param, " ", kOfParam[index]);
}

}  // namespace

const char* variable_type(Type type) {
  constexpr const char* kNames[kTypeCount] = {
      "bool",    "int8_t",   "uint8_t",  "int16_t", "uint16_t", "int32_t",     "uint32_t",
      "int64_t", "uint64_t", "rp::half", "float",   "double",   "rp::bfloat16"};
  return kNames[static_cast<int>(type)];
}

const char* memory_type(Type type) { return variable_type(type == Type::kBool ? Type::kU8 : type); }

std::string variable_type(const Port& port) {
  return port.item().is_number() ? variable_type(port.type) : memory_type(port);
}

std::string memory_type(const Port& port) {
  if (port.item().is_number()) return memory_type(port.type);
  const int64_t alignment = alignment_of(port.type);
  const Type record_word = alignment == 1 ? Type::kU8 : alignment == 2 ? Type::kU16 : Type::kU32;
  const Type word = is_record(port.type) ? record_word : port.type;
  return absl::Substitute("rp::detail::Item<$0, $1, $2>", memory_type(word),
                          port.item().bytes() / size_of(word), alignment);
}

std::string signature_source(const KernelSource& source) {
  const std::string first_word = source.name.substr(0, source.name.find_first_of(":< "));
  if (!may_name(source.text, first_word.c_str())) {
    fail(RP_ERROR_COMPILE, "the source has no function named ", source.name);
  }
  std::string out = prelude_for({&source.text});
  append_user_source(source, 0, out);
  SubstituteAndAppend(&out, R"(template <class rp_tag>
constexpr auto rp_kernel(rp_tag rp_t) -> decltype(rp::detail::one_function(rp_t, &rp_source0::$0)) {
  return rp::detail::one_function(rp_t, &rp_source0::$0);
}
constexpr rp::detail::NoFunction rp_kernel(long) { return {}; }
extern "C" {
extern RP_GLOBAL const rp::detail::Descriptor rp_signature;
RP_GLOBAL const rp::detail::Descriptor rp_signature = rp::detail::describe(rp_kernel(0));
RP_ENTRY void rp_probe(void** rp_args) { rp::detail::probe(rp_kernel(0), rp_args); }
}
)",
                      source.name);
  return out;
}

Signature parse_signature(std::span<const uint32_t> words, Signature signature) {
  for (const uint32_t word : words) {
    if (word == 0) break;
    if ((word & 7) == 0) refuse_signature(word >> 8, signature.title_of(signature.params.size()));
    Param& param = signature.params.emplace_back(Param{static_cast<ParamKind>((word & 7) - 1),
                                                       static_cast<Type>(word >> 3 & 15),
                                                       (word >> 7 & 1) != 0});
    if (param.kind == ParamKind::kStruct) {
      param.struct_bytes = word >> 8;
    } else {
      param.rank = static_cast<uint8_t>(word >> 8);
      param.struct_bytes = word >> 16;
    }
  }
  return signature;
}

std::vector<uint32_t> signature_words(const Signature& signature) {
  std::vector<uint32_t> words;
  words.reserve(signature.params.size());
  for (const Param& param : signature.params) {
    words.push_back((static_cast<uint32_t>(param.kind) + 1) |
                    static_cast<uint32_t>(param.type) << 3 | (param.other_spelling ? 1U << 7 : 0) |
                    param.rank << 8 |
                    param.struct_bytes << (param.kind == ParamKind::kStruct ? 8 : 16));
  }
  return words;
}

std::vector<std::string_view> kernel_texts(std::string_view generated) {
  std::vector<std::string_view> texts;
  for (size_t at = 0; (at = generated.find(kBeforeText, at)) != generated.npos;) {
    at += kBeforeText.size();
    texts.push_back(generated.substr(at, generated.find(kAfterText, at) - at));
    at += texts.back().size();
  }
  return texts;
}

bool is_passed(const Port& port) {
  if (port.mode == Port::Mode::kElement) return port.load || port.store || port.feeds_reduction;
  return port.mode != Port::Mode::kLiteral;
}

std::string element_arguments(const Pipeline& pipeline) {
  std::string out = pipeline.takes_point() ? ", at" : "";
  for (size_t k = 0; k < pipeline.ports.size(); ++k) {
    if (is_passed(pipeline.ports[k])) StrAppend(&out, ", p", k);
    if (pipeline.ports[k].mode == Port::Mode::kSpan) StrAppend(&out, ", n", k);
    if (pipeline.ports[k].rank > 0) StrAppend(&out, ", axes", k);
  }
  return out;
}

std::string view_axes(const Pipeline& pipeline, size_t port,
                      absl::FunctionRef<std::string(uint32_t, bool)> cell) {
  std::vector<std::string> extents;
  std::vector<std::string> strides;
  for (uint32_t k = 0; k < pipeline.ports[port].rank; ++k) {
    extents.push_back(cell(pipeline.first_axis(port) + k, true));
    strides.push_back(cell(pipeline.first_axis(port) + k, false));
  }
  return absl::Substitute("  const rp::detail::Axes<$0> axes$1{{$2}, {$3}};\n", extents.size(),
                          port, absl::StrJoin(extents, ", "), absl::StrJoin(strides, ", "));
}

std::string element_source(const Pipeline& pipeline) {
  std::vector<const std::string*> texts;
  std::string out;
  std::string body;
  std::string parameters;
  if (pipeline.takes_point())
    SubstituteAndAppend(&parameters, ", rp::Index$0 rp_at", int{pipeline.rank});
  for (size_t k = 0; k < pipeline.ports.size(); ++k) {
    const Port& port = pipeline.ports[k];
    const std::string type = variable_type(port);
    switch (port.mode) {
      case Port::Mode::kValue: SubstituteAndAppend(&parameters, ", $0 rp_p$1", type, k); break;
      case Port::Mode::kSpan:
        SubstituteAndAppend(&parameters, ", void* rp_p$0, int64_t rp_n$0", k);
        if (port.rank == 0) break;
        SubstituteAndAppend(&parameters, ", const rp::detail::Axes<$0>& rp_axes$1", int{port.rank},
                            k);
        break;
      case Port::Mode::kStruct: SubstituteAndAppend(&parameters, ", void* rp_p$0", k); break;
      case Port::Mode::kLiteral:
        SubstituteAndAppend(&body, "  const $0 rp_p$1 = rp::detail::from_bits<$0>($2u);\n", type, k,
                            static_cast<uint64_t>(port.literal));
        break;
      case Port::Mode::kElement:
        if (is_passed(port)) {
          SubstituteAndAppend(&parameters, ", $0& rp_p$1", type, k);
        } else {
          SubstituteAndAppend(&body, "  $0 rp_p$1{};\n", type, k);
        }
    }
  }

  HashMap<Digest, size_t> source_numbers;
  uint32_t fault_code = pipeline.raises() ? kRaisedCount : 0;
  for (const Stage& stage : pipeline.stages) {
    const auto [entry, is_new] =
        source_numbers.try_emplace(stage.kernel->text_digest(), source_numbers.size());
    if (is_new) {
      texts.push_back(&stage.kernel->source().text);
      append_user_source(stage.kernel->source(), entry->second, out);
    }
    append_call(pipeline, stage, entry->second, fault_code, body);
  }
  StrAppend(&out, "RP_INLINE void rp_element(int64_t rp_i, rp::detail::Fault& rp_fault", parameters,
            ") {\n", body, "}\n");
  for (const std::string* text : texts) append_undefs(*text, out);
  return prelude_for(texts) + out;
}

}  // namespace reprise
