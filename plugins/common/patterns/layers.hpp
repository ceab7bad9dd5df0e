// The patterns of linear layers and convolutions, each with each of its endings, as plain exports
// spell them and as decomposed ones do. A backend says what takes their place.
#pragma once

#include <functional>
#include <optional>
#include <opyard/pattern.hpp>
#include <string>

#include "common/output.hpp"
#include "common/patterns/activation.hpp"

namespace opyard::common::patterns {

struct Replacement {
  std::string packing;  // lines that run once, at load; if there are any, weights must be constants
  std::string call;     // up to its last two arguments, the residual and the activation's name
};

// `replace` is given the texts for an [out_features, in_features] weight and for the bias. The
// input is `x`. After the activation, the call may also get a shape that the product is viewed as.
void bind_linear(const Library& library, const std::string& backend,
                 std::span<const Activation> activations,
                 const std::function<Replacement(std::string weight, std::string bias)>& replace);

// `replace` is given the texts for a batch norm's weight, bias, mean, variance and eps, each after
// a comma, or nothing. The other names are x, w, b, stride, padding, dilation and groups.
void bind_convolution(const Library& library, const std::string& backend,
                      const std::function<Replacement(std::string norm)>& replace);

// Whether `tensor` is absent, or a list of that length.
bool is_list_of(const std::optional<Tensor>& tensor, SymInt length);

// The sizes of a linear layer's result, or nothing if the residual or the shape does not suit a
// fused kernel.
std::optional<Dims<SymInt>> linear_result(const Tensor& input, SymInt out_features,
                                          const std::optional<Tensor>& residual,
                                          std::optional<SymIntList> shape);

}  // namespace opyard::common::patterns
