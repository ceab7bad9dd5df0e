// What goes into a kernel at the Meta key in a fake call, and what comes out: nothing with data.
#pragma once

#include <opyard/abstract.h>

#include <span>
#include <vector>

#include "core/registry/table.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

using Arguments = std::span<const oy_value>;

// That of the first tensor that is not on cpu.
oy_device device_of_tensors(Arguments arguments);

// Puts fake twins in place of real tensors, and throws for one that is written.
std::vector<Value> without_data(const Table& table, Arguments arguments, oy_fake_mode* mode);

// Makes fake, on the call's device, what the kernel made on meta or with data. A composite runs for
// real calls too, so it means the devices that it names.
void make_results_fake(std::vector<Value>& results, const Kernel& kernel, Arguments arguments,
                       oy_fake_mode* mode);

}  // namespace opyard::core
