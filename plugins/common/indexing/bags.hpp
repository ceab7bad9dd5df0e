// _embedding_bag: the sum, mean or maximum of each run of embeddings.
#pragma once

#include <optional>

#include "common/dtypes.hpp"
#include "common/indexing/indexing.hpp"
#include "common/output.hpp"

namespace opyard::common::rules {

enum class BagMode : int64_t { Sum = 0, Mean = 1, Max = 2 };

struct Bags {
  const Tensor* weight;
  const Tensor* indices;
  const Tensor* offsets;
  const Tensor* scales;  // one for each index, or null
  BagMode mode;
  int64_t padding_idx;
  // The bags; the bag of each index; the size of each bag; and the row of each maximum.
  std::array<Output<SymInt>, 4> results;

  const std::array<Output<SymInt>, 4>& outputs() const { return results; }
};

inline Bags embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                          bool /*scale_grad_by_freq*/, int64_t mode, bool /*sparse*/,
                          const std::optional<Tensor>& per_sample_weights, bool include_last_offset,
                          int64_t padding_idx) {
  if (weight.dim() != 2 || indices.dim() < 1 || indices.dim() > 2 || offsets.dim() != 1) {
    fail(
        OY_INVALID_ARGUMENT,
        "'weight', 'indices' and 'offsets' have the shapes {}, {} and {}, but must be a matrix and "
        "two vectors",
        weight.sym_sizes(), indices.sym_sizes(), offsets.sym_sizes());
  }
  check_kind(weight.dtype(), kFloats);
  check_index_dtype("indices", indices);
  check_index_dtype("offsets", offsets);
  if (mode < 0 || mode > 2) {
    fail(OY_INVALID_ARGUMENT, "'mode' is {}, but must be 0 (sum), 1 (mean) or 2 (max)", mode);
  }
  const bool sums = BagMode{mode} == BagMode::Sum;
  if (per_sample_weights) {
    if (!sums) fail(OY_INVALID_ARGUMENT, "only mode 0 (sum) takes 'per_sample_weights'");
    check_dtype("per_sample_weights", *per_sample_weights, weight.dtype());
    if (per_sample_weights->dim() != 1 || per_sample_weights->sym_numel() != indices.sym_numel()) {
      fail(OY_INVALID_ARGUMENT, "'per_sample_weights' has shape {}, but must have [{}]",
           per_sample_weights->sym_sizes(), indices.sym_numel());
    }
  }
  const SymInt bags = offsets.sym_numel() - (include_last_offset ? 1 : 0);
  if (bags < 0)
    fail(OY_INVALID_ARGUMENT, "'offsets' is empty, so it has no last offset to include");

  // PyTorch leaves out the bag of each index where its quickest loop applies.
  const bool is_quick = sums && padding_idx < 0 && weight.dtype() != DType::Float64 &&
                        known_equal(weight.sym_stride(1), 1) &&
                        (!per_sample_weights || known_equal(per_sample_weights->sym_stride(0), 1));
  const DType whole = promote(indices.dtype(), offsets.dtype());
  const Dims<SymInt> sizes{bags, weight.sym_size(1)};
  Bags plan{&weight, &indices, &offsets, nullptr, BagMode{mode}, padding_idx, {}};
  if (per_sample_weights) plan.scales = &*per_sample_weights;
  plan.results = {{{weight.dtype(), sizes, {}},
                   {whole, {is_quick ? 0 : indices.sym_numel()}, {}},
                   {whole, {bags}, {}},
                   {whole, plan.mode == BagMode::Max ? sizes : Dims<SymInt>{bags}, {}}}};
  return plan;
}

template <class Registrar>
void plan_bags(const Registrar& kernels) {
  kernels.planned("_embedding_bag", embedding_bag);
}

}  // namespace opyard::common::rules
