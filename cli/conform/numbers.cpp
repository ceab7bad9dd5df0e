#include "cli/conform/numbers.hpp"

#include <cmath>
#include <functional>
#include <span>
#include <vector>

namespace opyard::cli::conform {
namespace {

template <class T, class IsClose>
std::optional<WrongElements> wrong_among(const Tensor& actual, const Tensor& wanted,
                                         const IsClose& is_close) {
  const T* ours = actual.values<T>().data();
  const T* theirs = wanted.values<T>().data();
  const int64_t count = actual.numel();
  std::optional<WrongElements> found;
  for (int64_t i = 0; i < count; ++i) {
    if (ours[i] == theirs[i] || is_close(ours[i], theirs[i], i)) continue;
    if (!found) found = WrongElements{index_of(i, actual.sizes()), ours[i], theirs[i]};
    ++found->count;
  }
  return found;
}

}  // namespace

bool Tolerance::allows(double actual, double wanted, size_t element) const {
  const double distance = std::fabs(actual - wanted);
  if (distance < HUGE_VAL && distance <= absolute + (relative * std::fabs(wanted))) return true;
  if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) return true;
  if (std::isinf(actual)) actual = std::copysign(overflow, actual);
  if (std::isinf(wanted)) wanted = std::copysign(overflow, wanted);
  if (!std::isfinite(actual) || !std::isfinite(wanted)) return false;
  const double moved = sensitivities.empty() ? 0 : sensitivities[element] * input_error;
  return std::abs(actual - wanted) <= absolute + (relative * std::abs(wanted)) + moved;
}

double least_normal(DType dtype) {
  return dtype == DType::Float16 ? 0x1p-14 : dtype == DType::Float64 ? 0x1p-1022 : 0x1p-126;
}

Tensor widened(const RuntimeRef& bundled, const Tensor& tensor) {
  const DType wide = is_floating(tensor.dtype()) ? DType::Float64 : DType::Int64;
  return bundled.op("aten::copy_")(bundled.empty(tensor.sizes(), wide), tensor);
}

std::optional<WrongElements> find_wrong_elements(const Tensor& actual, const Tensor& wanted,
                                                 const Tolerance& tolerance) {
  if (!is_floating(actual.dtype())) {
    return wrong_among<int64_t>(actual, wanted, [](int64_t, int64_t, size_t) { return false; });
  }
  return wrong_among<double>(actual, wanted, [&](double ours, double theirs, size_t element) {
    return tolerance.allows(ours, theirs, element);
  });
}

std::string index_of(int64_t position, IntList sizes) {
  std::vector<int64_t> index(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0;) {
    index[dim] = position % sizes[dim];
    position /= sizes[dim];
  }
  return to_string(index);
}

}  // namespace opyard::cli::conform
