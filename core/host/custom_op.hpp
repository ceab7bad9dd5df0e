// The entries of oy_custom_op_api that are more than Library::implement() with a role.
#pragma once

#include <opyard/custom_op.h>

#include <string_view>

#include "core/registry/library.hpp"

namespace opyard::core {

const OperatorEntry& define_custom_op(Library& library, const oy_custom_op& descriptor);
const OperatorEntry& find_custom_op(Library& library, std::string_view name);
const OperatorEntry& wrap_operator(Library& library, std::string_view name);
void destroy_custom_op(Library& library, std::string_view name);

oy_registration add_save_for_backward(Library& library, const oy_save_for_backward& descriptor);
oy_registration add_backward(Library& library, const oy_backward& descriptor);

}  // namespace opyard::core
