#include "aten/linalg/equation.hpp"

#include <optional>

namespace opyard::aten {
namespace {

using common::fail;

// The subscripts of one operand, or of the result.
struct Term {
  Labels letters;
  std::optional<size_t> ellipsis;  // how many letters come before it

  Labels with_ellipsis_of(int count) const {
    Labels labels = letters;
    for (int back = 1; ellipsis && back <= count; ++back) labels.insert(*ellipsis, -back);
    return labels;
  }
};

Term parse_term(std::string_view text) {
  Term term;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      term.letters.push_back(c);
    } else if (text.substr(at).starts_with("...") && !term.ellipsis) {
      term.ellipsis = term.letters.size();
      at += 2;
    } else if (c != ' ') {
      fail(OY_INVALID_ARGUMENT,
           "the subscripts '{}' go wrong at position {}: they take letters, and one '...'", text,
           at);
    }
  }
  return term;
}

size_t uses_of(Label label, const std::vector<Labels>& terms) {
  size_t uses = 0;
  for (const Labels& term : terms) uses += std::count(term.begin(), term.end(), label);
  return uses;
}

// The ellipsis, and then in order the letters that appear once.
Term implied_result(const std::vector<Labels>& operands) {
  Term term{{}, 0};
  for (Label letter = 'A'; letter <= 'z'; ++letter) {
    if (uses_of(letter, operands) == 1) term.letters.push_back(letter);
  }
  return term;
}

}  // namespace

std::string name_of(Label label) {
  if (label < 0) return "dimension " + std::to_string(label) + " of '...'";
  return std::string("subscript '") + static_cast<char>(label) + '\'';
}

Equation parse_equation(std::string_view text, const std::vector<Tensor>& tensors) {
  const size_t arrow = text.find("->");
  std::string_view rest = text.substr(0, arrow);
  const auto terms = static_cast<size_t>(std::count(rest.begin(), rest.end(), ',') + 1);
  if (terms != tensors.size()) {
    fail(OY_INVALID_ARGUMENT, "the equation '{}' has {} operands, but there are {} tensors", text,
         terms, tensors.size());
  }
  Equation equation;
  int widest = 0;
  for (const Tensor& tensor : tensors) {
    const std::string_view subscripts = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(subscripts.size() + 1, rest.size()));
    const Term term = parse_term(subscripts);
    const auto unnamed = static_cast<int>(tensor.dim() - std::ssize(term.letters));
    if (unnamed < 0 || (unnamed > 0 && !term.ellipsis)) {
      fail(OY_INVALID_ARGUMENT,
           "operand {} has shape {}, but its subscripts '{}' name {} dimensions",
           equation.operands.size(), tensor.sym_sizes(), subscripts, term.letters.size());
    }
    widest = std::max(widest, unnamed);
    equation.operands.push_back(term.with_ellipsis_of(unnamed));
  }
  const Term result = arrow == std::string_view::npos ? implied_result(equation.operands)
                                                      : parse_term(text.substr(arrow + 2));
  equation.result = result.with_ellipsis_of(widest);
  for (const Label label : result.letters) {
    if (uses_of(label, equation.operands) == 0 || uses_of(label, {result.letters}) > 1) {
      fail(OY_INVALID_ARGUMENT,
           "in '{}', {} must appear in an operand, and only once in the result", text,
           name_of(label));
    }
  }
  return equation;
}

}  // namespace opyard::aten
