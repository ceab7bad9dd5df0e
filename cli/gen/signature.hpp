// A schema as the C++ function that implements it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/gen/place.hpp"
#include "core/schema/schema.hpp"

namespace opyard::cli::gen {

// Both lists start with the running call, which comes before the schema's arguments.
struct Signature {
  std::string result;
  std::vector<std::string> types;
  std::vector<std::string> names;
  std::map<std::string, std::string> name_of;  // each argument of the schema

  std::vector<std::string> parameters() const;
  // That parameter as a result, which cannot borrow.
  std::string owned(size_t index) const;
};

// Refuses, at `place`, a schema that no typed kernel can have.
Signature signature_of(const core::Schema& schema, const Place& place);

// The arguments that a placeholder returns, one for each result. Refuses a schema that has none.
std::vector<std::string> stub_results(const core::Schema& schema, const Place& place);

}  // namespace opyard::cli::gen
