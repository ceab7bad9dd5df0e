// Functions sampled at even steps: windows, and the grids of affine maps.
#include <numbers>

#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {
namespace {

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

// Where the centres of `count` pixels lie, between -1 and 1.
Tensor centres(const Ops& ops, int64_t count, bool align_corners, const Tensor& like) {
  const auto pixels = static_cast<double>(count);
  const double edge = count <= 1 ? 0 : align_corners ? 1 : (pixels - 1) / pixels;
  return ops.linspace(-edge, edge, count, like.dtype(), nullopt, like.device());
}

Tensor affine_grid(const Ops& ops, const Tensor& theta, SymIntList size, bool align_corners) {
  common::check_kind(theta.dtype(), common::kFloats);
  if (size.size() != 4 && size.size() != 5) {
    fail(OY_INVALID_ARGUMENT, "'size' is {}, but must be [N, C, H, W] or [N, C, D, H, W]", size);
  }
  common::check_sizes(size);
  const int64_t axes = std::ssize(size) - 2;
  check_shape("theta", theta, SymDims{size[0], axes, axes + 1}.span());
  SymDims sizes(size.subspan(1));
  sizes[0] = size[0];
  sizes.push_back(axes);
  Tensor grid = ops.empty(sizes, theta.dtype(), nullopt, theta.device());
  if (!has_data(grid)) return grid;

  SymDims each_image(sizes.size(), 1);
  each_image[0] = size[0];
  each_image[axes + 1] = axes;
  const Tensor map = ops.widened(theta);
  const auto column = [&](int64_t at) { return ops.reshape(ops.select(map, 2, at), each_image); };
  Tensor points = column(axes);
  // The first coordinate runs along the last dimension of the image.
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t count = grid.size(axes - axis);
    DimList along(axis + 2, 1);
    along[0] = count;
    points = ops.add(
        points, ops.mul(column(axis), ops.view(centres(ops, count, align_corners, map), along)));
  }
  return ops.copy(grid, points);
}

}  // namespace

void define_signals(const Definers& define, const Library& library) {
  const auto factory = [&](const std::string& name, const char* parameters, auto function,
                           Source source = Source()) {
    std::string schema = name + "(int window_length, ";  // GCC 12 warns falsely of a chain of +
    schema.append(parameters)
        .append("*, ScalarType? dtype=None, Layout? layout=None, Device? device=None, ")
        .append("bool? pin_memory=None) -> Tensor");
    define.fixed(schema, function, {}, source);
    select_backend_by_device(library, name.c_str(), source);
  };
  factory("hann_window", "", periodic_window<kHann>);
  factory("hann_window.periodic", "bool periodic, ", window<kHann>);
  factory("hamming_window", "", periodic_window<kHamming>);
  factory("hamming_window.periodic", "bool periodic, ", window<kHamming>);
  factory("hamming_window.periodic_alpha", "bool periodic, float alpha, ", hamming_with);
  factory("hamming_window.periodic_alpha_beta", "bool periodic, float alpha, float beta, ",
          cosine_window);
  define.fixed("affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor",
               affine_grid);
}

}  // namespace opyard::aten::derived
