#include "tests/plugins/cuda/stand_in/ptx/symbols.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::ptx {
namespace {

Symbol variable_at(uint64_t address) { return {.kind = Symbol::Variable, .address = address}; }

std::optional<SpecialRegister> special_register(std::string_view name) {
  using Special = SpecialRegister;
  const std::string_view stem = name.substr(0, name.find('.'));
  const int axis = name.back() - 'x';
  if (stem == "%tid") return Special{Special::Thread, axis};
  if (stem == "%ntid") return Special{Special::BlockSize, axis};
  if (stem == "%ctaid") return Special{Special::Block, axis};
  if (stem == "%nctaid") return Special{Special::GridSize, axis};
  if (name == "%laneid") return Special{Special::Lane};
  if (name == "%warpid") return Special{Special::Warp};
  if (name == "%dynamic_smem_size") return Special{Special::DynamicShared};
  if (name == "%lanemask_lt") return Special{Special::LaneMask, 0b001};
  if (name == "%lanemask_le") return Special{Special::LaneMask, 0b011};
  if (name == "%lanemask_eq") return Special{Special::LaneMask, 0b010};
  if (name == "%lanemask_ge") return Special{Special::LaneMask, 0b110};
  if (name == "%lanemask_gt") return Special{Special::LaneMask, 0b100};
  return std::nullopt;
}

}  // namespace

Declaration::Declaration(Tokens& tokens) {
  bool is_about_pointee = false;  // as in `.u64 .ptr .align 1 name`
  while (tokens.peek().starts_with('.')) {
    const std::string_view word = tokens.next().substr(1);
    if (word == "align") {
      const size_t given = tokens.number();
      if (!is_about_pointee) alignment = given;
    } else if (const std::optional<Type> type = Type::named(word)) {
      element_bytes = type->bytes();
    } else if (word == "ptr" || is_about_pointee) {
      is_about_pointee = true;
    } else {
      unsupported(fmt::format("the attribute .{}", word));
    }
  }
  name = tokens.next();
  bytes = element_bytes;
  if (alignment == 0) alignment = element_bytes;
  while (tokens.take("[")) {
    bytes *= tokens.is_at_number() ? tokens.number() : 0;
    tokens.expect("]");
  }
}

Symbol Symbols::new_register(Type type) {
  if (type.bits == 64) return {.operand = {program_.wide_registers++, Operand::Wide}};
  return {.operand = {.index = program_.narrow_registers++, .is_predicate = type.bits == 1}};
}

void Symbols::declare_registers(Tokens& tokens) {
  const std::optional<Type> type = Type::named(tokens.next().substr(1));
  if (!type) unsupported("this type of register");
  do {
    const std::string_view name = tokens.next();
    if (tokens.take("<")) {
      tokens.skip_past(">");
      scopes_.back().families.emplace_back(name, *type);
    } else {
      define(name, new_register(*type));
    }
  } while (tokens.take(","));
}

void Symbols::declare_kernel_parameter(Tokens& tokens) {
  const Declaration declared(tokens);
  const uint64_t address = program_.parameter_layout.add(declared.bytes, declared.alignment);
  program_.parameters.push_back({*program_.parameter_layout.find(address, 0), declared.bytes});
  define(declared.name, variable_at(address));
}

void Symbols::declare_local(Tokens& tokens, Symbol::Kind kind) {
  const Declaration declared(tokens);
  define(declared.name,
         {.kind = kind, .address = program_.local_layout.add(declared.bytes, declared.alignment)});
}

// A function that is called twice declares its shared variables twice.
void Symbols::declare_shared(Tokens& tokens) {
  const Declaration declared(tokens);
  if (!lasting_.contains(declared.name)) lasting_[declared.name] = shared_variable(declared);
}

Symbol Symbols::shared_variable(const Declaration& declaration) {
  Layout& layout = program_.shared_layout;
  if (declaration.bytes != 0) {
    program_.static_shared_bytes += declaration.bytes;
    return variable_at(layout.add(declaration.bytes, declaration.alignment));
  }
  if (!program_.dynamic_shared) program_.dynamic_shared = layout.reserve(declaration.alignment);
  return variable_at(*program_.dynamic_shared);
}

Symbol Symbols::table(Tokens& tokens) {
  const Declaration declared(tokens);
  const uint64_t address = program_.table_layout.add(declared.bytes, declared.alignment);
  program_.tables.resize(program_.table_layout.storage_bytes());
  if (tokens.take("=")) {
    tokens.take("{");
    uint64_t element = address;
    do {
      const uint64_t value = tokens.number();
      const size_t offset = program_.table_layout.find(element, declared.element_bytes).value();
      std::memcpy(&program_.tables[offset], &value, declared.element_bytes);
      element += declared.element_bytes;
    } while (tokens.take(","));
  }
  return variable_at(kTableWindow + address);
}

Symbol Symbols::find_special_register(std::string_view name) {
  std::optional<SpecialRegister> special = special_register(name);
  if (!special) unsupported(fmt::format("the register {}", name));
  const Symbol symbol = new_register({Type::Unsigned, 32});
  special->operand = symbol.operand;
  program_.special_registers.push_back(*special);
  return symbol;
}

Symbol Symbols::find_in_module(std::string_view name) {
  Tokens tokens(module_.definition(name));
  if (tokens.take(".shared")) return shared_variable(Declaration(tokens));
  if (tokens.take(".global") || tokens.take(".const")) return table(tokens);
  unsupported(fmt::format("the name {}", name));
}

Symbol Symbols::find(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) {
      return found->second;
    }
    for (const auto& [family, type] : scope.families) {
      if (family == stem) return scope.symbols[name] = new_register(type);
    }
  }
  if (name == "_") return {.operand = kSink};
  if (name == "WARP_SZ") return {.operand = constant(kWarpSize)};
  if (const auto found = lasting_.find(name); found != lasting_.end()) return found->second;
  const Symbol symbol = name.starts_with('%') ? find_special_register(name) : find_in_module(name);
  return lasting_[name] = symbol;
}

Operand Symbols::constant(uint64_t value) {
  const Operand next = {static_cast<uint32_t>(constants_.size()), Operand::Constant};
  const auto [entry, is_new] = constants_.try_emplace(value, next);
  if (is_new) {
    program_.narrow_constants.emplace_back().fill(static_cast<uint32_t>(value));
    program_.wide_constants.emplace_back().fill(value);
  }
  return entry->second;
}

}  // namespace opyard::ptx
