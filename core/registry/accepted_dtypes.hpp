// The dtypes that a kernel is given: those that it states, and that its device has.
#pragma once

#include <opyard/plugin.h>

#include <optional>
#include <opyard/cxx/types.hpp>
#include <span>
#include <string>
#include <vector>

#include "core/registry/kernel.hpp"

namespace opyard::core {

struct Definition;

// Empty for all, as a descriptor without a list has it.
using DTypeList = std::span<const DType>;

// Throws if only one of a descriptor's two fields is set. `owner` is as "oy_kernel".
std::vector<DType> read_dtypes(const oy_dtype* dtypes, size_t count, std::string_view owner);

// The dtypes that may lie outside the list.
DTypeBits bits_outside(DTypeList dtypes);

// Sets the kernel's DTypeBits from its lists.
void summarise_dtypes(Kernel& kernel);

// Why the kernel's lists for single arguments do not fit the definition, or nothing.
std::string objection_to_dtypes(const Kernel& kernel, const Definition& definition);

// One tensor of a call.
struct DTypeUse {
  enum class Kind : uint8_t { Tensor, HostScalar, Number };  // Number: a wrapped one

  size_t argument;
  DType dtype;
  Kind kind = Kind::Tensor;
  double number = 0;  // its value; 0 where only a run knows it

  bool operator==(const DTypeUse&) const = default;
};

std::vector<DTypeUse> dtype_uses(std::span<const oy_value> arguments);

class AcceptedDTypes {
 public:
  // `of_device` are those of the added device on which the kernel would run, and null elsewhere.
  AcceptedDTypes(const Kernel& kernel, const std::vector<DType>* of_device);
  AcceptedDTypes(const Kernel& kernel, const Key& key);

  bool contains(size_t argument, DType dtype) const;
  // Those of the arguments without a list of their own, or of one argument. Nothing stands for all.
  std::optional<std::vector<DType>> general() const { return on_device(kernel_.dtypes); }
  std::optional<std::vector<DType>> of(size_t argument) const {
    return on_device(stated_for(argument));
  }

  // The dtype in which the kernel gets this tensor, if it takes it. A number that goes to a device
  // is converted if need be, and if that leaves the call's meaning as it is.
  std::optional<DType> passed_as(const DTypeUse& use, std::span<const DTypeUse> call) const;
  // Null if it takes them all.
  const DTypeUse* first_refused(std::span<const DTypeUse> call) const;

 private:
  DTypeList stated_for(size_t argument) const;
  std::optional<std::vector<DType>> on_device(DTypeList stated) const;

  const Kernel& kernel_;
  bool converts_numbers_;
  DTypeList of_device_;
};

}  // namespace opyard::core
