// Attention for a block of one head's queries at a time, whose scores stay in the cache.
#include "common/nn/attention.hpp"

#include "cpu/cpu.hpp"

namespace opyard::cpu {
namespace {

constexpr int64_t kMostQueries = 192;
// A causal block skips the keys after its last query, so shorter ones skip more.
constexpr int64_t kMostCausalQueries = 96;
constexpr int64_t kFewestQueries = 24;
constexpr int64_t kScoresInCache = 1 << 16U;
constexpr int64_t kLine = 16;  // floats in a cache line

// A tensor that is seen as [batch, heads, rows, columns], broadcast if need be.
struct Heads {
  Heads() = default;
  Heads(const Tensor& tensor, IntList scores) : tensor(tensor) {
    for (int64_t back = 1; back <= tensor.dim(); ++back) {
      if (tensor.size(-back) != 1) strides[4 - back] = tensor.stride(-back);
    }
    if (tensor.dim() > 2) group = scores[scores.size() - 3] / tensor.size(-3);
  }

  void* at(int64_t item, int64_t head, int64_t row) const {
    const int64_t offset = item * strides[0] + head / group * strides[1] + row * strides[2];
    return static_cast<std::byte*>(tensor.data()) + offset * bytes_of(tensor.dtype());
  }

  Tensor tensor;
  std::array<int64_t, 4> strides{};
  int64_t group = 1;  // how many heads of the query share one of these
};

struct AttentionJob {
  const Loops& loops;
  Heads query;
  Heads key;
  Heads value;
  Heads mask;  // with contiguous rows, or without a tensor
  Heads out;   // with contiguous rows
  bool is_causal;
  double scale;
  int64_t queries;
  int64_t keys;
};

// `scores` has room for `rows` rows that are `stride` apart.
void attend(const AttentionJob& job, int64_t item, int64_t head, int64_t first, int64_t rows,
            float* scores, int64_t stride) {
  const auto gemm = job.loops.gemm[common::element_index(DType::Float32)];
  const int64_t keys = job.is_causal ? std::min(job.keys, first + rows) : job.keys;
  gemm({rows,
        keys,
        job.query.tensor.size(-1),
        {job.query.at(item, head, first), job.query.strides[2], job.query.strides[3]},
        {job.key.at(item, head, 0), job.key.strides[3], job.key.strides[2]},
        scores,
        stride,
        job.scale,
        0});

  if (job.mask.tensor.defined()) {
    const auto apply = job.loops.mask_scores[common::element_index(job.mask.tensor.dtype())];
    for (int64_t row = 0; row < rows; ++row) {
      apply(scores + row * stride, job.mask.at(item, head, first + row), keys);
    }
  }
  std::array<float, kMostQueries> sums;
  for (int64_t row = 0; row < rows; ++row) {
    float* line = scores + row * stride;
    const int64_t seen = job.is_causal ? std::min(keys, first + row + 1) : keys;
    sums[row] = job.loops.exponentiate_scores(line, seen);
    std::fill(line + seen, line + keys, 0.0F);
  }

  const int64_t width = job.out.tensor.size(-1);
  auto* out = static_cast<float*>(job.out.at(item, head, first));
  gemm({rows,
        width,
        keys,
        {scores, stride, 1},
        {job.value.at(item, head, 0), job.value.strides[2], job.value.strides[3]},
        out,
        job.out.strides[2],
        1,
        0});
  const auto divide = job.loops.norm[common::element_index(DType::Float32)].scale_and_shift;
  for (int64_t row = 0; row < rows; ++row, out += job.out.strides[2]) {
    if (sums[row] != 0) divide(out, out, width, 0, 1 / sums[row], 0);
  }
}

void run(const Context& context, const AttentionJob& job) {
  const Tensor& out = job.out.tensor;
  const int64_t heads = out.dim() > 2 ? out.size(-3) : 1;
  const int64_t all_heads = heads * (out.dim() > 3 ? out.size(0) : 1);
  const int64_t most = std::clamp(kScoresInCache / job.keys, kFewestQueries,
                                  job.is_causal ? kMostCausalQueries : kMostQueries);
  const int64_t rows = divide_up(job.queries, divide_up(job.queries, most));
  const int64_t blocks = divide_up(job.queries, rows);
  const int64_t stride = divide_up(job.keys, kLine) * kLine;
  const int64_t room = common::times(rows, stride);
  context.threads.split(
      all_heads * blocks, divide_up(kGrain / 8, room), [&](int64_t begin, int64_t end) {
        const Tensor scores = out.new_empty({room}, DType::Float32);
        for (int64_t index = begin; index < end; ++index) {
          const int64_t head = index / blocks;
          const int64_t first = index % blocks * rows;
          attend(job, head / heads, head % heads, first, std::min(rows, job.queries - first),
                 static_cast<float*>(scores.data()), stride);
        }
      });
}

Tensor as_floats(const Context& context, const Tensor& tensor) {
  return tensor.dtype() == DType::Float32 ? tensor : contiguous_as(context, tensor, DType::Float32);
}

// As bool or float32, with a value for each key, side by side.
Tensor readable_mask(const Context& context, const Tensor& mask, int64_t keys) {
  const DType dtype = mask.dtype() == DType::Bool ? DType::Bool : DType::Float32;
  if (mask.dtype() == dtype && mask.dim() > 0 && mask.size(-1) == keys && mask.stride(-1) == 1) {
    return mask;
  }
  common::Dims<int64_t> sizes(mask.sizes().first(std::max<int64_t>(mask.dim() - 1, 0)));
  sizes.push_back(keys);
  Tensor copy = mask.new_empty(sizes.span(), dtype);
  copy_elements(context, copy, mask);
  return copy;
}

// The composite takes float64, dropout, more than four dimensions, and operands without elements.
OrDecline<Tensor> attention(const Context& context, const Tensor& query, const Tensor& key,
                            const Tensor& value, const std::optional<Tensor>& mask,
                            double dropout_p, bool is_causal, std::optional<double> scale,
                            bool enable_gqa) {
  const common::rules::Attention plan =
      common::rules::attention(query, key, value, mask, dropout_p, is_causal, scale, enable_gqa);
  if (query.dtype() == DType::Float64 || dropout_p != 0 || plan.result.sizes.size() > 4 ||
      query.numel() == 0 || key.numel() == 0 || value.numel() == 0) {
    return decline;
  }
  const Tensor out = common::allocate(query.host(), plan.result, Device::cpu());
  const bool is_direct = out.dtype() == DType::Float32 && out.stride(-1) == 1;
  const Tensor result = is_direct ? out : out.new_empty(out.sizes(), DType::Float32);
  const IntList sizes = out.sizes();
  run(context, {context.loops,
                {as_floats(context, query), sizes},
                {as_floats(context, key), sizes},
                {as_floats(context, value), sizes},
                mask ? Heads(readable_mask(context, *mask, key.size(-2)), sizes) : Heads(),
                {result, sizes},
                is_causal,
                plan.scale,
                query.size(-2),
                key.size(-2)});
  if (!is_direct) copy_elements(context, out, result);
  return out;
}

}  // namespace

void register_attention(const Registrar& kernels) {
  kernels.kernel("scaled_dot_product_attention", attention);
}

}  // namespace opyard::cpu
