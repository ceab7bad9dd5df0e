#include "torch_stable/abi/missing_operators.hpp"

#include <array>
#include <bit>
#include <fstream>
#include <optional>
#include <opyard/cxx/value.hpp>
#include <string>

#include "common/fail.hpp"
#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {
namespace {

template <class... Types>
OwnedValues take_arguments(const Slot* stack, Types... types) {
  const std::array<oy_parameter, sizeof...(Types)> parameters = {oy_parameter{.type = types}...};
  std::array<const oy_parameter*, sizeof...(Types)> pointers{};
  for (size_t i = 0; i < pointers.size(); ++i) pointers[i] = &parameters[i];
  return take_slots(pointers, stack, false);
}

// opyard has no pinned memory.
void is_pinned(Slot* stack) {
  take_arguments(stack, "Tensor", "Device?");
  stack[0] = 0;
}

void from_file(Slot* stack) {
  OwnedValues arguments =
      take_arguments(stack, "str", "bool?", "int?", "ScalarType?", "Layout?", "Device?", "bool?");
  const auto path = value_as<std::string>(arguments.get()[0]);
  const auto is_shared = value_as<std::optional<bool>>(arguments.get()[1]);
  const auto count = value_as<std::optional<int64_t>>(arguments.get()[2]);
  const auto dtype = value_as<std::optional<DType>>(arguments.get()[3]);
  if (is_shared.value_or(false)) {
    common::fail(OY_NOT_IMPLEMENTED, "aten::from_file cannot share memory with {}.", path);
  }
  const Tensor tensor = empty(&host(), {count.value_or(0)}, dtype.value_or(DType::Float32));
  const auto bytes = static_cast<std::streamsize>(tensor.numel() * element_size(tensor.dtype()));
  if (!std::ifstream(path, std::ios::binary).read(static_cast<char*>(tensor.data()), bytes)) {
    common::fail(OY_IO_ERROR, "aten::from_file cannot read {} bytes from {}.", bytes, path);
  }
  stack[0] = std::bit_cast<Slot>(new Tensor(tensor));
}

}  // namespace

bool call_missing_operator(std::string_view name, Slot* stack) {
  const auto serve = name == "aten::is_pinned"   ? is_pinned
                     : name == "aten::from_file" ? from_file
                                                 : nullptr;
  if (serve != nullptr) serve(stack);
  return serve != nullptr;
}

}  // namespace opyard::torch_stable
