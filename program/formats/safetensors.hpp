// Hugging Face's .safetensors files.
#pragma once

#include <filesystem>
#include <opyard/cxx/tensor.hpp>
#include <span>
#include <string>
#include <vector>

namespace opyard::loader {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// New CPU tensors, in the order of their data. `path` may be a pipe. Any fault in the file throws
// OY_IO_ERROR, with a message that starts with the path.
std::vector<NamedTensor> read_safetensors(const oy_host* host, const std::filesystem::path& path);

// Writes the whole file or nothing. The names are identifiers. Throws OY_TYPE_MISMATCH for a dtype
// that the format lacks, OY_INVALID_ARGUMENT for a tensor not on cpu, and OY_IO_ERROR for the rest.
void write_safetensors(std::span<const NamedTensor> tensors, const std::filesystem::path& path);

}  // namespace opyard::loader
