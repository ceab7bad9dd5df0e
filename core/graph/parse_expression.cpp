#include <algorithm>
#include <charconv>

#include "core/graph/expression.hpp"
#include "core/graph/infix.hpp"
#include "core/support/fail.hpp"

namespace opyard::core::graph {
namespace {

constexpr int kMaxDepth = 200;
constexpr size_t kMaxBytes = 65'536;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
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
      last.number = compute(operation, {&last.number, 1});  // so that it prints as a number
      return;
    }
    terms_.push_back({.kind = Term::Kind::Apply, .operation = operation, .operand_count = count});
  }

  void symbol(std::string_view name) {
    terms_.push_back({.kind = Term::Kind::Symbol, .symbol = std::string(name)});
  }

  void conditional() {
    const auto start = static_cast<ptrdiff_t>(terms_.size());
    binary(1);
    if (!take("if")) return;
    const auto condition = static_cast<ptrdiff_t>(terms_.size());
    binary(1);
    std::rotate(terms_.begin() + start, terms_.begin() + condition, terms_.end());
    expect("else");
    binary(1);
    apply(Operation::Choose, 3);
  }

  // Reads on while operators bind at least this tightly.
  void binary(int binding) {
    if (++depth_ > kMaxDepth) refuse(fmt::format("at most {} levels of nesting", kMaxDepth));
    prefixed();
    for (bool has_compared = false;;) {
      const auto* infix =
          std::ranges::find_if(kInfixes, [&](const Infix& each) { return sees(each.sign); });
      if (infix == kInfixes.end() || infix->binding < binding) break;
      const bool compares = infix->operation >= Operation::Eq;
      if (compares && has_compared) refuse("no chain of comparisons");
      has_compared = compares;
      take(infix->sign);
      binary(infix->operation == Operation::Pow ? kBindingOfSign : infix->binding + 1);
      apply(infix->operation, 2);
    }
    --depth_;
  }

  void prefixed() {
    const bool is_not = take("not");
    if (is_not || take("-")) {
      binary(is_not ? kBindingOfNot : kBindingOfSign);
      apply(is_not ? Operation::Not : Operation::Neg, 1);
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
    int64_t whole = 0;
    double real = 0;
    const auto as_int = std::from_chars(start, end, whole);
    const auto as_float = std::from_chars(start, end, real);
    if (as_float.ec != std::errc()) refuse("a number");
    const bool is_whole = as_int.ptr == as_float.ptr && as_int.ec == std::errc();
    terms_.push_back({.number = is_whole ? oy_value_int(whole) : oy_value_float(real)});
    advance(as_float.ptr - start);
  }

  void named() {
    const std::string_view start = rest_;
    const std::string_view name = dotted_name();
    if (name.empty()) refuse("a value");
    if (name == "True" || name == "False") {
      terms_.push_back({.number = oy_value_bool(static_cast<int>(name == "True"))});
    } else if (name == "L") {
      skip_path();
      symbol(start.substr(0, start.size() - rest_.size()));
    } else if (!take("(")) {
      symbol(name);
    } else if (name == "Symbol") {
      expect("'");
      symbol(through('\''));
      through(')');  // its assumptions, which the ranges repeat
    } else {
      call(name);
    }
  }

  void skip_path() {
    while (!rest_.empty()) {
      if (rest_[0] == '.') {
        dotted_name();
      } else if (rest_[0] == '[' || rest_[0] == '(') {
        through(rest_[0] == '[' ? ']' : ')');
      } else {
        return;
      }
    }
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

}  // namespace opyard::core::graph
