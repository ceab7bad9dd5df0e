#include "cpu/nn/images.hpp"

#include "common/strides.hpp"

namespace opyard::cpu {
namespace {

common::Order order_of(const Tensor& tensor, Planes layout) {
  const size_t dims = tensor.sizes().size();
  return layout.channels == 1 ? common::row_major_order(dims) : common::channels_last_order(dims);
}

Tensor some_images(const Tensor& tensor, size_t dim, int64_t first, int64_t count) {
  if (!tensor.defined()) return tensor;
  common::Dims<int64_t> sizes(tensor.sizes());
  sizes[dim] = std::min(count, sizes[dim] - first);
  return tensor.as_strided(sizes.span(), tensor.strides(),
                           tensor.storage_offset() + first * tensor.strides()[dim]);
}

// Along the dimensions from `dim` up to `end`, as far as is needed.
void split_batch(const ImageBatch& batch, size_t dim, size_t end,
                 const std::function<void(const ImageBatch&)>& work) {
  constexpr int64_t kSmallBatch = int64_t{1} << 21U;
  const int64_t count = batch.input.numel() + batch.out.numel();
  if (dim == end || count <= kSmallBatch) return work(batch);
  const int64_t size = batch.out.sizes()[dim];
  const int64_t step = std::max<int64_t>(kSmallBatch / (count / size), 1);
  for (int64_t first = 0; first < size; first += step) {
    const auto part = [&](const Tensor& whole) { return some_images(whole, dim, first, step); };
    split_batch({part(batch.input), part(batch.out), part(batch.indices)}, dim + 1, end, work);
  }
}

}  // namespace

void in_small_batches(const ImageBatch& batch, size_t rank,
                      const std::function<void(const ImageBatch&)>& work) {
  if (image_dtype(batch.out.dtype()) == batch.out.dtype()) return work(batch);
  const bool has_channels_last = planes_of(batch.out, rank).channels != 1;
  split_batch(batch, 0, has_channels_last ? 1 : batch.out.sizes().size() - rank, work);
}

Tensor laid_out_as(const Context& context, const Tensor& tensor, DType dtype, Planes layout) {
  const common::Order order = order_of(tensor, layout);
  if (tensor.dtype() == dtype && common::is_dense_in_order(tensor, order)) return tensor;
  Tensor copy =
      tensor.new_empty(tensor.sizes(), dtype, common::dense_strides(tensor.sizes(), order).span());
  copy_elements(context, copy, tensor);
  return copy;
}

}  // namespace opyard::cpu
