#include "cuda/libraries.hpp"

#include <dlfcn.h>

namespace opyard::cuda {

SharedLibrary::SharedLibrary(std::string soname)
    : soname_(std::move(soname)), handle_(dlopen(soname_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  reason_ = dlerror();
  handle_ = dlopen((OPYARD_CUDA_LIBRARY_DIR "/" + soname_).c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace opyard::cuda
