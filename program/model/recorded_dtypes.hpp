// An export records the dtype of each value, which does not always follow from its calls:
// torch.autocast and torch.set_default_dtype leave no node behind. Loading writes out the casts
// that are missing, and a run checks each result. Only so may the passes rely on the record.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/ir/graph.hpp"

namespace opyard::core::graph {

// Whether torch.autocast casts tensors from and to this dtype.
constexpr bool is_autocast_dtype(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 || dtype == DType::Float32;
}

// An operator and the dtypes that it is given. Calls that agree in this are taken or refused alike.
using DTypeSignature = std::pair<std::string, std::vector<DType>>;
DTypeSignature signature_of(const Graph& graph, const Node& call);

// Converts to `dtype` each tensor in `operand` whose own dtype is `chosen`, by a node that is
// appended to `nodes`.
void cast_tensors(Operand& operand, bool (*chosen)(DType), DType dtype,
                  std::vector<ValueInfo>& values, std::vector<Node>& nodes);

}  // namespace opyard::core::graph
