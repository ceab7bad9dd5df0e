#include "python/src/torch/addresses.hpp"

#include <algorithm>
#include <atomic>
#include <deque>

#include "python/src/arrays.hpp"
#include "python/src/errors.hpp"

namespace opyard::python::torch {
namespace {

// An address is this mark, a block's number, and an offset in it.
constexpr uintptr_t kMark = uintptr_t{1} << 62U;
constexpr unsigned kOffsetBits = 38;
constexpr uintptr_t kMostBytes = uintptr_t{1} << kOffsetBits;
constexpr uintptr_t kMostBlocks = kMark / kMostBytes;

struct Block {
  uintptr_t address = 0;
  std::atomic<oy_tensor*> tensor{nullptr};
  Block* next_free = nullptr;
  dlpack::Versioned described{};
};

auto& blocks = *new std::deque<Block>;  // never destroyed: PyTorch frees tensors during the exit
// Any thread adds to it. Only the holder of the GIL takes from it, so its top cannot come and go.
std::atomic<Block*> free_blocks{nullptr};

Block& take_block() {
  Block* top = free_blocks.load();
  while (top != nullptr && !free_blocks.compare_exchange_weak(top, top->next_free)) {
  }
  if (top != nullptr) return *top;
  if (blocks.size() == kMostBlocks) {
    throw Error(OY_OUT_OF_MEMORY, "PyTorch can have only 16,777,216 storages on the device.");
  }
  const uintptr_t address = kMark + (blocks.size() * kMostBytes);
  Block& block = blocks.emplace_back();
  block.address = address;
  return block;
}

void free_block(dlpack::Versioned* described) {
  auto* block = static_cast<Block*>(described->context);
  host->tensor_release(block->tensor.exchange(nullptr));
  block->next_free = free_blocks.load();
  while (!free_blocks.compare_exchange_weak(block->next_free, block)) {
  }
}

uintptr_t address_of(const dlpack::View& view) {
  return reinterpret_cast<uintptr_t>(view.data) + view.byte_offset;
}

oy_tensor* whole_at(uintptr_t address) {
  const uintptr_t number = (address - kMark) / kMostBytes;
  oy_tensor* whole = number < blocks.size() ? blocks[number].tensor.load() : nullptr;
  if (whole != nullptr) return whole;
  throw Error(OY_INVALID_ARGUMENT, "the tensor's memory on the device has been freed.");
}

// Asking for a view makes a tensor strided for good.
void leave_own_layout(oy_tensor* tensor) {
  const Tensor kept = Tensor::share(tensor);
  const oy_operator* alias = nullptr;
  check(host->operator_find(tensor->runtime, "aten::alias", &alias));
  const oy_value argument = oy_value_tensor(tensor);
  oy_value result{};
  check(host->call(alias, &argument, 1, &result, 1));
  host->value_release(&result);
}

}  // namespace

dlpack::Versioned* give_address(Tensor tensor) {
  const oy_tensor& given = *tensor.get();
  if (given.storage->bytes > kMostBytes) {
    throw Error(OY_OUT_OF_MEMORY, "in PyTorch, a tensor on the device can have at most 256 GiB.");
  }
  Block& block = take_block();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nobody reads there
  void* address = given.numel > 0 ? reinterpret_cast<void*>(block.address) : nullptr;
  block.described = {.major = dlpack::kMajor,
                     .minor = dlpack::kMinor,
                     .context = &block,
                     .deleter = free_block,
                     .view = dlpack::view_of(given, address, {dlpack::kExtension, 0})};
  block.tensor = tensor.release();
  return &block.described;
}

bool is_on_device(const dlpack::View& view) {
  if (view.device.device_type != dlpack::kExtension || device_runtime == nullptr) return false;
  return address_of(view) / kMark == 1 || !dlpack::has_elements(view);
}

bool may_be_on_device(PyObject* array, dlpack::Device where) {
  return where.device_type == dlpack::kExtension && device_runtime != nullptr &&
         is_instance_of(array, "torch._C.TensorBase");
}

Tensor view_at(const dlpack::View& view) {
  oy_tensor_spec spec = dlpack::spec_of(view);
  if (!dlpack::has_elements(view)) {
    spec.device = registered_device;
    spec.runtime = device_runtime;
    return Tensor::create(host, spec);
  }
  oy_tensor* whole = whole_at(address_of(view));
  if (whole->layout != nullptr) leave_own_layout(whole);
  spec.storage_offset =
      static_cast<int64_t>((address_of(view) % kMostBytes) / element_size(from_c(spec.dtype)));
  oy_tensor* made = nullptr;
  check(host->tensor_view(whole, &spec, &made));
  return Tensor::adopt(made);
}

Tensor tensor_at(const dlpack::View& view) {
  if (address_of(view) % kMostBytes != 0 || !dlpack::has_elements(view)) return view_at(view);
  oy_tensor* whole = whole_at(address_of(view));
  const bool is_whole = oy_dtype_equal(whole->dtype, dlpack::spec_of(view).dtype) != 0 &&
                        whole->ndim == view.ndim &&
                        std::equal(view.shape, view.shape + view.ndim, whole->sizes) &&
                        std::equal(view.strides, view.strides + view.ndim, whole->strides);
  return is_whole ? Tensor::share(whole) : view_at(view);
}

}  // namespace opyard::python::torch
