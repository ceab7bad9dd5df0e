// A library's boxed function as one of opyard's kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <opyard/cxx/kernel.hpp>
#include <string_view>

#include "torch_stable/abi/registration.hpp"
#include "torch_stable/calls/scope.hpp"
#include "torch_stable/linking/loaded_library.hpp"

namespace opyard::torch_stable {

class Kernel {
 public:
  Kernel(std::shared_ptr<Session> session, const LoadedLibrary& library, std::string_view key,
         BoxedFunction function);

  uint32_t flags() const { return flags_; }  // OY_KERNEL_*

  oy_error* operator()(const Call& call, oy_value* results) const;

 private:
  std::shared_ptr<Session> session_;
  BoxedFunction function_;
  KernelFacts facts_;
  bool is_for_cuda_;
  uint32_t flags_ = 0;
};

}  // namespace opyard::torch_stable
