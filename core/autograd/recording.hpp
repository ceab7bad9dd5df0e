// What the kernels at the Autograd keys share.
#pragma once

#include <opyard/plugin.h>

#include <span>
#include <string_view>
#include <vector>

#include "core/autograd/node.hpp"
#include "core/registry/table.hpp"

namespace opyard::core {

// Whether its values can depend smoothly on others, so that it may stand in a gradient's way.
inline bool is_continuous(const oy_tensor* tensor) {
  return is_floating(from_c(tensor->dtype)) || tensor->dtype.code == OY_DTYPE_COMPLEX;
}

// The host's own kernels and those of aten keep autograd's rules, and are spared the checks.
inline bool is_trusted(const Origin& origin) {
  return origin.owner == nullptr || origin.plugin() == "aten";
}

// The first argument that holds a tensor that requires grad, or null.
const Parameter* first_requiring_grad(const Table& table, const oy_value* arguments);

std::vector<oy_tensor*> written_tensors(const Table& table, const oy_value* arguments);

// Throws for a write that the graph could not tell the truth about.
void require_recordable_writes(const Table& table, const oy_value* arguments);

// Takes back the dispatcher's count of the call's writes, and throws.
[[noreturn]] void refuse_write(const Table& table, const oy_value* arguments,
                               const Parameter& parameter, std::string_view objection);

// Changes when code of that origin writes to any of their tensors, with an operator or without.
uint64_t state_of(std::span<const oy_value> values, const Origin& user);

// Throws if the operator has only one of a backward and a save_for_backward.
void require_whole_formula(const Table& table);

// Gives a new result its history. If anyone else holds the tensor, a view of it takes its place.
void set_result_history(oy_value& result, Edge history);

// Calls `visit` on each tensor among a kernel's results, however deep in lists.
template <class Visit>
void for_each_owned_tensor(oy_value& value, const Visit& visit) {
  if (value.tag == OY_TAG_TENSOR) visit(value);
  if (value.tag != OY_TAG_LIST) return;
  for (const oy_value& item : items_of(value)) {
    for_each_owned_tensor(const_cast<oy_value&>(item), visit);
  }
}

}  // namespace opyard::core
