#include "core/registry/accepted_dtypes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/registry/definition.hpp"
#include "core/registry/keys.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {
namespace {

bool is_listed(DTypeList dtypes, DType dtype) {
  return dtypes.empty() || std::ranges::find(dtypes, dtype) != dtypes.end();
}

double wrapped_value(const oy_tensor& number) {
  const DType dtype = from_c(number.dtype);
  if (number.data == nullptr) return 0;
  if (dtype == DType::Float64) return *static_cast<const double*>(number.data);
  return dtype == DType::Int64 ? static_cast<double>(*static_cast<const int64_t*>(number.data)) : 0;
}

// Whether the number loses no more there than any element of that dtype does.
bool keeps_number(DType dtype, double number) {
  const double size = std::abs(number);
  if (dtype == DType::Float64 || size == 0) return true;
  if (is_floating(dtype)) {
    const bool is_half = dtype == DType::Float16;
    const double least = is_half ? 0x1p-14 : double{std::numeric_limits<float>::min()};
    const double most = is_half                    ? 65504
                        : dtype == DType::BFloat16 ? 0x1.FEp127
                                                   : double{std::numeric_limits<float>::max()};
    return !std::isfinite(number) || (size >= least && size <= most);
  }
  const oy_dtype parts = to_c(dtype);
  const bool is_signed = parts.code == OY_DTYPE_INT;
  return (is_signed || number > 0) && size < std::ldexp(1, parts.bits - (is_signed ? 1 : 0));
}

bool is_exact_in_16_bits(double number) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(number, &exponent), 8);
  return !std::isfinite(number) || digits == std::trunc(digits);
}

// The dtype that the call's numbers are promoted to, unless that is their own.
std::optional<DType> promoted_dtype(const DTypeUse& number, std::span<const DTypeUse> call) {
  std::optional<DType> widest;
  bool has_float_number = false;
  const auto rank = [](DType dtype) { return std::pair(is_floating(dtype), element_size(dtype)); };
  for (const DTypeUse& use : call) {
    if (use.kind == DTypeUse::Kind::Number) {
      has_float_number |= is_floating(use.dtype);
    } else if (use.dtype != DType::Bool && (!widest || rank(use.dtype) > rank(*widest))) {
      widest = use.dtype;
    }
  }
  if (has_float_number && !(widest && is_floating(*widest))) return DType::Float32;
  return number.dtype != DType::Bool || widest ? widest : std::nullopt;
}

}  // namespace

std::vector<DType> read_dtypes(const oy_dtype* dtypes, size_t count, std::string_view owner) {
  if ((dtypes == nullptr) != (count == 0)) {
    fail(OY_INVALID_ARGUMENT, "{}.dtypes is {}, but dtype_count is {}. Set both or neither.", owner,
         count == 0 ? "set" : "NULL", count);
  }
  std::vector<DType> read(count);
  std::transform(dtypes, dtypes + count, read.begin(), [](oy_dtype each) { return from_c(each); });
  return read;
}

DTypeBits bits_outside(DTypeList dtypes) {
  if (dtypes.empty()) return 0;
  DTypeBits listed = 0;
  for (const DType dtype : dtypes) listed |= bit_of(dtype);
  return ~listed | kOtherDType;
}

void summarise_dtypes(Kernel& kernel) {
  kernel.other_dtypes = bits_outside(kernel.dtypes);
  kernel.doubtful_dtypes = kernel.other_dtypes;
  for (StatedDTypes& each : kernel.argument_dtypes) {
    each.others = bits_outside(each.dtypes);
    kernel.doubtful_dtypes |= each.others;
  }
}

std::string objection_to_dtypes(const Kernel& kernel, const Definition& definition) {
  const std::vector<Parameter>& parameters = definition.schema.arguments;
  for (const StatedDTypes& each : kernel.argument_dtypes) {
    if (each.argument < parameters.size() && holds_tensors(parameters[each.argument].type))
      continue;
    return fmt::format("states dtypes for argument {}, counting from 0, which is no tensor in",
                       each.argument);
  }
  return "";
}

std::vector<DTypeUse> dtype_uses(std::span<const oy_value> arguments) {
  std::vector<DTypeUse> uses;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](const oy_tensor* tensor) {
      DTypeUse& use = uses.emplace_back(DTypeUse{i, from_c(tensor->dtype)});
      if (is_host_scalar(tensor)) use.kind = DTypeUse::Kind::HostScalar;
      if ((tensor->flags & OY_TENSOR_WRAPPED_NUMBER) == 0 || !is_on_host(tensor->device)) return;
      use.kind = DTypeUse::Kind::Number;
      use.number = wrapped_value(*tensor);
    });
  }
  return uses;
}

AcceptedDTypes::AcceptedDTypes(const Kernel& kernel, const std::vector<DType>* of_device)
    : kernel_(kernel),
      converts_numbers_(of_device != nullptr && !kernel.only_calls() &&
                        (kernel.flags & OY_KERNEL_MIXED_DEVICES) == 0) {
  const bool computes_there = !kernel.only_calls() && !kernel.falls_back();
  if (of_device != nullptr && computes_there) of_device_ = *of_device;
}

AcceptedDTypes::AcceptedDTypes(const Kernel& kernel, const Key& key)
    : AcceptedDTypes(kernel, key.is_added_device() ? &key.declaration->dtypes : nullptr) {}

DTypeList AcceptedDTypes::stated_for(size_t argument) const {
  for (const StatedDTypes& each : kernel_.argument_dtypes) {
    if (each.argument == argument) return each.dtypes;
  }
  return kernel_.dtypes;
}

bool AcceptedDTypes::contains(size_t argument, DType dtype) const {
  return is_listed(stated_for(argument), dtype) && is_listed(of_device_, dtype);
}

std::optional<std::vector<DType>> AcceptedDTypes::on_device(DTypeList stated) const {
  if (stated.empty()) stated = of_device_;
  if (stated.empty()) return std::nullopt;
  std::vector<DType> both(stated.begin(), stated.end());
  std::erase_if(both, [&](DType each) { return !is_listed(of_device_, each); });
  return both;
}

std::optional<DType> AcceptedDTypes::passed_as(const DTypeUse& use,
                                               std::span<const DTypeUse> call) const {
  const bool stays_on_host =
      use.kind != DTypeUse::Kind::Tensor && (kernel_.flags & OY_KERNEL_HOST_SCALARS) != 0;
  if (stays_on_host || contains(use.argument, use.dtype)) return use.dtype;
  if (use.kind != DTypeUse::Kind::Number || !converts_numbers_) return std::nullopt;
  const std::optional<DType> promoted = promoted_dtype(use, call);
  if (!promoted) return std::nullopt;
  const auto serves = [&](DType dtype) {
    return contains(use.argument, dtype) && keeps_number(dtype, use.number);
  };
  // PyTorch does the arithmetic of 16-bit floats in float32, numbers included.
  const bool is_narrow = is_floating(*promoted) && element_size(*promoted) < 4;
  if (is_narrow && !(serves(*promoted) && is_exact_in_16_bits(use.number)) &&
      serves(DType::Float32)) {
    return DType::Float32;
  }
  return serves(*promoted) ? promoted : std::nullopt;
}

const DTypeUse* AcceptedDTypes::first_refused(std::span<const DTypeUse> call) const {
  const auto found =
      std::ranges::find_if(call, [&](const DTypeUse& use) { return !passed_as(use, call); });
  return found != call.end() ? &*found : nullptr;
}

}  // namespace opyard::core
