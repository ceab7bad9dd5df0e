// The private side of oy_tensor: storage, reference counts, and the ways to make one.
#pragma once

#include <opyard/plugin.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/support/forks.hpp"
#include "core/tensor/traits.hpp"
#include "core/tensor/version_counter.hpp"

namespace opyard::core {

class Backend;
struct Geometry;

// Where a tensor's gradient goes: a node of the autograd graph.
struct History {
  virtual void release() noexcept = 0;

 protected:
  ~History() = default;
};

// A device type's place among one runtime's keys. Storage on that device holds it, so the slot is
// not given to another type, and the plugin does not close, while a tensor is left.
struct DeviceSlot {
  std::shared_ptr<oy_runtime> runtime;
  std::shared_ptr<const void> owner;
  int32_t type;
  int slot;
  std::vector<DType> dtypes;         // that its kernels take; empty for all
  DTypeBits other_dtypes;            // a call without these has only those
  std::shared_ptr<Backend> backend;  // null without a driver; last, so it goes before its owner
};

// A storage's hold on device memory.
struct Lease {
  struct End {
    void operator()(Lease* lease) const noexcept { lease->end(); }
  };
  using Held = std::unique_ptr<Lease, End>;

  Lease() = default;
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  virtual ~Lease() = default;

  // Gives the memory up.
  virtual void end() noexcept { delete this; }

  void* block = nullptr;  // as the driver gave it
  size_t offset = 0;      // of the storage in it; always 0 if blocks are opaque

  std::atomic<uint64_t> streams{0};                     // one bit for each that has used it
  std::thread::id thread = std::this_thread::get_id();  // that made it
  std::atomic<bool> is_shared{false};       // with another thread, or with its owner outside opyard
  TurnMutex rewriting_gaps;                 // it does not become shared meanwhile
  std::atomic<uint64_t> known_failures{0};  // of its device, that its next reader need not hear of
  bool is_from_kernel = false;              // a kernel of the device has allocated it
};

// All null for memory on cpu.
struct DeviceMemory {
  std::shared_ptr<const DeviceSlot> slot;
  Lease::Held lease;
  bool opaque = false;
};

struct Storage : oy_storage {
  std::atomic<uint32_t> references{1};
  bool opaque = false;              // `base` is a handle, not an address
  bool is_lent = false;             // someone else has allocated the memory, and may look at it
  std::atomic<uint64_t> ticket{0};  // of a thread's Lane, or 0
  VersionCounter version;
  std::atomic<uint32_t> hosts_views{0};  // how many of its references the host keeps for itself
  void (*release)(void* context) = nullptr;
  oy_error* (*check_lender)(void* context) = nullptr;  // fails if it has taken the memory back
  void* context = nullptr;
  std::shared_ptr<const DeviceSlot> device;  // null on cpu and meta
  Lease::Held lease;
  std::shared_ptr<const void> owner;  // the plugin whose memory or layout it is, if that matters
};

// Its sizes and strides follow it in memory.
struct TensorObject : oy_tensor {
  Traits traits;
  DTypeBits dtype_bit;
  std::atomic<uint32_t> references{1};
  Storage* first_storage;
  oy_tensor* successor;  // after become(), the holder of its present storage, sizes and strides
  History* history;      // it holds a reference; null if there is none
  uint32_t history_output;
  bool owns_block;     // else it lies in the block of `first_storage`
  bool hides_history;  // it is a view of a tensor that requires grad, and nobody has detached it
  bool is_saved;       // a backward gets this very handle in each pass

  static const TensorObject& from(const oy_tensor* handle) {
    return *static_cast<const TensorObject*>(handle);
  }
  Storage& shared_storage() const {
    return *static_cast<Storage*>(const_cast<oy_storage*>(storage));
  }
};

inline bool is_on_host(oy_device device) {
  return device.type == OY_DEVICE_CPU || device.type == OY_DEVICE_META;
}

// A 0-dimensional CPU tensor, which mixes with any device.
inline bool is_host_scalar(const oy_tensor* tensor) {
  return tensor->device.type == OY_DEVICE_CPU && tensor->ndim == 0;
}

inline bool requires_grad(const oy_tensor* tensor) {
  return (tensor->flags & OY_TENSOR_REQUIRES_GRAD) != 0;
}

// Each gives one reference.
oy_tensor* new_tensor(const oy_tensor_spec& spec);
oy_tensor* wrap_tensor(const oy_tensor_spec& spec, const oy_memory& memory, DeviceMemory device);
// For all of the memory that a lease holds, or with no lease for none.
oy_tensor* new_leased_tensor(const oy_tensor_spec& spec, const Geometry& geometry,
                             DeviceMemory&& device);
// On meta, with the dtype and the geometry of a real, strided tensor.
oy_tensor* new_meta_twin(const oy_tensor* tensor);
oy_tensor* view_tensor(const oy_tensor* base, const oy_tensor_spec& spec);
// The part of that which knows of neither symbols nor fake modes.
oy_tensor* plain_view(const oy_tensor* base, const oy_tensor_spec& spec);

// Whether it is on meta, as new_tensor() made it, without an offset, and has no other holder.
bool is_bare_shape(const oy_tensor* tensor);
// Makes such a tensor one on an added device, as if new_leased_tensor() had made it.
void lease_to(oy_tensor* shape, oy_device where, DeviceMemory&& device) noexcept;

// Another handle for a tensor in an owner's layout, which become() on the first leaves as it is.
oy_tensor* second_handle(const oy_tensor* tensor);

// Gives `tensor` the storage and the shape of `successor`, whose reference it takes over.
void become(oy_tensor* tensor, oy_tensor* successor) noexcept;

// Whether no other tensor shares its storage, apart from those that the host keeps for itself.
bool is_alone_on_storage(const oy_tensor* tensor);

// For finding leaks: the storages made less those freed, since the first call of this function.
// Until then nothing is counted.
int64_t count_storages() noexcept;

void retain_tensor(oy_tensor* tensor) noexcept;
void release_tensor(oy_tensor* tensor) noexcept;

}  // namespace opyard::core
