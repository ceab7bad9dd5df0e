// Evenly spaced numbers, and the window functions that are sampled at them.
#include <numbers>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor arange_start(const Ops& ops, const Scalar& start, const Scalar& end, optional<DType> dtype,
                    optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return ops.arange(start, end, 1, dtype, layout, device, pin_memory);
}

Tensor arange(const Ops& ops, const Scalar& end, optional<DType> dtype, optional<Layout> layout,
              optional<Device> device, optional<bool> pin_memory) {
  return arange_start(ops, 0, end, dtype, layout, device, pin_memory);
}

Tensor arange_on_cpu(const Ops& ops, const Scalar& start, const Scalar& end, const Scalar& step,
                     optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                     optional<bool> pin_memory) {
  const Tensor values = ops.arange(start, end, step, dtype, layout, Device::cpu(), pin_memory);
  return ops.to_copy(values, nullopt, nullopt, device);
}

Scalar number_for(const Ops& /*ops*/, const char* /*name*/, const Scalar& number) { return number; }

template <class Start, class End>
Tensor linspace(const Ops& ops, const Start& start, const End& end, int64_t steps,
                optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                optional<bool> pin_memory) {
  return ops.linspace(number_for(ops, "start", start), number_for(ops, "end", end), steps, dtype,
                      layout, device, pin_memory);
}

Tensor cosine_window(const Ops& ops, int64_t length, bool periodic, double alpha, double beta,
                     optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                     optional<bool> pin_memory) {
  const DType result = dtype.value_or(common::kDefaultFloat);
  common::check_kind(result, common::kFloats);
  if (length < 0) fail(OY_INVALID_ARGUMENT, "'window_length' is {}, which is negative", length);
  if (length <= 1) return ops.fill(ops.empty(Sizes{length}, result, layout, device, pin_memory), 1);
  const Tensor steps =
      ops.arange(0, length, 1, common::arithmetic_dtype(result), layout, device, pin_memory);
  const auto period = static_cast<double>(periodic ? length : length - 1);
  const Tensor wave = ops.cos(ops.mul(steps, ops.number(2 * std::numbers::pi / period)));
  return ops.as(ops.sub(ops.number(alpha), wave, beta), result);
}

struct Cosine {
  double alpha;
  double beta;
};
constexpr Cosine kHann{0.5, 0.5};
constexpr Cosine kHamming{0.54, 0.46};

template <const Cosine& kCosine>
Tensor window(const Ops& ops, int64_t length, bool periodic, optional<DType> dtype,
              optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return cosine_window(ops, length, periodic, kCosine.alpha, kCosine.beta, dtype, layout, device,
                       pin_memory);
}

template <const Cosine& kCosine>
Tensor periodic_window(const Ops& ops, int64_t length, optional<DType> dtype,
                       optional<Layout> layout, optional<Device> device,
                       optional<bool> pin_memory) {
  return window<kCosine>(ops, length, true, dtype, layout, device, pin_memory);
}

Tensor hamming_with(const Ops& ops, int64_t length, bool periodic, double alpha,
                    optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                    optional<bool> pin_memory) {
  return cosine_window(ops, length, periodic, alpha, kHamming.beta, dtype, layout, device,
                       pin_memory);
}

}  // namespace

void define_ranges(const Definer& define) {
  define.composite("arange(Scalar end, *, TensorOptions)", arange, kOut | kFactory);
  define.composite("arange.start(Scalar start, Scalar end, *, TensorOptions)", arange_start,
                   kFactory);
  define.primitive("arange.start_step(Scalar start, Scalar end, Scalar step=1, *, TensorOptions)",
                   {kOut | kFactory, "arange.start_out"});
  define.decomposition("arange.start_step", arange_on_cpu, {.flags = OY_KERNEL_ON_HOST});

  define.primitive("linspace(Scalar start, Scalar end, int steps, *, TensorOptions)",
                   kOut | kFactory);
  define.composite("linspace.Tensor_Tensor(Tensor start, Tensor end, int steps, *, TensorOptions)",
                   linspace<Tensor, Tensor>);
  define.composite("linspace.Tensor_Scalar(Tensor start, Scalar end, int steps, *, TensorOptions)",
                   linspace<Tensor, Scalar>);
  define.composite("linspace.Scalar_Tensor(Scalar start, Tensor end, int steps, *, TensorOptions)",
                   linspace<Scalar, Tensor>);

  define.primitive(
      "tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? layout=None, "
      "Device? device=None, bool? pin_memory=None)",
      kFactory);

  define.composite("hann_window(int window_length, *, TensorOptions)", periodic_window<kHann>,
                   kFactory);
  define.composite("hann_window.periodic(int window_length, bool periodic, *, TensorOptions)",
                   window<kHann>, kFactory);
  define.composite("hamming_window(int window_length, *, TensorOptions)", periodic_window<kHamming>,
                   kFactory);
  define.composite("hamming_window.periodic(int window_length, bool periodic, *, TensorOptions)",
                   window<kHamming>, kFactory);
  define.composite(
      "hamming_window.periodic_alpha(int window_length, bool periodic, float alpha, *, "
      "TensorOptions)",
      hamming_with, kFactory);
  define.composite(
      "hamming_window.periodic_alpha_beta(int window_length, bool periodic, float alpha, "
      "float beta, *, TensorOptions)",
      cosine_window, kFactory);
}

}  // namespace opyard::aten
