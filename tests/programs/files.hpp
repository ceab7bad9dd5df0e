// The programs that make_files.py wrote.
#pragma once

#include <map>
#include <string>

#include "program/formats/safetensors.hpp"
#include "tests/plugins/fixture.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {

using Tensors = std::map<std::string, Tensor>;

inline std::filesystem::path program_file(const std::string& name) {
  return source_dir() / "tests/programs/files" / name;
}

inline Tensors tensors_in(const std::filesystem::path& path) {
  Tensors tensors;
  for (const auto& [name, tensor] : loader::read_safetensors(oy_host_table(), path)) {
    tensors[name] = tensor;
  }
  return tensors;
}

inline void expect_same(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  ASSERT_FALSE(expected.empty());
  for (const auto& [name, wanted] : expected) {
    const Tensor& tensor = actual.at(name);
    EXPECT_EQ(tensor.dtype(), wanted.dtype()) << name;
    ASSERT_EQ(sizes_of(tensor), sizes_of(wanted)) << name;
    EXPECT_TRUE(holds(tensor, values_of(wanted), 1e-4, 1e-4)) << name;
  }
}

}  // namespace opyard::test
