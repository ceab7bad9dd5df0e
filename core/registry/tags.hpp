// The tags of a definition.
#pragma once

#include <string>
#include <vector>

namespace opyard::core {

// Sorted, without repeats. `given` is null or ends with null. Throws for an unknown tag.
std::vector<std::string> read_tags(const char* const* given);

}  // namespace opyard::core
