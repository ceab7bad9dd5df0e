// Starting OpenMP's teams so that neither a fork nor a lack of threads stops the process.
#pragma once

#include <functional>

namespace opyard::cpu {

// Whether the calling thread is running a part of a job, which then cannot be split again.
bool is_in_team();

// Calls `part(i)` for each i below `parts`, on as many threads or on those that can be started.
// It passes on an exception from any of them.
void run_in_team(int parts, const std::function<void(int)>& part);

// Calls `work(size)` on a thread whose OpenMP teams have that size, which is what oneDNN goes by.
// The size is `threads`, or less if no more can be started.
void lead_team(int threads, const std::function<void(int)>& work);

}  // namespace opyard::cpu
