#include "core/abstract/sizes.hpp"

#include <array>
#include <opyard/cxx/sym_int.hpp>
#include <string>
#include <vector>

#include "core/abstract/bounds.hpp"
#include "core/abstract/mode.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

constexpr std::array kRelations = {"==", "!=", "<", "<=", ">", ">="};

Polynomial polynomial_of(SymInt size) {
  if (!size.is_symbolic()) return size.get();
  return static_cast<const Symbol*>(size.symbol())->polynomial;
}

// Null if both are plain.
oy_fake_mode* common_mode(SymInt a, SymInt b) {
  oy_fake_mode* first = mode_of(a.get());
  oy_fake_mode* second = mode_of(b.get());
  if (first != nullptr && second != nullptr && first != second) {
    fail(OY_INVALID_ARGUMENT,
         "the sizes {} and {} belong to different fake modes. Make both in one mode.", to_string(a),
         to_string(b));
  }
  return first != nullptr ? first : second;
}

// The ends of int64_t, which callers use for "no limit", bound every size.
bool proves_order(SymInt a, SymInt b, bool strictly) {
  if (!a.is_symbolic() && !b.is_symbolic()) {
    return strictly ? a.get() < b.get() : a.get() <= b.get();
  }
  if (a.get() == INT64_MIN) return !strictly || b.min() != -kInfinity;
  if (strictly ? a.max() < b.min() : a.max() <= b.min()) return true;
  if (b.get() == INT64_MIN) return false;
  return proves_gap(polynomial_of(a), polynomial_of(b), strictly ? 1 : 0);
}

std::optional<bool> is_less(SymInt a, SymInt b) {
  if (proves_order(a, b, true)) return true;
  if (proves_order(b, a, false)) return false;
  return std::nullopt;
}

std::optional<bool> is_equal(SymInt a, SymInt b) {
  if (a.get() == b.get()) return true;
  if (proves_order(a, b, true) || proves_order(b, a, true)) return false;
  if (proves_order(a, b, false) && proves_order(b, a, false)) return true;
  if (a.get() == INT64_MIN || b.get() == INT64_MIN) return std::nullopt;
  if (differ_in_residue(polynomial_of(a), polynomial_of(b))) return false;
  return std::nullopt;
}

std::optional<bool> opposite(std::optional<bool> answer) {
  return answer.has_value() ? std::optional(!*answer) : std::nullopt;
}

SymInt compute_plain(uint32_t operation, SymInt a, SymInt b) {
  switch (operation) {
    case OY_SYM_ADD:
      return a + b;
    case OY_SYM_SUB:
      return a - b;
    case OY_SYM_MUL:
      return a * b;
    case OY_SYM_DIV:
      return a / b;
    case OY_SYM_MOD:
      return a % b;
    default:
      return operation == OY_SYM_MIN ? sym_min(a, b) : sym_max(a, b);
  }
}

oy_sym_int compute_in(Mode& mode, uint32_t operation, SymInt a, SymInt b) {
  if (operation == OY_SYM_MIN || operation == OY_SYM_MAX) {
    const bool is_min = operation == OY_SYM_MIN;
    if (proves_order(a, b, false)) return (is_min ? a : b).get();
    if (proves_order(b, a, false)) return (is_min ? b : a).get();
    return mode.extreme(is_min ? Atom::Kind::Min : Atom::Kind::Max, polynomial_of(a),
                        polynomial_of(b));
  }
  const Polynomial left = polynomial_of(a);
  const Polynomial right = polynomial_of(b);
  if (operation == OY_SYM_ADD) return mode.intern(left + right);
  if (operation == OY_SYM_SUB) return mode.intern(left - right);
  if (operation == OY_SYM_MUL) return mode.intern(left * right);
  if (b.min() == 0 && b.max() == 0) fail(OY_INVALID_ARGUMENT, "{} is divided by 0.", to_string(a));
  return operation == OY_SYM_DIV ? mode.quotient(left, right) : mode.remainder(left, right);
}

std::string describe_symbols(SymInt a, SymInt b) {
  const Polynomial left = a.is_symbolic() ? polynomial_of(a) : 0;
  const Polynomial right = b.is_symbolic() ? polynomial_of(b) : 0;
  std::vector<std::string> ranges;
  for (const Atom* symbol : symbols_in({&left, &right})) {
    ranges.push_back(fmt::format("{} is {}", symbol->text, to_string(symbol->range)));
  }
  return list_in_words(ranges);
}

SymInt value_at(const Polynomial& polynomial, const SymbolValues& values);

SymInt value_at(const Atom& atom, const SymbolValues& values) {
  if (atom.kind == Atom::Kind::Symbol) return values(atom.text);
  const uint32_t operation = atom.kind == Atom::Kind::Div   ? OY_SYM_DIV
                             : atom.kind == Atom::Kind::Mod ? OY_SYM_MOD
                             : atom.kind == Atom::Kind::Min ? OY_SYM_MIN
                                                            : OY_SYM_MAX;
  return compute_plain(operation, value_at(atom.left, values), value_at(atom.right, values));
}

SymInt value_at(const Polynomial& polynomial, const SymbolValues& values) {
  SymInt sum = 0;
  for (const auto& [factors, coefficient] : polynomial.terms()) {
    SymInt product = coefficient;
    for (const Atom* atom : factors) product = product * value_at(*atom, values);
    sum = sum + product;
  }
  return sum;
}

}  // namespace

int64_t evaluate(oy_sym_int size, const SymbolValues& values) {
  const oy_symbol* symbol = oy_symbol_of(size);
  if (symbol == nullptr) return size;
  return value_at(static_cast<const Symbol*>(symbol)->polynomial, values).get();
}

oy_sym_int compute(uint32_t operation, oy_sym_int a, oy_sym_int b) {
  if (operation > OY_SYM_MAX) {
    fail(OY_INVALID_ARGUMENT, "{} is not an operation from OY_SYM_ADD to OY_SYM_MAX.", operation);
  }
  const SymInt left = SymInt::from_c(a);
  const SymInt right = SymInt::from_c(b);
  oy_fake_mode* mode = common_mode(left, right);
  return mode != nullptr ? compute_in(Mode::from(mode), operation, left, right)
                         : compute_plain(operation, left, right).get();
}

std::optional<bool> decide(uint32_t relation, oy_sym_int a, oy_sym_int b) {
  const SymInt first = SymInt::from_c(a);
  const SymInt second = SymInt::from_c(b);
  common_mode(first, second);
  switch (relation) {
    case OY_SYM_EQ:
      return is_equal(first, second);
    case OY_SYM_NE:
      return opposite(is_equal(first, second));
    case OY_SYM_LT:
      return is_less(first, second);
    case OY_SYM_LE:
      return opposite(is_less(second, first));
    case OY_SYM_GT:
      return is_less(second, first);
    case OY_SYM_GE:
      return opposite(is_less(first, second));
    default:
      fail(OY_INVALID_ARGUMENT, "{} is not a relation from OY_SYM_EQ to OY_SYM_GE.", relation);
  }
}

bool compare(uint32_t relation, oy_sym_int a, oy_sym_int b) {
  if (const std::optional<bool> answer = decide(relation, a, b)) return *answer;
  const SymInt left = SymInt::from_c(a);
  const SymInt right = SymInt::from_c(b);
  fail(OY_DATA_DEPENDENT,
       "cannot decide whether {} {} {}: all that is known is that {}.\n"
       "  Give tighter bounds where the symbols are made, or avoid the question with sym_min(), "
       "sym_max() or known_equal().",
       to_string(left), kRelations.at(relation), to_string(right), describe_symbols(left, right));
}

}  // namespace opyard::core
