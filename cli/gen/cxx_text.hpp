// The only ways in which text from a list gets into generated C++.
#pragma once

#include <opyard/cxx/types.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::cli::gen {

// A string literal of plain ASCII, with its quotes.
std::string literal(std::string_view text);

// The text for a `//` comment, which it can neither end nor continue.
std::string commented(std::string_view text);

// "opyard::DType::Float32".
std::string dtype_constant(DType dtype);

// Why "ns::f" cannot be declared as ns::native::f, or nothing.
std::string objection_to_kernel_name(std::string_view name);

// Hands out the identifiers of one scope.
class Scope {
 public:
  // `wanted` itself, unless it is taken or could be a keyword or a macro. Then it gets `prefix`.
  std::string add(const std::string& wanted, std::string_view prefix);

 private:
  std::set<std::string> taken_;
};

// `start`, the items with commas between, and `end`, in lines of 100 columns where they fit.
std::string wrapped(const std::string& start, const std::vector<std::string>& items,
                    std::string_view end);

}  // namespace opyard::cli::gen
