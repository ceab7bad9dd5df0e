// The symbols in an oy_value.
#pragma once

#include <opyard/abstract.h>

#include <span>

#include "core/tensor/value.hpp"

namespace opyard::core {

inline bool has_symbolic_tag(const oy_value& value) {
  return value.tag == OY_TAG_SYM_INT || value.tag == OY_TAG_SYM_INT_LIST;
}

// Calls `visit` on each symbol, however deep in lists, but not on those of tensors.
template <class Visit>
void for_each_symbol(const oy_value& value, const Visit& visit) {
  if (value.tag == OY_TAG_LIST) {
    for (const oy_value& item : items_of(value)) for_each_symbol(item, visit);
  }
  if (!has_symbolic_tag(value)) return;
  const bool is_one = value.tag == OY_TAG_SYM_INT;
  for (const oy_sym_int number :
       std::span(is_one ? &value.as_int : value.as_ints, is_one ? 1 : value.count)) {
    if (const oy_symbol* symbol = oy_symbol_of(number)) visit(*symbol);
  }
}

inline bool has_symbols(const oy_value& value) {
  bool found = false;
  for_each_symbol(value, [&](const oy_symbol& /*symbol*/) { found = true; });
  return found;
}

}  // namespace opyard::core
