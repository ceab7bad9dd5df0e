#include "cli/conform/variation/relatives.hpp"

#include <algorithm>

#include "cli/conform/variation/draft.hpp"
#include "core/registry/definition.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

bool is_out(const core::Parameter& parameter) {
  return parameter.keyword_only && parameter.is_written();
}

bool is_functional_form(const core::Schema& candidate, const core::Schema& schema) {
  std::string base = schema.name.base;
  if (kind_of(schema) == core::SchemaKind::InPlace && base.ends_with('_')) base.pop_back();
  if (candidate.name.ns != schema.name.ns || candidate.name.base != base) return false;
  std::vector<core::Parameter> inputs = schema.arguments;
  std::erase_if(inputs, is_out);
  return candidate.name != schema.name &&
         std::ranges::equal(candidate.arguments, inputs, [](const auto& a, const auto& b) {
           return a.name == b.name && a.type == b.type && !a.is_written() &&
                  (a.default_value == b.default_value);
         });
}

// Gives each out= argument the dtype and shape of the functional form's result.
bool add_outs(const Plan& plan, const core::OperatorEntry& functional, const Sample& sample,
              Draft& draft) {
  const std::vector<core::Parameter>& parameters = draft.schema().arguments;
  if (std::ranges::none_of(parameters, is_out)) return true;
  const RuntimeRef bundled(&core::kHost, plan.bundled.get());
  const Inputs inputs = make_inputs(sample, functional.definition->schema, 0, bundled);
  StagedCall call({&functional, nullptr, Device::meta()}, inputs);
  call.run();
  const std::vector<NamedTensor> results = call.result_tensors();
  size_t next = 0;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!is_out(parameters[i])) continue;
    if (next == results.size() || parameters[i].type.kind != core::TypeKind::Tensor) return false;
    const Tensor& result = results[next++].tensor;
    const TensorWord out{result.dtype(), {result.sizes().begin(), result.sizes().end()}};
    draft.set_word(i, out.text());
  }
  return true;
}

bool can_be_written(const Draft& draft) {
  if (draft.schema().arguments.empty() || !draft.parameter(0).is_written()) return true;
  const TensorWord* self = draft.tensor({});
  return self != nullptr && !self->is("expanded") && !self->is("cpu");
}

}  // namespace

std::vector<Sample> samples_from_functional_form(const Plan& plan, const core::Schema& schema,
                                                 int64_t most_elements) {
  const core::SchemaKind kind = kind_of(schema);
  if (kind != core::SchemaKind::InPlace && kind != core::SchemaKind::Out) return {};
  const auto operators =
      plan.deployment->read([](const core::Registry& all) { return all.operators(); });
  const auto functional = std::ranges::find_if(operators, [&](const core::OperatorEntry* op) {
    return op->definition != nullptr && is_functional_form(op->definition->schema, schema);
  });
  if (functional == operators.end()) return {};
  std::vector<Sample> samples;
  for (Sample sample : plan.book.for_kernel((*functional)->definition->schema, false)) {
    Draft draft(schema, sample.text);
    if (sample.guessed || draft.has_expected_results() || draft.most_elements() > most_elements ||
        !can_be_written(draft) || !add_outs(plan, **functional, sample, draft)) {
      continue;
    }
    sample.op = to_string(schema.name);
    sample.text = draft.text();
    samples.push_back(std::move(sample));
  }
  return samples;
}

}  // namespace opyard::cli::conform
