#include "cli/call/overloads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/call/literals.hpp"
#include "cli/report/usage_error.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

using core::Parameter;
using core::Value;

struct Word {
  std::string_view name;  // empty if it is given by position
  std::string_view text;
};

// A file whose name has an `=` is written "./x=1.npy".
Word split_word(std::string_view word) {
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos || !core::is_identifier(word.substr(0, equals))) {
    return {"", word};
  }
  return {word.substr(0, equals), word.substr(equals + 1)};
}

size_t position_of(const std::vector<Parameter>& parameters, std::string_view name) {
  core::NearestName nearest(name);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == name) return i;
    nearest.consider(parameters[i].name);
  }
  throw UsageError(
      fmt::format("it has no argument \"{}\".{}", name, core::did_you_mean(nearest.best())));
}

// Throws a UsageError that says why they do not fit.
std::vector<Value> bind_words(const std::vector<Parameter>& parameters,
                              const std::vector<std::string>& words, LiteralReader& reader) {
  std::vector<Value> values(parameters.size());
  size_t positional = 0;
  for (const std::string& whole : words) {
    const Word word = split_word(whole);
    const size_t index = word.name.empty() ? positional++ : position_of(parameters, word.name);
    if (index >= parameters.size()) {
      throw UsageError(fmt::format("\"{}\" is one argument too many.", whole));
    }
    const Parameter& parameter = parameters[index];
    if (word.name.empty() && parameter.keyword_only) {
      throw UsageError(
          fmt::format("\"{0}\" must be given by name, as in {1}={0}.", whole, parameter.name));
    }
    if (values[index].get().tag != OY_TAG_UNSET) {
      throw UsageError(fmt::format("the argument \"{}\" is given twice.", parameter.name));
    }
    values[index] = reader.read(word.text, parameter.type);
    if (values[index].get().tag == OY_TAG_UNSET) {
      throw UsageError(fmt::format("the argument \"{}\" cannot be \"{}\". It takes {}.",
                                   parameter.name, word.text, how_to_write(parameter.type)));
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (values[i].get().tag == OY_TAG_UNSET) values[i] = core::default_value(parameters[i]);
    if (values[i].get().tag == OY_TAG_UNSET) {
      throw UsageError(fmt::format("the argument \"{}\" is missing.", parameters[i].name));
    }
  }
  return values;
}

}  // namespace

std::vector<const core::OperatorEntry*> overloads_of(const core::Runtime& runtime,
                                                     const std::string& name) {
  std::vector<const core::OperatorEntry*> overloads =
      runtime.read([](const core::Registry& registry) { return registry.operators(); });
  std::erase_if(overloads, [&](const core::OperatorEntry* op) {
    return op->definition == nullptr || op->full_name.substr(0, op->full_name.find('.')) != name;
  });
  // Those that are only defined come last, so that a schema in `definitions` hides no kernel.
  std::stable_partition(overloads.begin(), overloads.end(),
                        [](const core::OperatorEntry* op) { return !op->kernels.empty(); });
  if (overloads.empty()) overloads.push_back(&core::find_operator(runtime, name));
  return overloads;
}

BoundCall bind_call(const core::Runtime& runtime, const std::string& name,
                    const std::vector<std::string>& words) {
  LiteralReader reader;
  std::string reasons;
  for (const core::OperatorEntry* op : overloads_of(runtime, name)) {
    const core::Schema& schema = op->definition->schema;
    try {
      return {op, bind_words(schema.arguments, words, reader)};
    } catch (const UsageError& mismatch) {
      reasons += fmt::format("\n  {}\n    {}", to_string(schema), mismatch.what());
    }
  }
  throw UsageError(fmt::format("the arguments do not fit {}:{}", name, reasons));
}

}  // namespace opyard::cli
