// First inputs, from what the repository holds. Paths start from its root.
#pragma once

#include <string_view>

#include "tests/fuzz/target.hpp"

namespace opyard::fuzz {

// In the order of their names.
std::vector<std::filesystem::path> files_in(std::string_view folder, std::string_view extension);
Inputs contents_of(std::string_view folder, std::string_view extension);

// The fenced blocks of a Markdown page that are in that language.
Inputs code_blocks_in(std::string_view page, std::string_view language);

// The string literals of a C++ source that hold `part`, each once.
Inputs literals_in(std::string_view source, std::string_view part = "");

Inputs joined(std::initializer_list<Inputs> parts);

}  // namespace opyard::fuzz
