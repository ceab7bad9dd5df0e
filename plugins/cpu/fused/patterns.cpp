// What takes the place of the patterns of layers.
#include "cpu/fused/fused.hpp"

namespace opyard::cpu::fused {

namespace patterns = common::patterns;
using Text = std::string;

void bind_linear(const Library& library) {
  constexpr std::array kActivations = {Activation::Relu, Activation::Silu, Activation::Gelu,
                                       Activation::GeluTanh};
  patterns::bind_linear(library, "cpu", kActivations, [](const Text& weight, const Text& bias) {
    return patterns::Replacement{
        "weight, bias = cpu::pack_linear(" + weight + ", " + bias + ", if_faster=True)\n",
        "cpu::packed_linear(x, weight, bias, "};
  });
}

void bind_convolution(const Library& library) {
  patterns::bind_convolution(library, "cpu", [](const Text& norm) {
    return patterns::Replacement{
        "weight, bias = cpu::pack_conv2d(w, b, stride, dilation, groups" + norm +
            ", if_faster=True)\n",
        "cpu::packed_conv2d(x, weight, bias, stride, padding, dilation, groups, "};
  });
}

// Decomposed exports ask for the places of the maxima, which take far longer than their values.
void bind_pooling(const Library& library) {
  const Text pooling = "(x, kernel, stride, padding, dilation, ceil_mode)";
  bind_pattern_to_op(library,
                     "cpu::max_pool2d_values(Tensor x, int[2] kernel, int[2] stride, "
                     "int[2] padding, int[2] dilation, bool ceil_mode) -> Tensor",
                     "y, _ = aten::max_pool2d_with_indices" + pooling + "\nreturn y",
                     {.replacement = "aten::max_pool2d" + pooling});
}

}  // namespace opyard::cpu::fused
