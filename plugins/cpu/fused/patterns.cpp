// The patterns that the fused operators stand in for: each layer with each of its endings, as plain
// exports spell them and as decomposed ones do.
#include "cpu/fused/fused.hpp"

namespace opyard::cpu::fused {
namespace {

using Text = std::string;

// What follows a layer whose result is `y`.
struct Ending {
  const char* name;
  const char* activation;
  bool has_residual;
  std::array<const char*, 2> patterns;  // the second may be null
};

constexpr Ending kNothing = {"", "none", false, {"return y"}};
constexpr Ending kAdd = {"_add", "none", true, {"aten::add.Tensor(y, residual)"}};
constexpr Ending kRelu = {"_relu", "relu", false, {"aten::relu(y)"}};
constexpr Ending kAddRelu = {
    "_add_relu", "relu", true, {"aten::relu(aten::add.Tensor(y, residual))"}};
constexpr Ending kRelu6 = {"_relu6", "relu6", false, {"aten::relu6(y)", "aten::hardtanh(y, 0, 6)"}};
constexpr Ending kSilu = {
    "_silu", "silu", false, {"aten::silu(y)", "aten::mul.Tensor(y, aten::sigmoid(y))"}};
constexpr Ending kGelu = {"_gelu", "gelu", false, {"aten::gelu(y)"}};
constexpr Ending kGeluTanh = {
    "_gelu_tanh",
    "gelu_tanh",
    false,
    {R"(aten::gelu(y, approximate="tanh"))",
     "cubic = aten::add.Tensor(y, aten::mul.Tensor(aten::pow.Tensor_Scalar(y, 3.0), 0.044715))\n"
     "curve = aten::tanh(aten::mul.Tensor(cubic, 0.7978845608028654))\n"
     "aten::mul.Tensor(aten::mul.Tensor(y, 0.5), aten::add.Tensor(curve, 1.0))"}};

struct Layer {
  Text name;
  Text parameters;
  std::vector<Text> patterns;  // each leaves its result in `y`
};

void bind(const Library& library, const Layer& layer, const Ending& ending,
          const PatternOptions& options) {
  const Text name = "cpu::" + layer.name + ending.name;
  Text op = name + '(' + layer.parameters + (ending.has_residual ? ", Tensor residual" : "") +
            ") -> Tensor";
  for (const Text& start : layer.patterns) {
    for (const char* end : ending.patterns) {
      if (end == nullptr) continue;
      bind_pattern_to_op(library, std::exchange(op, name), start + '\n' + end, options);
    }
  }
}

Text last_arguments(const Ending& ending) {
  return Text(ending.has_residual ? "residual" : "None") + ", \"" + ending.activation + '"';
}

}  // namespace

void bind_linear(const Library& library) {
  struct Product {
    Layer layer;
    const char* packed;  // the arguments of cpu::pack_linear
    std::vector<Text> constants;
  };
  const std::array<Product, 3> products = {{
      {{"linear", "Tensor x, Tensor w, Tensor? b", {"y = aten::linear(x, w, b)"}},
       "w, b",
       {"w", "b"}},
      {{"addmm", "Tensor x, Tensor w, Tensor b", {"y = aten::addmm(b, x, w)"}},
       "aten::t(w), b",
       {"w", "b"}},
      {{"mm", "Tensor x, Tensor w", {"y = aten::mm(x, w)"}}, "aten::t(w), None", {"w"}},
  }};
  for (const auto& [layer, packed, constants] : products) {
    const Text packing = "weight, bias = cpu::pack_linear(" + Text(packed) + ", if_faster=True)\n";
    for (const Ending& ending : {kNothing, kAdd, kRelu, kSilu, kGelu, kGeluTanh}) {
      const Text call = "cpu::packed_linear(x, weight, bias, " + last_arguments(ending);
      bind(library, layer, ending, {packing + call + ')', constants});
      if (layer.name == "linear" || ending.name == kNothing.name) continue;
      // The rows of a batch are one matrix for the product alone.
      const Layer viewed = {layer.name + "_view",
                            layer.parameters + ", SymInt[] shape",
                            {"y = aten::view(" + layer.patterns[0].substr(4) + ", shape)"}};
      const Text whole =
          ending.has_residual ? call + ", shape)" : "aten::view(" + call + "), shape)";
      bind(library, viewed, ending, {packing + whole, constants});
    }
  }
}

void bind_convolution(const Library& library) {
  const Text parameters =
      "Tensor x, Tensor w, Tensor? b, int[] stride, int[] padding, int[] dilation, int groups";
  const Text plain = "aten::conv2d(x, w, b, stride, padding, dilation, groups)";
  const Text decomposed =
      "aten::convolution(x, w, b, stride, padding, dilation, False, [0, 0], groups)";
  const Text statistics = "gamma, beta, mean, variance";
  const Text norm =
      ", Tensor? gamma, Tensor? beta, Tensor mean, Tensor variance, float momentum, "
      "float eps";
  const std::array<Layer, 3> layers = {{
      {"conv2d", parameters, {"y = " + plain, "y = " + decomposed}},
      {"conv2d_norm",
       parameters + norm + ", bool cudnn",
       {"y = aten::batch_norm(" + plain + ", " + statistics + ", False, momentum, eps, cudnn)"}},
      {"convolution_norm",
       parameters + norm,
       {"y, _, _ = aten::_native_batch_norm_legit_no_training(" + decomposed + ", " + statistics +
        ", momentum, eps)"}},
  }};
  for (const Layer& layer : layers) {
    PatternOptions options{.constants = {"w", "b"}};
    Text packing = "weight, bias = cpu::pack_conv2d(w, b, stride, dilation, groups";
    if (layer.name != "conv2d") {
      packing += ", " + statistics + ", eps";
      options.constants.insert(options.constants.end(), {"gamma", "beta", "mean", "variance"});
    }
    packing += ", if_faster=True";
    for (const Ending& ending : {kNothing, kAdd, kRelu, kAddRelu, kRelu6, kSilu}) {
      options.replacement =
          packing + ")\ncpu::packed_conv2d(x, weight, bias, stride, padding, dilation, groups, " +
          last_arguments(ending) + ')';
      bind(library, layer, ending, options);
    }
  }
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
