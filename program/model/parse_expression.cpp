#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/support/fail.hpp"
#include "program/model/expression.hpp"
#include "program/model/infix.hpp"

namespace opyard::core::graph {
namespace {

constexpr int kMaxDepth = 200;
constexpr size_t kMaxBytes = 65'536;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

std::optional<oy_value> constant_named(std::string_view name) {
  if (name == "True" || name == "true") return oy_value_bool(1);
  if (name == "False" || name == "false") return oy_value_bool(0);
  if (name.starts_with("math.")) name.remove_prefix(name.find('.') + 1);
  if (name == "inf" || name == "oo" || name == "int_oo") return oy_value_float(HUGE_VAL);
  if (name == "nan") return oy_value_float(std::nan(""));
  return std::nullopt;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Expression run() && {
    if (text_.size() > kMaxBytes) {
      fail(OY_INVALID_ARGUMENT, "the expression has {} bytes, and the limit is {}", text_.size(),
           kMaxBytes);
    }
    conditional();
    if (!at_end()) refuse("an operator");
    return {std::move(terms_)};
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    fail(OY_INVALID_ARGUMENT, "expected {} at column {} of \"{}\"", wanted,
         text_.size() - rest_.size() + 1, text_.substr(0, 300));
  }

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
    return rest_.empty();
  }

  bool sees(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    return !is_in_name(token[0]) || rest_.size() == token.size() ||
           !is_in_name(rest_[token.size()]);
  }

  std::string_view advance(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take(std::string_view token) { return sees(token) && !advance(token.size()).empty(); }

  void expect(std::string_view token) {
    if (!take(token)) refuse(fmt::format("\"{}\"", token));
  }

  std::string_view through(char last) {
    const size_t place = rest_.find(last);
    if (place == std::string_view::npos) refuse(fmt::format("\"{}\"", last));
    return advance(place + 1).substr(0, place);
  }

  std::string_view dotted_name() {
    const auto ends_it = [](char c) { return !is_in_name(c) && c != '.'; };
    return advance(std::ranges::find_if(rest_, ends_it) - rest_.begin());
  }

  void apply(Operation operation, size_t count) {
    const bool is_sign = operation == Operation::Pos || operation == Operation::Neg;
    if (Term& last = terms_.back(); is_sign && last.kind == Term::Kind::Number) {
      const Number operand = Number::from(last.number);
      const Number result = compute(operation, {&operand, 1});  // so that it prints as a number
      terms_.pop_back();
      return add_number(result);
    }
    terms_.push_back({.kind = Term::Kind::Apply, .operation = operation, .operand_count = count});
  }

  void add_number(const Number& number) {
    terms_.push_back(number.is_wide() ? Term{.kind = Term::Kind::Digits, .symbol = number.text()}
                                      : Term{.number = number.narrowed()});
  }

  // Puts the terms from `second` on before those from `first` on.
  void swap_from(size_t first, size_t second) {
    std::rotate(terms_.begin() + static_cast<ptrdiff_t>(first),
                terms_.begin() + static_cast<ptrdiff_t>(second), terms_.end());
  }

  void symbol(std::string_view name) {
    terms_.push_back({.kind = Term::Kind::Symbol, .symbol = std::string(name)});
  }

  void conditional() {
    size_t choices = 0;
    for (;; ++choices) {
      const size_t start = terms_.size();
      binary(1);
      if (!take("if")) break;
      const size_t condition = terms_.size();
      binary(1);
      swap_from(start, condition);
      expect("else");
    }
    for (; choices > 0; --choices) apply(Operation::Choose, 3);
  }

  // Reads on while operators bind at least this tightly.
  void binary(int binding) {
    if (++depth_ > kMaxDepth) refuse(fmt::format("at most {} levels of nesting", kMaxDepth));
    prefixed();
    for (bool has_compared = false;;) {
      const auto* infix =
          std::ranges::find_if(kInfixes, [&](const Infix& each) { return sees(each.sign); });
      if (infix == kInfixes.end() || infix->binding < binding) break;
      const bool compares = is_comparison(infix->operation);
      if (compares && has_compared) refuse("no chain of comparisons");
      has_compared = compares;
      take(infix->sign);
      binary(infix->operation == Operation::Pow ? kBindingOfSign : infix->binding + 1);
      apply(infix->operation, 2);
    }
    --depth_;
  }

  void prefixed() {
    if (take("not")) {
      binary(kBindingOfNot);
      apply(Operation::Not, 1);
    } else if (sees("-") || sees("+") || sees("~")) {
      // Only sympy writes "~", and only before a truth value.
      const char sign = advance(1)[0];
      binary(kBindingOfSign);
      apply(sign == '-' ? Operation::Neg : sign == '+' ? Operation::Pos : Operation::Not, 1);
    } else if (take("(")) {
      conditional();
      expect(")");
    } else if (!at_end() && is_digit(rest_[0])) {
      number();
    } else {
      named();
    }
  }

  void number() {
    const char* start = &rest_.front();
    const char* end = start + rest_.size();
    double real = 0;
    const auto parsed = std::from_chars(start, end, real);
    if (parsed.ec != std::errc()) refuse("a number");
    add_number(Number::parse(advance(parsed.ptr - start)).value_or(Number::of_float(real)));
  }

  void named() {
    const std::string_view start = rest_;
    const std::string_view name = dotted_name();
    if (name.empty()) refuse("a value");
    if (const std::optional<oy_value> constant = constant_named(name)) {
      terms_.push_back({.number = *constant});
    } else if (name == "L") {
      skip_path();
      symbol(start.substr(0, start.size() - rest_.size()));
    } else if (!take("(")) {
      symbol(name);
    } else if (name == "Symbol") {
      expect("'");
      symbol(through('\''));
      through(')');  // its assumptions, which the ranges repeat
    } else if (name == "Float") {
      quoted_float();
    } else if (name == "Piecewise") {
      pieces();
    } else {
      call(name);
    }
  }

  void skip_path() {
    while (!rest_.empty()) {
      if (rest_[0] == '.') {
        dotted_name();
      } else if (rest_[0] == '[' || rest_[0] == '(') {
        if (advance(enclosed_length(rest_)).empty()) refuse("a bracket that closes");
      } else {
        return;
      }
    }
  }

  // The rest of Float('2.5', precision=53).
  void quoted_float() {
    expect("'");
    conditional();
    expect("'");
    apply(Operation::Float, 1);
    through(')');
  }

  // The rest of Piecewise((value, condition), ...), in which the last condition is always true.
  void pieces() {
    size_t count = 0;
    do {
      take("ExprCondPair");
      expect("(");
      const size_t start = terms_.size();
      conditional();
      expect(",");
      const size_t condition = terms_.size();
      conditional();
      expect(")");
      if (!sees(",")) {
        terms_.resize(condition);
      } else {
        swap_from(start, condition);
        ++count;
      }
    } while (take(","));
    expect(")");
    for (; count > 0; --count) apply(Operation::Choose, 3);
  }

  void call(std::string_view name) {
    const std::optional<Operation> operation = find_operation(name);
    if (!operation) refuse(fmt::format("a known function, not {},", name));
    size_t count = 0;
    do {
      conditional();
      ++count;
    } while (take(","));
    if (!takes_operands(*operation, count)) refuse("another number of arguments");
    expect(")");
    apply(*operation, count);
  }

  std::string_view text_;
  std::string_view rest_;
  std::vector<Term> terms_;
  int depth_ = 0;
};

}  // namespace

Expression parse_expression(std::string_view text) { return Parser(text).run(); }

size_t enclosed_length(std::string_view text) {
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == '\\') ++i;
      if (c == quote) quote = 0;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else {
      depth += c == '[' || c == '(' ? 1 : c == ']' || c == ')' ? -1 : 0;
    }
    if (depth == 0 && quote == 0) return i + 1;
  }
  return 0;
}

}  // namespace opyard::core::graph
