// Attention as decomposed exports spell it, put together again.
#pragma once

#include <opyard/pattern.hpp>
#include <string>

namespace opyard::common::patterns {

// Defines BACKEND::bmm_attention and BACKEND::unmasked_bmm_attention, with kernels for `key` that
// call scaled_dot_product_attention.
void define_bmm_attention(const Library& library, const std::string& backend, const char* key,
                          const KernelOptions& options);

}  // namespace opyard::common::patterns
