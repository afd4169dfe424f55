// PTX text as lists of instructions. It is read only to learn from it, so text that is malformed is
// left for the driver to refuse.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "backends/cuda/symbols.h"
#include "graph/hash_map.h"

// All of these refer to the text.
namespace reprise::cuda::ptx {

using Word = std::string_view;

bool is_one_of(Word word, std::initializer_list<Word> choices);
std::optional<int64_t> integer_of(Word word);

// As in .f32 or .u16. `kind` is that letter, or 0 for none or another type.
struct ValueType {
  char kind = 0;
  int bytes = 0;
  bool is_integer() const { return kind == 's' || kind == 'u'; }
};

struct Operand {
  // The registers, names and numbers in it: two for [%rd1+4].
  std::vector<Word> words;
  bool is_address = false;
  Word word() const { return words.size() == 1 ? words[0] : Word(); }
};

struct Instruction {
  // For ld.global.f32: "ld", then the rest.
  Word opcode;
  std::vector<Word> suffixes;
  std::vector<Operand> operands;
  Word predicate;
  bool is_negated = false;
  bool has_label = false;

  bool has(Word suffix) const;
  // They differ only for a conversion. A pair of halves counts as one half.
  ValueType result_type() const;
  ValueType source_type() const;
  bool has_result() const;
};

struct Parameter {
  Word name;
  // None for an array of bytes.
  ValueType type;
  int64_t bytes = 0;
};

// Instructions are known by their places.
struct Function {
  // The one instruction that can have set the register which the instruction `at` reads, if that is
  // plain to see.
  std::optional<size_t> definition(Word name, size_t at) const;
  // Those that are sure to read what `at` set the register to.
  std::vector<size_t> readers(Word name, size_t at) const;

  bool is_kernel = false;
  std::vector<Parameter> parameters;
  std::vector<Instruction> body;
  HashMap<Word, size_t> labels;
  // For each register, ascending.
  HashMap<Word, std::vector<size_t>> writes;
  HashMap<Word, std::vector<size_t>> reads;
  // For each instruction, the latest one that has a label.
  std::vector<size_t> block_starts;
};

struct Module {
  std::vector<std::string> kernels() const;
  // What the kernel refers to, by itself or through the functions that it names.
  HashSet<Word> names_in(Word kernel) const;

  // The kernels and functions that it defines, by name.
  std::map<Word, Function> functions;
  std::vector<ConstantVariable> constants;
};

Module parse(std::string_view text);

}  // namespace reprise::cuda::ptx
