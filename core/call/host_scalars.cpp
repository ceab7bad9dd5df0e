#include "core/call/host_scalars.hpp"

#include <algorithm>
#include <optional>
#include <opyard/cxx/operator.hpp>

#include "core/call/frame.hpp"
#include "core/device/memory.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// A device's fill_ may itself pass a CPU scalar to a kernel.
constinit thread_local bool is_filling = false;

void fill_on_device(const Table& fill, const Tensor& scalar, const Value& number) {
  struct Filling {
    Filling() { is_filling = true; }
    Filling(const Filling&) = delete;
    Filling& operator=(const Filling&) = delete;
    ~Filling() { is_filling = false; }
  } const filling;
  Operator(fill.op)(scalar, number.get());
}

template <class T>
Scalar element_of(const oy_tensor* scalar) {
  return *static_cast<const T*>(scalar->data);
}

// Null unless the operator is defined. The thread is in a call, so the table stays.
const Table* table_named(const Table& any, std::string_view name) {
  const Runtime& runtime = Runtime::from(any.op->runtime);
  const OperatorEntry* op = runtime.read([&](const Registry& all) { return all.find(name); });
  return op != nullptr ? runtime.table_of(*op) : nullptr;
}

std::optional<Value> read_scalar(const Table& table, const oy_tensor* scalar) {
  const DType dtype = from_c(scalar->dtype);
  if (dtype == DType::Float64) return Value::adopt(element_of<double>(scalar).get());
  if (dtype == DType::Int64) return Value::adopt(element_of<int64_t>(scalar).get());
  if (dtype == DType::Bool) return Value::adopt(element_of<bool>(scalar).get());
  const Table* read = table_named(table, "aten::_local_scalar_dense");
  if (read == nullptr || std::ranges::count(kNamedDTypes, dtype) == 0) return std::nullopt;
  std::vector<Value> arguments;
  arguments.push_back(Value::copy_of(oy_value_tensor(const_cast<oy_tensor*>(scalar))));
  return std::move(results_at(*read, bit(kCpuSlot), arguments).front());
}

}  // namespace

Tensor move_scalar(const Table& table, const oy_tensor* scalar, DType dtype, oy_device device,
                   const std::shared_ptr<const DeviceSlot>& slot) {
  oy_tensor_spec spec = spec_of(scalar);
  spec.device = device;
  spec.storage_offset = 0;
  const Table* fill = table_named(table, "aten::fill_.Scalar");
  const std::optional<Value> number = fill != nullptr ? read_scalar(table, scalar) : std::nullopt;
  if (number) spec.dtype = to_c(dtype);
  Tensor moved = allocate_tensor(spec, slot);
  if (number && !is_filling) {
    fill_on_device(*fill, moved, *number);
  } else if (number) {
    const Tensor converted = Operator(fill->op)(empty(&kHost, {}, dtype), number->get());
    copy_bytes(moved.get(), converted.get());
  } else if (dtype == from_c(scalar->dtype)) {
    copy_bytes(moved.get(), scalar);
  } else {
    fail(OY_NOT_IMPLEMENTED, "cannot convert a number for {}: aten::fill_ is not defined.",
         table.op->name);
  }
  return moved;
}

}  // namespace opyard::core
