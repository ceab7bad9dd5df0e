#include "core/tensor/tensor.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

#include "core/support/abi.hpp"
#include "core/tensor/arena.hpp"
#include "core/tensor/fake_tensor.hpp"
#include "core/tensor/geometry.hpp"
#include "core/tensor/large_blocks.hpp"

namespace opyard::core {
namespace {

constexpr size_t kDataAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr uint32_t kCallerFlags = OY_TENSOR_READ_ONLY | OY_TENSOR_WRAPPED_NUMBER;

std::atomic<bool> counting_storages{false};
std::atomic<int64_t> storage_count{0};

void count_storage(int64_t change) {
  if (counting_storages.load(std::memory_order_relaxed)) [[unlikely]] {
    storage_count.fetch_add(change, std::memory_order_relaxed);
  }
}

size_t object_bytes(const oy_tensor_spec& spec) {
  return sizeof(TensorObject) + (2 * sizeof(int64_t) * spec.ndim);
}

char* allocate(size_t bytes) {
  void* block = bytes >= kLargeBlock ? reuse_large_block(bytes) : nullptr;
  if (block == nullptr) block = std::malloc(bytes);
  if (block == nullptr) [[unlikely]] {
    fail(OY_OUT_OF_MEMORY, "out of memory: cannot allocate {} bytes on cpu.", bytes);
  }
  return static_cast<char*>(block);
}

char* align_up(char* address, size_t alignment) {
  return address + (-reinterpret_cast<uintptr_t>(address) & (alignment - 1));
}

// Touching new memory page by page costs more than most kernels do.
void prefer_huge_pages(char* data, size_t bytes) {
  char* first = align_up(data, kHugePage);
  madvise(first, (data + bytes - first) & ~(kHugePage - 1), MADV_HUGEPAGE);
}

struct Placement {
  Storage* storage;
  oy_device device;
  Traits key;
  uint32_t flags;
};

TensorObject* construct(char* place, const oy_tensor_spec& spec, const Geometry& geometry,
                        const Placement& where) {
  auto* tensor = new (place) TensorObject;
  auto* sizes = reinterpret_cast<int64_t*>(place + sizeof(TensorObject));
  int64_t* strides = sizes + spec.ndim;
  int64_t dense = 1;
  for (int32_t i = spec.ndim; i-- > 0;) {
    sizes[i] = spec.sizes[i];
    strides[i] = spec.strides != nullptr ? spec.strides[i] : dense;
    dense *= std::max<int64_t>(spec.sizes[i], 1);
  }
  const Storage& storage = *where.storage;
  char* base = storage.opaque ? nullptr : static_cast<char*>(storage.base);
  const bool has_first_element = base != nullptr && geometry.numel > 0;
  const size_t skipped = has_first_element ? spec.storage_offset * geometry.element_bytes : 0;
  tensor->host = &kHost;
  tensor->data = base + skipped;
  tensor->sizes = sizes;
  tensor->strides = strides;
  tensor->numel = geometry.numel;
  tensor->ndim = spec.ndim;
  tensor->dtype = spec.dtype;
  tensor->device = where.device;
  tensor->flags = where.flags | (geometry.contiguous ? OY_TENSOR_CONTIGUOUS : 0);
  tensor->storage = &storage;
  tensor->storage_offset = spec.storage_offset;
  tensor->runtime = storage.device != nullptr ? storage.device->runtime.get() : nullptr;
  tensor->layout = spec.layout;
  tensor->fake_mode = nullptr;
  tensor->symbolic = nullptr;
  tensor->traits = where.key | (spec.layout != nullptr ? kOwnLayout : 0) |
                   (where.key != bit(kCpuSlot) ? kOffCpu : 0);
  tensor->dtype_bit = bit_of(from_c(spec.dtype));
  tensor->owns_block = false;
  tensor->first_storage = where.storage;
  tensor->successor = nullptr;
  tensor->history = nullptr;
  tensor->hides_history = false;
  tensor->is_saved = false;
  return tensor;
}

Traits host_key(oy_device device) {
  if (device.index != 0) [[unlikely]] {
    fail(OY_INVALID_ARGUMENT, "there is no device {}: its only index is 0.",
         to_string(&kHost, from_c(device)));
  }
  return bit(device.type == OY_DEVICE_META ? kMetaSlot : kCpuSlot);
}

void require_within(const oy_storage& storage, const oy_tensor_spec& spec,
                    const Geometry& geometry) {
  if (geometry.reach > storage.bytes) [[unlikely]] {
    const auto count = static_cast<size_t>(spec.ndim);
    fail(OY_OUT_OF_RANGE,
         "a {} tensor of shape {}, {} and offset {} needs {} bytes, but its storage has {}.",
         to_string(from_c(spec.dtype)), opyard::to_string(IntList(spec.sizes, count)),
         spec.strides != nullptr ? "strides " + opyard::to_string(IntList(spec.strides, count))
                                 : "no gaps",
         spec.storage_offset, geometry.reach, storage.bytes);
  }
}

void require_aligned(const void* base, oy_dtype dtype) {
  const size_t alignment = std::bit_floor(std::max<size_t>(dtype.bits / 8, 1));
  if (reinterpret_cast<uintptr_t>(base) % alignment != 0) [[unlikely]] {
    fail(OY_INVALID_ARGUMENT, "memory for {} must start at a multiple of {} bytes. Copy it first.",
         to_string(from_c(dtype)), alignment);
  }
}

void take_lease(Storage& storage, DeviceMemory&& device) noexcept {
  const Lease* lease = device.lease.get();
  storage.base = lease != nullptr ? static_cast<char*>(lease->block) + lease->offset : nullptr;
  storage.device = std::move(device.slot);
  storage.lease = std::move(device.lease);
  storage.opaque = device.opaque;
}

// The only holder needs no atomic write, and most tensors have only one.
bool drop_reference(std::atomic<uint32_t>& references) {
  return references.load(std::memory_order_acquire) == 1 ||
         references.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

// One allocation holds the storage, the tensor, its sizes and strides, and the data.
oy_tensor* new_whole_tensor(const oy_tensor_spec& spec, const Geometry& geometry) {
  const Traits key = host_key(spec.device);
  const bool has_data = spec.device.type == OY_DEVICE_CPU;
  const size_t header = sizeof(Storage) + object_bytes(spec);
  char* block = allocate(header + (has_data ? geometry.reach + kDataAlignment : 0));
  char* data = has_data ? align_up(block + header, kDataAlignment) : nullptr;
  if (has_data && geometry.reach >= 2 * kHugePage) prefer_huge_pages(data, geometry.reach);
  auto* storage = new (block) Storage{{data, geometry.reach}};
  count_storage(1);
  return construct(block + sizeof(Storage), spec, geometry,
                   {storage, spec.device, key, spec.flags & kCallerFlags});
}

oy_tensor* new_planned_tensor(const oy_tensor_spec& spec, const Geometry& geometry, Arena& arena) {
  Arena::Grant grant = arena.grant(geometry.reach);
  char* block = grant.block != nullptr ? static_cast<char*>(grant.block->data) : nullptr;
  oy_tensor* tensor =
      block != nullptr
          ? wrap_tensor(spec, {sizeof(oy_memory), block + grant.offset, geometry.reach}, {})
          : new_whole_tensor(spec, geometry);
  grant.give_to(tensor);
  return tensor;
}

}  // namespace

oy_tensor* new_tensor(const oy_tensor_spec& spec) {
  const Geometry geometry = measure(spec);
  if (geometry.reach >= kCpuPacking.least_bytes && spec.device.type == OY_DEVICE_CPU) {
    if (Arena* arena = Arena::serving(nullptr)) return new_planned_tensor(spec, geometry, *arena);
  }
  return new_whole_tensor(spec, geometry);
}

oy_tensor* wrap_tensor(const oy_tensor_spec& spec, const oy_memory& memory, DeviceMemory device) {
  const Geometry geometry = measure(spec);
  const Traits key = device.slot != nullptr ? bit(device.slot->slot) : host_key(spec.device);
  if (spec.device.type == OY_DEVICE_META) {
    fail(OY_INVALID_ARGUMENT, "a meta tensor has no memory. Make it with tensor_new().");
  }
  const oy_storage extent{memory.base, memory.bytes};
  require_within(extent, spec, geometry);
  if (device.slot == nullptr && geometry.numel > 0) require_aligned(memory.base, spec.dtype);

  char* block = allocate(sizeof(Storage) + object_bytes(spec));
  auto* storage = new (block) Storage{extent};
  storage->release = memory.release;
  storage->context = memory.context;
  storage->device = std::move(device.slot);
  storage->lease = std::move(device.lease);
  storage->opaque = device.opaque;
  count_storage(1);
  return construct(block + sizeof(Storage), spec, geometry,
                   {storage, spec.device, key, spec.flags & kCallerFlags});
}

oy_tensor* new_leased_tensor(const oy_tensor_spec& spec, const Geometry& geometry,
                             DeviceMemory&& device) {
  const Traits key = bit(device.slot->slot);
  char* block = allocate(sizeof(Storage) + object_bytes(spec));
  auto* storage = new (block) Storage{{nullptr, geometry.reach}};
  take_lease(*storage, std::move(device));
  count_storage(1);
  return construct(block + sizeof(Storage), spec, geometry,
                   {storage, spec.device, key, spec.flags & kCallerFlags});
}

oy_tensor* new_meta_twin(const oy_tensor* tensor) {
  const oy_tensor_spec spec = {.struct_size = sizeof spec,
                               .sizes = tensor->sizes,
                               .strides = tensor->strides,
                               .ndim = tensor->ndim,
                               .dtype = tensor->dtype,
                               .storage_offset = tensor->storage_offset};
  const size_t element_bytes = size_t{spec.dtype.bits} * spec.dtype.lanes / 8;
  const bool is_dense = (tensor->flags & OY_TENSOR_CONTIGUOUS) != 0 && tensor->numel > 0;
  const Geometry geometry =
      is_dense ? Geometry{tensor->numel, element_bytes,
                          (spec.storage_offset + tensor->numel) * element_bytes, true}
               : measure(spec);
  char* block = allocate(sizeof(Storage) + object_bytes(spec));
  auto* storage = new (block) Storage{{nullptr, geometry.reach}};
  count_storage(1);
  return construct(
      block + sizeof(Storage), spec, geometry,
      {storage, {OY_DEVICE_META, 0}, bit(kMetaSlot), tensor->flags & OY_TENSOR_WRAPPED_NUMBER});
}

bool is_bare_shape(const oy_tensor* tensor) {
  const TensorObject& object = TensorObject::from(tensor);
  const Storage& storage = object.shared_storage();
  return object.traits == (bit(kMetaSlot) | kOffCpu) && object.storage_offset == 0 &&
         (object.flags & OY_TENSOR_READ_ONLY) == 0 && !object.owns_block &&
         object.successor == nullptr && object.history == nullptr && storage.version.value() == 0 &&
         object.references.load(std::memory_order_acquire) == 1 &&
         storage.references.load(std::memory_order_acquire) == 1;
}

void lease_to(oy_tensor* shape, oy_device where, DeviceMemory&& device) noexcept {
  auto& object = *static_cast<TensorObject*>(shape);
  Storage& storage = object.shared_storage();
  object.device = where;
  object.runtime = device.slot->runtime.get();
  object.traits = bit(device.slot->slot) | kOffCpu;
  take_lease(storage, std::move(device));
  object.data = storage.opaque ? nullptr : storage.base;
}

oy_tensor* view_tensor(const oy_tensor* base, const oy_tensor_spec& spec) {
  const bool is_plain = base->fake_mode == nullptr && (spec.flags & OY_TENSOR_SYMBOLIC) == 0;
  oy_tensor* view = is_plain ? plain_view(base, spec) : view_with_symbols(base, spec).release();
  static_cast<TensorObject*>(view)->hides_history =
      requires_grad(base) || TensorObject::from(base).hides_history;
  return view;
}

oy_tensor* plain_view(const oy_tensor* base, const oy_tensor_spec& spec) {
  const TensorObject& source = TensorObject::from(base);
  Storage& storage = source.shared_storage();
  if (source.layout != nullptr || spec.layout != nullptr) [[unlikely]] {
    fail(OY_INVALID_ARGUMENT, "only a strided tensor has views, and they are strided too.");
  }
  const Geometry geometry = measure(spec);
  require_within(storage, spec, geometry);
  if (storage.device == nullptr && geometry.numel > 0) require_aligned(storage.base, spec.dtype);

  const uint32_t flags = (spec.flags & kCallerFlags) | (source.flags & OY_TENSOR_READ_ONLY);
  TensorObject* view = construct(allocate(object_bytes(spec)), spec, geometry,
                                 {&storage, source.device, source.traits & kBackendKeys, flags});
  view->owns_block = true;
  storage.references.fetch_add(1, std::memory_order_relaxed);
  return view;
}

oy_tensor* second_handle(const oy_tensor* tensor) {
  const TensorObject& source = TensorObject::from(tensor);
  const oy_tensor_spec spec = {.struct_size = sizeof spec,
                               .sizes = source.sizes,
                               .strides = source.strides,
                               .ndim = source.ndim,
                               .dtype = source.dtype,
                               .layout = source.layout,
                               .layout_bytes = source.storage->bytes};
  const Placement where = {&source.shared_storage(), source.device, source.traits & kBackendKeys,
                           source.flags & kCallerFlags};
  TensorObject* handle = construct(allocate(object_bytes(spec)), spec, measure(spec), where);
  handle->flags = source.flags & ~OY_TENSOR_REQUIRES_GRAD;
  handle->owns_block = true;
  where.storage->references.fetch_add(1, std::memory_order_relaxed);
  return handle;
}

void become(oy_tensor* tensor, oy_tensor* successor) noexcept {
  auto& object = *static_cast<TensorObject*>(tensor);
  const TensorObject& next = TensorObject::from(successor);
  next.shared_storage().version.continue_from(object.shared_storage().version);
  oy_tensor fields = *successor;
  fields.flags |= tensor->flags & (kCallerFlags | OY_TENSOR_REQUIRES_GRAD);
  *tensor = fields;
  if (object.dtype_bit != next.dtype_bit) object.dtype_bit = next.dtype_bit;  // others may read it
  // A thread that finds the layout gone from the traits reads the rest without a lock.
  std::atomic_thread_fence(std::memory_order_release);
  object.traits = next.traits | (object.traits & bit(kAutogradSlot));
  release_tensor(std::exchange(object.successor, successor));
  // The first storage must stay, since the tensor may lie in it, but its device memory need not.
  Storage& first = *object.first_storage;
  if (first.references.load(std::memory_order_acquire) == 1) first.lease.reset();
}

bool is_alone_on_storage(const oy_tensor* tensor) {
  const TensorObject& object = TensorObject::from(tensor);
  const Storage& storage = object.shared_storage();
  // A tensor that was resized within its storage holds that twice.
  const uint32_t own = object.successor != nullptr && object.first_storage == &storage ? 2 : 1;
  return storage.references.load(std::memory_order_acquire) <=
         own + storage.hosts_views.load(std::memory_order_relaxed);
}

int64_t count_storages() noexcept {
  counting_storages.store(true, std::memory_order_relaxed);
  return storage_count.load(std::memory_order_relaxed);
}

void retain_tensor(oy_tensor* tensor) noexcept {
  static_cast<TensorObject*>(tensor)->references.fetch_add(1, std::memory_order_relaxed);
}

void release_tensor(oy_tensor* tensor) noexcept {
  auto* object = static_cast<TensorObject*>(tensor);
  if (object == nullptr || !drop_reference(object->references)) return;
  Storage& storage = *object->first_storage;
  if (object->history != nullptr) object->history->release();
  if (object->successor != nullptr) release_tensor(object->successor);
  if (object->owns_block) std::free(object);
  if (!drop_reference(storage.references)) return;
  storage.lease.reset();
  count_storage(-1);
  if (storage.release != nullptr) storage.release(storage.context);
  const bool may_be_large = storage.bytes >= kLargeBlock;
  storage.~Storage();
  (may_be_large ? retire_large_block : std::free)(&storage);
}

}  // namespace opyard::core
