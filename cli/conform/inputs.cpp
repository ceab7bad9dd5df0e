#include "cli/conform/inputs.hpp"

#include <algorithm>

#include "cli/call/literals.hpp"
#include "cli/conform/tensor_literal.hpp"
#include "core/registry/definition.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

using core::fail;
using core::Parameter;
using core::TypeKind;
using core::Value;

bool is_unset(const Value& value) { return value.get().tag == OY_TAG_UNSET; }

std::mt19937_64 generator_for(const Sample& sample, uint64_t seed) {
  std::vector<uint32_t> words = {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32U)};
  for (const unsigned char c : sample.text) words.push_back(c);
  std::seed_seq sequence(words.begin(), words.end());
  return std::mt19937_64(sequence);
}

class Reader {
 public:
  Reader(const Sample& sample, const core::Schema& schema, uint64_t seed, const RuntimeRef& bundled)
      : sample_(sample), schema_(schema), bundled_(bundled), random_(generator_for(sample, seed)) {}

  Inputs read_all() && {
    inputs_.arguments.resize(schema_.arguments.size());
    for (const std::string& word : words_of(sample_.text)) {
      if (word == "->") {
        past_arrow_ = true;
      } else if (word.starts_with('@')) {
        read_option(word);
      } else if (past_arrow_) {
        read_expected(word);
      } else {
        read_argument(word);
      }
    }
    if (past_arrow_ && inputs_.expected.size() < schema_.results.size()) refuse_result_count();
    fill_in_defaults();
    inputs_.seed = random_();
    return std::move(inputs_);
  }

 private:
  void read_option(const std::string& word) {
    Accuracy& accuracy = inputs_.accuracy;
    if (word == "@exact") {
      accuracy.relative = accuracy.absolute = 0;
    } else if (word == "@reduces") {
      accuracy.reduces = true;
    } else if (word == "@narrow") {
      accuracy.rounds_steps = true;
    } else if (word == "@addend") {
      accuracy.adds_late = true;
    } else if (word == "@ties") {
      accuracy.has_open_ties = true;
    } else if (word == "@fixed" || word.starts_with("@fixed=")) {
      check_fixed(word);
    } else if (word == "@uninitialised") {
      accuracy.uninitialised = true;
    } else if (word.starts_with("@rtol=") || word.starts_with("@atol=")) {
      const Value number = read_or_refuse(word.substr(6), {word.substr(0, 5), {TypeKind::Float}});
      (word[1] == 'r' ? accuracy.relative : accuracy.absolute) = number.get().as_float;
    } else if (word.starts_with("@constant=")) {
      read_constant(word.substr(word.find('=') + 1));
    } else {
      fail(OY_INVALID_ARGUMENT,
           "there is no option {}. There are @exact, @reduces, @narrow, @addend, @ties, "
           "@uninitialised, @rtol=X, @atol=X, @constant=NAME, @fixed and @fixed=NAME.",
           word);
    }
  }

  void check_fixed(const std::string& word) const {
    const std::string name = word.substr(word.find('=') + 1);
    if (word == "@fixed" || std::ranges::count(schema_.arguments, name, &Parameter::name) > 0)
      return;
    fail(OY_INVALID_ARGUMENT, "@fixed takes the name of an argument, not '{}'.", name);
  }

  void read_constant(const std::string& name) {
    const auto named = std::ranges::find(schema_.arguments, name, &Parameter::name);
    if (named == schema_.arguments.end() || !holds_tensors(named->type)) {
      fail(OY_INVALID_ARGUMENT, "@constant takes the name of a tensor argument, not '{}'.", name);
    }
    inputs_.constants.insert(name);
  }

  void read_argument(std::string_view word) {
    const std::vector<Parameter>& parameters = schema_.arguments;
    const std::string_view name = word.substr(0, word.find('='));
    const bool is_named = name.size() < word.size() && core::is_identifier(name);
    const auto has_name = [&](const Parameter& parameter) { return parameter.name == name; };
    const size_t index =
        is_named ? std::find_if(parameters.begin(), parameters.end(), has_name) - parameters.begin()
                 : positional_++;
    if (index >= parameters.size()) fail(OY_INVALID_ARGUMENT, "no argument is left for {}.", word);
    if (!is_unset(inputs_.arguments[index])) {
      fail(OY_INVALID_ARGUMENT, "'{}' is given twice.", parameters[index].name);
    }
    is_at_bias_ = parameters[index].name == "bias";
    inputs_.arguments[index] =
        read_or_refuse(word.substr(is_named ? name.size() + 1 : 0), parameters[index]);
  }

  void read_expected(std::string_view word) {
    if (inputs_.expected.size() == schema_.results.size()) refuse_result_count();
    const core::Type& type = schema_.results[inputs_.expected.size()].type;
    inputs_.expected.push_back(read_or_refuse(word, {"the result", type}));
  }

  [[noreturn]] void refuse_result_count() const {
    fail(OY_INVALID_ARGUMENT, "give {} after the arrow.",
         core::count_of(schema_.results.size(), "result"));
  }

  // A factory has only its `device` to say where it runs.
  void fill_in_defaults() {
    for (size_t i = 0; i < schema_.arguments.size(); ++i) {
      const Parameter& parameter = schema_.arguments[i];
      Value& argument = inputs_.arguments[i];
      if (is_unset(argument)) argument = core::default_value(parameter);
      if (is_unset(argument)) fail(OY_INVALID_ARGUMENT, "'{}' is missing.", parameter.name);
      if (!inputs_.has_tensors && argument.get().tag == OY_TAG_NONE &&
          to_string(parameter.type) == "Device?") {
        argument = Value::adopt(oy_value_device(to_c(kHere)));
      }
    }
  }

  Value read_or_refuse(std::string_view word, const Parameter& parameter) {
    Value value = read(word, parameter.type);
    if (!is_unset(value)) return value;
    fail(OY_INVALID_ARGUMENT, "'{}' cannot be {}. It takes {}{}.", parameter.name, word,
         how_to_write(parameter.type),
         holds_tensors(parameter.type) ? "; a tensor can also be written as in float32[2,3]" : "");
  }

  Value read(std::string_view word, const core::Type& type) {
    if (type.kind == TypeKind::Optional && word != "None") return read(word, type.elements.front());
    if (type.kind == TypeKind::Device && word == "here") {
      return Value::adopt(oy_value_device(to_c(kHere)));
    }
    if (type.kind == TypeKind::Tensor) return read_tensor(word);
    if (type.kind != TypeKind::List || !holds_tensors(type)) return literals_.read(word, type);
    if (!word.starts_with('[') || !word.ends_with(']')) return {};
    std::vector<Value> items;
    for (const std::string& item : split_outside_brackets(word.substr(1, word.size() - 2), ",")) {
      if (item.empty()) continue;
      if (is_unset(items.emplace_back(read(item, type.elements.front())))) return {};
    }
    return Value::list_of(std::move(items));
  }

  Value read_tensor(std::string_view word) {
    std::optional<LiteralTensor> literal =
        read_tensor_literal(word, bundled_, random_, kMaxLiteralElements, last_tensor_);
    if (!literal) {
      const std::string file = sample_.folder / word;
      const Value read = literals_.read(word.ends_with(".npy") ? file : word, {TypeKind::Tensor});
      if (is_unset(read)) return {};
      const auto tensor = value_as<Tensor>(read.get());
      literal = {tensor, tensor.is_wrapped_number(), true};
    }
    Tensor& tensor = literal->tensor;
    if (!past_arrow_) {
      note_argument(*literal);
    } else if (!literal->has_given_values) {
      tensor = bundled_.empty(tensor.sizes(), tensor.dtype(), Device::meta());
    }
    return Value::adopt(oy_value_tensor(tensor.release()));
  }

  void note_argument(const LiteralTensor& literal) {
    inputs_.has_tensors = true;
    last_tensor_ = literal.tensor;
    if (literal.stays_on_cpu) inputs_.staying_on_cpu.insert(literal.tensor.get());
    Accuracy& accuracy = inputs_.accuracy;
    // PyTorch's CPU kernels round such an operand to a 16-bit result's dtype, and its GPU's do not.
    accuracy.rounds_steps |= literal.tensor.dim() == 0 && is_floating(literal.tensor.dtype());
    accuracy.magnitude = std::max(accuracy.magnitude, literal.magnitude);
    if (is_at_bias_) accuracy.bias_magnitude = literal.magnitude;
    accuracy.most_elements = std::max(accuracy.most_elements, literal.tensor.numel());
    for (const int64_t size : literal.tensor.sizes()) {
      accuracy.longest_dimension = std::max(accuracy.longest_dimension, size);
    }
  }

  const Sample& sample_;
  const core::Schema& schema_;
  const RuntimeRef& bundled_;
  std::mt19937_64 random_;
  LiteralReader literals_;
  Inputs inputs_;
  Tensor last_tensor_;
  size_t positional_ = 0;
  bool is_at_bias_ = false;
  bool past_arrow_ = false;
};

}  // namespace

Inputs make_inputs(const Sample& sample, const core::Schema& schema, uint64_t seed,
                   const RuntimeRef& bundled) {
  try {
    return Reader(sample, schema, seed, bundled).read_all();
  } catch (const Error& error) {
    fail(OY_IO_ERROR, "{}: {}\n  The schema is {}", sample.source, error.what(), to_string(schema));
  }
}

}  // namespace opyard::cli::conform
