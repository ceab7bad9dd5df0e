// Linear layers, with their residual and activation.
#include "cpu/fused/fused.hpp"
#include "cpu/fused/product.hpp"

namespace opyard::cpu::fused {
namespace {

// While a weight is packed, it is in memory twice. The largest also tend to be embedding tables,
// which would stay so.
constexpr int64_t kLargestPacked = 4 << 20U;  // floats

// Rows that lie side by side are copied to panels at next to no cost as they are multiplied, so
// packing those would only make a program slower to load.
bool is_worth_packing(const Tensor& weight) {
  return weight.stride(0) != 1 && weight.numel() <= kLargestPacked;
}

void fill_panels(const Context& context, const Tensor& packed, const Tensor& weight) {
  const int64_t width = packed.size(2);
  const auto pack_some = [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      context.loops.packed.pack(floats(packed) + panel * packed.stride(0),
                                floats(weight) + panel * width * weight.stride(0), weight.stride(1),
                                weight.stride(0), weight.size(1),
                                std::min(width, weight.size(0) - panel * width));
    }
  };
  context.threads.split(packed.size(0), divide_up(kGrain, packed.stride(0)), pack_some);
}

// The weight becomes [panels, in_features, panel_width], or stays as it is.
OrDecline<std::tuple<Tensor, Tensor>> pack(const Context& context, const Tensor& weight,
                                           const OptionalTensor& bias, bool if_faster) {
  if (declines_packing(context, if_faster)) return decline;
  if (weight.dim() != 2 || weight.numel() == 0 || !is_list_of(bias, weight.size(0))) return decline;
  const int64_t width = context.loops.packed.panel_width;
  const Tensor packed =
      is_worth_packing(weight)
          ? weight.new_empty({divide_up(weight.size(0), width), weight.size(1), width},
                             DType::Float32)
          : weight.as_strided(weight.sizes(), weight.strides(), weight.storage_offset());
  const Tensor biases = weight.new_empty({weight.size(0)}, DType::Float32);
  if (has_data(weight) && (!bias || has_data(*bias))) {
    if (packed.dim() == 3) fill_panels(context, packed, weight);
    bias ? copy_elements(context, biases, *bias) : fill_elements(context, biases, 0);
  }
  return std::tuple{packed, biases};
}

struct Linear {
  const Tensor& input;
  const Tensor& weight;
  const Tensor& bias;
  const OptionalTensor& residual;
  Activation activation;
  std::array<Layout, 1> results;
};

std::optional<Linear> plan_linear(const Context& context, const Tensor& input, const Tensor& weight,
                                  const Tensor& bias, const OptionalTensor& residual,
                                  std::string_view activation, std::optional<SymIntList> shape) {
  const bool fits = weight.dim() == 2 ? weight.sym_size(0) == bias.sym_numel()
                                      : weight.dim() == 3 && has_panels_for(context, weight, bias);
  check_packed(fits && bias.dim() == 1, weight, bias, "cpu::pack_linear");
  if (input.dim() == 0 || input.sym_size(-1) != weight.sym_size(1)) {
    common::fail(OY_INVALID_ARGUMENT, "'input' has shape {}, but the weight needs it to end in {}",
                 input.sym_sizes(), weight.sym_size(1));
  }
  const auto sizes = common::patterns::linear_result(input, bias.sym_size(0), residual, shape);
  if (!sizes) return std::nullopt;
  return Linear{input,
                weight,
                bias,
                residual,
                activation_named(activation),
                {Layout{DType::Float32, *sizes}}};
}

bool multiply(const Context& context, const Linear& plan, const Tensor& out) {
  if (out.numel() == 0) return true;
  const Tensor input = contiguous_as(context, plan.input, DType::Float32);
  const Tensor residual =
      plan.residual ? contiguous_as(context, *plan.residual, DType::Float32) : Tensor();
  const int64_t depth = input.size(-1);
  const int64_t columns = plan.bias.numel();
  const Windows rows{floats(input), Nest::of(input.numel() / depth, depth), Nest::of(1, 0), depth};
  const Destination to{floats(out), columns, floats(plan.bias),
                       plan.residual ? floats(residual) : nullptr, plan.activation};
  if (plan.weight.dim() == 2) {
    multiply_in_place(context, rows, plan.weight, to);
  } else {
    multiply_packed(context, rows, floats(plan.weight), columns, to);
  }
  return true;
}

}  // namespace

void define_linear(const Definer& definer) {
  const auto packer = [context = definer.context()](const Tensor& weight,
                                                    const OptionalTensor& bias, bool if_faster) {
    return pack(*context, weight, bias, if_faster);
  };
  definer.define(
      "cpu::pack_linear(Tensor(a) weight, Tensor? bias, bool if_faster=False) -> "
      "(Tensor(a), Tensor)",
      packer, packer, Source());
  definer.define(
      "cpu::packed_linear(Tensor input, Tensor weight, Tensor bias, Tensor? residual=None, "
      "str activation=\"none\", SymInt[]? shape=None) -> Tensor",
      plan_linear, multiply);
}

}  // namespace opyard::cpu::fused
