// What a library gets from a process that runs PyTorch, besides PyTorch's stable ABI.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opyard::torch_stable {

// One of NVIDIA's. Most wheels need some, although their CPU kernels run without.
struct CudaLibrary {
  // Null if the needed library is none of them.
  static const CudaLibrary* named(std::string_view needed);

  bool is_runtime() const { return stem == "libcudart"; }
  bool defines(std::string_view symbol) const;

  std::string_view stem;
  std::string_view symbol_prefix;
};

// The CUDA libraries that libtorch would bring for a library that needs these, and which it may
// therefore use without naming them.
std::vector<std::string> implied_cuda_libraries(const std::vector<std::string>& needed);

// For a function of a CUDA library that is absent. It fails as CUDA does without a driver.
void* absent_cuda_function(std::string_view name);

// Null unless the import must not, or cannot, be bound to a function of the process.
void* substitute_for(const char* import);

}  // namespace opyard::torch_stable
