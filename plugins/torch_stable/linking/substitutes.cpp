#include "torch_stable/linking/substitutes.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <ios>
#include <string>

#include "common/fail.hpp"
#include "torch_stable/abi/functions.hpp"

namespace opyard::torch_stable {
namespace {

constexpr auto kCudaLibraries = std::to_array<CudaLibrary>({{"libcudart", "cuda"},
                                                            {"libcuda.", "cu"},
                                                            {"libcublas", "cublas"},
                                                            {"libcudnn", "cudnn"},
                                                            {"libcufft", "cufft"},
                                                            {"libcurand", "curand"},
                                                            {"libcusolver", "cusolver"},
                                                            {"libcusparse", "cusparse"},
                                                            {"libnccl", "nccl"},
                                                            {"libnvidia-ml", "nvml"},
                                                            {"libnvjpeg", "nvjpeg"},
                                                            {"libnvrtc", "nvrtc"},
                                                            {"libnvToolsExt", "nvtx"}});

constexpr int kInsufficientDriver = 35;
constexpr const char* kCudaIsAbsent = "CUDA's libraries are not installed";

int cuda_failure() { return kInsufficientDriver; }

const char* cuda_error_text() { return kCudaIsAbsent; }

int cuda_driver_error_text(int /*status*/, const char** text) {
  *text = kCudaIsAbsent;
  return 0;
}

// nvcc's constructors keep what this gives, and only pass it back.
void** cuda_registration() {
  static void* module = nullptr;
  return &module;
}

// Such as Py_IncRef or _PyObject_New, but not PyramidLevels.
bool is_pythons(std::string_view name) {
  if (name.starts_with('_')) name.remove_prefix(1);
  return name.starts_with("Py") && name.size() > 2 &&
         std::islower(static_cast<unsigned char>(name[2])) == 0;
}

// Many libraries are also Python modules, if only so that `import` loads them.
[[noreturn]] void absent_python_function() {
  common::fail(OY_NOT_IMPLEMENTED, "it calls Python's C API, and this process runs no Python.");
}

// std::string::_M_replace_cold, which GCC 13 added to libstdc++. The manylinux wheels take it from
// libtorch, so that they run on older systems. `text` lies within the string.
constexpr std::string_view kReplaceOverlapping =
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE15_M_replace_coldEPcmPKcmm";

void replace_overlapping(void* /*string*/, char* place, size_t old_length, const char* text,
                         size_t new_length, size_t tail_length) {
  const std::string saved(text, new_length);
  std::memmove(place + new_length, place + old_length, tail_length);
  std::ranges::copy(saved, place);
}

// With GCC 13, <iostream> refers to this only to keep an older libstdc++ from serving it. Such a
// one sets up std::cout and its like only when an ios_base::Init is made.
constexpr std::string_view kStreamsMarker = "_ZSt21ios_base_library_initv";

// The stable headers look for functions of later versions in the whole process.
void* dlsym_for_library(void* handle, const char* name) {
  if (handle != RTLD_DEFAULT) return dlsym(handle, name);
  if (void* function = find_function(name)) return function;
  if (is_function_name(name)) return nullptr;
  if (void* global = dlsym(RTLD_DEFAULT, name)) return global;
  // The default scope includes the caller's own libraries, and dlsym takes the plugin for that.
  Dl_info caller{};
  if (dladdr(__builtin_return_address(0), &caller) == 0) return nullptr;
  void* library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  dlclose(library);
  return dlsym(library, name);
}

}  // namespace

const CudaLibrary* CudaLibrary::named(std::string_view needed) {
  const auto* found = std::ranges::find_if(
      kCudaLibraries, [&](const CudaLibrary& each) { return needed.starts_with(each.stem); });
  return found != kCudaLibraries.end() ? found : nullptr;
}

bool CudaLibrary::defines(std::string_view symbol) const {
  if (symbol.starts_with("__")) symbol.remove_prefix(2);
  return symbol.starts_with(symbol_prefix) && symbol.size() > symbol_prefix.size() &&
         std::isupper(static_cast<unsigned char>(symbol[symbol_prefix.size()])) != 0;
}

std::vector<std::string> implied_cuda_libraries(const std::vector<std::string>& needed) {
  const auto runtime = std::ranges::find_if(
      needed, [](const std::string& name) { return name.starts_with("libcudart."); });
  if (runtime == needed.end() || std::ranges::count(needed, "libtorch_cuda.so") == 0) return {};
  const std::string major = runtime->substr(runtime->rfind('.') + 1);
  // These are their names in CUDA 12 and 13. cuBLAS brings cuBLASLt.
  std::vector<std::string> implied = {"libcublas.so." + major,
                                      "libnvrtc.so." + major,
                                      major == "12" ? "libcufft.so.11" : "libcufft.so.12",
                                      "libcudnn.so.9",
                                      "libcurand.so.10",
                                      "libcusparse.so.12",
                                      "libnccl.so.2"};
  for (const std::string& name : needed) {
    std::erase_if(implied, [&](const std::string& each) {
      return CudaLibrary::named(each) == CudaLibrary::named(name);
    });
  }
  return implied;
}

void* absent_cuda_function(std::string_view name) {
  if (name.starts_with("__cudaRegister")) return reinterpret_cast<void*>(cuda_registration);
  if (name.starts_with("cuGetError")) return reinterpret_cast<void*>(cuda_driver_error_text);
  const bool gives_text = name.ends_with("ErrorString") || name.ends_with("ErrorName") ||
                          name.ends_with("StatusString") || name.ends_with("StatusName");
  return gives_text ? reinterpret_cast<void*>(cuda_error_text)
                    : reinterpret_cast<void*>(cuda_failure);
}

void* substitute_for(const char* import) {
  const std::string_view name = import;
  if (name == "dlsym") return reinterpret_cast<void*>(dlsym_for_library);
  if (name == kReplaceOverlapping) return reinterpret_cast<void*>(replace_overlapping);
  if (name == kStreamsMarker) {
    static const std::ios_base::Init streams;
    return reinterpret_cast<void*>(+[] {});
  }
  if (is_pythons(name) && dlsym(RTLD_DEFAULT, import) == nullptr) {
    return reinterpret_cast<void*>(absent_python_function);
  }
  return nullptr;
}

}  // namespace opyard::torch_stable
