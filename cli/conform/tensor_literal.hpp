// Makes the tensor that a word such as `float32[6,11]:gaps:special` describes.
#pragma once

#include <optional>
#include <opyard/cxx/operator.hpp>
#include <random>
#include <string_view>

namespace opyard::cli::conform {

inline constexpr int64_t kMaxLiteralElements = int64_t{1} << 28U;

struct LiteralTensor {
  Tensor tensor;  // on cpu; its storage holds a pattern in the gaps and past the last element
  bool stays_on_cpu = false;
  bool has_given_values = false;
  double magnitude = 0;  // of its largest finite floating-point element
};

// Nothing unless the word begins with a dtype and a bracket. Throws if the rest is wrong.
// `bundled` has the aten and cpu plugins. A `:shared` tensor lies in the memory of `earlier`.
std::optional<LiteralTensor> read_tensor_literal(std::string_view word, const RuntimeRef& bundled,
                                                 std::mt19937_64& random,
                                                 int64_t max_elements = kMaxLiteralElements,
                                                 const Tensor& earlier = {});

}  // namespace opyard::cli::conform
