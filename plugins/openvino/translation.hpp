// From a part to a model, through OpenVINO's PyTorch frontend.
#pragma once

#include <memory>
#include <openvino/core/model.hpp>
#include <opyard/delegate.hpp>

namespace opyard::openvino {

// After the part's inputs, the model has one for each constant that it must be fed, named by the
// index of its variable. It has the part's outputs, and after those the alarm of guards.hpp if it
// needs one. It shares the memory of the constants, and keeps them.
std::shared_ptr<ov::Model> translate(const Graph& part);

}  // namespace opyard::openvino
