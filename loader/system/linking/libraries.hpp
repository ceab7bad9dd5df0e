#pragma once

namespace opyard::loader {

// Whether a plugin's libraries are its own, or the process's. Those of opyard's bundled plugins are
// the process's: they are large, they are installed apart, and PyTorch may have loaded its CUDA.
enum class Libraries { Own, Shared };

}  // namespace opyard::loader
