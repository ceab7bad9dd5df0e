#include "cli/conform/destination_trial.hpp"

#include <algorithm>
#include <cstring>

#include "cli/conform/compare.hpp"
#include "cli/conform/fault.hpp"

namespace opyard::cli::conform {
namespace {

constexpr int64_t kMostElements = 1000;  // larger samples would only cost time
constexpr int64_t kMargin = 3;           // in elements, so that the destination is not aligned

// On cpu, with room before and after it, and with NaN or -1 in each place.
Tensor poisoned_like(const Tensor& result, IntList strides, const RuntimeRef& bundled) {
  int64_t length = 1 + (2 * kMargin);
  for (int64_t dim = 0; dim < result.dim(); ++dim) length += (result.size(dim) - 1) * strides[dim];
  const Tensor storage = bundled.empty({length}, result.dtype());
  std::memset(storage.data(), 0xFF, length * element_size(result.dtype()));
  return storage.as_strided(result.sizes(), strides, kMargin);
}

std::vector<int64_t> transposed_with_gaps(IntList sizes) {
  std::vector<int64_t> strides;
  int64_t stride = 2;
  for (const int64_t size : sizes) strides.push_back(std::exchange(stride, stride * size));
  return strides;
}

}  // namespace

void check_destinations(const StagedCall& passed, const Inputs& inputs, const RuntimeRef& bundled) {
  if (passed.results.size() != 1 || passed.results[0].get().tag != OY_TAG_TENSOR) return;
  const auto result = value_as<Tensor>(passed.results[0].get());
  if (result.numel() == 0 || result.numel() > kMostElements || result.get()->layout != nullptr)
    return;

  const auto try_with = [&](const std::string& destination, const auto& run) {
    try {
      StagedCall call(passed.target(), inputs);
      run(call);
      if (call.error) throw Fault("error", "it failed: {}", call.error->what());
      if (call.declined) return;
      Comparison(inputs.accuracy, bundled, "its result in a new tensor")
          .of_results(call, passed.results);
    } catch (const Fault& fault) {
      throw Fault("destination", "with {} as its destination, {}", destination, fault.what());
    }
  };
  try_with("a view at an offset", [&](StagedCall& call) {
    call.run_into_copy_of(poisoned_like(result, result.strides(), bundled));
  });
  try_with("a transposed view with gaps (OY_DESTINATION_ANY_STRIDES)", [&](StagedCall& call) {
    call.run_into_copy_of(poisoned_like(result, transposed_with_gaps(result.sizes()), bundled));
  });
  for (size_t i = 0; i < passed.argument_tensors().size(); ++i) {
    const NamedTensor& input = passed.argument_tensors()[i];
    if (input.tensor.dtype() != result.dtype() ||
        !std::ranges::equal(input.tensor.sizes(), result.sizes()))
      continue;
    try_with(input.name + " (OY_DESTINATION_POINTWISE)",
             [&](StagedCall& call) { call.run_into(call.argument_tensors()[i].tensor); });
  }
}

}  // namespace opyard::cli::conform
