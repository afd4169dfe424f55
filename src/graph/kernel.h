// A kernel as plain data: its source and the signature that a compiler derived from it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "graph/digest.h"
#include "graph/item.h"
#include "graph/layout.h"
#include "graph/type.h"

namespace reprise {

// In the order of rp_param_kind, and of the descriptor in the kernel prelude.
enum class ParamKind : uint8_t { kValue, kInOut, kOut, kSpan, kMutableSpan, kStruct, kIndex };

struct Param {
  ParamKind kind;
  Type type;
  // Spelt `char` or `long long`, which C++ keeps apart from the fixed-width type of that size.
  bool other_spelling = false;
  uint32_t struct_bytes = 0;
  // Of an rp::View, which is a span with axes, and of rp::Index2 and rp::Index3. Otherwise 0.
  uint8_t rank = 0;
  bool is_span() const { return kind == ParamKind::kSpan || kind == ParamKind::kMutableSpan; }
  bool has_layout() const { return kind == ParamKind::kStruct || struct_bytes != 0; }
  friend bool operator==(const Param&, const Param&) = default;
};

struct Signature {
  std::vector<Param> params;
  // It uses rp::Ref, rp::Stack or assert, which report faults outside its parameters.
  bool raises = false;
  // It came from a file, and no compiler has compared it with the source.
  bool claimed = false;
  // An integer division in it may fail. A compiler may be able to rule that out where another
  // cannot.
  bool divides = false;
  // Empty if it has no structs, or came from a file of version 1.
  Layouts layouts;
  bool prints = false;
  // Of the parameters. One that is empty or missing, as all are in a file of version 1, is unknown.
  std::vector<std::string> names;

  // Empty unless it is known, and is no other parameter's too.
  std::string name_of(size_t param) const;
  // "parameter x", or with its place among all of them "parameter 2". Every message says this.
  std::string title_of(size_t param) const;

  size_t struct_count() const { return std::ranges::count_if(params, &Param::has_layout); }
};

// Validated: `name` is safe to write into generated source.
struct KernelSource {
  KernelSource(std::string text, std::string name, bool fast_math, bool unchecked);

  std::string text;
  std::string name;
  bool fast_math;
  bool unchecked;
};

// What Reprise's own kernels and foreign ones have in common.
class KernelBase {
 public:
  // The parameters that take an argument.
  const std::vector<Param>& arguments() const { return arguments_; }
  // As Signature's name_of() and title_of().
  const std::string& argument_name(size_t arg) const { return argument_names_[arg]; }
  const std::string& argument_title(size_t arg) const { return argument_titles_[arg]; }
  const Digest& digest() const { return digest_; }

  // Keeps compiled code loaded for as long as this kernel lives. Thread-safe.
  void keep(std::shared_ptr<const void> code) const;

 protected:
  std::vector<Param> arguments_;
  std::vector<std::string> argument_names_;
  std::vector<std::string> argument_titles_;
  Digest digest_{};

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const void>> code_;
};

class Kernel : public KernelBase {
 public:
  // What an argument's elements are to the compiler and to a buffer.
  struct Element {
    Item item;
    // Its place in the layouts, if the parameter has one.
    uint32_t layout = 0;
    // Empty unless only an aggregate can fill it.
    std::string why_no_item;
  };

  Kernel(KernelSource source, Signature signature);

  const std::string& name() const { return source_.name; }
  const KernelSource& source() const { return source_; }
  const Signature& signature() const { return signature_; }
  const Digest& text_digest() const { return text_digest_; }
  const Element& element(size_t arg) const { return elements_[arg]; }

  bool uses_index() const { return arguments_.size() != signature_.params.size(); }
  bool checks_divisions() const { return signature_.divides && !source_.unchecked; }
  bool lacks_layouts() const { return signature_.layouts.empty() && signature_.struct_count() > 0; }
  // One that prints counts too, as it must likewise run once, whatever reads its results.
  bool can_fault() const;
  // Whether its text could change the meaning of other text in the same translation unit.
  bool needs_own_unit() const { return needs_own_unit_; }

 private:
  KernelSource source_;
  Signature signature_;
  std::vector<Element> elements_;
  Digest text_digest_;
  bool needs_own_unit_;
};

}  // namespace reprise
