#include "core/tensor/value.hpp"

#include <algorithm>
#include <array>
#include <opyard/cxx/sym_int.hpp>

#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/fake_mode.hpp"
#include "core/tensor/generator.hpp"
#include "core/tensor/symbolic_values.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

// The spare element ends a string with a NUL.
template <class T>
const T* duplicate(const T* items, uint32_t count) {
  if (count > 0) required(items, "the content of a string or list");
  T* copy = new T[size_t{count} + 1]{};
  std::copy_n(items, count, copy);
  return copy;
}

}  // namespace

void release_value(oy_value* value) noexcept {
  if (value == nullptr) return;
  if (has_symbolic_tag(*value) && value->as_ints != nullptr) [[unlikely]] {
    for_each_symbol(*value, [](const oy_symbol& symbol) { release_mode(symbol.mode); });
  }
  switch (std::exchange(value->tag, OY_TAG_UNSET)) {
    case OY_TAG_TENSOR:
      release_tensor(value->as_tensor);
      break;
    case OY_TAG_GENERATOR:
      if (value->as_generator != nullptr) RandomState::from(value->as_generator).release();
      break;
    case OY_TAG_STRING:
      delete[] value->as_string;
      break;
    case OY_TAG_INT_LIST:
    case OY_TAG_SYM_INT_LIST:
      delete[] value->as_ints;
      break;
    case OY_TAG_LIST:
      if (value->as_list == nullptr) break;
      for (oy_value item : items_of(*value)) release_value(&item);
      delete[] value->as_list;
      break;
    default:
      break;
  }
}

Value Value::copy_of(const oy_value& borrowed) {
  oy_value copy = borrowed;
  switch (borrowed.tag) {
    case OY_TAG_TENSOR:
      if (borrowed.as_tensor == nullptr) fail(OY_INVALID_ARGUMENT, "cannot copy a NULL tensor.");
      retain_tensor(borrowed.as_tensor);
      break;
    case OY_TAG_GENERATOR:
      RandomState::from(required(borrowed.as_generator, "the generator")).retain();
      break;
    case OY_TAG_STRING:
      copy.as_string = duplicate(borrowed.as_string, borrowed.count);
      break;
    case OY_TAG_INT_LIST:
      copy.as_ints = duplicate(borrowed.as_ints, borrowed.count);
      break;
    case OY_TAG_SYM_INT:
      copy = oy_value_sym_int(borrowed.as_int);
      break;
    case OY_TAG_SYM_INT_LIST:
      copy = oy_value_sym_ints(duplicate(borrowed.as_ints, borrowed.count), borrowed.count);
      break;
    case OY_TAG_LIST: {
      if (borrowed.count > 0) required(borrowed.as_list, "the content of a list");
      std::vector<Value> items;
      items.reserve(borrowed.count);
      for (const oy_value& item : items_of(borrowed)) items.push_back(copy_of(item));
      return list_of(std::move(items));
    }
    default:
      break;
  }
  for_each_symbol(copy, [](const oy_symbol& symbol) { retain_mode(symbol.mode); });
  return adopt(copy);
}

Value Value::list_of(std::vector<Value> items) {
  auto* owned = new oy_value[items.size()];
  std::transform(items.begin(), items.end(), owned, [](Value& item) { return item.release(); });
  return adopt(oy_value_list(owned, static_cast<uint32_t>(items.size())));
}

std::string describe(const oy_value& value) {
  constexpr std::array kByTag = {"not set",        "None",         "a bool",   "an int",
                                 "a float",        "a ScalarType", "a Device", "a Layout",
                                 "a MemoryFormat", "a Tensor",     "a str",    "an int[]"};
  if (value.tag == OY_TAG_TENSOR && value.as_tensor == nullptr) return "a NULL tensor";
  if (value.tag == OY_TAG_GENERATOR) {
    return value.as_generator != nullptr ? "a Generator" : "a NULL generator";
  }
  if (value.tag >= OY_TAG_STRING && value.tag <= OY_TAG_SYM_INT_LIST && value.count > 0 &&
      value.as_list == nullptr) {
    return "a NULL pointer with a count";
  }
  if (has_symbolic_tag(value) && !has_symbols(value)) return "tagged as symbolic without a symbol";
  if (value.tag == OY_TAG_SYM_INT) {
    return "the symbolic size " + to_string(SymInt::from_c(value.as_int));
  }
  if (value.tag == OY_TAG_SYM_INT_LIST) {
    return "the symbolic sizes " + to_string(detail::as_sym_ints(value.as_ints, value.count));
  }
  if (value.tag < kByTag.size()) return kByTag.at(value.tag);
  if (value.tag != OY_TAG_LIST) return fmt::format("a value with the unknown tag {}", value.tag);
  if (value.count == 0) return "an empty list";
  std::vector<std::string> kinds;
  for (const oy_value& item : items_of(value)) {
    std::string kind = describe(item);
    if (std::find(kinds.begin(), kinds.end(), kind) == kinds.end()) {
      kinds.push_back(std::move(kind));
    }
  }
  return "a list that holds " + list_in_words(kinds);
}

}  // namespace opyard::core
