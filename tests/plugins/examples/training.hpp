#pragma once

#include <string>
#include <vector>

namespace opyard::test {

// Runs plugins/examples/train.cpp on a device, and gives the losses that it prints.
std::vector<double> training_losses(const std::string& device);

}  // namespace opyard::test
