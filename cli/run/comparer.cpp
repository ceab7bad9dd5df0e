#include "cli/run/comparer.hpp"

#include <algorithm>
#include <cmath>
#include <opyard/cxx/operator.hpp>

#include "cli/conform/numbers.hpp"
#include "core/call/mirror.hpp"
#include "core/support/abi.hpp"
#include "loader/plugin/deploy.hpp"
#include "program/passes/aliases.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli {
namespace {

using namespace core;

constexpr const char* kReference = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n";

double tolerance_for(DType dtype) {
  if (dtype == DType::Float64) return 1e-9;
  if (dtype == DType::Float32) return 1e-4;
  return dtype == DType::Float16 ? 4e-3 : 3e-2;
}

// Rounding errors grow with the terms of a sum, however small the sum is.
double typical_size(std::span<const double> values) {
  std::vector<double> sizes;
  for (const double value : values) {
    if (std::abs(value) < 1e30) sizes.push_back(std::abs(value));  // not those of a mask
  }
  if (sizes.empty()) return 1;
  const auto middle = sizes.begin() + (std::ssize(sizes) / 2);
  std::ranges::nth_element(sizes, middle);
  return std::max(*middle, 1.0);
}

std::string result_name(size_t index, size_t count) {
  return count == 1 ? "its result" : fmt::format("its result {}", index);
}

Tensor on_cpu(Runtime& runtime, const Tensor& tensor) {
  if (tensor.device() == Device::cpu()) return tensor;
  const Operator to = RuntimeRef(&kHost, &runtime).op("aten::_to_copy");
  return to(tensor, std::nullopt, std::nullopt, Device::cpu());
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

std::string Comparer::difference(const Tensor& actual, const Tensor& wanted) const {
  if (actual.dtype() != wanted.dtype() || !std::ranges::equal(actual.sizes(), wanted.sizes())) {
    return fmt::format("is {} {}, but {} {} on cpu", to_string(actual.dtype()),
                       to_string(actual.sizes()), to_string(wanted.dtype()),
                       to_string(wanted.sizes()));
  }
  const RuntimeRef bundled(&kHost, reference_.get());
  const Tensor ours = conform::widened(bundled, on_cpu(tested_, actual));
  const Tensor theirs = conform::widened(bundled, on_cpu(tested_, wanted));
  const bool floating = is_floating(wanted.dtype());
  const double relative = tolerance_for(wanted.dtype());
  const double typical = floating ? typical_size(theirs.values<double>()) : 0;
  const auto wrong = conform::find_wrong_elements(ours, theirs, {relative, relative * typical});
  if (!wrong) return "";
  const auto shown = [&](const Scalar& number) {
    return floating ? fmt::format("{}", number.to<double>()) : std::to_string(number.to<int64_t>());
  };
  return fmt::format("is {} at {}, but {} on cpu", shown(wrong->actual), wrong->index,
                     shown(wrong->wanted));
}

std::string Comparer::difference(const oy_value& actual, const oy_value& wanted) const {
  if (actual.tag != wanted.tag || (actual.tag == OY_TAG_LIST && actual.count != wanted.count)) {
    return fmt::format("is {}, which it is not on cpu", describe(actual));
  }
  if (actual.tag == OY_TAG_TENSOR) {
    return difference(Tensor::share(actual.as_tensor), Tensor::share(wanted.as_tensor));
  }
  if (graph::is_number(actual)) {
    return difference(wrap_number(&kHost, Scalar(actual)), wrap_number(&kHost, Scalar(wanted)));
  }
  for (size_t i = 0; actual.tag == OY_TAG_LIST && i < actual.count; ++i) {
    const std::string found = difference(actual.as_list[i], wanted.as_list[i]);
    if (!found.empty()) return fmt::format("has an item {} that {}", i, found);
  }
  return "";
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
    const std::string found = divergence_ ? "" : difference(ours, theirs.get());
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
    const std::string found = difference(fused[i].get(), replaced[i].get());
    if (!found.empty())
      divergence_ = {&node, fmt::format("{} {}", result_name(i, fused.size()), found)};
  }
}

}  // namespace opyard::cli
