// Ways around faults in the optimiser of OpenVINO's CPU device.
#pragma once

#include <openvino/core/model.hpp>
#include <opyard/delegate.hpp>

namespace opyard::openvino {

void repair(ov::Model& model);

// Whether the result of attention goes anywhere but into a matrix product. OpenVINO's generator of
// fused kernels may then crash or miscompute, as it merges what follows into the attention.
bool computes_on_attention(const Graph& part);

}  // namespace opyard::openvino
