#include "cli/run/comparer.hpp"

#include <algorithm>
#include <opyard/cxx/operator.hpp>

#include "cli/run/narrowing.hpp"
#include "core/call/mirror.hpp"
#include "core/support/abi.hpp"
#include "loader/plugin/deploy.hpp"
#include "program/passes/aliases.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli {
namespace {

using namespace core;

constexpr const char* kReference = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n";

std::string result_name(size_t index, size_t count) {
  return count == 1 ? "its result" : fmt::format("its result {}", index);
}

}  // namespace

Comparer::Comparer(Runtime& tested)
    : tested_(tested),
      reference_(loader::deploy(loader::find_manifest(std::nullopt, kReference), nullptr)) {}

// An operator that the bundled plugins lack is held against the deployment's own CPU kernel.
const oy_operator* Comparer::reference_for(const graph::Step& step,
                                           std::span<const oy_value> arguments) const {
  // The values of these are not defined.
  if (step.node->op.starts_with("aten::empty") || step.node->op.starts_with("aten::new_empty")) {
    return nullptr;
  }
  for (const Runtime* runtime : {reference_.get(), &tested_}) {
    const OperatorEntry* op = runtime->read([&](const Registry& registry) {
      const graph::Coverage coverage =
          graph::cover(registry, step.node->op, graph::backend_key(registry, Device::cpu()),
                       dtype_uses(arguments));
      return coverage.kernel != nullptr ? registry.find(step.node->op) : nullptr;
    });
    if (op != nullptr) return op;
  }
  return nullptr;
}

void Comparer::call(const graph::Step& step, std::span<const oy_value> arguments,
                    std::span<oy_value> results) {
  const oy_operator* op = divergence_ ? nullptr : reference_for(step, arguments);
  if (op == nullptr) return call_step(step, arguments, results);

  const Schema& schema = step.op->definition->schema;
  const Operator clone = RuntimeRef(&kHost, reference_.get()).op("aten::clone");
  const Mirror mirror(schema, arguments);
  std::vector<Value> twins;
  std::vector<oy_value> lent;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool is_written = schema.arguments[i].is_written() ||
                            graph::updates_statistics(*step.node, schema.arguments[i].name);
    const bool is_device = arguments[i].tag == OY_TAG_DEVICE;
    twins.push_back(map_tensors(is_device ? oy_value_device(to_c(Device::cpu())) : arguments[i],
                                [&](oy_tensor* tensor) {
                                  Tensor twin = mirror.on_cpu(tensor);
                                  if (is_written && twin.get() == tensor) twin = clone(twin);
                                  return twin.release();
                                }));
    lent.push_back(twins.back().get());
  }
  // Both draw the same random numbers, if they draw them in the same way.
  RuntimeRef(&kHost, op->runtime).seed(++compared_);
  std::vector<oy_value> returned(results.size());
  check(kHost.call(op, lent.data(), lent.size(), returned.data(), returned.size()));
  std::vector<Value> wanted(returned.size());
  std::ranges::transform(returned, wanted.begin(), Value::adopt);

  RuntimeRef(&kHost, &tested_).seed(compared_);
  call_step(step, arguments, results);
  std::vector<Value> actual(results.size());
  std::ranges::transform(results, actual.begin(), Value::adopt);
  const auto compare = [&](const std::string& what, const oy_value& ours, const Value& theirs) {
    const std::string found = divergence_ ? "" : differences_.between(ours, theirs.get());
    if (!found.empty()) divergence_ = {step.node, fmt::format("{} {}", what, found)};
  };
  for (size_t i = 0; i < results.size(); ++i) {
    compare(result_name(i, results.size()), results[i], wanted[i]);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!schema.arguments[i].is_written()) continue;
    compare(fmt::format("its argument \"{}\"", schema.arguments[i].name), arguments[i], twins[i]);
  }
  std::ranges::transform(actual, results.begin(), &Value::release);
}

void Comparer::compare_fused(const graph::Node& node, std::span<const Value> fused,
                             std::span<const Value> replaced) {
  for (size_t i = 0; i < fused.size() && !divergence_; ++i) {
    const std::string found = differences_.between(fused[i].get(), replaced[i].get());
    if (!found.empty())
      divergence_ = {&node, fmt::format("{} {}", result_name(i, fused.size()), found)};
  }
}

void Comparer::compare_part(const graph::PartCall& call) {
  if (divergence_) return;
  const PartComparison found = narrow_down(differences_, call);
  compared_ += found.compared;
  divergence_ = found.divergence;
}

}  // namespace opyard::cli
