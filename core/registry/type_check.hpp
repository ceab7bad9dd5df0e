// Which values a schema's type takes.
#pragma once

#include <opyard/plugin.h>

#include "core/registry/definition.hpp"
#include "core/schema/schema.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

// The tags that fit the type whatever the value holds, which leaves out OY_TAG_LIST.
TagSet plain_tags_of(const Type& type);

// The same for the items of an OY_TAG_LIST. None if the type takes no such list.
TagSet item_tags_of(const Type& type);

// Whether a kernel may be given the value as it is.
bool fits(const oy_value& value, const Type& type);

// The value as a kernel must be given it, or unset if there is no such form. An int becomes a
// float, a list of ints an int[] or the reverse, and one int fills an `int[2]`.
Value convert(const oy_value& value, const Type& type);

// The same for a value as Python writes it, where a number also serves for a Tensor or a bool.
Value convert_literal(const oy_value& value, const Type& type);

}  // namespace opyard::core
