#include "program/formats/guard_sources.hpp"

#include <algorithm>
#include <charconv>
#include <span>
#include <vector>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "program/formats/call_structure.hpp"

namespace opyard::loader {
namespace {

using core::graph::Operation;
using core::graph::Term;
using Keys = std::vector<std::string>;

void append_utf8(std::string& text, uint32_t code) {
  const uint32_t tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = tail == 0 ? 0 : 0xFF80U >> tail;
  text += static_cast<char>(lead | (code >> (6 * tail)));
  for (uint32_t i = tail; i-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

// The text that Python's repr() gave this literal for.
std::string unquoted(std::string_view literal) {
  std::string text;
  for (size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] != '\\') {
      text += literal[i];
      continue;
    }
    const char c = literal[++i];
    const size_t digits = c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
    if (digits == 0) {
      text += c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c;
      continue;
    }
    const std::string hex(literal.substr(i + 1, digits));
    uint32_t code = 0;
    std::from_chars(hex.data(), hex.data() + hex.size(), code, 16);
    append_utf8(text, code);
    i += digits;
  }
  return text;
}

// With each text in it quoted in one way.
std::string requoted(std::string_view key) {
  std::string result;
  while (!key.empty()) {
    const bool is_text = key[0] == '\'' || key[0] == '"';
    const size_t length = is_text ? core::graph::enclosed_length(key) : 0;
    result += length > 0 ? quoted_key(unquoted(key.substr(0, length))) : std::string{key[0]};
    key.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

// "['a'].b[0]" gives 'a', 'b' and 0, since a class may be indexed in either way.
Keys keys_of(std::string_view steps) {
  Keys keys;
  while (!steps.empty()) {
    const size_t length = steps[0] == '[' ? core::graph::enclosed_length(steps)
                                          : std::min(steps.find_first_of("[.", 1), steps.size());
    if (length == 0) break;
    keys.push_back(steps[0] == '[' ? requoted(steps.substr(1, length - 2))
                                   : quoted_key(steps.substr(1, length - 1)));
    steps.remove_prefix(length);
  }
  return keys;
}

// A guard has "<Color.RED: 1>" where a path has "Color.RED", or "1" if the enum is one of ints.
std::string joined(std::span<const std::string> keys, bool enums_by_value) {
  std::string text;
  for (const std::string& key : keys) {
    const size_t colon = key.starts_with('<') ? key.find(": ") : std::string::npos;
    text += colon == std::string::npos ? key
            : enums_by_value           ? key.substr(colon + 2, key.size() - colon - 3)
                                       : key.substr(1, colon - 1);
    text += ' ';
  }
  return text;
}

// "['a'].B[0]" and "a_b_0" both give "a_b_0_".
std::string mangled(std::string_view path) {
  std::string words;
  for (const char c : core::to_lower(path) + '_') {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      words += c;
    } else if (!words.empty() && words.back() != '_') {
      words += '_';
    }
  }
  return words;
}

// An example that is a view brings the sizes of its base, which no run's input has.
bool reads_base(const Term& term) {
  return term.kind == Term::Kind::Symbol && term.symbol.find("._base.") != std::string::npos;
}

bool is_applied(const Term& term, Operation operation) {
  return term.kind == Term::Kind::Apply && term.operation == operation;
}

bool reads_stride(const Term& term) { return term.symbol.find(".stride(") != std::string::npos; }

}  // namespace

bool reads_layout(const core::graph::Expression& guard) {
  return std::ranges::any_of(guard.terms, [](const Term& term) {
    return reads_stride(term) || term.symbol.ends_with(".storage_offset()");
  });
}

GuardSources::GuardSources(const core::graph::Program& program) : program_(program) {
  for (const Input& input : program.inputs) {
    const Keys keys = keys_of(std::string_view(input.path).substr(input.argument.size()));
    inputs_.emplace(std::pair(input.argument, joined(keys, false)), &input);
  }
}

// Only the graph's names show the fields of a class that flattens itself in its own way.
const GuardSources::Input* GuardSources::input_named_after(std::string_view source,
                                                           std::string_view argument) const {
  const std::string wanted = mangled(source);
  const Input* found = nullptr;
  for (const Input& input : program_.inputs) {
    if (input.argument != argument && input.argument != input.name) continue;
    const std::string name = mangled(input.name);
    if (name == wanted + "1_") return nullptr;  // two fields have that name
    if (name == wanted) found = &input;
  }
  return found;
}

// `source` is such as "['x']['k']".
const GuardSources::Input* GuardSources::input_at(std::string_view source) const {
  const Keys all = keys_of(source);
  if (all.empty()) return nullptr;
  const std::span<const std::string> keys(all);
  const auto look_up = [&](const std::string& argument, size_t skipped) -> const Input* {
    for (const bool enums_by_value : {false, true}) {
      const auto found = inputs_.find({argument, joined(keys.subspan(skipped), enums_by_value)});
      if (found != inputs_.end()) return found->second;
    }
    return nullptr;
  };
  const std::string root = unquoted(keys[0]);
  if (const Input* input = look_up(root, 1)) return input;
  if (keys.size() == 1) return nullptr;
  // The root may be the name of *args or of **kwargs.
  const std::string variadic = keys[1].starts_with('\'') ? unquoted(keys[1]) : root + '_' + keys[1];
  if (const Input* input = look_up(variadic, 2)) return input;
  // A strict export numbers the inputs.
  for (size_t i = 0; root == "flat_args" && i < program_.inputs.size(); ++i) {
    if (keys[1] == std::to_string(i)) return &program_.inputs[i];
  }
  if (const Input* input = input_named_after(source, root)) return input;
  if (const Input* input = input_named_after(source, variadic)) return input;
  return input_named_after(variadic + ' ' + joined(keys.subspan(2), false), variadic);
}

std::optional<Term> GuardSources::term_for(std::string_view symbol) const {
  if (!symbol.starts_with("L[")) return std::nullopt;
  // A call such as ".size()[0]" can only come last.
  const size_t call = symbol.rfind("()");
  const bool has_call = call != std::string_view::npos &&
                        symbol.find_first_not_of("[0123456789]", call + 2) == std::string::npos;
  const size_t end = has_call ? std::min(symbol.rfind('.', call), symbol.size()) : symbol.size();
  const Input* input = input_at(symbol.substr(1, end - 1));
  if (input == nullptr) return std::nullopt;
  const auto named = [](std::string name) {
    return Term{.kind = Term::Kind::Symbol, .symbol = std::move(name)};
  };
  if (input->operand.kind != core::graph::Operand::Kind::Computed) {
    const oy_value& fixed = input->operand.constant->get();
    return core::graph::is_number(fixed) ? std::optional(Term{.number = fixed}) : std::nullopt;
  }
  if (program_.graph.values[input->operand.value].tag != OY_TAG_TENSOR) return named(input->name);
  const std::string_view reads = symbol.substr(end);
  if (reads == ".storage_offset()") return named(offset_symbol(*input));
  for (size_t dim = 0; dim < input->sizes.size(); ++dim) {
    if (reads == fmt::format(".size()[{}]", dim)) return named(size_symbol(*input, dim));
    if (reads == fmt::format(".stride()[{}]", dim)) return named(stride_symbol(*input, dim));
  }
  return std::nullopt;
}

// For x = base[:, :n], the export writes x.stride(0) as the base's second size. That can be told
// where just one of the input's strides is a symbol that none of its sizes has.
std::optional<Term> GuardSources::stride_for(std::string_view size_of_base) const {
  const size_t end = size_of_base.rfind("._base.size()[");
  if (end == std::string_view::npos || !size_of_base.starts_with("L[") ||
      size_of_base.ends_with("[0]")) {
    return std::nullopt;
  }
  const Input* input = input_at(size_of_base.substr(1, end - 1));
  std::optional<Term> stride;
  for (size_t dim = 0; input != nullptr && dim < input->strides.size(); ++dim) {
    const Term* symbol = input->strides[dim].only(Term::Kind::Symbol);
    const auto has_it = [&](const core::graph::Expression& size) {
      return std::ranges::count(size.terms, symbol->symbol, &Term::symbol) > 0;
    };
    if (symbol == nullptr || std::ranges::any_of(input->sizes, has_it)) continue;
    if (stride) return std::nullopt;
    stride = Term{.kind = Term::Kind::Symbol, .symbol = stride_symbol(*input, dim)};
  }
  return stride;
}

bool GuardSources::resolve(core::graph::Expression& guard) {
  std::vector<Term>& terms = guard.terms;
  for (Term& term : terms) {
    if (term.kind != Term::Kind::Symbol) continue;
    if (reads_base(term)) {
      const auto known = sizes_of_bases_.find(term.symbol);
      term =
          known != sizes_of_bases_.end() ? known->second : stride_for(term.symbol).value_or(term);
    } else if (std::optional<Term> resolved = term_for(term.symbol)) {
      term = std::move(*resolved);
    } else {
      core::fail(OY_INVALID_ARGUMENT, "{} is no size of an input", term.symbol);
    }
  }
  // So the export notes that an example had gaps and was copied, which is right for any strides.
  if (is_applied(terms.back(), Operation::Ne) && std::ranges::any_of(terms, reads_stride)) {
    return false;
  }
  // Once a base's size has been found equal to an input's, later guards may use it for that.
  if (terms.size() == 3 && is_applied(terms[2], Operation::Eq) &&
      reads_base(terms[0]) != reads_base(terms[1])) {
    const size_t base = reads_base(terms[0]) ? 0 : 1;
    sizes_of_bases_.emplace(terms[base].symbol, terms[1 - base]);
  }
  return std::ranges::none_of(terms, reads_base);
}

}  // namespace opyard::loader
