#include "program/run/stand_ins.hpp"

#include <cstring>
#include <utility>

#include "core/call/call.hpp"
#include "core/call/cpu_fallback.hpp"
#include "core/call/frame.hpp"
#include "core/device/memory.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"
#include "program/model/stored_bytes.hpp"

namespace opyard::core::graph {
namespace {

// Composites read only small tensors. Memory that is never touched costs nothing.
constexpr size_t kMostZeroedBytes = size_t{16} << 20U;
constexpr int32_t kHollowDevices = 1024;

void zero(void* memory, size_t bytes) {
  if (bytes > 0 && bytes <= kMostZeroedBytes) std::memset(memory, 0, bytes);
}

void zero(const oy_tensor* tensor) {
  if (tensor->device.type == OY_DEVICE_CPU) zero(tensor->storage->base, tensor->storage->bytes);
}

class HollowBytes : public StoredBytes {
 public:
  explicit HollowBytes(size_t count) : count_(count) {}

  Tensor read() const override {
    Tensor bytes = allocate_bytes(count_, to_c(Device::cpu()), nullptr);
    zero(bytes.get());
    return bytes;
  }
  size_t memory_needed() const override { return 0; }

 private:
  size_t count_;
};

struct Operands {
  bool has_tensors = false;
  bool are_host_scalars = true;
  bool has_host_data = false;
};

Operands look_at(std::span<const oy_value> arguments) {
  Operands operands;
  for (const oy_value& argument : arguments) {
    for_each_tensor(argument, [&](const oy_tensor* tensor) {
      operands.has_tensors = true;
      operands.are_host_scalars &= is_host_scalar(tensor);
      operands.has_host_data |= tensor->device.type == OY_DEVICE_CPU && tensor->ndim > 0;
    });
    operands.has_host_data |= argument.tag == OY_TAG_DEVICE && is_on_host(argument.as_device);
  }
  return operands;
}

oy_error* make_results(const Kernel& kernel, const oy_call* call, const oy_value* arguments,
                       oy_value* results) {
  const Table& table = Frame::from(call).table;
  const Schema& schema = table.definition->schema;
  // aten's composites make the same views, reads and transfers, through the driver that counts.
  const bool gives_view = !schema.results.empty() && !schema.results[0].alias.empty() &&
                          !schema.results[0].is_written();
  const bool transfers = look_at({arguments, call->argument_count}).has_host_data ||
                         schema.name.base == "_local_scalar_dense";
  if (schema.name.ns == "aten" && (gives_view || (kernel.key->slot != kCpuSlot && transfers))) {
    return &declined;
  }
  const Kernel& rule = **table.candidates_at(slot_entry(kMetaSlot));
  if (rule.function == nullptr || rule.is_fallback()) {
    return new_error(OY_DATA_DEPENDENT, "its operator has no Meta kernel");
  }
  oy_error* outcome = prepare_results(call, arguments, results);
  for (size_t i = 0; outcome == nullptr && i < schema.results.size(); ++i) {
    if (schema.results[i].alias.empty())
      for_each_tensor(results[i], [](oy_tensor* each) { zero(each); });
  }
  return outcome;
}

}  // namespace

const oy_device_driver& hollow_driver() {
  static constexpr oy_device_driver kDriver = {
      .struct_size = sizeof(oy_device_driver),
      .flags = OY_DRIVER_OPAQUE_BLOCKS,
      .allocate = [](void*, int32_t, size_t, void** block) -> oy_error* {
        *block = new (std::nothrow) char;  // so that handles differ
        return nullptr;
      },
      .release = [](void*, int32_t, void* block) { delete static_cast<char*>(block); },
      .copy = [](void*, const oy_copy* copy) -> oy_error* {
        if (copy->kind == OY_COPY_TO_HOST)
          zero(static_cast<char*>(copy->to) + copy->to_offset, copy->bytes);
        return nullptr;
      },
      .start = [](void*, int32_t* count) -> oy_error* {
        *count = kHollowDevices;
        return nullptr;
      }};
  return kDriver;
}

void hollow_out_weights(Program& program) {
  for (Weight& weight : program.weights) {
    weight.stored = std::make_shared<HollowBytes>(weight.tensor.get()->storage->bytes);
  }
}

Tensor hollow_tensor(Runtime& runtime, Device device, DType dtype, const Example& example) {
  oy_tensor_spec spec = Tensor::describe(example.sizes, dtype, example.strides);
  spec.device = to_c(device);
  Tensor tensor = allocate_tensor(spec, find_device(&runtime, spec.device));
  zero(tensor.get());
  return tensor;
}

HollowKernels::HollowKernels(Runtime& runtime, Listener listener) : listener_(std::move(listener)) {
  const auto computes_at = [](const Key& key) {
    return key.kind == KeyKind::Undefined ||
           (key.kind == KeyKind::Backend && key.slot != kMetaSlot);
  };
  runtime.read([&](const Registry& registry) {
    registry.for_each_defined([&](const OperatorEntry& op) {
      for (const Kernel* kernel : op.kernels) {
        if (kernel->is_composite || computes_at(*kernel->key)) replace(*kernel);
      }
      for (const auto& decomposition : op.decompositions) replace(*decomposition);
    });
    for (const Key* key : registry.layout().keys) {
      if (computes_at(*key) && key->fallback != nullptr) replace(*key->fallback);
    }
  });
}

HollowKernels::~HollowKernels() {
  for (const Replaced& each : replaced_) {
    each.kernel->function = each.function;
    each.kernel->state = each.state;
  }
}

void HollowKernels::replace(const Kernel& kernel) {
  if (kernel.function == nullptr || kernel.function == cpu_fallback) return;
  Replaced& each = replaced_.emplace_back(
      Replaced{this, const_cast<Kernel*>(&kernel), kernel.function, kernel.state});
  each.kernel->function = intercept;
  each.kernel->state = &each;
}

oy_error* HollowKernels::intercept(const oy_call* call, const oy_value* arguments,
                                   oy_value* results) {
  const auto& replaced = *static_cast<const Replaced*>(call->state);
  const Kernel& kernel = *replaced.kernel;
  const auto run = [&] {
    // Composites do arithmetic on plain numbers, and read what comes of it.
    const Operands operands = look_at({arguments, call->argument_count});
    const bool is_on_numbers = kernel.key->slot == kCpuSlot && operands.has_tensors &&
                               operands.are_host_scalars &&
                               std::string_view(call->op->name).starts_with("aten::");
    if (!kernel.only_calls() && !is_on_numbers)
      return make_results(kernel, call, arguments, results);
    void* const own = std::exchange(const_cast<oy_call*>(call)->state, replaced.state);
    oy_error* outcome = replaced.function(call, arguments, results);
    const_cast<oy_call*>(call)->state = own;
    return outcome;
  };
  return replaced.all->listener_(kernel, *call, run);
}

}  // namespace opyard::core::graph
