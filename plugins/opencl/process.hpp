// OpenCL's drivers have threads of their own, for which a forked child would wait for ever.
#pragma once

namespace opyard::opencl {

// To be called before the first use of OpenCL.
void watch_for_forks();

// In such a child nothing of OpenCL's is called, not even to free what it has inherited.
bool is_forked_child() noexcept;
void refuse_in_forked_child();

}  // namespace opyard::opencl
