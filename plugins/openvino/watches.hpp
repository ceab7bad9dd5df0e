// Which floating-point values a model has to check as it runs, so that no NaN is lost. This follows
// their ranges through the part, and so needs a check only every few layers, or none.
#pragma once

#include <optional>
#include <opyard/delegate.hpp>
#include <set>
#include <vector>

#include "ranges.hpp"

namespace opyard::openvino {

struct RowWatch {
  const oy_variable* mask;  // -inf or true closes an element
  int64_t dim;

  auto operator<=>(const RowWatch&) const = default;
};

struct Watches {
  std::vector<std::optional<Range>> ranges;  // by variable
  // PyTorch's softmax gives NaN for a row that a mask has closed, and OpenVINO's sometimes 0.
  // Attention has its mask checked, which spares two passes over its scores. Any other softmax is
  // given its NaN.
  std::set<RowWatch> rows;
  std::set<const oy_node*> closable_softmaxes;
  std::set<const oy_variable*> constants_with_subnormals;
};

// Throws OY_NOT_IMPLEMENTED if a constant holds what OpenVINO would get wrong.
Watches find_watches(const Graph& part);

}  // namespace opyard::openvino
