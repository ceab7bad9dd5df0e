#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace opyard::test {

using Members = std::map<std::string, std::string>;

// As an ordinary zip tool would write it: without alignment, and compressed at `level`.
void write_zip(const std::filesystem::path& path, const Members& members, int level = 0);

}  // namespace opyard::test
