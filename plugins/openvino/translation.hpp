// From a part to a model, through OpenVINO's PyTorch frontend.
#pragma once

#include <memory>
#include <openvino/core/model.hpp>
#include <opyard/delegate.hpp>

namespace opyard::openvino {

// The model has the part's inputs and outputs, and after those the alarm of guards.hpp if it needs
// one. It shares the memory of the constants, and keeps them.
std::shared_ptr<ov::Model> translate(const Graph& part);

}  // namespace opyard::openvino
