#include "common/patterns/layers.hpp"

#include <utility>

#include "common/patterns/spellings.hpp"

namespace opyard::common::patterns {
namespace {

using Text = std::string;

constexpr std::array<std::string_view, 6> kActivationNames = {"none", "relu",      "relu6",
                                                              "gelu", "gelu_tanh", "silu"};

// What follows a layer whose result is `y`.
struct Ending {
  const char* name;
  Activation activation;
  bool has_residual;
  std::array<const char*, 2> patterns;  // the second may be null
};

constexpr Ending kNothing = {"", Activation::None, false, {"return y"}};
constexpr Ending kAdd = {"_add", Activation::None, true, {"aten::add.Tensor(y, residual)"}};
constexpr Ending kRelu = {"_relu", Activation::Relu, false, {"aten::relu(y)"}};
constexpr Ending kAddRelu = {
    "_add_relu", Activation::Relu, true, {"aten::relu(aten::add.Tensor(y, residual))"}};
constexpr Ending kRelu6 = {
    "_relu6", Activation::Relu6, false, {"aten::relu6(y)", "aten::hardtanh(y, 0, 6)"}};
constexpr Ending kSilu = {"_silu", Activation::Silu, false, {"aten::silu(y)", kDecomposedSilu}};
constexpr Ending kGelu = {"_gelu", Activation::Gelu, false, {"aten::gelu(y)"}};
constexpr Ending kGeluTanh = {"_gelu_tanh",
                              Activation::GeluTanh,
                              false,
                              {R"(aten::gelu(y, approximate="tanh"))", kSpelledGeluTanh}};

struct Layer {
  Text name;
  Text parameters;
  std::vector<Text> patterns;  // each leaves its result in `y`
};

void bind(const Library& library, const Text& backend, const Layer& layer, const Ending& ending,
          const PatternOptions& options) {
  const Text name = backend + "::" + layer.name + ending.name;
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
  const Text activation(kActivationNames.at(static_cast<size_t>(ending.activation)));
  return Text(ending.has_residual ? "residual" : "None") + ", \"" + activation + '"';
}

// Whether viewing the product as `shape`, which may have a -1, gives it the residual's shape.
bool is_view_as(const Tensor& residual, const Dims<SymInt>& product, SymIntList shape) {
  const auto is_free = [](SymInt size) { return known_equal(size, -1); };
  const auto agrees = [&](SymInt size, SymInt asked) {
    return is_free(asked) || known_equal(size, asked);
  };
  return std::ranges::count_if(shape, is_free) <= (known_equal(residual.sym_numel(), 0) ? 0 : 1) &&
         std::ranges::equal(residual.sym_sizes(), shape, agrees) &&
         known_equal(residual.sym_numel(), element_count(product.span()));
}

}  // namespace

void bind_linear(const Library& library, const Text& backend,
                 std::span<const Activation> activations,
                 const std::function<Replacement(Text weight, Text bias)>& replace) {
  struct Product {
    Layer layer;
    const char* weight;
    bool has_bias;
  };
  const std::array<Product, 3> products = {{
      {{"linear", "Tensor x, Tensor w, Tensor? b", {"y = aten::linear(x, w, b)"}}, "w", true},
      {{"addmm", "Tensor x, Tensor w, Tensor b", {"y = aten::addmm(b, x, w)"}}, "aten::t(w)", true},
      {{"mm", "Tensor x, Tensor w", {"y = aten::mm(x, w)"}}, "aten::t(w)", false},
  }};
  for (const auto& [layer, weight, has_bias] : products) {
    const auto [packing, start] = replace(weight, has_bias ? "b" : "None");
    std::vector<Text> constants;
    if (!packing.empty()) constants.emplace_back("w");
    if (!packing.empty() && has_bias) constants.emplace_back("b");
    for (const Ending& ending : {kNothing, kAdd, kRelu, kSilu, kGelu, kGeluTanh}) {
      const bool activates = ending.activation != Activation::None;
      if (activates && std::ranges::count(activations, ending.activation) == 0) continue;
      const Text call = start + last_arguments(ending);
      bind(library, backend, layer, ending, {packing + call + ')', constants});
      if (layer.name == "linear" || !(activates || ending.has_residual)) continue;
      // The rows of a batch are one matrix for the product alone.
      const Layer viewed = {layer.name + "_view",
                            layer.parameters + ", SymInt[] shape",
                            {"y = aten::view(" + layer.patterns[0].substr(4) + ", shape)"}};
      const Text whole =
          ending.has_residual ? call + ", shape)" : "aten::view(" + call + "), shape)";
      bind(library, backend, viewed, ending, {packing + whole, constants});
    }
  }
}

void bind_convolution(const Library& library, const Text& backend,
                      const std::function<Replacement(Text norm)>& replace) {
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
    const bool has_norm = layer.name != "conv2d";
    const auto [packing, start] = replace(has_norm ? ", " + statistics + ", eps" : "");
    std::vector<Text> constants = {"w", "b"};
    if (has_norm) constants.insert(constants.end(), {"gamma", "beta", "mean", "variance"});
    for (const Ending& ending : {kNothing, kAdd, kRelu, kAddRelu, kRelu6, kSilu}) {
      bind(library, backend, layer, ending,
           {packing + start + last_arguments(ending) + ')', constants});
    }
  }
}

bool is_list_of(const std::optional<Tensor>& tensor, SymInt length) {
  return !tensor || (tensor->dim() == 1 && tensor->sym_size(0) == length);
}

std::optional<Dims<SymInt>> linear_result(const Tensor& input, SymInt out_features,
                                          const std::optional<Tensor>& residual,
                                          std::optional<SymIntList> shape) {
  Dims<SymInt> sizes(input.sym_sizes());
  sizes.back() = out_features;
  if (shape) {
    if (!residual || !is_view_as(*residual, sizes, *shape)) return std::nullopt;
    return Dims<SymInt>(residual->sym_sizes());
  }
  if (residual && !known_same(residual->sym_sizes(), sizes)) return std::nullopt;
  return sizes;
}

}  // namespace opyard::common::patterns

opyard::common::Activation opyard::common::activation_named(std::string_view name) {
  using patterns::kActivationNames;
  const auto* found = std::ranges::find(kActivationNames, name);
  if (found == kActivationNames.end()) {
    fail(OY_INVALID_ARGUMENT, R"('activation' is "{}", but must be one of {})", name,
         kActivationNames);
  }
  return static_cast<Activation>(found - kActivationNames.begin());
}
