// Finds the file of a needed library as the dynamic linker would, without loading it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "torch_stable/linking/elf_file.hpp"

namespace opyard::torch_stable {

// Whether the dynamic linker can be given it in a list of folders.
inline bool fits_in_a_list(const std::string& path) { return path.find(':') == std::string::npos; }

// Where one library looks for others, with $ORIGIN expanded.
struct SearchPath {
  // `inherited` is the `rpath` of the library that needs this one.
  SearchPath(const ElfFile& elf, const std::filesystem::path& path,
             const std::vector<std::string>& inherited);

  std::optional<std::filesystem::path> find(const std::string& name) const;

  std::string origin;
  // At most one of them has folders.
  std::vector<std::string> rpath;
  std::vector<std::string> runpath;
};

}  // namespace opyard::torch_stable
