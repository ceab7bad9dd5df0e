// Fake tensors: meta tensors that report another device, and whose storage holds their mode.
#pragma once

#include <opyard/abstract.h>

#include <opyard/cxx/tensor.hpp>

namespace opyard::core {

// `spec.fake_mode` is not read.
Tensor new_fake_tensor(const oy_tensor_spec& spec, oy_fake_mode* mode);

// A fake tensor without elements, over a new storage that is as large as that of `like`.
Tensor new_fake_storage(const oy_tensor* like, oy_device device, oy_fake_mode* mode);

// These two are for a tensor that is fake, or a spec that has OY_TENSOR_SYMBOLIC.
Tensor view_with_symbols(const oy_tensor* base, const oy_tensor_spec& spec);
void resize_fake_tensor(oy_tensor* tensor, const oy_tensor_spec& spec);

// Throws if the spec has a symbol or a mode. `action` is as in "cannot wrap memory".
void require_real(const oy_tensor_spec& spec, const char* action);

}  // namespace opyard::core
