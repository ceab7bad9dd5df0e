#include "core/registry/definition.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/custom_kernel_rules.hpp"
#include "core/registry/kernel.hpp"
#include "core/registry/pattern_rules.hpp"
#include "core/registry/type_check.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::core {
namespace {

// Types as a kernel sees them: symbolic and fixed-length ones arrive like the plain ones.
void append_erased(const Type& type, std::string& text) {
  switch (type.kind) {
    case TypeKind::Optional:
    case TypeKind::List:
      append_erased(type.elements.front(), text);
      text += type.kind == TypeKind::List ? "[]" : "?";
      break;
    case TypeKind::SymInt:
    case TypeKind::QScheme:
      text += "int";
      break;
    case TypeKind::SymBool:
      text += "bool";
      break;
    default:
      text += to_string(type);
  }
}

// "Tensor,int[]->Tensor": without spaces and parentheses, which authors write as they like.
std::string bare_signature(const Schema& schema) {
  std::string text;
  const auto append_all = [&](const std::vector<Parameter>& parameters) {
    for (const Parameter& parameter : parameters) {
      if (&parameter != &parameters.front()) text += ',';
      append_erased(parameter.type, text);
      if (parameter.is_written()) text += '!';
    }
  };
  append_all(schema.arguments);
  text += "->";
  append_all(schema.results);
  return text;
}

bool same_signature(std::string_view written, std::string_view bare) {
  while (!written.empty()) {
    if (written.starts_with("SymInt") && bare.starts_with("int")) {
      written.remove_prefix(6);
      bare.remove_prefix(3);
    } else if (bare.starts_with(written.front())) {
      written.remove_prefix(1);
      bare.remove_prefix(1);
    } else if (bare.starts_with('!')) {
      bare.remove_prefix(1);  // a kernel need not say that it writes
    } else if (written.front() == ' ' || written.front() == '(' || written.front() == ')') {
      written.remove_prefix(1);
    } else {
      return false;
    }
  }
  return bare.empty() || bare == "!";
}

oy_value dtype_by_pytorch_number(int64_t number) {
  constexpr std::array<std::pair<int64_t, DType>, 10> kNumbers = {{{0, DType::UInt8},
                                                                   {1, DType::Int8},
                                                                   {2, DType::Int16},
                                                                   {3, DType::Int32},
                                                                   {4, DType::Int64},
                                                                   {5, DType::Float16},
                                                                   {6, DType::Float32},
                                                                   {7, DType::Float64},
                                                                   {11, DType::Bool},
                                                                   {15, DType::BFloat16}}};
  for (const auto& [known, dtype] : kNumbers) {
    if (known == number) return oy_value_dtype(to_c(dtype));
  }
  return {};
}

oy_value from_number(int64_t number, TypeKind kind) {
  switch (kind) {
    case TypeKind::ScalarType:
      return dtype_by_pytorch_number(number);
    case TypeKind::Layout:
      return oy_value_tagged(OY_TAG_LAYOUT, number);
    case TypeKind::MemoryFormat:
      return oy_value_tagged(OY_TAG_MEMORY_FORMAT, number);
    default:
      return oy_value_int(number);
  }
}

// As written; convert() then settles ints that stand for floats, and lists of ints.
Value from_literal(const Literal& literal, const Type& declared) {
  const Type& type = without_optional(declared);
  if (const auto* truth = std::get_if<bool>(&literal.value)) {
    return Value::adopt(oy_value_bool(static_cast<int>(*truth)));
  }
  if (const auto* number = std::get_if<int64_t>(&literal.value)) {
    return Value::adopt(from_number(*number, type.kind));
  }
  if (const auto* number = std::get_if<double>(&literal.value)) {
    return Value::adopt(oy_value_constant(*number));
  }
  if (const auto* text = std::get_if<std::string>(&literal.value)) {
    if (type.kind == TypeKind::Device) {
      return Value::adopt(oy_value_device(to_c(parse_device(*text))));
    }
    return Value::copy_of(oy_value_string(text->data(), static_cast<uint32_t>(text->size())));
  }
  if (const auto* literals = std::get_if<std::vector<Literal>>(&literal.value)) {
    std::vector<Value> items;
    items.reserve(literals->size());
    for (const Literal& item : *literals) items.push_back(from_literal(item, type.elements.at(0)));
    return Value::list_of(std::move(items));
  }
  const bool is_none = std::holds_alternative<std::monostate>(literal.value);
  return is_none ? Value::adopt(oy_value_none()) : Value();  // no value holds a complex number
}

}  // namespace

Definition::Definition(Origin origin, Schema schema)
    : origin(std::move(origin)), schema(std::move(schema)) {
  const std::vector<Parameter>& arguments = this->schema.arguments;
  plain_tags.reserve(arguments.size() + this->schema.results.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    plain_tags.push_back(plain_tags_of(arguments[i].type));
    if (arguments[i].is_written()) written_arguments.push_back(static_cast<uint32_t>(i));
    Value fallback = default_value(arguments[i]);
    if (fallback.get().tag == OY_TAG_UNSET) {
      required_arguments = i + 1;
    } else {
      defaults.resize(arguments.size());
      defaults[i] = std::move(fallback);
    }
  }
  writes_arguments = !written_arguments.empty();
  for (const Parameter& result : this->schema.results) {
    plain_tags.push_back(plain_tags_of(result.type));
  }
}

bool Definition::has_signature(std::string_view signature) const {
  return same_signature(signature, bare_signature(schema));
}

bool Definition::suits(const Kernel& kernel) const {
  if (kernel.expected_schema != nullptr && *kernel.expected_schema != schema) return false;
  if (!objection_to_dtypes(kernel, *this).empty()) return false;
  if (kernel.pattern != nullptr) return objection_to(*kernel.pattern, schema).empty();
  if (kernel.role >= Role::Save) return objection_to_formula(kernel, *this).empty();
  return kernel.expected_signature.empty() || has_signature(kernel.expected_signature);
}

std::string expectation_of(const Kernel& kernel) {
  if (kernel.expected_schema == nullptr) return kernel.expected_signature;
  const std::string schema = to_string(*kernel.expected_schema);
  return kernel.expected_signature.empty() ? schema
                                           : schema + " and takes " + kernel.expected_signature;
}

Value default_value(const Parameter& parameter) {
  if (!parameter.default_value) return {};
  return convert(from_literal(*parameter.default_value, parameter.type).get(), parameter.type);
}

}  // namespace opyard::core
