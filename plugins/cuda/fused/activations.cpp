// Runs of pointwise operators that language models spell out: a gated SiLU, GPT-2's GELU, and
// rotary positions.
#include "common/patterns/spellings.hpp"
#include "cuda/fused/binder.hpp"
#include "cuda/kernels/rotary.hpp"
#include "cuda/pointwise.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;
using fused::are_alike;
using Text = std::string;

constexpr const char* kRotation = R"(
  first = aten::slice.Tensor(x, 3, 0, half)
  second = aten::slice.Tensor(x, 3, half, 9223372036854775807)
  turned = aten::cat([aten::neg(second), first], -1)
  aten::add.Tensor(aten::mul.Tensor(x, cos), aten::mul.Tensor(turned, sin)))";

Tensor result_of(const Call& call, const rules::Pointwise& plan) {
  return common::allocate(call.host(), plan.output(), plan.input_slots[0]->device(),
                          call.runtime().get());
}

OrDecline<Tensor> gated_silu(const Context& /*context*/, const Call& call, const Tensor& gate,
                             const Tensor& value) {
  if (!are_alike(gate, value)) return decline;
  const rules::Pointwise product = rules::plain<common::element::Mul>(gate, value);
  Tensor out = result_of(call, product);
  if (out.numel() != 0) {
    kernels::map_gated_silu(Queue(call, out.device().index), job_for(product, out));
  }
  return out;
}

OrDecline<Tensor> widened_gated_silu(const Context& context, const Call& call, const Tensor& gate,
                                     const Tensor& value, DType dtype) {
  if (!fused::is_widened(gate, dtype)) return decline;
  return gated_silu(context, call, gate, value);
}

OrDecline<Tensor> gelu_tanh(const Context& context, const Call& call, const Tensor& input) {
  if (!is_floating(input.dtype())) return decline;
  return evaluate(context, call, rules::gelu(input, "tanh"));
}

bool is_table_for(const Tensor& x, const Tensor& table) {
  if (!are_alike(x, table) || table.dim() > x.dim()) return false;
  return std::ranges::equal(table.sizes(), x.sizes().last(table.sizes().size()),
                            [](int64_t own, int64_t wanted) { return own == wanted || own == 1; });
}

OrDecline<Tensor> rotary_positions(const Context& /*context*/, const Call& call, const Tensor& x,
                                   const Tensor& cos, const Tensor& sin, int64_t half) {
  if (x.dim() != 4 || x.numel() == 0 || x.size(3) % 2 != 0 || x.size(3) / 2 != half ||
      !is_table_for(x, cos) || !is_table_for(x, sin)) {
    return decline;
  }
  Tensor out = result_of(call, rules::plain<common::element::Mul>(x, cos));
  const auto cosines = common::broadcast_strides(cos.sizes(), cos.strides(), x.sizes());
  const auto sines = common::broadcast_strides(sin.sizes(), sin.strides(), x.sizes());
  const std::array sizes = {x.size(0), x.size(1), x.size(2), half};
  kernels::rotate(
      Queue(call, x.device().index),
      {{array_of(out), array_of(x), array_of(cos), array_of(sin)},
       {sizes, {out.strides(), x.strides(), cosines, sines}},
       {{half * out.stride(3), half * x.stride(3), half * cosines[3], half * sines[3]}}});
  return out;
}

}  // namespace

void register_activation_fusions(const Library& library,
                                 const std::shared_ptr<const Context>& context) {
  const fused::Binder binder(library, context);
  const Text silu = common::patterns::kDecomposedSilu;
  binder.bind("cuda::gated_silu(Tensor y, Tensor value) -> Tensor",
              {"aten::mul.Tensor(aten::silu(y), value)", "aten::mul.Tensor(" + silu + ", value)"},
              gated_silu);
  // A decomposed export computes the SiLU of 16-bit floats in float32.
  binder.bind("cuda::widened_gated_silu(Tensor gate, Tensor value, ScalarType dtype) -> Tensor",
              {"y = aten::_to_copy(gate, dtype=float32)\naten::mul.Tensor(aten::_to_copy(" + silu +
               ", dtype=dtype), value)"},
              widened_gated_silu);
  binder.bind("cuda::gelu_tanh(Tensor y) -> Tensor", {common::patterns::kSpelledGeluTanh},
              gelu_tanh);
  binder.bind("cuda::rotary_positions(Tensor x, Tensor cos, Tensor sin, int half) -> Tensor",
              {kRotation}, rotary_positions);
}

}  // namespace opyard::cuda
