#include "cpu/fused/winograd.hpp"

#include <atomic>

#include "cpu/fused/fused.hpp"
#include "cpu/fused/product.hpp"

namespace opyard::cpu::fused {
namespace {

constexpr int64_t kLine = 16;  // floats in a cache line, and in the widest vector
// Beyond this many floats, fetching the weights takes the time that the multiplications save.
constexpr int64_t kLargestWeight = 1 << 20U;
constexpr int64_t kMostPoints = 36;
constexpr int64_t kBlockTiles = 9 * PackedLoops::kTileRows;
constexpr int64_t kRowCost = 24;

// The tiles go through the three stages a block at a time, so that their points stay in the cache.
class Convolver {
 public:
  Convolver(const Context& context, const WinogradLoops& loops, const Tensor& input,
            const Tensor& weight, const ImageAxes& axes, const Destination& to)
      : packed_(context.loops.packed),
        loops_(loops),
        image_(floats(input)),
        weights_(floats(weight)),
        y_(axes[1]),
        x_(axes[2]),
        to_(to),
        channels_(input.size(1)),
        down_(divide_up(y_.output, loops.side)),
        across_(divide_up(x_.output, loops.side)),
        // The extra line keeps the points of one tile out of each other's way in the cache.
        point_stride_(kBlockTiles * channels_ + kLine) {}

  int64_t tiles_per_image() const { return down_ * across_; }
  int64_t room() const {
    return channels_ + point_count(loops_) * (point_stride_ + kBlockTiles * packed_.panel_width);
  }

  bool run(float* room, Piece tiles, Piece panels) const {
    float* zeros = room;
    float* points = std::fill_n(zeros, channels_, 0.0F);
    float* products = points + point_count(loops_) * point_stride_;
    for (int64_t i = 0; i < tiles.count; ++i) {
      read_tile(points + i * channels_, tiles.first + i, zeros);
    }
    for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const int64_t next_panel = panel + 1 < panels.end() ? panel + 1 : panels.first;
      multiply(products, points, tiles.count, panel, next_panel);
      if (!write_tiles(products, tiles, panel)) return false;
    }
    return true;
  }

 private:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Corner corner_of(int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * loops_.side,
            tile % across_ * loops_.side};
  }

  int64_t columns_of(int64_t panel) const {
    return std::min(packed_.panel_width, to_.stride - panel * packed_.panel_width);
  }

  void read_tile(float* points, int64_t tile, const float* zeros) const {
    const Corner corner = corner_of(tile);
    const int64_t top = corner.y - y_.padding;
    const int64_t left = corner.x - x_.padding;
    std::array<const float*, kMostPoints> pixels;
    const float** pixel = pixels.data();
    for (int64_t y = top; y < top + loops_.side + 2; ++y) {
      const int64_t line = (corner.image * y_.input + y) * x_.input;
      for (int64_t x = left; x < left + loops_.side + 2; ++x) {
        const bool is_inside = y >= 0 && y < y_.input && x >= 0 && x < x_.input;
        *pixel++ = is_inside ? image_ + (line + x) * channels_ : zeros;
      }
    }
    loops_.to_points(points, point_stride_, pixels.data(), channels_);
  }

  // `products` is [tiles, points, panel_width].
  void multiply(float* products, const float* points, int64_t tiles, int64_t panel,
                int64_t next_panel) const {
    const int64_t count = point_count(loops_);
    const int64_t width = packed_.panel_width;
    const auto weights_of = [&](int64_t index) {
      return Upcoming{weights_ + index * channels_ * width, channels_ * width};
    };
    std::array<int64_t, kBlockTiles> offsets;
    const std::span rows = std::span(offsets).first(tiles);
    Nest::of(tiles, channels_).list(0, rows);
    for (int64_t point = 0; point < count; ++point) {
      const int64_t index = panel * count + point;
      packed_.multiply({.left = points + point * point_stride_,
                        .rows = rows,
                        .runs = kOneRun,
                        .run_length = channels_,
                        .panel = weights_of(index).data,
                        .columns = columns_of(panel),
                        .to = {products + point * width, count * width},
                        .next = weights_of(point + 1 < count ? index + 1 : next_panel * count)});
    }
  }

  bool write_tiles(const float* products, Piece tiles, int64_t panel) const {
    for (int64_t tile = tiles.first; tile < tiles.end(); ++tile) {
      const auto [image, y, x] = corner_of(tile);
      const Destination to =
          to_.at((image * y_.output + y) * x_.output + x, panel * packed_.panel_width);
      const int64_t height = std::min(loops_.side, y_.output - y);
      const int64_t width = std::min(loops_.side, x_.output - x);
      const int64_t line_stride = x_.output * to.stride;
      if (!loops_.to_pixels(to, line_stride, height, width, products, columns_of(panel))) {
        return false;
      }
      for (int64_t line = 0; to.activation > Activation::Relu && line < height; ++line) {
        packed_.activate(to.activation, to.out + line * line_stride, width, columns_of(panel),
                         to.stride);
      }
      products += point_count(loops_) * packed_.panel_width;
    }
    return true;
  }

  const PackedLoops& packed_;
  const WinogradLoops& loops_;
  const float* image_;
  const float* weights_;
  ImageAxis y_;
  ImageAxis x_;
  Destination to_;
  int64_t channels_;
  int64_t down_;  // these two count tiles
  int64_t across_;
  int64_t point_stride_;
};

bool takes(int64_t inputs, int64_t outputs) { return inputs % kLine == 0 && outputs % kLine == 0; }

}  // namespace

const WinogradLoops* choose_winograd(const Context& context, int64_t inputs, int64_t outputs) {
  const WinogradLoops* chosen = nullptr;
  for (const WinogradLoops& loops : context.loops.packed.winograd) {
    if (loops.side == 0) continue;  // the manifest has not asked for them
    if (point_count(loops) * inputs * outputs <= kLargestWeight) chosen = &loops;
  }
  return takes(inputs, outputs) ? chosen : nullptr;
}

const WinogradLoops* find_winograd(const Context& context, int64_t points, int64_t inputs,
                                   int64_t outputs) {
  for (const WinogradLoops& loops : context.loops.packed.winograd) {
    if (loops.side != 0 && point_count(loops) == points && takes(inputs, outputs)) return &loops;
  }
  return nullptr;
}

void transform_filters(const Context& context, const WinogradLoops& loops, float* to,
                       const float* panel, int64_t channels) {
  const int64_t length = channels * context.loops.packed.panel_width;
  const auto gemm = context.loops.gemm[common::element_index(DType::Float32)];
  gemm({.rows = point_count(loops),
        .columns = length,
        .depth = 9,
        .left = {loops.filter_matrix.data(), 9, 1},
        .right = {panel, length, 1},
        .out = to,
        .out_stride = length,
        .alpha = 1,
        .beta = 0});
}

bool convolve_by_winograd(const Context& context, const WinogradLoops& loops, const Tensor& input,
                          const Tensor& weight, const ImageAxes& axes, const Destination& to) {
  const Convolver convolver(context, loops, input, weight, axes, to);
  const Shares shares(context, input.size(0) * convolver.tiles_per_image(), to.stride,
                      point_count(loops) * input.size(1), kBlockTiles, kRowCost);
  const Tensor room = input.new_empty({shares.count(), convolver.room()}, DType::Float32);
  std::atomic<bool> is_finite = true;
  shares.run([&](int64_t share, Piece tiles, Piece panels) {
    if (!convolver.run(floats(room) + share * convolver.room(), tiles, panels)) is_finite = false;
  });
  return is_finite;
}

}  // namespace opyard::cpu::fused
