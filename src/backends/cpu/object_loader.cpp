#include "backends/cpu/object_loader.h"

#include <dlfcn.h>
#include <elf.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "backends/library_paths.h"
#include "graph/error.h"

namespace reprise::cpu {
namespace {

#if defined(__x86_64__) && defined(__LP64__)
constexpr bool kHostIsX86 = true;
#else
constexpr bool kHostIsX86 = false;
#endif

constexpr uint64_t kPageBytes = 4096;
// All of the image is then within reach of a 32-bit displacement.
constexpr uint64_t kMaxImageBytes = 1 << 30;
constexpr uint64_t kNotLoaded = UINT64_MAX;

// Each symbol has one, since a library may be out of reach. It serves as both GOT and PLT entry.
struct Link {
  uint64_t address;
  // jmp *address(%rip), then int3.
  uint8_t jump[8] = {0xff, 0x25, 0xf2, 0xff, 0xff, 0xff, 0xcc, 0xcc};
};

// Thrown and caught within this file.
struct NotPlain {};

void require(bool condition) {
  if (!condition) throw NotPlain();
}

uint64_t aligned(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) & ~(alignment - 1);
}

void* find_in(void* library, const char* name) {
  return library != nullptr ? dlsym(library, name) : nullptr;
}

// Each library is opened when it is first needed. The program's own symbols play no part.
void* find_external(const std::string& name) {
  if (name.starts_with("Sleef_")) {
    static void* const sleef =
        dlopen(own_library_or("libreprise_sleef.so", "libsleef.so.3").c_str(), RTLD_LAZY);
    return find_in(sleef, name.c_str());
  }
  static void* const math_and_c = dlopen(LIBM_SO, RTLD_LAZY);
  if (void* found = find_in(math_and_c, name.c_str())) return found;
  static void* const runtime = dlopen(LIBGCC_S_SO, RTLD_LAZY);
  return find_in(runtime, name.c_str());
}

// Code, constants and links, which end up read-only, then the pages of whatever is writable.
struct Image final : Module {
  explicit Image(uint64_t bytes)
      : bytes(bytes),
        memory(static_cast<char*>(
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (memory == MAP_FAILED) fail(RP_ERROR_OUT_OF_MEMORY, "cannot map a kernel's code");
  }
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image() override { munmap(memory, bytes); }

  void* symbol(const char* name) const override {
    for (const auto& [exported, address] : exports) {
      if (exported == name) return address;
    }
    fail(RP_ERROR_COMPILE, "cannot link the kernel: it does not define ", name);
  }

  const uint64_t bytes;
  char* const memory;
  std::vector<std::pair<std::string, void*>> exports;
};

class Loader {
 public:
  explicit Loader(std::string_view object) : object_(object) {
    const auto header = table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))[0];
    require(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
            header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_type == ET_REL &&
            header.e_machine == EM_X86_64);
    sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    const auto symbols = std::ranges::find(sections_, SHT_SYMTAB, &Elf64_Shdr::sh_type);
    require(symbols != sections_.end() && symbols->sh_link < sections_.size());
    symbols_ = table<Elf64_Sym>(symbols->sh_offset, symbols->sh_size);
    names_ = bytes(sections_[symbols->sh_link].sh_offset, sections_[symbols->sh_link].sh_size);
    offsets_.resize(sections_.size(), kNotLoaded);
  }

  std::unique_ptr<Module> load(const Callbacks& callbacks) {
    const uint64_t links = aligned(place_sections(0, /*writable=*/false), sizeof(Link));
    const uint64_t fixed_bytes = aligned(links + symbols_.size() * sizeof(Link), kPageBytes);
    image_ = std::make_unique<Image>(place_sections(fixed_bytes, /*writable=*/true));
    links_ = reinterpret_cast<Link*>(image_->memory + links);

    for (size_t i = 0; i < sections_.size(); ++i) {
      const Elf64_Shdr& section = sections_[i];
      if (!is_loaded(i) || section.sh_type == SHT_NOBITS) continue;
      std::ranges::copy(bytes(section.sh_offset, section.sh_size), image_->memory + offsets_[i]);
    }
    for (size_t i = 0; i < symbols_.size(); ++i) {
      links_[i] = {reinterpret_cast<uint64_t>(resolve(symbols_[i], callbacks))};
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || !is_loaded(section.sh_info)) continue;
      for (const Elf64_Rela& entry : table<Elf64_Rela>(section.sh_offset, section.sh_size)) {
        relocate(entry, section.sh_info);
      }
    }
    require(mprotect(image_->memory, fixed_bytes, PROT_READ | PROT_EXEC) == 0);
    return std::move(image_);
  }

 private:
  std::string_view bytes(uint64_t offset, uint64_t size) const {
    require(offset <= object_.size() && size <= object_.size() - offset);
    return object_.substr(offset, size);
  }

  // A copy, because the object need not be aligned.
  template <class T>
  std::vector<T> table(uint64_t offset, uint64_t size) const {
    const std::string_view source = bytes(offset, size - size % sizeof(T));
    std::vector<T> entries(size / sizeof(T));
    std::ranges::copy(source, reinterpret_cast<char*>(entries.data()));
    return entries;
  }

  bool is_loaded(size_t section) const {
    return section < offsets_.size() && offsets_[section] != kNotLoaded;
  }

  // Returns where they end. Nothing unwinds through a kernel, so its tables for that are left out.
  uint64_t place_sections(uint64_t end, bool writable) {
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Elf64_Shdr& section = sections_[i];
      if ((section.sh_flags & SHF_ALLOC) == 0 || section.sh_type == SHT_X86_64_UNWIND ||
          ((section.sh_flags & SHF_WRITE) != 0) != writable) {
        continue;
      }
      const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
      require((section.sh_type == SHT_PROGBITS || section.sh_type == SHT_NOBITS) &&
              (section.sh_flags & SHF_TLS) == 0 && std::has_single_bit(alignment) &&
              alignment <= kPageBytes && section.sh_size <= kMaxImageBytes);
      offsets_[i] = aligned(end, alignment);
      end = offsets_[i] + section.sh_size;
      require(end <= kMaxImageBytes);
    }
    return end;
  }

  // Null for a symbol that has no address here, which no relocation may then use.
  void* resolve(const Elf64_Sym& symbol, const Callbacks& callbacks) {
    require(symbol.st_name < names_.size() && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC);
    const std::string_view rest = names_.substr(symbol.st_name);
    const std::string name(rest.substr(0, rest.find('\0')));
    if (symbol.st_shndx == SHN_UNDEF && !name.empty()) {
      const auto* own = std::ranges::find(callbacks, name, &Callback::symbol);
      return own != callbacks.end() ? own->function : find_external(name);
    }
    if (!is_loaded(symbol.st_shndx)) return nullptr;
    require(symbol.st_value <= sections_[symbol.st_shndx].sh_size);
    void* address = image_->memory + offsets_[symbol.st_shndx] + symbol.st_value;
    if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL) image_->exports.emplace_back(name, address);
    return address;
  }

  // As the x86-64 psABI defines them.
  void relocate(const Elf64_Rela& entry, size_t section) {
    const size_t symbol = ELF64_R_SYM(entry.r_info);
    const uint32_t type = ELF64_R_TYPE(entry.r_info);
    const uint64_t size = type == R_X86_64_64 ? 8 : 4;
    const uint64_t room = sections_[section].sh_size;
    require(symbol < symbols_.size() && links_[symbol].address != 0 && size <= room &&
            entry.r_offset <= room - size);
    char* place = image_->memory + offsets_[section] + entry.r_offset;

    uint64_t target = links_[symbol].address;
    switch (type) {
      case R_X86_64_64:
      case R_X86_64_PC32: break;
      case R_X86_64_PLT32:
        if (symbols_[symbol].st_shndx == SHN_UNDEF) {
          target = reinterpret_cast<uint64_t>(links_[symbol].jump);
        }
        break;
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX: target = reinterpret_cast<uint64_t>(&links_[symbol]); break;
      default: throw NotPlain();
    }
    const auto value = static_cast<int64_t>(target + entry.r_addend -
                                            (size == 8 ? 0 : reinterpret_cast<uint64_t>(place)));
    require(size == 8 || value == static_cast<int32_t>(value));
    std::memcpy(place, &value, size);
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
  // For each section, its place in the image.
  std::vector<uint64_t> offsets_;
  std::unique_ptr<Image> image_;
  Link* links_ = nullptr;
};

}  // namespace

std::unique_ptr<Module> load_plain_object(std::string_view object, const Callbacks& callbacks) {
  try {
    return kHostIsX86 ? Loader(object).load(callbacks) : nullptr;
  } catch (const NotPlain&) {
    return nullptr;
  }
}

}  // namespace reprise::cpu
