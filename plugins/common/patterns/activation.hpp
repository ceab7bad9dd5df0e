// The activations that a fused layer may end in.
#pragma once

#include <string_view>

namespace opyard::common {

enum class Activation { None, Relu, Relu6, Gelu, GeluTanh, Silu };

// For the argument `activation` of a fused operator: "none", "relu", "gelu_tanh" and so on.
Activation activation_named(std::string_view name);

}  // namespace opyard::common
