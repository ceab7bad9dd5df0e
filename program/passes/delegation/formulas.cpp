#include "program/passes/delegation/formulas.hpp"

#include <algorithm>
#include <numeric>

#include "core/abstract/sizes.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core::graph {
namespace {

constexpr int64_t kHighestPower = 8;

int64_t value_in(const Expression& formula, const Bindings& run) {
  const std::optional<oy_value> value = formula.evaluate(run);
  if (value && value->tag == OY_TAG_INT) return value->as_int;
  fail(OY_DATA_DEPENDENT, "the inputs do not determine the size {}.",
       formula.to_string([](const std::string& symbol) { return symbol; }));
}

std::optional<SymInt> apply_to_sizes(Operation operation, std::span<const SymInt> operands) {
  const SymInt first = operands[0];
  const auto reduce = [&](const auto& step) {
    return std::accumulate(operands.begin() + 1, operands.end(), first, step);
  };
  switch (operation) {
    case Operation::Add:
      return reduce(std::plus());
    case Operation::Mul:
      return reduce(std::multiplies());
    case Operation::Min:
      return reduce([](SymInt a, SymInt b) { return sym_min(a, b); });
    case Operation::Max:
      return reduce([](SymInt a, SymInt b) { return sym_max(a, b); });
    case Operation::Sub:
      return first - operands[1];
    case Operation::FloorDiv:
      return first / operands[1];
    case Operation::Mod:
      return first % operands[1];
    case Operation::Neg:
      return 0 - first;
    case Operation::Pow:
      break;
    default:
      return std::nullopt;
  }
  const SymInt exponent = operands[1];
  if (exponent.is_symbolic() || exponent < 0 || exponent > kHighestPower) return std::nullopt;
  SymInt power = 1;
  for (int64_t i = 0; i < exponent.get(); ++i) power = power * first;
  return power;
}

}  // namespace

SymbolRanges symbols_of(const Program& program) {
  SymbolRanges symbols;
  for (const Input& input : program.inputs) {
    const bool is_tensor = tag_of(program.graph.values, input.operand) == OY_TAG_TENSOR;
    for (const Expression& size : input.sizes) {
      for (const Term& term : size.terms) {
        if (term.kind != Term::Kind::Symbol) continue;
        SymbolRange& range = symbols[term.symbol];
        if (is_tensor) range.min = 0;
      }
    }
  }
  for (const Range& range : program.ranges) {
    const Term* symbol = range.size.only(Term::Kind::Symbol);
    const auto known = symbol != nullptr ? symbols.find(symbol->symbol) : symbols.end();
    if (known == symbols.end()) continue;
    if (range.least()) known->second.min = range.least();
    known->second.max = range.max;
  }
  return symbols;
}

const Expression* Formulas::find(const std::string& formula) {
  const auto [place, is_new] = read_.try_emplace(formula);
  std::optional<Expression>& read = place->second;
  if (is_new) {
    try {
      read = parse_expression(formula);
    } catch (const Error&) {
      return nullptr;
    }
    const auto is_foreign = [&](const Term& term) {
      return term.kind == Term::Kind::Symbol && !symbols_.contains(term.symbol);
    };
    if (std::ranges::any_of(read->terms, is_foreign)) read.reset();
  }
  return read ? &*read : nullptr;
}

bool Formulas::determine(const ValueInfo& value) {
  if (value.tag == OY_TAG_TENSOR ? !value.example : value.tag != OY_TAG_INT) return false;
  if (value.example && value.example->is_static) return true;
  return value.formulas.size() == (value.example ? value.example->sizes.size() : 1) &&
         std::ranges::all_of(value.formulas,
                             [&](const std::string& each) { return find(each) != nullptr; });
}

void Formulas::add_symbols_of(const ValueInfo& value, SymbolRanges& to) {
  for (const std::string& formula : value.formulas) {
    const Expression* read = find(formula);
    if (read == nullptr) continue;
    for (const Term& term : read->terms) {
      if (term.kind == Term::Kind::Symbol) to.insert(*symbols_.find(term.symbol));
    }
  }
}

ValueShapes::ValueShapes(Runtime& runtime, SymbolRanges symbols, Kind kind, Bindings bindings)
    : formulas_(std::move(symbols)),
      kind_(kind),
      bindings_(std::move(bindings)),
      mode_({&kHost, &runtime}, opyard::Shapes::Symbolic) {
  if (kind != Kind::Symbolic) return;
  for (const auto& [name, range] : formulas_.symbols()) {
    if (range.min.value_or(-1) < 0) continue;  // no symbol is negative
    known_.emplace(name, mode_.symbol(name, *range.min, range.max.value_or(OY_UNBOUNDED)));
  }
}

std::optional<SymInt> ValueShapes::in_symbols(const Expression& formula) try {
  std::vector<SymInt> stack;
  for (const Term& term : formula.terms) {
    std::optional<SymInt> next;
    if (term.kind == Term::Kind::Apply) {
      next = apply_to_sizes(term.operation, std::span(stack).last(term.operand_count));
      stack.resize(stack.size() - term.operand_count);
    } else if (term.kind == Term::Kind::Symbol && known_.contains(term.symbol)) {
      next = known_.at(term.symbol);
    } else if (term.kind == Term::Kind::Number && term.number.tag == OY_TAG_INT) {
      next = term.number.as_int;
    }
    if (!next) return std::nullopt;
    stack.push_back(*next);
  }
  return stack.back();
} catch (const Error&) {
  return std::nullopt;  // it is too large for a symbol
}

SymInt ValueShapes::size_for(const std::string& formula, int64_t example) {
  if (kind_ == Kind::AsExported) return example;
  if (const auto known = known_.find(formula); known != known_.end()) return known->second;
  const Expression& read = *formulas_.find(formula);
  std::optional<SymInt> size =
      kind_ == Kind::Bound ? std::optional<SymInt>(value_in(read, bindings_)) : in_symbols(read);
  if (!size) {
    // Nothing is known of its range, and a difference can have any.
    const std::string name = fmt::format("f{}", opaque_symbols_.size() / 2);
    const auto part_of = [&](const std::string& suffix, bool is_negated) {
      Expression& part = opaque_symbols_[name + suffix] = read;
      if (is_negated) part.terms.push_back({Term::Kind::Apply, {}, "", Operation::Neg, 1});
      part.terms.push_back(Expression::of(0).terms[0]);
      part.terms.push_back({Term::Kind::Apply, {}, "", Operation::Max, 2});
      return mode_.symbol(name + suffix);
    };
    const SymInt above = part_of("", false);
    size = above - part_of("_below_0", true);
  }
  return known_[formula] = *size;
}

std::vector<SymInt> ValueShapes::sizes_of(const ValueInfo& tensor) {
  const Example& example = tensor.example.value();
  std::vector<SymInt> sizes(example.sizes.begin(), example.sizes.end());
  for (size_t dim = 0; !example.is_static && dim < sizes.size(); ++dim) {
    sizes[dim] = size_for(tensor.formulas[dim], example.sizes[dim]);
    if (sizes[dim].is_symbolic() && sizes[dim].min() < 0) sizes[dim] = sym_max(sizes[dim], 0);
  }
  return sizes;
}

SymInt ValueShapes::number_of(const ValueInfo& number) {
  return size_for(number.formulas.at(0), number.example_number);
}

int64_t ValueShapes::evaluate(SymInt size, const Bindings& run) const {
  return core::evaluate(size.get(), [&](const std::string& symbol) {
    const auto opaque = opaque_symbols_.find(symbol);
    if (opaque != opaque_symbols_.end()) return value_in(opaque->second, run);
    return value_in({{{.kind = Term::Kind::Symbol, .symbol = symbol}}}, run);
  });
}

}  // namespace opyard::core::graph
