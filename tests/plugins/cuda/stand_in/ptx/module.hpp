// The PTX of one source file. Only the kernels that are launched get decoded.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "tests/plugins/cuda/stand_in/ptx/program.hpp"

namespace opyard::ptx {

class Module {
 public:
  explicit Module(std::string text);

  // The text that defines a kernel, a function or a variable, from its directive on, such as
  // `.entry` or `.shared`. It is empty if there is none.
  std::string_view definition(std::string_view name) const;

  const std::shared_ptr<const std::string>& text() const { return text_; }

 private:
  std::shared_ptr<const std::string> text_;
  std::unordered_map<std::string_view, std::string_view> definitions_;
};

// Throws a Fault that names the line, if it meets PTX that it does not know.
Program assemble(const Module& module, std::string_view kernel);

}  // namespace opyard::ptx
