// NumPy's .npy files.
#pragma once

#include <filesystem>
#include <opyard/cxx/tensor.hpp>
#include <span>

namespace opyard::loader {

// A new CPU tensor. An array in Fortran order keeps that order, as strides. `path` may be a pipe.
// Any fault in the file throws OY_IO_ERROR, with a message that starts with the path.
Tensor read_npy(const oy_host* host, const std::filesystem::path& path);

// Writes the whole file or nothing. Throws OY_TYPE_MISMATCH for a dtype that NumPy lacks,
// OY_INVALID_ARGUMENT for a tensor that is not on cpu, and OY_IO_ERROR for the rest.
void write_npy(const Tensor& tensor, const std::filesystem::path& path);

struct NpyOutput {
  Tensor tensor;
  std::filesystem::path path;
};

// The same for several. No file is replaced until all are written out.
void write_npy(std::span<const NpyOutput> outputs);

}  // namespace opyard::loader
