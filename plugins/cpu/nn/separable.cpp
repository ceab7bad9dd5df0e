#include "cpu/nn/separable.hpp"

#include <cmath>

namespace opyard::cpu {
namespace {

// One axis, ready to fold lines of T.
template <class T>
class Folder {
 public:
  Folder(const Context& context, const Taps& taps, Folding folding)
      : taps_(taps), is_max_(folding == Folding::Max) {
    const StackLoops<T>& loops = context.loops.images;
    fold_ = is_max_ ? loops.max : loops.sum;
    for (const double weight : taps.weights) weights_.push_back(static_cast<T>(weight));
    if (taps.slide == 0 || taps.slide > kLongestSlide) return;
    // The whole windows are the longest, and lie side by side.
    const auto longest = std::ranges::max_element(taps.reaches, {}, &Reach::count);
    auto end = longest + 1;
    while (end != taps.reaches.end() && end->count == longest->count &&
           end->first == end[-1].first + taps.slide) {
      ++end;
    }
    if (longest->count != 0) whole_ = {longest - taps.reaches.begin(), end - taps.reaches.begin()};
  }

  int64_t outputs() const { return std::ssize(taps_.reaches); }

  // Folds the lines of `length` elements that one output reaches. The result is at `room`, or is
  // one of the lines.
  const T* fold(int64_t output, const T* lines, int64_t length, T* room) const {
    const Reach& reach = taps_.reaches[output];
    if (reach.count == 0) return std::fill_n(room, length, nothing()), room;
    const T* first = lines + reach.first * length;
    if (reach.count == 1 && weights_.empty()) return first;
    const int64_t stride = reach.count == 1 ? 0 : taps_.step * length;
    fold_(room, {first, stride, reach.count, weights_of(reach)}, length);
    return room;
  }

  // All outputs of a row of pixels. `room` is as long as the row.
  void fold_row(T* out, const T* row, int64_t channels, T* room) const {
    if (channels == 1) return fold_plain_row(out, row, room);
    for (int64_t output = 0; output < outputs(); ++output, out += channels) {
      const T* pixel = fold(output, row, channels, out);
      if (pixel != out) std::copy_n(pixel, channels, out);
    }
  }

 private:
  // Up to here, folding a window at every place in vectors beats folding only those needed.
  static constexpr int64_t kLongestSlide = 4;

  T nothing() const { return is_max_ ? kLowest<T> : T(0); }
  const T* weights_of(const Reach& reach) const {
    return weights_.empty() ? nullptr : &weights_[reach.weights];
  }

  void fold_plain_row(T* out, const T* row, T* room) const {
    for (int64_t i = 0; i < whole_.begin; ++i) out[i] = fold_one(taps_.reaches[i], row);
    if (whole_.count() != 0) {
      const Reach& reach = taps_.reaches[whole_.begin];
      const int64_t slide = taps_.slide;
      fold_(room, {row + reach.first, taps_.step, reach.count}, (whole_.count() - 1) * slide + 1);
      for (int64_t i = 0; i < whole_.count(); ++i) out[whole_.begin + i] = room[i * slide];
    }
    for (int64_t i = whole_.end; i < outputs(); ++i) out[i] = fold_one(taps_.reaches[i], row);
  }

  T fold_one(const Reach& reach, const T* row) const {
    if (reach.count == 0) return nothing();
    const T* weights = weights_of(reach);
    const auto term = [&](int64_t i) {
      const T value = row[reach.first + i * taps_.step];
      return weights != nullptr ? value * weights[i] : value;
    };
    T result = term(0);
    for (int64_t i = 1; i < reach.count; ++i) {
      const T value = term(i);
      if (is_max_) {
        result = std::isnan(value) ? value : std::max(result, value);
      } else {
        result =
            static_cast<T>(common::element::wrapping(result) + common::element::wrapping(value));
      }
    }
    return result;
  }

  const Taps& taps_;
  bool is_max_;
  typename StackLoops<T>::Fold fold_;
  std::vector<T> weights_;
  Steps whole_{0, 0};
};

template <class T>
void fold_boxes_of(const Context& context, const Tensor& out, const Tensor& image, Planes layout,
                   const AllTaps& taps, Folding folding) {
  const Folder<T> depth(context, taps[0], folding);
  const Folder<T> height(context, taps[1], folding);
  const Folder<T> width(context, taps[2], folding);
  const int64_t row_length = taps[2].input_size * layout.channels;
  const int64_t slice_length = taps[1].input_size * row_length;
  const int64_t out_length = width.outputs() * layout.channels;
  const int64_t rows = layout.planes * depth.outputs() * height.outputs();
  const bool has_depth = taps[0].input_size > 1 || depth.outputs() > 1 ||
                         !taps[0].weights.empty() || taps[0].reaches[0].count == 0;
  const int64_t grain = grain_for((image.numel() + out.numel()) / rows);
  context.threads.split(rows, grain, [&](int64_t begin, int64_t end) {
    std::vector<T> room(2 * row_length + (has_depth ? slice_length : 0));
    for (int64_t row = begin; row < end;) {
      const int64_t index = row / height.outputs();
      const T* plane =
          elements<T>(image) + index / depth.outputs() * taps[0].input_size * slice_length;
      const T* slice =
          depth.fold(index % depth.outputs(), plane, slice_length, room.data() + 2 * row_length);
      for (int64_t y = row % height.outputs(); y < height.outputs() && row < end; ++y, ++row) {
        width.fold_row(elements<T>(out) + row * out_length,
                       height.fold(y, slice, row_length, room.data()), layout.channels,
                       room.data() + row_length);
      }
    }
  });
}

}  // namespace

void fold_boxes(const Context& context, const Tensor& out, const Tensor& image, Planes layout,
                const AllTaps& taps, Folding folding) {
  with_image_type(out.dtype(), [&]<class T>(T) {
    fold_boxes_of<T>(context, out, image, layout, taps, folding);
  });
}

}  // namespace opyard::cpu
