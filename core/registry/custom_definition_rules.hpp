// Which names and schemas a custom operator can have.
#pragma once

#include <string_view>

#include "core/schema/schema.hpp"

namespace opyard::core {

// `text` is a schema with or without the name. Throws with what to do instead.
Schema custom_schema(std::string_view name, std::string_view text);

// "writes to argument "x"", and so on; empty if the schema is purely functional.
std::string describe_impurity(const Schema& schema);

}  // namespace opyard::core
