#pragma once

#include <string_view>

namespace opyard::loader {

// toml++ recurses once for each part of a dotted key, and limits no count, so this comes before it.
// Throws OY_BAD_MANIFEST for a text that would cost too much stack or memory.
void check_toml_limits(std::string_view text, std::string_view name);

}  // namespace opyard::loader
