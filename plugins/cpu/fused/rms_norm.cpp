// RMS normalisation, which models spell out in five operators.
#include <cmath>

#include "common/patterns/spellings.hpp"
#include "cpu/fused/fused.hpp"

namespace opyard::cpu::fused {
namespace {

struct RmsNorm {
  const Tensor& input;
  double eps;
  std::array<Layout, 1> results;
};

std::optional<RmsNorm> plan_norm(const Context& /*context*/, const Tensor& input, double eps) {
  if (input.dim() == 0) return std::nullopt;
  return RmsNorm{input, eps, {Layout{DType::Float32, common::Dims<SymInt>(input.sym_sizes())}}};
}

bool normalize(const Context& context, const RmsNorm& plan, const Tensor& out) {
  if (out.numel() == 0) return true;
  const NormLoops& loops = context.loops.norm[common::element_index(DType::Float32)];
  const Tensor input = contiguous_as(context, plan.input, DType::Float32);
  const int64_t length = input.size(-1);
  const auto normalize_rows = [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * length; at < end * length; at += length) {
      const double power = loops.mean_square(floats(input) + at, length);
      loops.normalize(floats(out) + at, floats(input) + at, length, 0,
                      1 / std::sqrt(power + plan.eps), nullptr, nullptr);
    }
  };
  context.threads.split(out.numel() / length, divide_up(kGrain / 2, length), normalize_rows);
  return true;
}

}  // namespace

void define_rms_norm(const Definer& definer) {
  definer.bind("cpu::rms_norm(Tensor input, float eps) -> Tensor",
               common::patterns::rms_norm().c_str(),
               definer.kernel(Device::cpu(), plan_norm, normalize));
}

}  // namespace opyard::cpu::fused
