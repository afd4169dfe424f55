#include "backends/cuda/module.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace reprise::cuda {
namespace {

// A driver refuses PTX from a later minor release of the toolkit for its version line alone. With
// the version that every supported driver knows, it refuses only what it really lacks.
std::string with_oldest_version(std::string ptx) {
  constexpr const char* kDigits = "0123456789";
  const size_t begin = ptx.find_first_of(kDigits, ptx.find(".version"));
  if (begin == ptx.npos) return ptx;
  const size_t end = ptx.find_first_not_of(absl::StrCat(kDigits, "."), begin);
  return ptx.replace(begin, end - begin, "9.0");
}

template <class T>
std::string packed_list(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

template <class T>
std::vector<T> unpacked_list(const std::string& bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

}  // namespace

// Each part follows its length.
std::string Image::pack() const {
  std::string binary;
  const auto append = [&](const std::string& part) {
    const uint64_t size = part.size();
    binary.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(part);
  };
  for (const std::string* part : {&entry, &cubin, &ptx}) append(*part);
  if (!parameter_bytes) return binary;
  append(packed_list(*parameter_bytes));
  append(packed_list(findings));
  std::ranges::for_each(constants, append);
  return binary;
}

Image Image::unpack(const std::string& binary) {
  std::string_view rest = binary;
  const auto take = [&] {
    uint64_t size = 0;
    if (rest.size() >= sizeof(size)) std::memcpy(&size, rest.data(), sizeof(size));
    if (rest.size() < sizeof(size) || size > rest.size() - sizeof(size)) {
      fail(RP_ERROR_FORMAT, "a compiled CUDA kernel is cut short");
    }
    std::string part(rest.substr(sizeof(size), size));
    rest.remove_prefix(sizeof(size) + size);
    return part;
  };
  Image image{take(), take(), take()};
  if (rest.empty()) return image;
  image.parameter_bytes = unpacked_list<uint32_t>(take());
  image.findings = unpacked_list<Finding>(take());
  while (!rest.empty()) image.constants.push_back(take());
  return image;
}

Module::Module(const PrimaryContext& context, const Image& image) : module_(context) {
  std::array<char, 4096> log{};
  const auto load = [&](const std::string& code) {
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
    return attempt(driver().cuModuleLoadDataEx, module_.out(), code.c_str(), 2, options, values);
  };
  CUresult result = image.cubin.empty() ? CUDA_ERROR_NO_BINARY_FOR_GPU : load(image.cubin);
  // Drivers differ in what they say to a cubin for another GPU.
  const bool is_unfit = result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
                        result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_INVALID_SOURCE;
  if (is_unfit && !image.ptx.empty()) {
    result = load(image.ptx);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) result = load(with_oldest_version(image.ptx));
  }
  switch (result) {
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      fail(RP_ERROR_COMPILE, "the driver refuses the code: ", error_text(result),
           log[0] != '\0' ? "\n" : "", log.data());
    default: check(result, "cuModuleLoadDataEx");
  }
}

CUfunction Module::find(const char* name) const {
  CUfunction function = nullptr;
  const CUresult result = attempt(driver().cuModuleGetFunction, &function, module_.get(), name);
  if (result == CUDA_ERROR_NOT_FOUND)
    fail(RP_ERROR_COMPILE, "the code has no kernel \"", name, "\"");
  check(result, "cuModuleGetFunction");
  return function;
}

std::pair<CUdeviceptr, size_t> Module::find_variable(const char* name) const {
  CUdeviceptr address = 0;
  size_t bytes = 0;
  RP_CUDA(cuModuleGetGlobal, &address, &bytes, module_.get(), name);
  return {address, bytes};
}

}  // namespace reprise::cuda
