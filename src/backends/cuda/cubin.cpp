#include "backends/cuda/cubin.h"

#include <elf.h>

#include <string_view>
#include <utility>

#include "graph/error.h"

namespace reprise::cuda {
namespace {

// In a symbol's st_other.
constexpr unsigned kKernelFlag = 0x10;
// The bank that holds a program's own constants.
constexpr std::string_view kConstantSection = ".nv.constant3";

std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t count) {
  if (offset > bytes.size() || count > bytes.size() - offset) {
    fail(RP_ERROR_COMPILE, "the cubin is cut short");
  }
  return bytes.substr(offset, count);
}

template <class Record>
Record record_at(std::string_view bytes, uint64_t offset) {
  Record record;
  part_of(bytes, offset, sizeof(record)).copy(reinterpret_cast<char*>(&record), sizeof(record));
  return record;
}

class CubinReader {
 public:
  explicit CubinReader(std::string_view code)
      : code_(code), header_(record_at<Elf64_Ehdr>(code, 0)) {}

  Symbols read() const {
    if (header_.e_machine != EM_CUDA) fail(RP_ERROR_COMPILE, "the ELF file is not a cubin");
    part_of(code_, header_.e_phoff, uint64_t{header_.e_phnum} * header_.e_phentsize);
    Symbols cubin;
    bool has_symbols = false;
    for (uint64_t i = 0; i < header_.e_shnum; ++i) {
      const Elf64_Shdr each = section(i);
      // The vendor's own kinds of section may describe memory that is not in the file.
      if (each.sh_type != SHT_NOBITS && each.sh_type < SHT_LOPROC) contents(each);
      if (each.sh_type == SHT_SYMTAB && !std::exchange(has_symbols, true)) add_symbols(each, cubin);
    }
    return cubin;
  }

 private:
  Elf64_Shdr section(uint64_t index) const {
    return record_at<Elf64_Shdr>(code_, header_.e_shoff + index * header_.e_shentsize);
  }
  std::string_view contents(const Elf64_Shdr& of) const {
    return part_of(code_, of.sh_offset, of.sh_size);
  }
  std::string_view text_at(uint64_t table, uint64_t offset) const {
    const std::string_view all = contents(section(table));
    const std::string_view rest = part_of(all, offset, all.size() - offset);
    return rest.substr(0, rest.find('\0'));
  }

  void add_symbols(const Elf64_Shdr& table, Symbols& cubin) const {
    for (uint64_t at = 0; at + sizeof(Elf64_Sym) <= table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(contents(table), at);
      if (symbol.st_size == 0 || symbol.st_shndx >= header_.e_shnum) continue;
      const std::string_view name = text_at(table.sh_link, symbol.st_name);
      const Elf64_Shdr home = section(symbol.st_shndx);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kKernelFlag) != 0) {
        cubin.kernels.emplace_back(name);
      } else if (text_at(header_.e_shstrndx, home.sh_name) == kConstantSection) {
        const std::string_view value = part_of(contents(home), symbol.st_value, symbol.st_size);
        cubin.constants.push_back({std::string(name), static_cast<uint32_t>(value.size()),
                                   value.find_first_not_of('\0') != value.npos});
      }
    }
  }

  const std::string_view code_;
  const Elf64_Ehdr header_;
};

}  // namespace

Symbols read_cubin(const std::string& code) { return CubinReader(code).read(); }

}  // namespace reprise::cuda
