// Two-dimensional convolution with its channels last, and with the batch norm that follows it.
#include <cmath>

#include "cpu/fused/fused.hpp"
#include "cpu/fused/product.hpp"
#include "cpu/fused/winograd.hpp"

namespace opyard::cpu::fused {
namespace {

namespace rules = common::rules;

bool are_ones(IntList values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 1; });
}

// The packed weight is [panels, height, width, channels, panel_width], or for Winograd's algorithm
// [panels, points, channels, panel_width]. The packed bias is [outputs], or else the rows of
// Destination::norm, which take the bias in.
struct Packing {
  Tensor weight;
  std::array<OptionalTensor, 5> lists;  // the bias, and the norm's weight, bias, mean and variance
  double eps;
  const WinogradLoops* winograd;
  std::array<Layout, 2> results;
};

std::optional<Packing> plan_packing(const Context& context, const Tensor& weight,
                                    const OptionalTensor& bias, IntList stride, IntList dilation,
                                    int64_t groups, const OptionalTensor& norm_weight,
                                    const OptionalTensor& norm_bias, const OptionalTensor& mean,
                                    const OptionalTensor& variance, double eps, bool if_faster) {
  if (declines_packing(context, if_faster)) return std::nullopt;
  if (weight.dim() != 4 || weight.numel() == 0) return std::nullopt;
  const int64_t outputs = weight.size(0);
  const int64_t inputs = weight.size(1);
  if (groups != 1 && (groups != outputs || inputs != 1)) return std::nullopt;
  Packing plan{weight, {bias, norm_weight, norm_bias, mean, variance}, eps};
  const auto fits = [&](const OptionalTensor& list) { return is_list_of(list, outputs); };
  if (!std::ranges::all_of(plan.lists, fits)) return std::nullopt;

  if (weight.size(2) == 3 && weight.size(3) == 3 && are_ones(stride) && are_ones(dilation)) {
    plan.winograd = choose_winograd(context, inputs, outputs);
  }
  const int64_t width = context.loops.packed.panel_width;
  const int64_t panels = divide_up(outputs, width);
  plan.results[0] = {DType::Float32, {panels, weight.size(2), weight.size(3), inputs, width}};
  if (plan.winograd != nullptr) {
    plan.results[0].sizes = {panels, point_count(*plan.winograd), inputs, width};
  }
  plan.results[1] = {DType::Float32, {outputs}};
  if (norm_weight || norm_bias || mean || variance) {
    plan.results[1].sizes = {Destination::kNormRows, outputs};
  }
  return plan;
}

// A norm is not folded into the weights, since sums of scaled weights no longer cancel exactly.
// False for an infinite scale, which is left to batch_norm.
bool fill_terms(const Packing& plan, const Tensor& terms) {
  const auto& [bias, weight, shift, mean, variance] = plan.lists;
  const int64_t outputs = terms.size(-1);
  for (int64_t i = 0; i < outputs; ++i) {
    const auto item = [i](const OptionalTensor& list, double otherwise) {
      return list ? floats(*list)[i * list->stride(0)] : otherwise;
    };
    float* term = floats(terms) + i;
    if (terms.dim() == 1) {
      *term = static_cast<float>(item(bias, 0));
      continue;
    }
    const double scale = item(weight, 1) / (variance ? std::sqrt(item(variance, 1) + plan.eps) : 1);
    term[0] = static_cast<float>(item(mean, 0) - item(bias, 0));
    term[outputs] = static_cast<float>(scale);
    term[2 * outputs] = static_cast<float>(item(shift, 0));
    if (!std::isfinite(term[outputs])) return false;
  }
  return true;
}

// Turns a panel of [channels, taps] rows into one of [taps, channels].
void put_channels_last(float* to, const float* from, int64_t channels, int64_t taps,
                       int64_t width) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap, from += width) {
      std::copy_n(from, width, to + (tap * channels + channel) * width);
    }
  }
}

bool pack(const Context& context, const Packing& plan, const Tensor& packed, const Tensor& terms) {
  if (!fill_terms(plan, terms)) return false;
  const int64_t width = packed.size(-1);
  const Tensor weight = contiguous_as(context, plan.weight, DType::Float32);
  const int64_t channels = weight.size(1);
  const int64_t taps = weight.size(2) * weight.size(3);
  const int64_t depth = channels * taps;
  const auto pack_panels = [&](int64_t begin, int64_t end) {
    const Tensor room =
        weight.new_empty({plan.winograd != nullptr ? 2 : 1, depth, width}, DType::Float32);
    for (int64_t index = begin; index < end; ++index) {
      const int64_t first = index * width;
      float* panel = floats(packed) + index * packed.stride(0);
      float* plain = plan.winograd != nullptr ? floats(room) + depth * width : panel;
      context.loops.packed.pack(floats(room), floats(weight) + first * depth, 1, depth, depth,
                                std::min(width, weight.size(0) - first));
      put_channels_last(plain, floats(room), channels, taps, width);
      if (plain != panel) transform_filters(context, *plan.winograd, panel, plain, channels);
    }
  };
  context.threads.split(packed.size(0), grain_for(depth * width), pack_panels);
  return true;
}

struct Convolution {
  const Tensor& input;
  const Tensor& weight;
  const Tensor& bias;
  const OptionalTensor& residual;
  Activation activation;
  rules::SymAxes axes;
  const WinogradLoops* winograd;
  std::array<Layout, 1> results;
};

std::optional<Convolution> plan_convolution(const Context& context, const Tensor& input,
                                            const Tensor& weight, const Tensor& bias,
                                            IntList stride, IntList padding, IntList dilation,
                                            int64_t groups, const OptionalTensor& residual,
                                            std::string_view activation) {
  const bool has_norm = bias.dim() == 2 && bias.size(0) == Destination::kNormRows;
  const int64_t outputs = bias.numel() / (has_norm ? Destination::kNormRows : 1);
  const WinogradLoops* winograd =
      weight.dim() == 4 && are_ones(stride) && are_ones(dilation)
          ? find_winograd(context, weight.size(1), weight.size(2), outputs)
          : nullptr;
  check_packed((winograd != nullptr || weight.dim() == 5) && (has_norm || bias.dim() == 1) &&
                   has_panels_for(context, weight, bias) &&
                   (groups == 1 || (groups == outputs && weight.size(-2) == 1)),
               weight, bias, "cpu::pack_conv2d for this stride, dilation and groups");
  if (input.dim() != 4 || common::has_no_elements(input.sym_sizes())) return std::nullopt;
  if (input.sym_size(1) != weight.size(-2) * groups) {
    common::fail(OY_INVALID_ARGUMENT, "'input' has shape {}, but the weight needs {} channels",
                 input.sym_sizes(), weight.size(-2) * groups);
  }
  const std::array<SymInt, 2> three = {3, 3};
  rules::SymAxes axes = rules::axes_of(
      input.sym_sizes().last(2), winograd != nullptr ? three : weight.sym_sizes().subspan(1, 2),
      {stride, padding, dilation});
  rules::count_windows(axes, 2);
  const Layout result =
      rules::image_output(DType::Float32, std::array{input.sym_size(0), bias.sym_size(-1)},
                          std::array{axes[1].output, axes[2].output}, true);
  if (residual && !common::known_same(residual->sym_sizes(), result.sizes)) return std::nullopt;
  return Convolution{input, weight,   bias,    residual, activation_named(activation),
                     axes,  winograd, {result}};
}

// The image with its channels last, inside a border of zeros, or `image` itself if it is that.
Tensor framed(const Context& context, const Tensor& image, int64_t above, int64_t beside) {
  const int64_t channels = image.size(1);
  const int64_t height = common::plus(image.size(2), common::times(2, above));
  const int64_t width = common::plus(image.size(3), common::times(2, beside));
  const int64_t line = common::times(width, channels);
  const std::array<int64_t, 4> strides = {common::times(height, line), 1, line, channels};
  const auto lies_so = [&](int64_t dim) {
    return image.size(dim) == 1 || image.stride(dim) == strides[dim];
  };
  if (above == 0 && beside == 0 && std::ranges::all_of(std::array{0, 1, 2, 3}, lies_so)) {
    return image;
  }
  Tensor frame = image.new_empty({image.size(0), channels, height, width}, DType::Float32, strides);
  for (int64_t index = 0; index < image.size(0) * height; ++index) {
    float* start = floats(frame) + index * line;
    const bool is_border = index % height < above || index % height >= height - above;
    std::fill_n(start, is_border ? line : beside * channels, 0.0F);
    std::fill_n(start + line - beside * channels, beside * channels, 0.0F);
  }
  const int64_t corner = frame.storage_offset() + above * line + beside * channels;
  copy_elements(context, frame.as_strided(image.sizes(), strides, corner), image);
  return frame;
}

void convolve_directly(const Context& context, const Convolution& plan, const ImageAxes& axes,
                       const Destination& to) {
  const ImageAxis& y = axes[1];
  const ImageAxis& x = axes[2];
  const Tensor image = framed(context, plan.input, y.padding, x.padding);
  const int64_t pixel = plan.input.size(1);
  const int64_t line = (x.input + 2 * x.padding) * pixel;
  // A step that is never taken may be too large to multiply.
  const auto step = [](int64_t count, int64_t length, int64_t unit) {
    return count > 1 ? length * unit : 0;
  };
  const bool is_depthwise = plan.weight.size(-2) != pixel;
  const int64_t taps_in_run = x.dilation == 1 && !is_depthwise ? x.kernel : 1;
  const Windows windows{
      .data = floats(image),
      .rows = {{plan.input.size(0), y.output, x.output},
               {(y.input + 2 * y.padding) * line, step(y.output, y.stride, line),
                step(x.output, x.stride, pixel)}},
      .runs = {{1, y.kernel, x.kernel / taps_in_run},
               {0, step(y.kernel, y.dilation, line), step(x.kernel, x.dilation, pixel)}},
      .run_length = taps_in_run * plan.weight.size(-2),
      .is_depthwise = is_depthwise};
  multiply_packed(context, windows, floats(plan.weight), plan.bias.size(-1), to);
}

bool convolve(const Context& context, const Convolution& plan, const Tensor& out) {
  const Tensor residual = plan.residual ? framed(context, *plan.residual, 0, 0) : Tensor();
  Destination to{.out = floats(out),
                 .stride = out.size(1),
                 .addend = plan.residual ? floats(residual) : nullptr,
                 .activation = plan.activation};
  (plan.bias.dim() == 1 ? to.bias : to.norm) = floats(plan.bias);
  const ImageAxes axes = rules::plain_axes(plan.axes);
  if (plan.winograd != nullptr) {
    return convolve_by_winograd(context, *plan.winograd, framed(context, plan.input, 0, 0),
                                plan.weight, axes, to);
  }
  convolve_directly(context, plan, axes, to);
  return true;
}

}  // namespace

void define_convolution(const Definer& definer) {
  definer.define(
      "cpu::pack_conv2d(Tensor weight, Tensor? bias, int[2] stride, int[2] dilation, int groups, "
      "Tensor? norm_weight=None, Tensor? norm_bias=None, Tensor? mean=None, Tensor? variance=None, "
      "float eps=0., bool if_faster=False) -> (Tensor, Tensor)",
      plan_packing, pack);
  definer.define(
      "cpu::packed_conv2d(Tensor input, Tensor weight, Tensor bias, int[2] stride, int[2] padding, "
      "int[2] dilation, int groups, Tensor? residual=None, str activation=\"none\") -> Tensor",
      plan_convolution, convolve);
}

}  // namespace opyard::cpu::fused
