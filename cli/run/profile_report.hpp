// What a profiler saw, for people and for programs.
#pragma once

#include <span>
#include <string>

#include "cli/run/profiler.hpp"

namespace opyard::core {
class Json;
}

namespace opyard::cli {

// One row for each operator and kernel, the slowest first.
core::Json profile_as_json(std::span<const ProfiledCall> calls);
std::string profile_as_text(std::span<const ProfiledCall> calls);

// In Chrome's trace format, which Perfetto opens.
void write_trace(std::span<const ProfiledCall> calls, const std::string& path);

}  // namespace opyard::cli
