#include "tests/plugins/cuda/stand_in/ptx/statement.hpp"

#include <algorithm>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::ptx {

std::optional<Type> Type::named(std::string_view name) {
  if (name == "pred") return Type{Bits, 1};
  const bool is_pair = name == "f16x2" || name == "bf16x2";
  if (is_pair) name.remove_suffix(2);
  if (name == "bf16") return Type{BrainFloat, 16, is_pair};
  const size_t kind = name.empty() ? name.npos : std::string_view("busf").find(name[0]);
  if (kind == name.npos) return std::nullopt;
  const std::string_view width = name.substr(1);
  const unsigned bits = width == "32" ? 32 : width == "64" ? 64 : width == "16" ? 16 : 8;
  if (bits == 8 && width != "8") return std::nullopt;
  return Type{static_cast<Kind>(kind), bits, is_pair};
}

Statement::Statement(std::string_view opcode, std::vector<Argument> arguments)
    : opcode_(opcode), name_(opcode.substr(0, opcode.find('.'))), arguments_(std::move(arguments)) {
  for (size_t dot = name_.size(); dot < opcode.size(); dot += modifiers_.back().size() + 1) {
    const std::string_view rest = opcode.substr(dot + 1);
    modifiers_.push_back(rest.substr(0, rest.find('.')));
  }
}

bool Statement::take(std::string_view modifier) { return std::erase(modifiers_, modifier) != 0; }

std::string_view Statement::take_any(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (take(modifier)) return modifier;
  }
  return {};
}

void Statement::drop_all(std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    std::erase_if(modifiers_, [&](std::string_view each) { return each.starts_with(prefix); });
  }
}

Type Statement::take_type() {
  for (auto each = modifiers_.begin(); each != modifiers_.end(); ++each) {
    if (const std::optional<Type> type = Type::named(*each)) {
      modifiers_.erase(each);
      return *type;
    }
  }
  refuse();
}

Space Statement::take_space() {
  if (take("global")) return Space::Global;
  if (take("param")) return Space::Param;
  if (take("shared") || take("shared::cta")) return Space::Shared;
  if (take("local")) return Space::Local;
  return take("const") ? Space::Constant : Space::Generic;
}

bool Statement::has_float_type() const {
  return std::ranges::any_of(modifiers_, [](std::string_view modifier) {
    return Type::named(modifier).value_or(Type{}).is_float();
  });
}

const Argument& Statement::argument(size_t index) const {
  if (index >= arguments_.size()) refuse();
  return arguments_[index];
}

void Statement::refuse() const { unsupported(fmt::format("the instruction {}", opcode_)); }

}  // namespace opyard::ptx
