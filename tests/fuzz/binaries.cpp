// .npy and safetensors files, and the checks of a plugin's ELF file, which run none of its code.
#include "core/support/abi.hpp"
#include "loader/system/elf_check.hpp"
#include "program/formats/npy.hpp"
#include "program/formats/npy_header.hpp"
#include "program/formats/safetensors.hpp"
#include "tests/fuzz/seeds.hpp"
#include "tests/support/files.hpp"

namespace opyard::fuzz {
namespace {

// Reads each byte, for the sanitizer to see.
size_t checked_size(const Tensor& tensor) {
  const std::string bytes(static_cast<const char*>(tensor.data()),
                          tensor.numel() * element_size(tensor.dtype()));
  require(tensor.dtype() != DType::Bool || bytes.find_first_not_of("\0\1", 0, 2) == bytes.npos,
          "each bool is 0 or 1");
  return bytes.size();
}

void npy(std::string_view bytes) {
  const Tensor tensor = loader::read_npy(&core::kHost, scratch_file("a.npy", bytes));
  require(checked_size(tensor) < bytes.size(), "the elements come from the file");
}

void safetensors(std::string_view bytes) {
  size_t total = 0;
  for (const auto& each : loader::read_safetensors(&core::kHost, scratch_file("a.st", bytes))) {
    total += checked_size(each.tensor);
  }
  require(total < bytes.size(), "the elements come from the file");
}

// Adds the header's length, so that a mutation may change that.
void safetensors_header(std::string_view bytes) {
  const uint64_t length = bytes.rfind('}') + 1;
  safetensors(std::string(reinterpret_cast<const char*>(&length), sizeof length).append(bytes));
}

void elf(std::string_view bytes) {
  const loader::InputFile file(scratch_file("a.so", bytes));
  check_shared_object(file);
  check_exports(file, "answer");
}

Inputs npy_seeds() {
  Inputs seeds;
  for (const DType dtype : kNamedDTypes) {
    if (const auto header = loader::format_npy_header(dtype, std::vector<int64_t>{2, 3})) {
      seeds.push_back(*header + std::string(6 * element_size(dtype), '\1'));
    }
  }
  return seeds;
}

Inputs safetensors_seeds() { return contents_of("tests/programs/files", ".safetensors"); }

}  // namespace

Target binaries() {
  return {
      {"npy", npy, npy_seeds},
      {"safetensors", safetensors, safetensors_seeds},
      {"safetensors header", safetensors_header,
       [] {
         Inputs seeds = safetensors_seeds();
         for (std::string& seed : seeds) seed.erase(0, sizeof(uint64_t));
         return seeds;
       }},
      {"ELF", elf,
       [] {
         return Inputs{test::read_file(test::build_dir() / "tests/fuzz/libgnu_hash.so"),
                       test::read_file(test::build_dir() / "tests/fuzz/libsysv_hash.so")};
       }},
  };
}

}  // namespace opyard::fuzz
