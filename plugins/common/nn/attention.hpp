// scaled_dot_product_attention: softmax(query @ key^T * scale + mask) @ value.
#pragma once

#include <optional>

#include "common/output.hpp"

namespace opyard::common::rules {

struct Attention {
  Dims<SymInt> scores;  // their shape: [..., heads, queries, keys]
  double scale;
  Output<SymInt> result;
};

Attention attention(const Tensor& query, const Tensor& key, const Tensor& value,
                    const std::optional<Tensor>& mask, double dropout_p, bool is_causal,
                    std::optional<double> scale, bool enable_gqa);

}  // namespace opyard::common::rules
