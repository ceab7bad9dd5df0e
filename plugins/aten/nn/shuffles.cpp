// Moving an image's elements between its channels and its pixels.
#include <array>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

using common::times;

void check_pixels(const Tensor& self, int64_t factor) {
  if (self.dim() < 3) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must end in channels, height and width",
         self.sym_sizes());
  }
  if (factor <= 0) fail(OY_INVALID_ARGUMENT, "the factor is {}, but must be positive", factor);
}

// Views each image as `parts`, puts those in `order`, and joins them into `image`.
Tensor shuffled(const Ops& ops, const Tensor& self, const SymDims& parts,
                const std::array<int64_t, 5>& order, const SymDims& image) {
  const int64_t batch_dims = self.dim() - 3;
  SymDims split(self.sym_sizes().first(batch_dims));
  SymDims sizes = split;
  split.append(parts.span());
  sizes.append(image.span());
  DimList dims;
  for (int64_t dim = 0; dim < batch_dims; ++dim) dims.push_back(dim);
  for (const int64_t dim : order) dims.push_back(batch_dims + dim);
  const Tensor out = copied_as(ops, ops.permute(ops.reshape(self, split), dims), sizes);
  return in_format(ops, out, nearest_format(self));
}

Tensor pixel_shuffle(const Ops& ops, const Tensor& self, int64_t factor) {
  check_pixels(self, factor);
  const SymInt area = times(factor, factor);
  if (self.sym_size(-3) % area != 0) {
    fail(OY_INVALID_ARGUMENT, "the shape {} has {} channels, which is no multiple of {} squared",
         self.sym_sizes(), self.sym_size(-3), factor);
  }
  const SymInt channels = self.sym_size(-3) / area;
  const SymInt height = self.sym_size(-2);
  const SymInt width = self.sym_size(-1);
  return shuffled(ops, self, {channels, factor, factor, height, width}, {0, 3, 1, 4, 2},
                  {channels, height * factor, width * factor});
}

Tensor pixel_unshuffle(const Ops& ops, const Tensor& self, int64_t factor) {
  check_pixels(self, factor);
  if (self.sym_size(-2) % factor != 0 || self.sym_size(-1) % factor != 0) {
    fail(OY_INVALID_ARGUMENT, "the height and width of the shape {} must be multiples of {}",
         self.sym_sizes(), factor);
  }
  const SymInt channels = self.sym_size(-3);
  const SymInt height = self.sym_size(-2) / factor;
  const SymInt width = self.sym_size(-1) / factor;
  return shuffled(ops, self, {channels, height, factor, width, factor}, {0, 2, 4, 1, 3},
                  {channels * factor * factor, height, width});
}

Tensor channel_shuffle(const Ops& ops, const Tensor& self, SymInt groups) {
  if (self.dim() < 3 || groups <= 0 || self.sym_size(1) % groups != 0) {
    fail(OY_INVALID_ARGUMENT,
         "the shape is {}, but must be a batch of images whose channels make {} equal groups",
         self.sym_sizes(), groups);
  }
  SymDims grouped(self.sym_sizes());
  grouped[1] = grouped[1] / groups;
  grouped.insert(1, groups);
  const Tensor turned = ops.transpose(ops.view(self, grouped), 1, 2);
  const Tensor out = ops.unsafe_view(ops.clone(turned, MemoryFormat::Contiguous), self.sym_sizes());
  return in_format(ops, out, nearest_format(self));
}

}  // namespace

void define_shuffles(const Definer& define) {
  define.differentiable("pixel_shuffle(Tensor self, int upscale_factor)", pixel_shuffle, kOut);
  define.differentiable("pixel_unshuffle(Tensor self, int downscale_factor)", pixel_unshuffle,
                        kOut);
  define.composite("channel_shuffle(Tensor self, SymInt groups)", channel_shuffle);
}

}  // namespace opyard::aten
