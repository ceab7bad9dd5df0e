// The float32 loops of the fused operators. Their weights are packed in panels: a panel holds
// `panel_width` columns of the right operand, one row after another, padded with zeros.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "common/patterns/activation.hpp"

namespace opyard::cpu {

// Those after Relu take a pass of their own.
using common::Activation;

// out = activation(norm(sums + bias) + addend), for some columns of a matrix.
struct Destination {
  static constexpr int64_t kNormRows = 3;

  float* out;
  int64_t stride;       // of `out`, `addend` and `norm`
  const float* bias;    // or null
  const float* addend;  // or null
  Activation activation;
  const float* norm;  // or null; its rows make x into (x - centre) * scale + shift
  bool resumes;       // `out` holds the sums over an earlier part of the depth

  Destination at(int64_t row, int64_t column) const {
    const auto moved = [](const float* from, int64_t by) { return from ? from + by : nullptr; };
    const int64_t offset = row * stride + column;
    return {out + offset,        stride, moved(bias, column), moved(addend, offset), activation,
            moved(norm, column), resumes};
  }
};

// Weights that are wanted soon, in runs that lie `stride` apart. They come from memory while others
// are multiplied, since a model's weights are seldom in the cache.
struct Upcoming {
  const float* data;
  int64_t length;
  int64_t runs = 1;
  int64_t stride = 0;
};

// Rows that have yet to be copied to a panel. The first tile does that as it reads them.
struct Uncopied {
  const float* data;
  int64_t stride;
  float* panel;
};

// The rows of the left operand times one panel. A row is made of runs that lie apart, as the
// window of a convolution is: run j of row i starts at left + rows[i] + runs[j].
struct PanelProduct {
  const float* left;
  std::span<const int64_t> rows;
  std::span<const int64_t> runs;
  int64_t run_length;
  const float* panel;
  int64_t columns;
  Destination to;
  Upcoming next;
  Uncopied source{};
};

// One tile of Winograd's algorithm, which turns a square of (side + 2)^2 pixels into as many
// points, and the products of those with the filters' points into side^2 pixels.
struct WinogradLoops {
  int64_t side;
  std::span<const float> filter_matrix;  // [points, 3 * 3]
  // Point i goes to points + i * stride. The channels fill whole vectors.
  void (*to_points)(float* points, int64_t stride, const float* const* pixels, int64_t channels);
  // The points are `panel_width` apart, and only the first `height` and `width` pixels are written.
  // False if any is infinite or NaN. `to` has either a bias or a norm.
  bool (*to_pixels)(const Destination& to, int64_t line_stride, int64_t height, int64_t width,
                    const float* points, int64_t channels);
};

struct PackedLoops {
  static constexpr int64_t kTileRows = 6;

  int64_t panel_width;
  // Fills a panel from `depth` rows of at most `panel_width` columns.
  void (*pack)(float* panel, const float* from, int64_t row_stride, int64_t column_stride,
               int64_t depth, int64_t columns);
  void (*multiply)(const PanelProduct& product);
  // Here a run is one element for each column, and so meets one row of the panel.
  void (*multiply_depthwise)(const PanelProduct& product);
  // In place.
  void (*activate)(Activation activation, float* values, int64_t rows, int64_t columns,
                   int64_t stride);
  std::array<WinogradLoops, 2> winograd;  // for sides of 2 and 4
};

}  // namespace opyard::cpu
