#include "cpu/nn/columns.hpp"

#include "common/nn/convolution.hpp"

namespace opyard::cpu {
namespace {

// Where one tap of all windows along an axis lands.
struct Landing {
  Landing(const ImageAxis& axis, int64_t tap)
      : start(tap * axis.dilation - axis.padding),
        inside(steps_within(start, axis.stride, axis.output, axis.input)) {}

  int64_t start;
  Steps inside;
};

// Calls `visit(column, pixel, count)` with the offsets of each run of windows along the width
// whose tap is in the image. A channel belongs to one thread.
template <class Visit>
void for_each_run(const Context& context, const Tensor& columns, const ImageAxes& axes,
                  const Visit& visit) {
  const int64_t taps = volume(axes, &ImageAxis::kernel);
  const int64_t windows = volume(axes, &ImageAxis::output);
  const auto work = [&](int64_t begin, int64_t end) {
    const auto& [depth, height, width] = axes;
    for (int64_t row = begin * taps; row < end * taps; ++row) {
      const Landing z(depth, row / width.kernel / height.kernel % depth.kernel);
      const Landing y(height, row / width.kernel % height.kernel);
      const Landing x(width, row % width.kernel);
      if (x.inside.count() == 0) continue;
      for (int64_t i = z.inside.begin; i < z.inside.end; ++i) {
        const int64_t slice = row / taps * depth.input + z.start + i * depth.stride;
        for (int64_t j = y.inside.begin; j < y.inside.end; ++j) {
          const int64_t line = slice * height.input + y.start + j * height.stride;
          visit(row * windows + (i * height.output + j) * width.output + x.inside.begin,
                line * width.input + x.start + x.inside.begin * width.stride, x.inside.count());
        }
      }
    }
  };
  context.threads.split(columns.numel() / windows / taps, grain_for(taps * windows), work);
}

}  // namespace

void unfold(const Context& context, const Tensor& columns, const Tensor& image,
            const ImageAxes& axes) {
  if (std::ranges::any_of(axes, &ImageAxis::padding)) fill_elements(context, columns, 0);
  with_image_type(image.dtype(), [&]<class T>(T) {
    for_each_run(context, columns, axes, [&](int64_t column, int64_t pixel, int64_t count) {
      T* to = elements<T>(columns) + column;
      const T* from = elements<T>(image) + pixel;
      const int64_t stride = axes[2].stride;
      if (stride == 1) return static_cast<void>(std::copy_n(from, count, to));
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
    });
  });
}

void fold(const Context& context, const Tensor& image, const Tensor& columns,
          const ImageAxes& axes) {
  using common::element::wrapping;
  with_image_type(image.dtype(), [&]<class T>(T) {
    for_each_run(context, columns, axes, [&](int64_t column, int64_t pixel, int64_t count) {
      T* to = elements<T>(image) + pixel;
      const T* from = elements<T>(columns) + column;
      const int64_t stride = axes[2].stride;
      for (int64_t i = 0; i < count; ++i) {
        to[i * stride] = static_cast<T>(wrapping(to[i * stride]) + wrapping(from[i]));
      }
    });
  });
}

void compute(const Context& context, const common::rules::Columns& plan, const Tensor& out) {
  const DType dtype = image_dtype(out.dtype());
  const Tensor self = contiguous_as(context, *plan.self, dtype);
  write_as(context, out, dtype, [&](const Tensor& result) {
    if (plan.folds) fill_elements(context, result, 0);
    (plan.folds ? fold : unfold)(context, result, self, common::rules::plain_axes(plan.axes));
  });
}

void register_columns(const Registrar& kernels) { common::rules::plan_columns(kernels); }

}  // namespace opyard::cpu
