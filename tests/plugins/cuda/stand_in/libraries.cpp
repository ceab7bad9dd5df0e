// Takes the place of plugins/cuda/libraries.cpp. The stand-in has cuBLAS, and no cuDNN.
#include "cuda/libraries.hpp"

namespace opyard::cuda {

SharedLibrary::SharedLibrary(std::string soname)
    : soname_(std::move(soname)),
      handle_(soname_.starts_with("libcublas") ? dlopen("libcuda_stand_in.so", RTLD_NOW) : nullptr),
      reason_("the stand-in has no " + soname_) {}

}  // namespace opyard::cuda
