// Allocations and copies.
#include <array>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/state.hpp"

namespace opyard::stand_in {
namespace {

std::array<size_t, kDevices> used_bytes{};

uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

bool is_device_memory(const void* first, size_t bytes) {
  const auto lock = lock_machine();
  const ptx::Allocation* found = global_memory().find(address_of(first), bytes);
  return found != nullptr && found->device() == current_device();
}

bool has_room_to_load() {
  constexpr size_t kCodeBytes = 4096;
  const auto lock = lock_machine();
  return used_bytes.at(current_device()) + kCodeBytes <= machine().memory_bytes;
}

void* host_view(const void* first, size_t bytes) {
  ptx::Allocation* found = global_memory().find(address_of(first), bytes);
  if (found == nullptr) {
    ptx::fail(ptx::FaultKind::IllegalAddress, 0,
              "a copy or a library uses {} bytes at {}, which have been freed", bytes, first);
  }
  return found->data(ptx::GlobalMemory::offset_of(address_of(first)), bytes);
}

}  // namespace opyard::stand_in

using namespace opyard::stand_in;

cudaError_t cudaMalloc(void** block, size_t bytes) {
  const auto lock = lock_machine();
  size_t& used = used_bytes.at(current_device());
  if (bytes > machine().memory_bytes || used + bytes > machine().memory_bytes) {
    return cudaErrorMemoryAllocation;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never follows it
  *block = reinterpret_cast<void*>(global_memory().allocate(bytes, current_device()));
  used += bytes;
  return cudaSuccess;
}

// CUDA may wait for the device here but does not promise to, so this does not.
cudaError_t cudaFree(void* block) {
  if (block == nullptr) return cudaSuccess;
  const auto lock = lock_machine();
  const opyard::ptx::Allocation* found = global_memory().find(address_of(block), 0);
  if (found == nullptr || opyard::ptx::GlobalMemory::offset_of(address_of(block)) != 0) {
    return cudaErrorInvalidValue;
  }
  used_bytes.at(found->device()) -= found->bytes();
  global_memory().free(address_of(block));
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool to_device = kind != cudaMemcpyDeviceToHost;
  const bool from_device = kind != cudaMemcpyHostToDevice;
  if (is_device_memory(to, bytes) != to_device || is_device_memory(from, bytes) != from_device) {
    return cudaErrorInvalidValue;
  }
  return enqueue_copy(stream, [=] {
    std::memcpy(to_device ? host_view(to, bytes) : to, from_device ? host_view(from, bytes) : from,
                bytes);
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!is_device_memory(to, bytes)) return cudaErrorInvalidValue;
  return enqueue_copy(stream, [=] { std::memset(host_view(to, bytes), value, bytes); });
}
