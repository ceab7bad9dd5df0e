// _embedding_bag: the sum, mean or maximum of each run of embeddings.
#pragma once

#include <optional>
#include <tuple>

#include "common/output.hpp"

namespace opyard::common::rules {

enum class BagMode : int64_t { Sum = 0, Mean = 1, Max = 2 };

// The bags; the bag of each index; the size of each bag; and the row of each maximum.
using Bags = std::tuple<Tensor, Tensor, Tensor, Tensor>;

// Makes all checks, and gives uninitialised results on the device of `weight`.
Bags embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                   bool scale_grad_by_freq, int64_t mode, bool sparse,
                   const std::optional<Tensor>& per_sample_weights, bool include_last_offset,
                   int64_t padding_idx);

}  // namespace opyard::common::rules
