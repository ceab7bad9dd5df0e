// What takes the place of the patterns of layers.
#include "cpu/fused/fused.hpp"

namespace opyard::cpu::fused {

namespace patterns = common::patterns;
using Text = std::string;

namespace {

// Lets a program free the weights that `packer` has packed. `order` puts the dimensions of the
// result so that they are the panels, the rows in a panel, and then the weight's other dimensions.
void define_blocks(const Library& library, const Text& packer, std::vector<int64_t> order) {
  const auto view = [order = std::move(order)](const Tensor& packed) -> OrDecline<Tensor> {
    if (packed.dim() != std::ssize(order)) return decline;  // it stayed as it was, or is Winograd's
    std::vector<SymInt> sizes;
    std::vector<SymInt> strides;
    for (const int64_t dim : order) {
      sizes.push_back(packed.sym_size(dim));
      strides.push_back(packed.sym_stride(dim));
    }
    return packed.as_strided(sizes, strides, packed.sym_storage_offset());
  };
  Definer(library, nullptr)
      .define(packer + ".blocks(Tensor(a) packed) -> Tensor(a)", view, view, Source());
}

}  // namespace

void bind_linear(const Library& library) {
  define_blocks(library, "cpu::pack_linear", {0, 2, 1});
  constexpr std::array kActivations = {Activation::Relu, Activation::Silu, Activation::Gelu,
                                       Activation::GeluTanh};
  patterns::bind_linear(library, "cpu", kActivations, [](const Text& weight, const Text& bias) {
    return patterns::Replacement{
        "weight, bias = cpu::pack_linear(" + weight + ", " + bias + ", if_faster=True)\n",
        "cpu::packed_linear(x, weight, bias, "};
  });
}

void bind_convolution(const Library& library) {
  define_blocks(library, "cpu::pack_conv2d", {0, 4, 3, 1, 2});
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
