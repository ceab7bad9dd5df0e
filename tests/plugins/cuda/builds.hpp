// The cuda plugin is linked twice: to NVIDIA's runtime, and to the stand-in for it.
#pragma once

#include <cstdlib>
#include <string>

#include "tests/support/files.hpp"

namespace opyard::test {

enum class Build { StandIn, Real };

inline constexpr const char* kNotBuilt = "the cuda plugin was not built: see OPYARD_CUDA";

// With $OPYARD_TEST_GPU set, tests use the real plugin, and fail if it finds no GPU.
inline Build chosen_build() {
  return std::getenv("OPYARD_TEST_GPU") != nullptr ? Build::Real : Build::StandIn;
}

inline std::string plugin_path(Build build) {
  return build_dir() /
         (build == Build::Real ? "lib/opyard/plugins/libcuda.so" : "tests/cuda/libcuda_host.so");
}

// Without the toolkit, skip with kNotBuilt. A test that was asked to use a GPU fails instead.
inline bool lacks_stand_in() {
  return chosen_build() == Build::StandIn && !std::filesystem::exists(plugin_path(Build::StandIn));
}

// The start of the plugin's table in a manifest.
inline std::string cuda_table(Build build) {
  return "[plugins.cuda]\n" + (build == Build::Real ? "" : "path = '" + plugin_path(build) + "'\n");
}

}  // namespace opyard::test
