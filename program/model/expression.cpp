#include "program/model/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "core/support/fail.hpp"
#include "program/model/infix.hpp"

namespace opyard::core::graph {
namespace {

struct Printed {
  std::string text;
  bool needs_parentheses = false;
};

Printed print_applied(Operation operation, std::span<const Printed> operands) {
  std::string_view sign;
  for (const Infix& infix : kInfixes) {
    if (infix.operation == operation) sign = infix.sign;
  }
  const std::string between = sign.empty() ? ", " : fmt::format(" {} ", sign);
  const bool compares = is_comparison(operation);
  std::string text;
  for (const Printed& operand : operands) {
    if (!text.empty()) text += between;
    const bool encloses = operand.needs_parentheses && !sign.empty() && !compares;
    text += encloses ? '(' + operand.text + ')' : operand.text;
  }
  if (sign.empty()) return {fmt::format("{}({})", to_string(operation), text)};
  return {text, true};
}

// A term without a value is an error only if Python would have come to it.
class Evaluation {
 public:
  explicit Evaluation(size_t capacity) { stack_.reserve(capacity); }

  void push(const Number& number) { stack_.push_back(number); }

  void apply(Operation operation, size_t count) {
    const size_t first = stack_.size() - count;
    Number result;
    const auto operands = std::span(stack_).subspan(first);
    if (const Number* decisive = despite_failures(operation, operands)) {
      result = *decisive;
    } else {
      try {
        result = compute(operation, operands);
      } catch (const Error&) {
        result = {OY_TAG_UNSET, std::ssize(errors_)};
        errors_.push_back(std::current_exception());
      }
    }
    stack_.resize(first);
    stack_.push_back(result);
  }

  const Number& result() const {
    const Number& last = stack_.back();
    if (last.tag == OY_TAG_UNSET) std::rethrow_exception(errors_[static_cast<size_t>(last.whole)]);
    return last;
  }

 private:
  // Null if all operands have values. Else the operand that is the result, which may be a failure.
  static const Number* despite_failures(Operation operation, std::span<const Number> operands) {
    const auto failed = std::ranges::find(operands, OY_TAG_UNSET, &Number::tag);
    if (failed == operands.end()) return nullptr;
    if (failed == operands.begin()) return &*failed;
    const Number& first = operands[0];
    if (operation == Operation::Choose) return &operands[first.is_true() ? 1 : 2];
    const bool settles = operation == (first.is_true() ? Operation::Or : Operation::And);
    return settles && first.tag == OY_TAG_BOOL ? &first : &*failed;
  }

  std::vector<Number> stack_;  // an unset one holds its place in errors_
  std::vector<std::exception_ptr> errors_;
};

}  // namespace

std::optional<oy_value> Expression::evaluate(const Bindings& bindings) const {
  Evaluation evaluation(terms.size());
  for (const Term& term : terms) {
    if (term.kind == Term::Kind::Symbol) {
      const auto bound = bindings.find(term.symbol);
      if (bound == bindings.end()) return std::nullopt;
      evaluation.push(Number::from(bound->second));
    } else if (term.kind == Term::Kind::Apply) {
      evaluation.apply(term.operation, term.operand_count);
    } else if (term.kind == Term::Kind::Digits) {
      evaluation.push(Number::parse(term.symbol).value_or(Number()));
    } else {
      evaluation.push(Number::from(term.number));
    }
  }
  const Number& result = evaluation.result();
  if (!result.is_wide()) return result.narrowed();
  fail(OY_INVALID_ARGUMENT, "the value ({}) does not fit 64 bits.", result.text());
}

std::string Expression::to_string(
    const std::function<std::string(const std::string&)>& rename) const {
  std::vector<Printed> stack;
  for (const Term& term : terms) {
    Printed printed =
        term.kind == Term::Kind::Number   ? Printed{number_to_string(term.number)}
        : term.kind == Term::Kind::Digits ? Printed{term.symbol}
        : term.kind == Term::Kind::Symbol
            ? Printed{rename(term.symbol)}
            : print_applied(term.operation, std::span(stack).last(term.operand_count));
    stack.resize(stack.size() - term.operand_count);
    stack.push_back(std::move(printed));
  }
  return stack.back().text;
}

}  // namespace opyard::core::graph
