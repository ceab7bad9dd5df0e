#include "cli/run/differences.hpp"

#include <algorithm>
#include <cmath>
#include <opyard/cxx/operator.hpp>

#include "cli/conform/numbers.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli {
namespace {

using namespace core;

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

}  // namespace

Tensor Differences::on_cpu(const Tensor& tensor) const {
  if (tensor.device() == Device::cpu()) return tensor;
  const Operator to = RuntimeRef(&kHost, &tested).op("aten::_to_copy");
  return to(tensor, std::nullopt, std::nullopt, Device::cpu());
}

std::string Differences::between(const Tensor& actual, const Tensor& wanted, double slack) const {
  if (actual.dtype() != wanted.dtype() || !std::ranges::equal(actual.sizes(), wanted.sizes())) {
    return fmt::format("is {} {}, but {} {} on cpu", to_string(actual.dtype()),
                       to_string(actual.sizes()), to_string(wanted.dtype()),
                       to_string(wanted.sizes()));
  }
  const RuntimeRef bundled(&kHost, &reference);
  const Tensor ours = conform::widened(bundled, on_cpu(actual));
  const Tensor theirs = conform::widened(bundled, on_cpu(wanted));
  const bool floating = is_floating(wanted.dtype());
  const double relative = slack * tolerance_for(wanted.dtype());
  const double typical = floating ? typical_size(theirs.values<double>()) : 0;
  const auto wrong = conform::find_wrong_elements(ours, theirs, {relative, relative * typical});
  if (!wrong) return "";
  const auto shown = [&](const Scalar& number) {
    return floating ? fmt::format("{}", number.to<double>()) : std::to_string(number.to<int64_t>());
  };
  return fmt::format("is {} at {}, but {} on cpu", shown(wrong->actual), wrong->index,
                     shown(wrong->wanted));
}

std::string Differences::between(const oy_value& actual, const oy_value& wanted,
                                 double slack) const {
  if (actual.tag != wanted.tag || (actual.tag == OY_TAG_LIST && actual.count != wanted.count)) {
    return fmt::format("is {}, which it is not on cpu", describe(actual));
  }
  if (actual.tag == OY_TAG_TENSOR) {
    return between(Tensor::share(actual.as_tensor), Tensor::share(wanted.as_tensor), slack);
  }
  if (graph::is_number(actual)) {
    return between(wrap_number(&kHost, Scalar(actual)), wrap_number(&kHost, Scalar(wanted)), slack);
  }
  for (size_t i = 0; actual.tag == OY_TAG_LIST && i < actual.count; ++i) {
    const std::string found = between(actual.as_list[i], wanted.as_list[i], slack);
    if (!found.empty()) return fmt::format("has an item {} that {}", i, found);
  }
  return "";
}

}  // namespace opyard::cli
