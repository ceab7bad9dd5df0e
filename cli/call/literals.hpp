// Reads a word of the command line as a value of a schema's type.
#pragma once

#include <map>
#include <opyard/cxx/tensor.hpp>
#include <string>
#include <string_view>

#include "core/schema/schema.hpp"
#include "core/tensor/value.hpp"

namespace opyard::cli {

class LiteralReader {
 public:
  // Unset if the text is no value of that type. Throws only for a file that cannot be read.
  core::Value read(std::string_view text, const core::Type& type);

 private:
  core::Value read_tensor(std::string_view text);
  core::Value read_list(std::string_view text, const core::Type& type);

  std::map<std::string, Tensor, std::less<>> files_;  // each is read once, as a pipe must be
};

// How such a value is written, for errors: "True or False".
std::string how_to_write(const core::Type& type);

}  // namespace opyard::cli
