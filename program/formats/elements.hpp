// A tensor's elements as the file formats hold them: row-major, without gaps.
#pragma once

#include <filesystem>
#include <opyard/cxx/tensor.hpp>
#include <span>

#include "loader/system/atomic_file.hpp"

namespace opyard::loader {

// Throws OY_INVALID_ARGUMENT, about the file that the tensor was to go to.
void require_on_cpu(const Tensor& tensor, const std::filesystem::path& path);

void write_elements(AtomicFile& file, const Tensor& tensor);

// Other programs take any byte but 0 as true, where C++ allows only 1.
inline void normalise_bools(std::span<char> bytes) {
  for (char& byte : bytes) byte = static_cast<char>(byte != 0);
}

}  // namespace opyard::loader
