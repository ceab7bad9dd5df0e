#include "program/run/inputs.hpp"

#include <algorithm>
#include <cmath>

#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/model/wide_ints.hpp"

namespace opyard::core::graph {
namespace {

oy_value combine(Operation operation, const oy_value& a, const oy_value& b) {
  return compute(operation, std::array{Number::from(a), Number::from(b)}).narrowed();
}

bool is_baked_in(const Input& input) { return input.operand.kind != Operand::Kind::Computed; }

std::string constant_to_string(const oy_value& value) {
  if (is_number(value) || is_wide_int(value)) return number_to_string(value);
  if (value.tag != OY_TAG_STRING) return core::describe(value);
  return fmt::format("\"{}\"", std::string_view(value.as_string, value.count));
}

bool same_constant(const oy_value& a, const oy_value& b) {
  if (!is_number(a) || !is_number(b)) return constant_to_string(a) == constant_to_string(b);
  const auto is_nan = [](const oy_value& x) { return std::isnan(Scalar(x).to<double>()); };
  return is_true(combine(Operation::Eq, a, b)) || (is_nan(a) && is_nan(b));
}

std::string describe_size(const Program& program, const Expression& size) {
  if (const Term* fixed = size.only(Term::Kind::Number)) return number_to_string(fixed->number);
  const Term* symbol = size.only(Term::Kind::Symbol);
  for (const Range& range : program.ranges) {
    const Term* bounded = range.size.only(Term::Kind::Symbol);
    if (symbol == nullptr || bounded == nullptr || bounded->symbol != symbol->symbol) continue;
    const auto show = [](std::optional<int64_t> n) { return n ? std::to_string(*n) : ""; };
    return show(range.least()) + ".." + show(range.max);
  }
  return "?";
}

std::string list_inputs(const Program& program) {
  std::string text = program.inputs.empty() ? "\n  It takes no inputs." : "\n  It takes:";
  for (const Input& input : program.inputs) text += "\n    " + describe_input(program, input);
  return text;
}

class Checker {
 public:
  explicit Checker(const Program& program) : program_(program) {}

  void add(const Input& input, const oy_value& given) {
    if (is_baked_in(input)) return check_baked_in(input, given);
    const ValueInfo& info = program_.graph.values[input.operand.value];
    if (given.tag == OY_TAG_UNSET) {
      refuse(OY_INVALID_ARGUMENT, fmt::format("the input \"{}\" is missing", input.name));
    }
    const oy_tag tag = is_wide_int(given) ? oy_tag{OY_TAG_INT} : given.tag;
    if (tag != info.tag || (tag == OY_TAG_TENSOR && given.as_tensor == nullptr)) {
      refuse(OY_TYPE_MISMATCH,
             fmt::format("the input \"{}\" is {}", input.name, core::describe(given)));
    }
    if (given.tag == OY_TAG_TENSOR) return add_tensor(input, info, Tensor::share(given.as_tensor));
    if (!program_.guards.empty()) places_[input.name] = given;
    for (const Expression& size : input.sizes) add_size(input.name, size, given);
  }

  Bindings finish() && {
    for (const Size& size : sizes_) solve(size);
    for (const Size& size : sizes_) check_size(size);
    for (const Range& range : program_.ranges) check_range(range);
    for (const Expression& guard : program_.guards) check_guard(guard);
    return std::move(values_);
  }

 private:
  struct Size {
    std::string place;
    const Expression* wanted;
    oy_value given;
  };

  [[noreturn]] void refuse(oy_code code, const std::string& problem) const {
    fail(code, "{}: {}.{}", program_.name, problem, list_inputs(program_));
  }

  void check_baked_in(const Input& input, const oy_value& given) const {
    if (given.tag == OY_TAG_UNSET || same_constant(given, input.operand.constant->get())) return;
    refuse(OY_INVALID_ARGUMENT, fmt::format("the input \"{}\" is {}, but the export fixed it at {}",
                                            input.name, constant_to_string(given),
                                            constant_to_string(input.operand.constant->get())));
  }

  void add_tensor(const Input& input, const ValueInfo& info, const Tensor& tensor) {
    const IntList sizes = tensor.sizes();
    bool fits = sizes.size() == input.sizes.size();
    for (size_t dim = 0; fits && dim < sizes.size(); ++dim) {
      const Term* fixed = input.sizes[dim].only(Term::Kind::Number);
      fits = fixed == nullptr || fixed->number.as_int == sizes[dim];
      if (!program_.guards.empty()) places_[size_symbol(input, dim)] = oy_value_int(sizes[dim]);
      if (fixed == nullptr)
        add_size(size_symbol(input, dim), input.sizes[dim], oy_value_int(sizes[dim]));
    }
    if (program_.guards_read_strides) add_strides(input, tensor);
    if (fits && tensor.dtype() == info.dtype) return;
    refuse(fits ? OY_TYPE_MISMATCH : OY_INVALID_ARGUMENT,
           fmt::format("the input \"{}\" is {} {}, which has the wrong {}", input.name,
                       to_string(tensor.dtype()), to_string(sizes), fits ? "dtype" : "shape"));
  }

  void add_strides(const Input& input, const Tensor& tensor) {
    for (size_t dim = 0; dim < tensor.strides().size(); ++dim) {
      places_[stride_symbol(input, dim)] = oy_value_int(tensor.strides()[dim]);
    }
    places_[offset_symbol(input)] = oy_value_int(tensor.storage_offset());
  }

  void add_size(const std::string& place, const Expression& wanted, const oy_value& given) {
    const Term* symbol = wanted.only(Term::Kind::Symbol);
    if (symbol != nullptr && values_.try_emplace(symbol->symbol, given).second) {
      sources_[symbol->symbol] = place;
    } else {
      sizes_.push_back({place, &wanted, given});
    }
  }

  // A symbol may occur only in derived sizes, which export keeps to the form a*s + b.
  void solve(const Size& size) {
    const auto unknown = std::ranges::find_if(size.wanted->terms, [&](const Term& term) {
      return term.kind == Term::Kind::Symbol && !values_.contains(term.symbol);
    });
    if (unknown == size.wanted->terms.end()) return;
    const auto at = [&](int64_t trial) {
      Bindings trials = values_;
      trials[unknown->symbol] = oy_value_int(trial);
      return size.wanted->evaluate(trials).value_or(oy_value_int(0));
    };
    const auto minus = [](const oy_value& a, const oy_value& b) {
      return combine(Operation::Sub, a, b);
    };
    const oy_value step = minus(at(3), at(2));
    if (!is_true(step) || !same_constant(step, minus(at(4), at(3)))) return;
    const oy_value steps = combine(Operation::FloorDiv, minus(size.given, at(2)), step);
    values_[unknown->symbol] = combine(Operation::Add, steps, oy_value_int(2));
    sources_[unknown->symbol] = "n";
    solved_from_[unknown->symbol] = &size;
  }

  std::string show(const Expression& expression) const {
    return expression.to_string([&](const std::string& symbol) {
      const auto source = sources_.find(symbol);
      return source != sources_.end() ? source->second : symbol;
    });
  }

  // ", where x.shape[0] is 3".
  std::string show_values(const Expression& expression, const Bindings& values) const {
    std::vector<std::string> facts;
    for (const Term& term : expression.terms) {
      if (term.kind != Term::Kind::Symbol) continue;
      std::string fact =
          fmt::format("{} is {}", show({{term}}), number_to_string(values.at(term.symbol)));
      if (std::ranges::count(facts, fact) == 0) facts.push_back(std::move(fact));
    }
    return facts.empty() ? "" : ", where " + list_in_words(facts);
  }

  void check_size(const Size& size) const {
    const std::optional<oy_value> wanted = size.wanted->evaluate(values_);
    if (!wanted || same_constant(*wanted, size.given)) return;
    const bool is_own = std::ranges::any_of(
        solved_from_, [&](const auto& solved) { return solved.second == &size; });
    refuse(OY_INVALID_ARGUMENT,
           fmt::format("{} is {}, but must be {}{}", size.place, number_to_string(size.given),
                       show(*size.wanted),
                       is_own ? " for a whole n" : show_values(*size.wanted, values_)));
  }

  // A symbol by itself may be an int argument of more than 64 bits.
  std::optional<Number> number_for(const Expression& size) const {
    const Term* symbol = size.only(Term::Kind::Symbol);
    const auto bound = symbol != nullptr ? values_.find(symbol->symbol) : values_.end();
    const std::optional<oy_value> value =
        bound != values_.end() ? bound->second : size.evaluate(values_);
    return value ? std::optional(Number::from(*value)) : std::nullopt;
  }

  // Sizes that depend on data are not bound here: the graph asserts their ranges itself.
  void check_range(const Range& range) const {
    const std::optional<Number> size = number_for(range.size);
    if (!size || size->tag != OY_TAG_INT) return;
    const std::optional<int64_t> min = range.least();
    const bool too_small = min && size->whole < *min;
    if (!too_small && (!range.max || size->whole <= *range.max)) return;
    const Term* symbol = range.size.only(Term::Kind::Symbol);
    const auto solved = symbol != nullptr ? solved_from_.find(symbol->symbol) : solved_from_.end();
    const std::string origin =
        solved == solved_from_.end()
            ? ""
            : fmt::format("{} is {}, so ", solved->second->place, show(*solved->second->wanted));
    const std::string bounds = min && range.max ? fmt::format("from {} to {}", *min, *range.max)
                               : too_small      ? fmt::format("at least {}", *min)
                                                : fmt::format("at most {}", *range.max);
    refuse(OY_OUT_OF_RANGE, fmt::format("{}{} is {}, but must be {}", origin, show(range.size),
                                        size->text(), bounds));
  }

  void check_guard(const Expression& guard) const {
    try {
      const std::optional<oy_value> truth = guard.evaluate(places_);
      if (!truth || is_true(*truth)) return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): one that has no value does not hold
    }
    refuse(OY_INVALID_ARGUMENT, fmt::format("the export assumed {}, which does not hold{}",
                                            show(guard), show_values(guard, places_)));
  }

  const Program& program_;
  Bindings values_;                             // of the symbols
  Bindings places_;                             // for the guards
  std::map<std::string, std::string> sources_;  // for each symbol, the place that gave it
  std::map<std::string, const Size*> solved_from_;
  std::vector<Size> sizes_;  // those that gave no symbol its value at once
};

}  // namespace

size_t find_input(const Program& program, std::string_view name) {
  NearestName nearest(name);
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.inputs[i].name == name) return i;
  }
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.inputs[i].path == name) return i;
    nearest.consider(program.inputs[i].name);
  }
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    if (!is_baked_in(input) && program.graph.values[input.operand.value].name == name) return i;
  }
  fail(OY_NOT_FOUND, "{} has no input \"{}\".{}{}", program.name, name,
       did_you_mean(nearest.best()), list_inputs(program));
}

std::vector<oy_value> arrange_inputs(const Program& program, std::span<const oy_value> given,
                                     const char* const* names) {
  std::vector<oy_value> arranged(program.inputs.size());
  size_t position = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool has_name = names != nullptr && names[i] != nullptr;
    const size_t index = has_name ? find_input(program, names[i]) : position++;
    if (index >= arranged.size()) {
      fail(OY_INVALID_ARGUMENT, "{} is given {}.{}", program.name, count_of(given.size(), "input"),
           list_inputs(program));
    }
    if (arranged[index].tag != OY_TAG_UNSET) {
      fail(OY_INVALID_ARGUMENT, "{}: the input \"{}\" is given twice.", program.name,
           program.inputs[index].name);
    }
    arranged[index] = given[i];
  }
  return arranged;
}

void require_keywords_by_name(const Program& program, size_t count, const char* const* names) {
  const size_t by_position = names != nullptr ? std::count(names, names + count, nullptr) : count;
  const Input* first = nullptr;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    if (!input.is_keyword || is_baked_in(input)) continue;
    if (first == nullptr && i >= by_position) return;
    if (first == nullptr) first = &input;
    if (input.argument == first->argument) continue;
    fail(OY_INVALID_ARGUMENT,
         "{}: \"{}\" and \"{}\" were exported by keyword, so the file does not have their order. "
         "Give them by name, or set OY_RUN_IN_LISTED_ORDER.{}",
         program.name, first->argument, input.argument, list_inputs(program));
  }
}

Bindings check_inputs(const Program& program, std::span<const oy_value> arranged) {
  Checker checker(program);
  for (size_t i = 0; i < arranged.size(); ++i) checker.add(program.inputs[i], arranged[i]);
  return std::move(checker).finish();
}

std::string describe_input(const Program& program, const Input& input) {
  if (is_baked_in(input)) {
    return fmt::format("{}: always {}", input.name,
                       constant_to_string(input.operand.constant->get()));
  }
  const ValueInfo& info = program.graph.values[input.operand.value];
  if (info.tag != OY_TAG_TENSOR) {
    return fmt::format("{}: {}", input.name, core::describe(oy_value_tagged(info.tag, 0)));
  }
  std::string sizes;
  for (const Expression& size : input.sizes) {
    sizes += (sizes.empty() ? "" : ", ") + describe_size(program, size);
  }
  return fmt::format("{}: {} [{}]", input.name, to_string(info.dtype), sizes);
}

std::vector<Value> example_inputs(const Program& program) {
  std::vector<Value> examples;
  for (const Input& input : program.inputs) {
    Value& example = examples.emplace_back();
    if (is_baked_in(input)) continue;
    const ValueInfo& info = program.graph.values[input.operand.value];
    if (info.tag == OY_TAG_INT) example = Value::adopt(oy_value_int(input.example_sizes.at(0)));
    if (!info.example) continue;
    oy_tensor_spec spec = Tensor::describe(info.example->sizes, info.dtype, info.example->strides);
    spec.device = to_c(Device::meta());
    example = Value::adopt(oy_value_tensor(Tensor::create(&kHost, spec).release()));
  }
  return examples;
}

}  // namespace opyard::core::graph
