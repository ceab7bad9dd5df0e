#include "cli/gen/signature.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/gen/cxx_text.hpp"

namespace opyard::cli::gen {
namespace {

using core::Parameter;
using core::Type;
using core::TypeKind;

enum class Holding { Borrowed, Owned };

bool is_integer(const Type& type) {
  return type.kind == TypeKind::Int || type.kind == TypeKind::SymInt;
}

// Empty if there is none.
std::string cxx_type(const Type& type, Holding holding) {
  const auto around = [&](const char* wrapper, Holding inside) {
    const std::string element = cxx_type(type.elements.front(), inside);
    return element.empty() ? element : fmt::format("{}<{}>", wrapper, element);
  };
  switch (type.kind) {
    case TypeKind::Int:
    case TypeKind::SymInt:
    case TypeKind::QScheme:
      return "std::int64_t";
    case TypeKind::Float:
      return "double";
    case TypeKind::Bool:
    case TypeKind::SymBool:
      return "bool";
    case TypeKind::String:
      return holding == Holding::Owned ? "std::string" : "std::string_view";
    case TypeKind::ScalarType:
      return "opyard::DType";
    case TypeKind::Tensor:
    case TypeKind::Scalar:
    case TypeKind::Layout:
    case TypeKind::MemoryFormat:
    case TypeKind::Device:
    case TypeKind::Generator:
      return "opyard::" + to_string(type);
    case TypeKind::Optional:
      return around("std::optional", holding);
    case TypeKind::List:
      if (holding == Holding::Borrowed && is_integer(type.elements.front())) {
        return "opyard::IntList";
      }
      return around("std::vector", Holding::Owned);
    default:
      return "";
  }
}

bool is_cheap_to_copy(const Type& type) {
  if (type.kind == TypeKind::Optional) return is_cheap_to_copy(type.elements.front());
  if (type.kind == TypeKind::List) return is_integer(type.elements.front());
  return type.kind != TypeKind::Tensor && type.kind != TypeKind::Scalar &&
         type.kind != TypeKind::Generator;
}

bool is_out(const Parameter& argument) { return argument.keyword_only && argument.is_written(); }

}  // namespace

std::vector<std::string> Signature::parameters() const {
  std::vector<std::string> both;
  both.reserve(types.size());
  for (size_t i = 0; i < types.size(); ++i) both.push_back(types[i] + ' ' + names[i]);
  return both;
}

std::string Signature::owned(size_t index) const {
  const std::string& type = types[index];
  const std::string& name = names[index];
  if (type == "opyard::IntList") return fmt::format("std::vector({0}.begin(), {0}.end())", name);
  if (type == "std::optional<opyard::IntList>") {
    return fmt::format("{0} ? std::optional(std::vector({0}->begin(), {0}->end())) : std::nullopt",
                       name);
  }
  if (type == "std::string_view") return fmt::format("std::string({})", name);
  if (type == "std::optional<std::string_view>") {
    return fmt::format("std::optional<std::string>({})", name);
  }
  return name;
}

Signature signature_of(const core::Schema& schema, const Place& place) {
  if (schema.more_arguments || schema.more_results) {
    refuse(place, "{} has \"...\", but a kernel has a fixed signature. Write it out.",
           to_string(schema.name));
  }
  const auto type_of = [&](const Parameter& parameter, Holding holding) {
    std::string type = cxx_type(parameter.type, holding);
    if (type.empty()) {
      refuse(place, "{} has the type {}, which no typed kernel takes or gives. Leave it out.",
             to_string(schema.name), to_string(parameter.type));
    }
    return type;
  };

  Scope scope;
  Signature signature{.types = {"const opyard::Call&"}, .names = {scope.add("call", "")}};
  for (const Parameter& argument : schema.arguments) {
    const std::string type = type_of(argument, Holding::Borrowed);
    const bool is_written = argument.is_written() && argument.type.kind == TypeKind::Tensor;
    signature.types.push_back(is_written                        ? type + '&'
                              : is_cheap_to_copy(argument.type) ? type
                                                                : "const " + type + '&');
    signature.names.push_back(scope.add(argument.name, "arg_"));
    signature.name_of[argument.name] = signature.names.back();
  }

  std::vector<std::string> results;
  results.reserve(schema.results.size());
  for (const Parameter& each : schema.results) results.push_back(type_of(each, Holding::Owned));
  const char* form =
      results.size() > 1 ? "opyard::OrDecline<std::tuple<{}>>" : "opyard::OrDecline<{}>";
  signature.result = fmt::format(fmt::runtime(form), fmt::join(results, ", "));
  return signature;
}

std::vector<std::string> stub_results(const core::Schema& schema, const Place& place) {
  std::vector<const Parameter*> outs;
  for (const Parameter& argument : schema.arguments) {
    if (is_out(argument) && !argument.name.starts_with("_scratch_")) outs.push_back(&argument);
  }
  std::vector<std::string> names;
  for (const Parameter& result : schema.results) {
    const std::string wanted = cxx_type(result.type, Holding::Owned);
    const auto fits = [&](const Parameter& each) {
      return cxx_type(each.type, Holding::Owned) == wanted;
    };
    const auto is_aliased = [&](const Parameter& each) {
      return fits(each) && !result.alias.empty() && each.alias == result.alias;
    };
    auto found = std::ranges::find_if(schema.arguments, is_aliased);
    const bool has_out = outs.size() == schema.results.size() && fits(*outs[names.size()]);
    if (found == schema.arguments.end() && !has_out && schema.results.size() == 1) {
      found = std::ranges::find_if(schema.arguments, fits);
    }
    if (found == schema.arguments.end() && has_out) {
      names.push_back(outs[names.size()]->name);
    } else if (found != schema.arguments.end()) {
      names.push_back(found->name);
    } else {
      refuse(place,
             "a stub of {} has nothing to return. A stub gives back its out arguments, or else, "
             "for a single result, the first argument of that type. Write its kernel and drop "
             "--stubs, or leave it out with --select.",
             to_string(schema.name));
    }
  }
  return names;
}

}  // namespace opyard::cli::gen
