// An operator's schema, in PyTorch's schema language.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opyard::core {

enum class TypeKind : uint8_t {
  Tensor,
  Int,
  SymInt,
  Float,
  Complex,
  Bool,
  SymBool,
  Scalar,
  String,
  ScalarType,
  Layout,
  MemoryFormat,
  QScheme,
  Device,
  Generator,
  Storage,
  Stream,
  None,
  Optional,
  List,
  Tuple,
};

struct Type {
  TypeKind kind = TypeKind::Tensor;
  std::optional<uint32_t> length;  // the 2 of `int[2]`
  std::vector<Type> elements;      // one for Optional and List, any number for Tuple

  friend bool operator==(const Type&, const Type&) = default;
};

inline const Type& without_optional(const Type& type) {
  return type.kind == TypeKind::Optional ? type.elements.front() : type;
}

// `2j`, the only form that a complex default has.
struct Imaginary {
  double value = 0;

  friend bool operator==(const Imaginary&, const Imaginary&) = default;
};

// A default value, which always fits its type: `float x=1` holds a double, enums PyTorch's number,
// a device its text, and `int[2] k=1` a whole list.
struct Literal {
  std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<Literal>, Imaginary>
      value;

  friend bool operator==(const Literal&, const Literal&) = default;
};

// An argument or a result.
struct Parameter {
  std::string name;  // empty for an unnamed result
  Type type;
  // The annotation in canonical form, such as "a!" or "a -> *"; or empty. `Tensor! x` has "!",
  // a set of its own that no other parameter shares.
  std::string alias;
  bool alias_on_list = false;  // `Tensor[](a!)` rather than `Tensor(a!)[]`
  bool keyword_only = false;
  std::optional<Literal> default_value;
  bool default_lacks_point = false;  // `float? x=1`, which PyTorch prints as it was written
  // Only for `Tensor(a)[](b!)` and the like, which `alias` cannot describe alone: the annotation of
  // the element, then that of each list around it. `alias` is then the outermost written one, or
  // else the outermost.
  std::vector<std::string> nested_aliases;

  bool is_written() const { return alias.find('!') != std::string::npos; }

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

// "aten::add.Tensor". The namespace and the overload may be empty.
struct OperatorName {
  std::string ns;
  std::string base;
  std::string overload;

  friend bool operator==(const OperatorName&, const OperatorName&) = default;
};

struct Schema {
  OperatorName name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  bool more_arguments = false;  // ends in `...`
  bool more_results = false;

  friend bool operator==(const Schema&, const Schema&) = default;
};

// Throws OY_INVALID_ARGUMENT. The first line of the message is "column N: what is wrong" ("line L,
// column N: ..." if the text has several); the next two show that line and a caret under it.
Schema parse_schema(std::string_view text);

// Reads a name by itself. The overload "default" stands for the empty one.
OperatorName parse_operator_name(std::string_view text);

// The canonical form, which parses back to an equal value.
std::string to_string(const Schema& schema);
std::string to_string(const OperatorName& name);
std::string to_string(const Type& type);

// The default as it stands after the `=` in the canonical form. The parameter must have one.
std::string default_to_string(const Parameter& parameter);

enum class SchemaKind { Functional, InPlace, Out, Mutable, Scratch };

// The kind that PyTorch's torchgen gives it. Functional does not promise that nothing is written:
// torchgen counts a written `self` only under an in-place name.
SchemaKind kind_of(const Schema& schema);
std::string_view to_string(SchemaKind kind);

// Whether a value of this type can have a tensor in it.
bool holds_tensors(const Type& type);

// The index of the argument that a result such as `Tensor(a!)` stands for, if it is such a result.
std::optional<size_t> written_argument(const Schema& schema, const Parameter& result);

// Mutates nothing, returns no view, and returns something: stricter than SchemaKind::Functional.
bool is_purely_functional(const Schema& schema);

}  // namespace opyard::core
