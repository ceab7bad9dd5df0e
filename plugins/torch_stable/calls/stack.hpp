// PyTorch's boxed convention. Arguments and results share one array of untagged 64-bit slots, whose
// meaning the schema gives. A slot owns what it points to, and whoever reads it takes that over.
#pragma once

#include <cstdint>
#include <opyard/cxx/generator.hpp>
#include <opyard/cxx/tensor.hpp>
#include <span>
#include <string>
#include <vector>

namespace opyard::torch_stable {

using Slot = uint64_t;

// What slots point to. Each is made with `new`, which a library that was built for PyTorch 2.12 or
// older also uses for the slot of an optional value.
using TensorHandle = Tensor*;
using GeneratorHandle = Generator*;
using StringHandle = std::string*;
using ListHandle = std::vector<Slot>*;

// Deletes the handle. See GpuWork for when the tensor goes.
void delete_tensor_handle(TensorHandle handle);

// Values that are released with this.
class OwnedValues {
 public:
  explicit OwnedValues(size_t count) : values_(count) {}
  OwnedValues(OwnedValues&&) noexcept = default;
  OwnedValues& operator=(OwnedValues&&) = delete;
  ~OwnedValues();

  std::span<oy_value> get() noexcept { return values_; }
  // Hands them to the caller.
  void release_into(oy_value* out) &&;

 private:
  std::vector<oy_value> values_;
};

using Parameters = std::span<const oy_parameter* const>;

inline Parameters arguments_of(const oy_schema& schema) {
  return {schema.arguments, schema.argument_count};
}
inline Parameters results_of(const oy_schema& schema) {
  return {schema.results, schema.result_count};
}

// Fills a slot for each borrowed value. If it throws, no slot owns anything.
void write_slots(Parameters parameters, const oy_value* values, Slot* slots);

// Takes over every slot, even if it throws.
OwnedValues take_slots(Parameters parameters, const Slot* slots, bool are_results);

}  // namespace opyard::torch_stable
