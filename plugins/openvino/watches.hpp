// Which floating-point values a model has to check as it runs, so that all meet their demands. It
// follows their ranges through the part, and so needs a check only every few layers, or none.
#pragma once

#include <optional>
#include <opyard/delegate.hpp>
#include <set>
#include <vector>

#include "hazards.hpp"
#include "ranges.hpp"

namespace opyard::openvino {

// PyTorch's softmax gives NaN for a row that a mask has closed, and OpenVINO's sometimes 0.
struct RowWatch {
  const oy_variable* mask;  // -inf or true closes an element
  int64_t dim;

  auto operator<=>(const RowWatch&) const = default;
};

struct Watches {
  std::vector<std::optional<Range>> ranges;  // by variable
  std::set<RowWatch> rows;
};

// Throws OY_NOT_IMPLEMENTED if a constant holds what OpenVINO would get wrong.
Watches find_watches(const Graph& part, const std::vector<Demand>& demands);

}  // namespace opyard::openvino
