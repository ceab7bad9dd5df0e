// The container in which nvcc puts the code for each architecture.
#pragma once

#include <string>

namespace opyard::stand_in {

// The PTX for the newest architecture, from what __cudaRegisterFatBinary() was given. Throws a
// ptx::Fault if there is none.
std::string ptx_in(const void* wrapper);

}  // namespace opyard::stand_in
