// Changes to a translated model, where OpenVINO would compute it wrongly.
#pragma once

#include <openvino/core/model.hpp>

namespace opyard::openvino {

void repair(ov::Model& model);

}  // namespace opyard::openvino
