// A fuzz target is a few related parsers. An input's first byte chooses one: "0", "1" and so on.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::fuzz {

using Inputs = std::vector<std::string>;

struct Parser {
  std::string_view name;
  // To throw an opyard::Error is to refuse the input. Any other exception is a finding.
  void (*parse)(std::string_view input);
  Inputs (*seeds)();
};

using Target = std::vector<Parser>;

Target binaries();
Target languages();
Target lists();
Target manifests();
Target programs();

// Whether the parser accepted the rest of the input.
bool run(const Target& target, std::string_view input);

// Each with the first byte that chooses that parser.
Inputs seeds_of(const Target& target, size_t parser);

// Makes a finding of a property that does not hold.
void require(bool holds, std::string_view property);

// A folder of this process's own. No input may make a parser look outside it.
const std::filesystem::path& scratch_folder();

// A regular file in that folder, which is kept in memory.
std::filesystem::path scratch_file(const std::string& name, std::string_view bytes);

}  // namespace opyard::fuzz
