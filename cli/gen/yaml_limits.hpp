#pragma once

#include <string>

namespace opyard::cli::gen {

// Goes through the text without building its tree, and refuses one that is too large or too deep
// once its aliases are written out. Throws OY_IO_ERROR, or yaml-cpp's exception for a syntax error.
void check_yaml_limits(const std::string& text, const std::string& file);

}  // namespace opyard::cli::gen
