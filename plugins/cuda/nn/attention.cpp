// scaled_dot_product_attention in memory that is linear in the length: one kernel for 16-bit
// operands, and for others two products and a softmax on a block of the scores at a time.
#include "common/nn/attention.hpp"

#include <numeric>

#include "common/dtypes.hpp"
#include "common/strides.hpp"
#include "cuda/kernels/attention.hpp"
#include "cuda/linalg/matrix.hpp"
#include "cuda/reduction/lines.hpp"

namespace opyard::cuda {
namespace {

using kernels::TiledAttention;
using Ints = common::Dims<int64_t>;

constexpr int64_t kMostScoreBytes = int64_t{256} << 20U;

// All have the same number of dimensions, which is at least 4.
struct Operands {
  Tensor out, query, key, value;
  Tensor mask;  // undefined if there is none
  bool is_causal;
  double scale;

  template <class Change>
  Operands with_each(const Change& change) const {
    const Tensor new_mask = mask.defined() ? change(mask) : mask;
    return {change(out), change(query), change(key), change(value), new_mask, is_causal, scale};
  }
};

Tensor with_rank(const Tensor& tensor, int64_t rank) {
  if (tensor.dim() == rank) return tensor;
  Ints sizes(rank - tensor.dim(), 1);
  Ints strides(rank - tensor.dim(), 0);
  sizes.append(tensor.sizes());
  strides.append(tensor.strides());
  return view_of(tensor, sizes.span(), strides.span());
}

// A first dimension of size 1 is broadcast.
Tensor item_of(const Tensor& tensor, int64_t index) {
  const int64_t offset = tensor.size(0) == 1 ? 0 : index * tensor.stride(0);
  return tensor.as_strided(tensor.sizes().subspan(1), tensor.strides().subspan(1),
                           tensor.storage_offset() + offset);
}

int64_t step_along(const Tensor& tensor, int64_t dim) {
  return tensor.size(dim) == 1 ? 0 : tensor.stride(dim);
}

kernels::Heads heads_of(const Tensor& tensor, int64_t heads) {
  return {array_of(tensor), step_along(tensor, 0), step_along(tensor, 1), step_along(tensor, 2),
          tensor.size(1) == 1 ? 1 : heads / tensor.size(1)};
}

// With a value for each key, side by side. What is broadcast in other ways stays so.
Tensor readable_mask(const Queue& queue, const Tensor& mask, int64_t keys) {
  if (mask.size(3) == keys && (keys == 1 || mask.stride(3) == 1)) return mask;
  Ints sizes(mask.sizes());
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (mask.strides()[dim] == 0) sizes[dim] = 1;
  }
  const Tensor distinct = view_of(mask, sizes.span(), mask.strides());
  sizes.back() = keys;
  Tensor copy = mask.new_empty(sizes.span(), mask.dtype());
  copy_elements(queue, copy, distinct);
  return copy;
}

// ---- In one kernel ------------------------------------------------------------------------------

bool suits_tiles(const Operands& operands) {
  const Tensor& out = operands.out;
  return element_size(out.dtype()) == 2 &&
         std::max(out.size(3), operands.key.size(3)) <= TiledAttention::kWidest &&
         std::max(out.numel() / out.size(3), operands.key.size(2)) <= TiledAttention::kMostRows;
}

bool has_whole_packs(const Tensor& tensor) {
  const auto is_whole = [](int64_t count) { return count % TiledAttention::kLanes == 0; };
  return tensor.stride(3) == 1 && is_whole(tensor.size(3)) && is_whole(step_along(tensor, 0)) &&
         is_whole(step_along(tensor, 1)) && is_whole(step_along(tensor, 2)) &&
         reinterpret_cast<uintptr_t>(tensor.data()) % (2 * TiledAttention::kLanes) == 0;
}

Tensor padded_like(const Tensor& tensor) {
  Ints sizes(tensor.sizes());
  sizes.back() = kernels::divide_up(sizes.back(), TiledAttention::kLanes) * TiledAttention::kLanes;
  return tensor.new_empty(sizes.span(), tensor.dtype());
}

Tensor in_whole_packs(const Queue& queue, const Tensor& tensor) {
  if (has_whole_packs(tensor)) return tensor;
  Tensor padded = padded_like(tensor);
  if (padded.size(3) != tensor.size(3)) fill_elements(queue, padded, 0);
  copy_elements(queue, view_of(padded, tensor.sizes(), padded.strides()), tensor);
  return padded;
}

void attend_in_tiles(const Queue& queue, const Operands& operands, const kernels::Scores& scores) {
  const Tensor query = in_whole_packs(queue, operands.query);
  const Tensor key = in_whole_packs(queue, operands.key);
  const Tensor value = in_whole_packs(queue, operands.value);
  const bool is_direct = has_whole_packs(operands.out);
  const Tensor out = is_direct ? operands.out : padded_like(operands.out);
  TiledAttention job{.scores = scores,
                     .out = heads_of(out, scores.heads),
                     .query = heads_of(query, scores.heads),
                     .key = heads_of(key, scores.heads),
                     .value = heads_of(value, scores.heads),
                     .width = static_cast<int>(key.size(3)),
                     .value_width = static_cast<int>(value.size(3)),
                     .scale = static_cast<float>(operands.scale)};
  Tensor scratch;
  if (const int64_t floats = kernels::scratch_for(job); floats > 0) {
    scratch = out.new_empty({floats}, DType::Float32);
    job.scratch = static_cast<float*>(scratch.data());
  }
  kernels::attend(queue, job);
  if (!is_direct) {
    copy_elements(queue, operands.out, view_of(out, operands.out.sizes(), out.strides()));
  }
}

// ---- In blocks of scores ------------------------------------------------------------------------

// Queries or results as [batch, matrices, queries, sharing, width], which is the order of the rows.
Tensor by_rows(const Tensor& tensor, const kernels::Scores& scores) {
  const int64_t head = step_along(tensor, 1);
  return view_of(
      tensor,
      {scores.batch, scores.matrices_per_item(), scores.queries, scores.sharing, tensor.size(3)},
      {step_along(tensor, 0), head * scores.sharing, tensor.stride(2), head, tensor.stride(3)});
}

// Keys or values, with a head for each matrix.
Tensor by_matrices(const Tensor& tensor, const kernels::Scores& scores) {
  const int64_t heads = tensor.size(1);
  return view_of(
      tensor,
      {scores.batch, heads, scores.matrices_per_item() / heads, tensor.size(2), tensor.size(3)},
      {step_along(tensor, 0), tensor.stride(1), 0, tensor.stride(2), tensor.stride(3)});
}

void attend_in_blocks(const Context& context, const Queue& queue, const Operands& operands,
                      const kernels::Scores& scores) {
  const DType dtype = common::arithmetic_dtype(operands.out.dtype());
  const Tensor query = contiguous_as(queue, by_rows(operands.query, scores), dtype);
  const Tensor key = contiguous_as(queue, by_matrices(operands.key, scores), dtype);
  const Tensor value = contiguous_as(queue, by_matrices(operands.value, scores), dtype);
  const Tensor out = by_rows(operands.out, scores);
  const bool is_direct = out.is_contiguous() && out.dtype() == dtype;
  const Tensor result = is_direct ? out : out.new_empty(out.sizes(), dtype);

  const int64_t fitting = kMostScoreBytes / static_cast<int64_t>(element_size(dtype)) / scores.keys;
  const int64_t most_rows = std::clamp<int64_t>(fitting, 1, scores.rows());
  const int64_t most_matrices = std::clamp<int64_t>(fitting / most_rows, 1, scores.matrices());
  const Tensor room = out.new_empty({most_matrices, most_rows, scores.keys}, dtype);
  kernels::ScoreBlock block{.array = array_of(room)};
  // `count` rows from `first` on, of those matrices of the block that have `rows` in all.
  const auto part_of = [&](const Tensor& all, int64_t rows, int64_t first, int64_t count) {
    const int64_t width = all.size(-1);
    return all.as_strided({block.matrices, count, width}, {rows * width, width, 1},
                          all.storage_offset() + (block.first_matrix * rows + first) * width);
  };
  for (; block.first_matrix < scores.matrices(); block.first_matrix += most_matrices) {
    block.matrices = std::min(most_matrices, scores.matrices() - block.first_matrix);
    for (block.first_row = 0; block.first_row < scores.rows(); block.first_row += most_rows) {
      block.rows = std::min(most_rows, scores.rows() - block.first_row);
      const int64_t positions = kernels::divide_up(block.first_row + block.rows, scores.sharing);
      block.keys = scores.is_causal ? std::min(scores.keys, positions) : scores.keys;
      block.team = team_for(block.keys, false);
      const Tensor weights = view_of(room, {block.matrices, block.rows, block.keys});
      multiply(context, queue, weights,
               {.left = part_of(query, scores.rows(), block.first_row, block.rows),
                .right = transposed(part_of(key, scores.keys, 0, block.keys)),
                .alpha = operands.scale});
      kernels::weigh(queue, scores, block);
      multiply(context, queue, part_of(result, scores.rows(), block.first_row, block.rows),
               {.left = weights, .right = part_of(value, scores.keys, 0, block.keys)});
    }
  }
  if (!is_direct) copy_elements(queue, out, result);
}

// -------------------------------------------------------------------------------------------------

void attend(const Context& context, const Queue& queue, const Operands& operands) {
  const Tensor& out = operands.out;
  if (out.dim() > 4) {
    for (int64_t index = 0; index < out.size(0); ++index) {
      attend(context, queue,
             operands.with_each([&](const Tensor& each) { return item_of(each, index); }));
    }
    return;
  }
  const int64_t heads = out.size(1);
  kernels::Scores scores{
      .batch = out.size(0),
      .heads = heads,
      .sharing = std::gcd(heads / operands.key.size(1), heads / operands.value.size(1)),
      .queries = out.size(2),
      .keys = operands.key.size(2),
      .mask = {.group = 1},
      .is_causal = operands.is_causal};
  Tensor mask;
  if (operands.mask.defined()) {
    mask = readable_mask(queue, operands.mask, scores.keys);
    scores.mask = heads_of(mask, heads);
  }
  if (suits_tiles(operands)) return attend_in_tiles(queue, operands, scores);
  attend_in_blocks(context, queue, operands, scores);
}

// The composite takes dropout, and operands without elements. It also takes a scale of 0, with
// which cuBLAS would not read a NaN among the queries or keys.
OrDecline<Tensor> attention(const Context& context, const Call& call, const Tensor& query,
                            const Tensor& key, const Tensor& value,
                            const std::optional<Tensor>& mask, double dropout_p, bool is_causal,
                            std::optional<double> scale, bool enable_gqa) {
  const common::rules::Attention plan =
      common::rules::attention(query, key, value, mask, dropout_p, is_causal, scale, enable_gqa);
  if (dropout_p != 0 || static_cast<float>(plan.scale) == 0 || query.numel() == 0 ||
      key.numel() == 0 || value.numel() == 0) {
    return decline;
  }
  Tensor out = common::allocate(call.host(), plan.result, query.device(), call.runtime().get());
  const Operands given{out, query, key, value, mask.value_or(Tensor()), is_causal, plan.scale};
  const int64_t rank = std::max<int64_t>(out.dim(), 4);
  attend(context, Queue(call, out.device().index),
         given.with_each([&](const Tensor& each) { return with_rank(each, rank); }));
  return out;
}

}  // namespace

void register_attention(const Registrar& kernels) {
  kernels.kernel("scaled_dot_product_attention", attention);
}

}  // namespace opyard::cuda
