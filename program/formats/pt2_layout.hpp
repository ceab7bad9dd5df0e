// Where the parts of a .pt2 archive lie.
#pragma once

#include <string>

#include "program/formats/archive.hpp"

namespace opyard::loader {

// The names of the members that hold JSON.
struct Pt2Layout {
  std::string graph;
  std::string weights;
  std::string constants;
};

// Refuses an archive of another kind or version, and says what it is.
Pt2Layout find_layout(const Archive& archive);

}  // namespace opyard::loader
