#include "common/nn/attention.hpp"

#include <cmath>

#include "common/dtypes.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {
namespace {

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value, bool enable_gqa) {
  if (key.dtype() != query.dtype() || value.dtype() != query.dtype()) {
    fail(OY_TYPE_MISMATCH, "'query', 'key' and 'value' are {}, {} and {}, but must have one dtype",
         query.dtype(), key.dtype(), value.dtype());
  }
  check_kind(query.dtype(), kFloats);
  if (std::min({query.dim(), key.dim(), value.dim()}) < (enable_gqa ? 3 : 2) ||
      query.sym_size(-1) != key.sym_size(-1) || key.sym_size(-2) != value.sym_size(-2)) {
    fail(OY_INVALID_ARGUMENT,
         "'query', 'key' and 'value' have shapes {}, {} and {}, but must be [{}, L, E], [{}, S, E] "
         "and [{}, S, V]",
         query.sym_sizes(), key.sym_sizes(), value.sym_sizes(), enable_gqa ? "..., heads" : "...",
         enable_gqa ? "..., heads" : "...", enable_gqa ? "..., heads" : "...");
  }
}

// The sizes before the last two, with each head of a group counted as one of the query's.
Dims<SymInt> batch_of(const char* name, const Tensor& tensor, const Tensor& query,
                      bool enable_gqa) {
  Dims<SymInt> batch(tensor.sym_sizes().first(tensor.dim() - 2));
  if (!enable_gqa || known_equal(batch.back(), query.sym_size(-3))) return batch;
  if (batch.back() == 0 || query.sym_size(-3) % batch.back() != 0) {
    fail(OY_INVALID_ARGUMENT, "'{}' has {} heads, which must divide the {} of 'query'", name,
         batch.back(), query.sym_size(-3));
  }
  batch.back() = query.sym_size(-3);
  return batch;
}

void check_mask(const Tensor& mask, DType dtype, SymIntList scores, bool is_causal) {
  if (is_causal) fail(OY_INVALID_ARGUMENT, "give either 'attn_mask' or 'is_causal', not both");
  if (mask.dtype() != DType::Bool && mask.dtype() != DType::Float32 && mask.dtype() != dtype) {
    fail(OY_TYPE_MISMATCH, "'attn_mask' is {}, but must be bool, float32, or {} like 'query'",
         mask.dtype(), dtype);
  }
  if (!broadcasts_to(mask.sym_sizes(), scores)) {
    fail(OY_INVALID_ARGUMENT,
         "'attn_mask' has shape {}, which does not broadcast to the scores' {}", mask.sym_sizes(),
         scores);
  }
}

// Where PyTorch runs its fused kernel, the result is laid out like the query. Exported programs
// rely on that when they join the heads with a view.
bool follows_query(const Tensor& query, const Tensor& key, const Tensor& value,
                   const std::optional<Tensor>& mask, SymIntList sizes) {
  const int64_t rank = query.dim();
  if (rank != 3 && rank != 4) return false;
  const auto suits = [&](const Tensor& tensor) {
    return tensor.dim() == rank && known_equal(tensor.sym_stride(-1), 1) &&
           known_equal(tensor.sym_size(0), sizes[0]) && !has_no_elements(tensor.sym_sizes());
  };
  return suits(query) && suits(key) && suits(value) && known_same(query.sym_sizes(), sizes) &&
         known_equal(key.sym_size(-3), value.sym_size(-3)) &&
         (!mask || mask->dim() == 2 || mask->dim() == rank);
}

}  // namespace

Attention attention(const Tensor& query, const Tensor& key, const Tensor& value,
                    const std::optional<Tensor>& mask, double dropout_p, bool is_causal,
                    std::optional<double> scale, bool enable_gqa) {
  check_operands(query, key, value, enable_gqa);
  if (std::isnan(dropout_p) || dropout_p < 0 || dropout_p > 1) {
    fail(OY_INVALID_ARGUMENT, "'dropout_p' is {}, but must be from 0 to 1", Scalar(dropout_p));
  }
  Dims<SymInt> scores = broadcast(batch_of("query", query, query, false).span(),
                                  batch_of("key", key, query, enable_gqa));
  Dims<SymInt> sizes = broadcast(scores.span(), batch_of("value", value, query, enable_gqa));
  scores.append(std::array{query.sym_size(-2), key.sym_size(-2)});
  sizes.append(std::array{query.sym_size(-2), value.sym_size(-1)});
  if (mask) check_mask(*mask, query.dtype(), scores, is_causal);

  const bool is_like_query = dropout_p == 0 && follows_query(query, key, value, mask, sizes);
  // A width that is a symbol belongs to a tensor without values, so any in its range will do.
  const auto width = static_cast<double>(std::max<int64_t>(query.sym_size(-1).min(), 1));
  return {
      scores,
      scale.value_or(1 / std::sqrt(width)),
      {query.dtype(), sizes, is_like_query ? preserved_strides<SymTensor>(query) : Dims<SymInt>()}};
}

}  // namespace opyard::common::rules
