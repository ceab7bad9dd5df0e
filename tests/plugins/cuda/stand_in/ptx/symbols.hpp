// Gives each name in a kernel its register or its address.
#pragma once

#include <unordered_map>

#include "tests/plugins/cuda/stand_in/ptx/module.hpp"
#include "tests/plugins/cuda/stand_in/ptx/statement.hpp"
#include "tests/plugins/cuda/stand_in/ptx/tokens.hpp"

namespace opyard::ptx {

struct Symbol {
  enum Kind : uint8_t { Register, Variable, CallParameter };

  Kind kind = Register;
  Operand operand;       // of a register
  uint64_t address = 0;  // of the others
};

// What follows a state space, such as `.align 8 .b8 name[24]`.
struct Declaration {
  explicit Declaration(Tokens& tokens);

  std::string_view name;
  size_t element_bytes = 1;
  size_t bytes = 0;  // none for `name[]`
  size_t alignment = 0;
};

class Symbols {
 public:
  Symbols(const Module& module, Program& program) : module_(module), program_(program) {}

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }

  // Each reads what follows its directive.
  void declare_registers(Tokens& tokens);
  void declare_kernel_parameter(Tokens& tokens);
  void declare_local(Tokens& tokens, Symbol::Kind kind);
  void declare_shared(Tokens& tokens);

  void define(std::string_view name, Symbol symbol) { scopes_.back().symbols[name] = symbol; }
  Symbol find(std::string_view name);
  Operand constant(uint64_t value);

 private:
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    // `%r<90>` is a family. Its members get their registers when they are first used.
    std::vector<std::pair<std::string_view, Type>> families;
  };

  Symbol new_register(Type type);
  Symbol find_special_register(std::string_view name);
  Symbol find_in_module(std::string_view name);
  Symbol shared_variable(const Declaration& declaration);
  Symbol table(Tokens& tokens);

  const Module& module_;
  Program& program_;
  std::vector<Scope> scopes_;
  std::unordered_map<std::string_view, Symbol> lasting_;  // these outlive every scope
  std::unordered_map<uint64_t, Operand> constants_;
};

}  // namespace opyard::ptx
