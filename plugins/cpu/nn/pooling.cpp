#include "common/nn/pooling.hpp"

#include <cmath>

#include "cpu/nn/separable.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;
using rules::Pool;
using rules::Pooling;

// The windows of a plan, and what an average over each is divided by.
struct Windows {
  explicit Windows(const Pooling& plan) : axes(rules::plain_axes(plan.axes)) {
    common::check_windows_fit(axes, plan.is_adaptive, plan.counts_padding);
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      const ImageAxis& axis = axes[dim];
      taps[dim] = {.input_size = axis.input,
                   .step = axis.dilation,
                   .slide = plan.is_adaptive ? 0 : axis.stride};
      for (int64_t i = 0; i < axis.output; ++i) {
        const common::Window window =
            plan.is_adaptive ? common::adaptive_window(axis, i) : common::sliding_window(axis, i);
        taps[dim].reaches.push_back({window.first, window.count});
        sizes[dim].push_back(plan.counts_padding ? window.padded_count : window.count);
      }
    }
  }

  ImageAxes axes;
  AllTaps taps;
  std::array<std::vector<int64_t>, rules::kMostAxes> sizes;
};

// Divides a tensor of the plan's output shape by the sizes of the windows.
void divide(const Context& context, const Tensor& out, const Tensor& sums, Planes layout,
            const Pooling& plan, const Windows& windows) {
  with_image_type(out.dtype(), [&]<class T>(T) {
    std::vector<T> divisors;
    for (const int64_t depth : windows.sizes[0]) {
      for (const int64_t height : windows.sizes[1]) {
        for (const int64_t width : windows.sizes[2]) {
          const int64_t size = common::times(common::times(depth, height), width);
          divisors.push_back(static_cast<T>(plan.divisor.value_or(size)));
        }
      }
    }
    const int64_t length = out.numel() / layout.planes;
    context.threads.split(layout.planes, grain_for(length), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin * length; i < end * length;) {
        for (const T divisor : divisors) {
          for (const int64_t next = i + layout.channels; i < next; ++i) {
            elements<T>(out)[i] = common::average_of(elements<T>(sums)[i], divisor);
          }
        }
      }
    });
  });
}

// For each input, the outputs that reach it. Without dilation, those lie side by side.
Taps reversed(const Taps& taps) {
  Taps back{.input_size = std::ssize(taps.reaches),
            .reaches = std::vector<Reach>(taps.input_size, Reach{0, 0})};
  for (int64_t output = 0; output < back.input_size; ++output) {
    const Reach& reach = taps.reaches[output];
    for (int64_t i = reach.first; i < reach.first + reach.count; ++i) {
      if (back.reaches[i].count++ == 0) back.reaches[i].first = output;
    }
  }
  return back;
}

// Where in its channel a window has its maximum: the first such place, or the last for NaN.
template <class T>
int64_t place_of(T maximum, const T* plane, int64_t channels, const ImageAxes& axes,
                 const Reach& depth, const Reach& height, const Reach& width) {
  const int64_t first = (depth.first * axes[1].input + height.first) * axes[2].input + width.first;
  int64_t found = first;
  for (int64_t z = depth.count - 1; z >= 0; --z) {
    for (int64_t y = height.count - 1; y >= 0; --y) {
      const int64_t row = z * axes[0].dilation * axes[1].input + y * axes[1].dilation;
      for (int64_t x = width.count - 1; x >= 0; --x) {
        const int64_t place = first + row * axes[2].input + x * axes[2].dilation;
        const T value = plane[place * channels];
        if (std::isnan(value)) return place;
        // A mask, because a branch on the data would often be mispredicted.
        found ^= (found ^ place) & -static_cast<int64_t>(value >= maximum);
      }
    }
  }
  return found;
}

// Calls `visit(in, out)` with the offsets of each channel of the input and the output.
template <class Visit>
void for_each_channel(const Context& context, Planes layout, const ImageAxes& axes,
                      const Visit& visit) {
  const int64_t inputs = volume(axes, &ImageAxis::input);
  const int64_t outputs = volume(axes, &ImageAxis::output);
  const auto work = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t channel = i % layout.channels;
      visit((i - channel) * inputs + channel, (i - channel) * outputs + channel);
    }
  };
  context.threads.split(layout.planes * layout.channels, grain_for(inputs + outputs), work);
}

template <class T>
void find_places(const Context& context, const Tensor& indices, const Tensor& maxima,
                 const Tensor& image, Planes layout, const Windows& windows) {
  for_each_channel(context, layout, windows.axes, [&](int64_t in, int64_t out) {
    const ImageAxes axes =
        windows.axes;  // a copy, which the writes below cannot be taken to change
    const T* plane = elements<T>(image) + in;
    for (const Reach depth : windows.taps[0].reaches) {
      for (const Reach height : windows.taps[1].reaches) {
        for (const Reach width : windows.taps[2].reaches) {
          elements<int64_t>(indices)[out] = place_of(elements<T>(maxima)[out], plane,
                                                     layout.channels, axes, depth, height, width);
          out += layout.channels;
        }
      }
    }
  });
}

// A dilated window can miss the image, and its maximum is then the lowest value of the dtype.
void raise_to_lowest(const Tensor& wide, DType dtype) {
  if (is_floating(dtype) || dtype == DType::Int64) return;
  const int64_t lowest = dtype == DType::UInt8 ? 0 : -(int64_t{1} << (8 * element_size(dtype) - 1));
  for (int64_t& value : std::span(elements<int64_t>(wide), wide.numel())) {
    value = std::max(value, lowest);
  }
}

void pool_batch(const Context& context, const Pooling& plan, const Windows& windows,
                const ImageBatch& batch) {
  const Tensor& out = batch.out;
  const Planes layout = planes_of(out, plan.rank);
  const DType dtype = image_dtype(out.dtype());
  const Tensor image = laid_out_as(context, batch.input, dtype, layout);
  write_like(context, out, dtype, [&](const Tensor& result) {
    if (plan.pool == Pool::Average) {
      fold_boxes(context, result, image, layout, windows.taps, Folding::Sum);
      return divide(context, result, result, layout, plan, windows);
    }
    fold_boxes(context, result, image, layout, windows.taps, Folding::Max);
    if (batch.indices.defined()) {
      with_image_type(dtype, [&]<class T>(T) {
        find_places<T>(context, batch.indices, result, image, layout, windows);
      });
    }
    raise_to_lowest(result, out.dtype());
  });
}

// `indices` is null if they are not wanted.
void pool(const Context& context, const Pooling& plan, const Tensor& out, const Tensor* indices) {
  const Windows windows(plan);
  const auto work = [&](const ImageBatch& batch) { pool_batch(context, plan, windows, batch); };
  in_small_batches({*plan.self, out, indices != nullptr ? *indices : Tensor()}, plan.rank,
                   std::cref(work));
}

template <class T>
void scatter_gradient(const Context& context, const Tensor& out, const Tensor& grad,
                      const Tensor& indices, Planes layout, const ImageAxes& axes) {
  const int64_t inputs = volume(axes, &ImageAxis::input);
  const int64_t length = volume(axes, &ImageAxis::output) * layout.channels;
  for_each_channel(context, layout, axes, [&](int64_t to, int64_t from) {
    for (int64_t i = from; i < from + length; i += layout.channels) {
      const int64_t index = elements<int64_t>(indices)[i];
      if (index == -1) continue;  // PyTorch's mark for no maximum
      if (index < 0 || index >= inputs) {
        common::fail(OY_OUT_OF_RANGE, "'indices' holds {}, but a channel has only {} elements",
                     index, inputs);
      }
      elements<T>(out)[to + index * layout.channels] += elements<T>(grad)[i];
    }
  });
}

}  // namespace

void compute(const Context& context, const Pooling& plan, const Tensor& out) {
  pool(context, plan, out, nullptr);
}

void compute(const Context& context, const rules::PoolingWithIndices& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() != 0) pool(context, plan.pooling, values, &indices);
}

void compute(const Context& context, const rules::PoolingBackward& plan, const Tensor& out) {
  const Windows windows(plan.forward);
  const Planes layout = planes_of(out, plan.forward.rank);
  const DType dtype = image_dtype(out.dtype());
  const Tensor grad = laid_out_as(context, *plan.grad, dtype, layout);
  write_like(context, out, dtype, [&](const Tensor& result) {
    if (plan.indices != nullptr) {
      fill_elements(context, result, 0);
      return (dtype == DType::Float64 ? scatter_gradient<double>
                                      : scatter_gradient<float>)(context, result, grad,
                                                                 laid_out_as(context, *plan.indices,
                                                                             DType::Int64, layout),
                                                                 layout, windows.axes);
    }
    const Tensor shares = grad.new_empty({grad.numel()}, dtype);
    divide(context, shares, grad, layout, plan.forward, windows);
    const AllTaps& taps = windows.taps;
    fold_boxes(context, result, shares, layout,
               {reversed(taps[0]), reversed(taps[1]), reversed(taps[2])}, Folding::Sum);
  });
}

void register_pooling(const Registrar& kernels) { rules::plan_pooling(kernels); }

}  // namespace opyard::cpu
