// The text of the .samples files in cli/conform and plugins.
#pragma once

#include <span>

namespace opyard::cli::conform {

struct BuiltInFile {
  const char* path;
  const char* text;
};

// In this order, a file uses only the sets that it or an earlier one defines.
std::span<const BuiltInFile> built_in_samples();

}  // namespace opyard::cli::conform
