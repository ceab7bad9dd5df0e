// The sizes of a program's values, from the formulas that the export has recorded for them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <opyard/abstract.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "program/model/program.hpp"

namespace opyard::core {
class Runtime;
}

namespace opyard::core::graph {

// The symbols to which a run's inputs give values.
SymbolRanges symbols_of(const Program& program);

class Formulas {
 public:
  explicit Formulas(SymbolRanges symbols) : symbols_(std::move(symbols)) {}

  // Whether the inputs' sizes determine those of a tensor, or the value of an int.
  bool determine(const ValueInfo& value);
  // Null if it cannot be read, or mentions another symbol.
  const Expression* find(const std::string& formula);
  // Adds those of a value that they determine.
  void add_symbols_of(const ValueInfo& value, SymbolRanges& to);

  const SymbolRanges& symbols() const { return symbols_; }

 private:
  SymbolRanges symbols_;
  std::unordered_map<std::string, std::optional<Expression>> read_;
};

// Gives values their sizes: those of the export, those of one run, or symbols for all runs.
class ValueShapes {
 public:
  enum class Kind { AsExported, Bound, Symbolic };

  ValueShapes(Runtime& runtime, SymbolRanges symbols, Kind kind, Bindings bindings = {});

  // For values that the formulas determine.
  std::vector<SymInt> sizes_of(const ValueInfo& tensor);
  SymInt number_of(const ValueInfo& number);

  // What a size from this object, or one computed from such, is in a run. Safe on any thread.
  int64_t evaluate(SymInt size, const Bindings& run) const;

  const FakeMode& mode() const { return mode_; }

 private:
  SymInt size_for(const std::string& formula, int64_t example);
  std::optional<SymInt> in_symbols(const Expression& formula);

  Formulas formulas_;
  const Kind kind_;
  const Bindings bindings_;
  FakeMode mode_;
  std::map<std::string, SymInt> known_;               // by symbol, and by formula
  std::map<std::string, Expression> opaque_symbols_;  // for what symbols cannot express
};

}  // namespace opyard::core::graph
