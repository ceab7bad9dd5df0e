// The libraries that the process has loaded. Their constructors run only once, so each stays for
// good, with a record of what it registered.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "torch_stable/abi/registration.hpp"
#include "torch_stable/linking/private_copy.hpp"

namespace opyard::torch_stable {

struct LoadedLibrary {
  std::filesystem::path path;
  File::Version version;
  std::vector<const LoadedLibrary*> dependencies;  // the private copies that it needs itself
  std::string absent_cuda;  // the names of the CUDA libraries that it or those do without
  Mapping mapping;
  Blocks blocks;
};

// Those of the files, and of their dependencies that use PyTorch too, each after all that it needs.
// A file is loaded again only if it or one of those has changed. Throws OY_PLUGIN_FAILED.
std::vector<const LoadedLibrary*> load_libraries(std::span<const std::filesystem::path> files);

}  // namespace opyard::torch_stable
