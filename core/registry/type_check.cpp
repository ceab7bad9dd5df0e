#include "core/registry/type_check.hpp"

#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "core/support/abi.hpp"
#include "core/tensor/symbolic_values.hpp"

namespace opyard::core {
namespace {

constexpr TagSet only(oy_tag tag) { return TagSet{1} << tag; }

bool is_int_list(const Type& type) {
  if (type.kind != TypeKind::List) return false;
  const TypeKind element = type.elements.front().kind;
  return element == TypeKind::Int || element == TypeKind::SymInt;
}

bool lacks_content(const oy_value& value) {
  if (value.tag == OY_TAG_TENSOR) return value.as_tensor == nullptr;
  if (value.tag == OY_TAG_GENERATOR) return value.as_generator == nullptr;
  return value.tag >= OY_TAG_STRING && value.count > 0 && value.as_list == nullptr;
}

// Whether the type is a list or a tuple that can hold this many items.
bool holds(const Type& type, size_t count) {
  return type.kind == TypeKind::List ||
         (type.kind == TypeKind::Tuple && type.elements.size() == count);
}

const Type& item_type(const Type& type, size_t index) {
  return type.elements[type.kind == TypeKind::Tuple ? index : 0];
}

Value convert_items(std::span<const oy_value> given, const Type& type) {
  if (!holds(type, given.size())) return {};
  std::vector<Value> items;
  for (const oy_value& item : given) {
    items.push_back(convert(item, item_type(type, items.size())));
    if (items.back().get().tag == OY_TAG_UNSET) return {};
  }
  if (!is_int_list(type)) return Value::list_of(std::move(items));
  std::vector<int64_t> numbers;
  numbers.reserve(items.size());
  for (const Value& item : items) numbers.push_back(item.get().as_int);
  oy_value list = oy_value_ints(numbers.data(), static_cast<uint32_t>(numbers.size()));
  for (const Value& item : items) {
    if (item.get().tag == OY_TAG_SYM_INT) list.tag = OY_TAG_SYM_INT_LIST;
  }
  return Value::copy_of(list);
}

// Such a tag promises a symbol.
bool symbols_fit(const oy_value& value, const Type& type) {
  const bool is_list = value.tag == OY_TAG_SYM_INT_LIST;
  if (is_list && type.kind != TypeKind::List) return false;
  return (is_list ? type.elements.front() : type).kind == TypeKind::SymInt && has_symbols(value);
}

}  // namespace

TagSet plain_tags_of(const Type& type) {
  switch (type.kind) {
    case TypeKind::Tensor:
      return only(OY_TAG_TENSOR);
    case TypeKind::Int:
    case TypeKind::SymInt:
    case TypeKind::QScheme:
      return only(OY_TAG_INT);
    case TypeKind::Float:
      return only(OY_TAG_FLOAT);
    case TypeKind::Bool:
    case TypeKind::SymBool:
      return only(OY_TAG_BOOL);
    case TypeKind::Scalar:
      return only(OY_TAG_BOOL) | only(OY_TAG_INT) | only(OY_TAG_FLOAT);
    case TypeKind::String:
      return only(OY_TAG_STRING);
    case TypeKind::ScalarType:
      return only(OY_TAG_DTYPE);
    case TypeKind::Layout:
      return only(OY_TAG_LAYOUT);
    case TypeKind::MemoryFormat:
      return only(OY_TAG_MEMORY_FORMAT);
    case TypeKind::Device:
      return only(OY_TAG_DEVICE);
    case TypeKind::Generator:
      return only(OY_TAG_GENERATOR);
    case TypeKind::None:
      return only(OY_TAG_NONE);
    case TypeKind::Optional:
      return only(OY_TAG_NONE) | plain_tags_of(type.elements.front());
    case TypeKind::List:
      return is_int_list(type) ? only(OY_TAG_INT_LIST) : 0;
    default:
      return 0;  // tuples, and the types that no value can hold
  }
}

TagSet item_tags_of(const Type& type) {
  const Type& list = without_optional(type);
  if (list.kind != TypeKind::List || is_int_list(list)) return 0;
  return plain_tags_of(list.elements.front());
}

bool fits(const oy_value& value, const Type& type) {
  if (lacks_content(value)) return false;
  if (has_tag(plain_tags_of(type), value.tag)) return true;
  if (type.kind == TypeKind::Optional) return fits(value, type.elements.front());
  if (has_symbolic_tag(value)) return symbols_fit(value, type);
  if (value.tag != OY_TAG_LIST || is_int_list(type) || !holds(type, value.count)) return false;
  for (uint32_t i = 0; i < value.count; ++i) {
    if (!fits(value.as_list[i], item_type(type, i))) return false;
  }
  return true;
}

Value convert(const oy_value& value, const Type& type) {
  if (fits(value, type)) return Value::copy_of(value);
  if (lacks_content(value)) return {};
  if (type.kind == TypeKind::Optional) return convert(value, type.elements.front());
  if (value.tag == OY_TAG_LIST) return convert_items(items_of(value), type);
  if (has_symbolic_tag(value) && !has_symbols(value)) {
    return convert(Value::copy_of(value).get(), type);  // a copy has the plain tag
  }
  if (value.tag == OY_TAG_INT_LIST || value.tag == OY_TAG_SYM_INT_LIST) {
    const auto make = value.tag == OY_TAG_INT_LIST ? oy_value_int : oy_value_sym_int;
    std::vector<oy_value> items;
    items.reserve(value.count);
    for (uint32_t i = 0; i < value.count; ++i) items.push_back(make(value.as_ints[i]));
    return convert_items(items, type);
  }
  if (value.tag != OY_TAG_INT && value.tag != OY_TAG_SYM_INT) return {};
  if (value.tag == OY_TAG_INT && type.kind == TypeKind::Float) {
    return Value::adopt(oy_value_constant(static_cast<double>(value.as_int)));
  }
  if (!is_int_list(type) || !type.length) return {};
  return convert_items(std::vector<oy_value>(*type.length, value), type);
}

Value convert_literal(const oy_value& value, const Type& type) {
  Value converted = convert(value, type);
  const bool is_number = has_tag(plain_tags_of({TypeKind::Scalar}), value.tag);
  if (converted.get().tag != OY_TAG_UNSET || !is_number) return converted;
  const TypeKind wanted = without_optional(type).kind;
  if (wanted == TypeKind::Tensor) {
    return Value::adopt(oy_value_tensor(wrap_number(&kHost, Scalar(value)).release()));
  }
  if (value.tag == OY_TAG_FLOAT) return {};
  if (wanted != TypeKind::Bool) return convert(oy_value_int(value.as_int), type);
  return Value::adopt(oy_value_bool(static_cast<int>(value.as_int != 0)));
}

}  // namespace opyard::core
