// Each channel is copied once, with its padding, into planes in which neighbouring windows are one
// element apart: one plane for each phase of the stride. A tap is then a fixed offset, and all rows
// of the result are one long run of positions. Those that fall between two rows are thrown away.
#include "cpu/nn/direct.hpp"

#include <numeric>
#include <vector>

namespace opyard::cpu {
namespace {

constexpr int64_t kFilters = Filtering::kFilters;
constexpr int64_t kPositions = Filtering::kPositions;
// The part of the copy that stays in the second-level cache while all filters pass over it.
constexpr int64_t kBlockFloats = int64_t{64} << 10U;
constexpr int64_t kMostBlockPositions = 48 * kPositions;
constexpr int64_t kWorthAThread = 1 << 18U;  // multiplications

constexpr int64_t round_up(int64_t count, int64_t size) { return divide_up(count, size) * size; }

struct PhasedAxis : ImageAxis {
  explicit PhasedAxis(const ImageAxis& axis)
      : ImageAxis(axis),
        phases(std::min(kernel, stride / std::gcd(stride, dilation))),
        extent(output + shift(kernel - 1)) {}

  // How far into the plane of its phase a tap begins.
  int64_t shift(int64_t tap) const { return (tap - tap % phases) * dilation / stride; }
  int64_t start(int64_t phase) const { return phase * dilation - padding; }
  Steps inside(int64_t phase) const { return steps_within(start(phase), stride, extent, input); }

  int64_t phases;
  int64_t extent;
};

class DirectConvolution {
 public:
  DirectConvolution(const Context& context, const Tensor& weight, const Tensor& bias,
                    const ImageAxis& height, const ImageAxis& width, int64_t channels)
      : context_(context),
        weight_(weight),
        bias_(bias),
        height_(height),
        width_(width),
        channels_(channels),
        filters_(weight.size(0) / (channels / weight.size(1))),
        // An odd number of cache lines spreads the planes over the cache's sets.
        plane_(round_up(height_.extent * width_.extent, kPositions) | kPositions),
        channel_(plane_ * height_.phases * width_.phases),
        positions_((height.output - 1) * width_.extent + width.output),
        copy_(weight.new_empty({channels * channel_ + kPositions}, DType::Float32)) {
    std::fill_n(elements<float>(copy_) + channels * channel_, kPositions, 0.0F);
    const int64_t taps = height.kernel * width.kernel;
    offsets_.resize(weight.size(1) * taps);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y = tap / width.kernel;
      const int64_t x = tap % width.kernel;
      const int64_t phase = y % height_.phases * width_.phases + x % width_.phases;
      offsets_[tap] =
          static_cast<int32_t>(phase * plane_ + height_.shift(y) * width_.extent + width_.shift(x));
    }
    for (size_t k = taps; k < offsets_.size(); ++k) {
      offsets_[k] = offsets_[k - taps] + static_cast<int32_t>(channel_);
    }
    // Blocks of equal size, in whole tiles of three vectors.
    const int64_t planes = weight.size(1) * height_.phases * width_.phases;
    // The processor fetches ahead from plane to plane, but not among phases.
    const int64_t least = (planes == weight.size(1) ? 15 : 6) * kPositions;
    const int64_t most = std::clamp(kBlockFloats / planes, least, kMostBlockPositions);
    block_ = round_up(divide_up(positions_, divide_up(positions_, most)), 3 * kPositions);
  }

  void run(float* out, const float* image) const {
    context_.threads.split(channels_, grain_for(channel_ / 4), [&](int64_t begin, int64_t end) {
      for (int64_t channel = begin; channel < end; ++channel) copy_channel(channel, image);
    });
    // A thread takes the same filters in every block, and so reads only its share of the weights.
    const int64_t bundles = weight_.size(0) / filters_ * divide_up(filters_, kFilters);
    const int64_t blocks = divide_up(positions_, block_);
    const int64_t work = kFilters * std::min(block_, positions_) * std::ssize(offsets_);
    const auto compute = [&](int64_t begin, int64_t end) {
      for (int64_t block = 0; block < blocks; ++block) {
        for (int64_t item = begin + (block - begin % blocks + blocks) % blocks; item < end;
             item += blocks) {
          filter_block(out, item / blocks, block * block_);
        }
      }
    };
    context_.threads.split(bundles * blocks, divide_up(kWorthAThread, work), compute);
  }

 private:
  void copy_channel(int64_t channel, const float* image) const {
    float* plane = elements<float>(copy_) + channel * channel_;
    image += channel * height_.input * width_.input;
    for (int64_t y = 0; y < height_.phases; ++y) {
      for (int64_t x = 0; x < width_.phases; ++x, plane += plane_) {
        const Steps rows = height_.inside(y);
        const Steps columns = width_.inside(x);
        const int64_t area = height_.extent * width_.extent;
        const int64_t covered = rows.count() * columns.count() == area ? area : 0;
        std::fill(plane + covered, plane + plane_, 0.0F);
        if (rows.count() == 0 || columns.count() == 0) continue;
        const int64_t row = height_.start(y) + rows.begin * height_.stride;
        context_.loops.images.copy_runs(
            {plane + rows.begin * width_.extent + columns.begin, width_.extent,
             image + row * width_.input + width_.start(x) + columns.begin * width_.stride,
             height_.stride * width_.input, rows.count(), columns.count(), width_.stride});
      }
    }
  }

  // A bundle is kFilters filters of one group. The last of a group repeats a filter to fill up.
  void filter_block(float* out, int64_t bundle, int64_t begin) const {
    const int64_t group = bundle / divide_up(filters_, kFilters);
    const int64_t in_group = bundle % divide_up(filters_, kFilters) * kFilters;
    const int64_t first = group * filters_ + in_group;
    const int64_t count = std::min(kFilters, filters_ - in_group);
    const int64_t end = std::min(begin + block_, positions_);
    const int64_t depth = std::ssize(offsets_);
    const int64_t next = std::min(first + count, weight_.size(0) - kFilters);
    alignas(64) std::array<float, kFilters * kMostBlockPositions> sums;
    Filtering job{.image = elements<float>(copy_) + group * weight_.size(1) * channel_ + begin,
                  .offsets = offsets_.data(),
                  .depth = depth,
                  .positions = round_up(end - begin, kPositions),
                  .out = sums.data(),
                  .next_weights = elements<float>(weight_) + next * depth};
    for (int64_t i = 0; i < kFilters; ++i) {
      const int64_t filter = first + std::min(i, count - 1);
      job.weights[i] = elements<float>(weight_) + filter * depth;
      job.bias[i] = bias_.defined() ? elements<float>(bias_)[filter] : 0;
    }
    context_.loops.images.filter(job);

    const int64_t area = height_.output * width_.output;
    for (int64_t y = begin / width_.extent; y * width_.extent < end; ++y) {
      const int64_t from = std::max(y * width_.extent, begin);
      const int64_t length = std::min(y * width_.extent + width_.output, end) - from;
      if (length <= 0) continue;
      context_.loops.images.copy_runs(
          {out + first * area + y * width_.output + from - y * width_.extent, area,
           &sums[from - begin], job.positions, count, length, 1});
    }
  }

  const Context& context_;
  const Tensor& weight_;
  const Tensor& bias_;
  PhasedAxis height_;
  PhasedAxis width_;
  int64_t channels_;
  int64_t filters_;  // in a group
  int64_t plane_;    // the floats from one plane of the copy to the next
  int64_t channel_;  // likewise
  int64_t positions_;
  Tensor copy_;
  std::vector<int32_t> offsets_;
  int64_t block_;  // in positions
};

bool is_pointwise(const ImageAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0;
}

}  // namespace

bool suits_direct(const Tensor& input, const ImageAxes& axes, int64_t filters_in_group) {
  if (axes[0].input != 1 || !is_pointwise(axes[0]) || filters_in_group < kFilters) return false;
  // With many channels, and more than fits in the cache, oneDNN's layout repays making it.
  const bool has_windows = axes[1].kernel > axes[1].stride || axes[2].kernel > axes[2].stride;
  if (has_windows && input.size(1) >= kPositions && input.numel() >= 8 * kBlockFloats) return false;
  auto floats = static_cast<double>(input.size(1));
  for (const ImageAxis& axis : std::span(axes).last(2)) {
    const PhasedAxis phased(axis);
    if (phased.extent / 2 > axis.output || axis.stride > INT32_MAX) return false;
    floats *= static_cast<double>(phased.phases) * static_cast<double>(phased.extent + 8);
  }
  return floats < INT32_MAX;  // more than the copy has, so its offsets fit
}

void convolve_directly(const Context& context, const Tensor& out, const Tensor& input,
                       const Tensor& weight, const Tensor& bias, const ImageAxes& axes) {
  // Without a window to speak of, an image is one long row.
  const bool is_one_row = is_pointwise(axes[1]) && is_pointwise(axes[2]);
  const int64_t pixels = volume(axes, &ImageAxis::input);
  const DirectConvolution convolution(context, weight, bias, is_one_row ? ImageAxis{} : axes[1],
                                      is_one_row ? ImageAxis{pixels, pixels} : axes[2],
                                      input.size(1));
  const int64_t images = input.size(0);
  for (int64_t i = 0; i < images; ++i) {
    convolution.run(elements<float>(out) + i * (out.numel() / images),
                    elements<float>(input) + i * (input.numel() / images));
  }
}

}  // namespace opyard::cpu
