// Places are computed in the type of the elements, because PyTorch's are: where one falls next to
// the edge of a pixel, more digits would choose another.
#include "common/nn/resampling.hpp"

#include <cmath>

#include "common/nn/stencils.hpp"
#include "common/strides.hpp"
#include "cpu/nn/separable.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;
using common::cubic_weight;
using common::index_at;
using rules::Filter;
using rules::Outside;

// ---- On a regular grid --------------------------------------------------------------------------

template <class T>
AllTaps taps_for(const rules::Resizing& plan) {
  const auto axes = common::resized_axes(plan);
  AllTaps all;
  for (size_t dim = 0; dim < all.size(); ++dim) {
    const common::ResizedAxis& axis = axes[dim];
    const bool has_weights =
        axis.copies == 0 && axis.filter != Filter::Nearest && axis.filter != Filter::NearestExact;
    Taps& taps = all[dim];
    taps.input_size = axis.input;
    // Where a size stays, PyTorch weighs each pixel by 1 and again by 0, which makes NaN of inf.
    if (axis.filter == Filter::Linear && axis.copies == 1) {
      taps.step = 0;
      taps.weights = {1, 0};
      for (int64_t index = 0; index < axis.input; ++index) taps.reaches.push_back({index, 2});
      continue;
    }
    for (int64_t index = 0; index < plan.axes[dim].output.value(); ++index) {
      const common::Stencil<T> stencil(axis, index);
      taps.reaches.push_back({stencil.first, stencil.count, std::ssize(taps.weights)});
      for (int64_t i = 0; has_weights && i < stencil.count; ++i) {
        taps.weights.push_back(stencil.weight(i));
      }
    }
  }
  return all;
}

Taps unchanged(int64_t size) {
  Taps taps{.input_size = size};
  for (int64_t i = 0; i < size; ++i) taps.reaches.push_back({i, 1});
  return taps;
}

// To the most binary places at which each fits in an int16.
void round_weights(std::vector<double>& weights) {
  const double largest = std::ranges::max(weights);
  double unit = 1;
  while (unit < 0x1p22 && 0.5 + largest * 2 * unit < 0x1p15) unit *= 2;
  for (double& weight : weights) weight = std::round(weight * unit) / unit;
}

// As PyTorch and Pillow do: with fixed-point weights, and rounding to bytes after the rows and
// again after the columns. In float64 all of that is exact.
void interpolate_bytes(const Context& context, const rules::Resizing& plan, const Tensor& out) {
  const Planes layout = planes_of(out, plan.rank);
  AllTaps taps = taps_for<double>(plan);
  Tensor image = laid_out_as(context, *plan.self, DType::Float64, layout);
  for (const size_t axis : {2, 1}) {
    if (image.sizes()[axis + 1] == out.sizes()[axis + 1]) continue;
    if (!taps[axis].weights.empty()) round_weights(taps[axis].weights);
    AllTaps step{unchanged(1), unchanged(image.size(2)), unchanged(image.size(3))};
    step[axis] = std::move(taps[axis]);
    common::Dims<int64_t> sizes(image.sizes());
    sizes[axis + 1] = out.sizes()[axis + 1];
    const auto format = layout.channels > 1 ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous;
    const Tensor result =
        image.new_empty(sizes, DType::Float64, common::format_strides(sizes.span(), format));
    fold_boxes(context, result, image, layout, step, Folding::Sum);
    for (double& value : std::span(elements<double>(result), result.numel())) {
      value = std::clamp(std::floor(value + 0.5), 0.0, 255.0);
    }
    image = result;
  }
  copy_elements(context, out, image);
}

// ---- At given points ----------------------------------------------------------------------------

// The pixels that make up one point, as offsets within a channel.
template <class T>
class Point {
 public:
  explicit Point(const rules::GridSampling& plan) : plan_(plan) {}

  void start() {
    count_ = 1;
    terms_[0] = {0, 1};
    outside_ = 0;
  }

  // Multiplies the terms so far with those along one more axis. The image is from -1 to 1.
  void add_axis(T coordinate, int64_t size, int64_t stride) {
    const T half = static_cast<T>(plan_.aligns_corners ? size - 1 : size) / 2;
    T place = (coordinate + 1) * half - (plan_.aligns_corners ? 0 : T(0.5));
    if (plan_.filter != Filter::Cubic) place = brought_inside(place, size);
    const T below = std::floor(place);
    const T fraction = place - below;
    const std::array<Term, kMostTerms> before = terms_;
    const size_t count = std::exchange(count_, 0);
    const auto add = [&](T at, T weight) {
      if (!(at >= 0 && at < static_cast<T>(size))) return;
      const int64_t offset = index_at(at, size - 1) * stride;
      for (const Term& term : std::span(before).first(count)) {
        terms_[count_++] = {term.offset + offset, term.weight * weight};
      }
    };
    if (plan_.filter == Filter::Nearest) return add(std::nearbyint(place), 1);
    if (!std::isfinite(place)) outside_ = std::numeric_limits<T>::quiet_NaN();
    if (plan_.filter == Filter::Linear) return add(below, 1 - fraction), add(below + 1, fraction);
    for (int tap = 0; tap < 4; ++tap) {
      add(brought_inside(below + static_cast<T>(tap - 1), size), cubic_weight(tap, fraction));
    }
  }

  T value_in(const T* channel) const {
    T sum = outside_;
    for (size_t i = 0; i < count_; ++i) sum += channel[terms_[i].offset] * terms_[i].weight;
    return sum;
  }

 private:
  struct Term {
    int64_t offset;
    T weight;
  };
  static constexpr size_t kMostTerms = 16;  // bicubic; trilinear has 8

  T brought_inside(T place, int64_t size) const {
    if (plan_.outside == Outside::Zeros) return place;
    const auto last = static_cast<T>(size - 1);
    if (plan_.outside == Outside::Reflection) {
      const T margin = plan_.aligns_corners ? 0 : T(0.5);
      const T period = 2 * (last + 2 * margin);
      const T phase = period == 0 ? 0 : std::fmod(std::abs(place + margin), period);
      place = std::min(phase, period - phase) - margin;
    }
    return place > 0 ? std::min(place, last) : 0;
  }

  const rules::GridSampling& plan_;
  std::array<Term, kMostTerms> terms_{};
  size_t count_ = 0;
  T outside_ = 0;  // NaN for a point that is nowhere
};

template <class T>
void sample_grid(const Context& context, const rules::GridSampling& plan, const Tensor& out) {
  const Tensor image = plan.input->dtype() == out.dtype()
                           ? *plan.input
                           : contiguous_as(context, *plan.input, out.dtype());
  const Tensor grid = contiguous_as(context, *plan.grid, out.dtype());
  const int64_t rank = grid.size(-1);
  const int64_t channels = out.size(1);
  const int64_t points = out.numel() / out.size(0) / channels;
  const auto work = [&](int64_t begin, int64_t end) {
    Point<T> point(plan);
    const int64_t channel_stride = image.stride(1);
    for (int64_t i = begin; i < end; ++i) {
      point.start();
      for (int64_t axis = 0; axis < rank; ++axis) {
        point.add_axis(elements<T>(grid)[i * rank + axis], image.size(-1 - axis),
                       image.stride(-1 - axis));
      }
      const T* from = elements<T>(image) + i / points * image.stride(0);
      T* to = elements<T>(out) + i / points * channels * points + i % points;
      for (int64_t c = 0; c < channels; ++c)
        to[c * points] = point.value_in(from + c * channel_stride);
    }
  };
  context.threads.split(out.size(0) * points, grain_for(4 * channels + 32), work);
}

void resize_batch(const Context& context, const rules::Resizing& plan, const Tensor& out) {
  const bool picks = plan.filter == Filter::Nearest || plan.filter == Filter::NearestExact;
  if (out.dtype() == DType::UInt8 && !picks) return interpolate_bytes(context, plan, out);
  const bool is_wide = out.dtype() == DType::Float64;
  const DType dtype = is_wide ? DType::Float64 : DType::Float32;
  const Planes layout = planes_of(out, plan.rank);
  write_like(context, out, dtype, [&](const Tensor& result) {
    fold_boxes(context, result, laid_out_as(context, *plan.self, dtype, layout), layout,
               is_wide ? taps_for<double>(plan) : taps_for<float>(plan), Folding::Sum);
  });
}

}  // namespace

void compute(const Context& context, const rules::Resizing& plan, const Tensor& out) {
  const auto work = [&](const ImageBatch& batch) {
    rules::Resizing part = plan;
    part.self = &batch.input;
    resize_batch(context, part, batch.out);
  };
  in_small_batches({*plan.self, out}, plan.rank, std::cref(work));
}

void compute(const Context& context, const rules::GridSampling& plan, const Tensor& out) {
  write_like(context, out, image_dtype(out.dtype()), [&](const Tensor& result) {
    (out.dtype() == DType::Float64 ? sample_grid<double> : sample_grid<float>)(context, plan,
                                                                               result);
  });
}

void register_resampling(const Registrar& kernels) { rules::plan_resampling(kernels); }

}  // namespace opyard::cpu
