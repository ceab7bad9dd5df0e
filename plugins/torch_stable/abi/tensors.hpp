// What the functions that take or make tensors share.
#pragma once

#include <cstdint>
#include <opyard/cxx/tensor.hpp>
#include <string>

#include "torch_stable/calls/scope.hpp"
#include "torch_stable/calls/stack.hpp"

namespace opyard::torch_stable {

// Throws unless the handle holds a defined tensor.
const Tensor& tensor_in(TensorHandle handle);

// Throws for a negative length.
IntList ints_at(const int64_t* numbers, int64_t length);

// Calls an operator of the aten namespace for the library that this thread runs.
template <class... Args>
Tensor call_aten(const char* name, const Args&... args) {
  return Scope::with([&](Scope& scope) {
    const Operator op = scope.runtime().op(std::string("aten::") + name);
    return scope.call_back([&] { return op(args...); });
  });
}

}  // namespace opyard::torch_stable
