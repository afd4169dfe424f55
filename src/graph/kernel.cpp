#include "graph/kernel.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "graph/axes.h"
#include "graph/error.h"
#include "graph/limits.h"

namespace reprise {
namespace {

// An identifier, perhaps qualified, perhaps with plain template arguments.
bool is_function_name(const std::string& name) {
  if (name.empty() || !(absl::ascii_isalpha(name[0]) || name[0] == '_')) return false;
  int depth = 0;
  for (const char c : name) {
    const bool separator = c == ',' || c == ' ';
    if (c == '<') {
      ++depth;
    } else if (c == '>') {
      if (--depth < 0) return false;
    } else if (separator ? depth == 0 : !(absl::ascii_isalnum(c) || c == '_' || c == ':')) {
      return false;
    }
  }
  return depth == 0;
}

// Macros, pragmas and C linkage reach past the namespace that a source is compiled in.
bool reaches_outside(const std::string& text) {
  const std::string rest = absl::StrReplaceAll(text, {{"#pragma unroll", ""}});
  return std::ranges::any_of(std::array{"#", "%:", "_Pragma", "extern", "__COUNTER__"},
                             [&](const char* word) { return absl::StrContains(rest, word); });
}

// Part of a kernel's identity, so that a false claim never finds the true kernel's code.
std::string text_of(const Signature& signature) {
  std::string text = signature.raises ? "raises" : "";
  if (signature.divides) text += " divides";
  if (signature.prints) text += " prints";
  for (const auto& [kind, type, other_spelling, struct_bytes, rank] : signature.params) {
    absl::StrAppend(&text, " ", static_cast<int>(kind), name_of(type), other_spelling ? "'" : ":",
                    struct_bytes);
    if (rank > 0) absl::StrAppend(&text, "x", rank);
  }
  return text + " " + encode_layouts(signature.layouts);
}

void check_layouts(const Signature& signature) {
  if (signature.layouts.empty()) return;
  check_references(signature.layouts);
  size_t place = 0;
  for (const Param& param : signature.params) {
    if (!param.has_layout()) continue;
    if (place == signature.layouts.size() || signature.layouts[place].bytes != param.struct_bytes) {
      fail(RP_ERROR_ARGUMENT, "a struct has no layout of its size");
    }
    ++place;
  }
}

std::vector<Kernel::Element> elements_of(const Kernel& kernel) {
  const Layouts& layouts = kernel.signature().layouts;
  std::vector<Kernel::Element> elements;
  uint32_t place = 0;
  for (const Param& param : kernel.arguments()) {
    Kernel::Element& element = elements.emplace_back(Kernel::Element{{param.type}});
    if (!param.has_layout()) continue;
    if (param.kind == ParamKind::kValue) fail(RP_ERROR_ARGUMENT, "a number cannot have a layout");
    element.layout = place++;
    try {
      if (layouts.empty()) fail(RP_ERROR_TYPE, "its file gives no layout");
      element.item = item_of(layouts, element.layout);
    } catch (const Error& error) {
      element.why_no_item = error.what();
      if (param.kind == ParamKind::kStruct) continue;
      fail(RP_ERROR_COMPILE, kernel.argument_title(elements.size() - 1),
           " has elements that no buffer can hold: ", error.what());
    }
  }
  return elements;
}

}  // namespace

std::string Signature::name_of(size_t param) const {
  // A title names an input of a direct call, so it has to fit that limit too.
  if (param >= names.size() || names[param].size() > limits::kNameBytes / 2) return "";
  return std::ranges::count(names, names[param]) == 1 ? names[param] : "";
}

std::string Signature::title_of(size_t param) const {
  const std::string name = name_of(param);
  return "parameter " + (name.empty() ? std::to_string(param) : name);
}

KernelSource::KernelSource(std::string text, std::string name, bool fast_math, bool unchecked)
    : text(std::move(text)), name(std::move(name)), fast_math(fast_math), unchecked(unchecked) {
  if (this->text.size() > limits::kSourceBytes) {
    fail(RP_ERROR_LIMIT, "a kernel's source has at most ", limits::kSourceBytes, " bytes");
  }
  limits::check_name(this->name);
  if (!is_function_name(this->name)) {
    fail(RP_ERROR_ARGUMENT, "\"", this->name, "\" is not the name of a function");
  }
  // Editors add a byte order mark, which compilers accept only at the start of a file.
  if (this->text.starts_with("\xEF\xBB\xBF")) this->text.erase(0, 3);
}

Kernel::Kernel(KernelSource source, Signature signature)
    : source_(std::move(source)),
      signature_(std::move(signature)),
      text_digest_(digest_of({source_.text})),
      needs_own_unit_(reaches_outside(source_.text)) {
  digest_ = digest_of({source_.text, source_.name, source_.fast_math ? "fast" : "",
                       source_.unchecked ? "unchecked" : "", text_of(signature_)});
  limits::check_param_count(signature_.params.size());
  check_layouts(signature_);
  for (const Param& param : signature_.params) {
    const bool is_index = param.kind == ParamKind::kIndex;
    if (param.rank > (param.is_span() ? kMaxRank
                      : is_index      ? 3
                                      : 0) ||
        (is_index && param.rank == 1)) {
      fail(RP_ERROR_ARGUMENT, "a parameter cannot have rank ", int{param.rank});
    }
    if (!is_index) arguments_.push_back(param);
  }
  for (size_t i = 0; i < signature_.params.size(); ++i) {
    if (signature_.params[i].kind == ParamKind::kIndex) continue;
    argument_names_.push_back(signature_.name_of(i));
    argument_titles_.push_back(signature_.title_of(i));
  }
  elements_ = elements_of(*this);
}

bool Kernel::can_fault() const {
  return signature_.raises || signature_.prints || checks_divisions() ||
         (!source_.unchecked && std::ranges::any_of(arguments_, &Param::is_span));
}

void KernelBase::keep(std::shared_ptr<const void> code) const {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(code_, code) == code_.end()) code_.push_back(std::move(code));
}

}  // namespace reprise
