// An operator's results, for people and for programs. Tensors must be on cpu or meta.
#pragma once

#include <opyard/plugin.h>

#include <opyard/cxx/tensor.hpp>
#include <string>

namespace opyard::core {
class Json;
}

namespace opyard::cli {

// "12 B", "1.5 MiB".
std::string format_bytes(uint64_t bytes);

// A large tensor shows only its corners.
std::string value_as_text(const oy_value& value);

// A tensor is {"dtype", "shape"} and, if it has data and `with_data`, nested lists in "values".
core::Json value_as_json(const oy_value& value, bool with_data);

// An object with the "name", and then a tensor's fields or any other "value".
core::Json named_value_as_json(const std::string& name, const oy_value& value, bool with_data);

}  // namespace opyard::cli
