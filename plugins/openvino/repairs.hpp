// Ways around faults in the optimiser of OpenVINO's CPU device.
#pragma once

#include <openvino/core/model.hpp>

namespace opyard::openvino {

void repair(ov::Model& model);

}  // namespace opyard::openvino
