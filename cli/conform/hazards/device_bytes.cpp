#include "cli/conform/hazards/device_bytes.hpp"

#include <cstring>

#include "core/device/backend.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

// Several jobs, since the thread that runs them may finish the first before the caller goes on.
constexpr int kBacklogCopies = 12;
constexpr int64_t kBacklogBytes = int64_t{1} << 20U;

}  // namespace

bool DeviceBytes::has_streams() const {
  const auto slot = core::find_device(runtime_.get(), to_c(device_));
  return core::backend_of(*slot).device(device_.index).driver.has_streams();
}

Tensor DeviceBytes::allocate(int64_t count) const {
  return runtime_.empty({count}, DType::UInt8, device_);
}

Tensor DeviceBytes::upload(const Tensor& bytes) const {
  Tensor there = allocate(bytes.numel());
  copy(there, bytes);
  return there;
}

Tensor DeviceBytes::download(const Tensor& bytes) {
  Tensor here = empty(&core::kHost, {bytes.numel()}, DType::UInt8);
  std::memset(here.data(), 0xFF, here.numel());
  copy(here, bytes);
  return here;
}

void DeviceBytes::copy(const Tensor& to, const Tensor& from) {
  check(core::kHost.devices->copy_bytes(to.get(), from.get()));
}

Tensor DeviceBytes::pattern(int64_t count, uint64_t seed) {
  const Tensor words = empty(&core::kHost, {count + 8}, DType::UInt8);
  uint64_t word = (seed + 1) * 0xD1342543DE82EF95U;
  for (int64_t at = 0; at < count; at += 8) {
    word = (word * 0x5851F42D4C957F2DU) + 1;
    const uint64_t mixed = word ^ (word >> 32U);
    std::memcpy(static_cast<char*>(words.data()) + at, &mixed, 8);
  }
  return slice(words, 0, count);
}

Tensor DeviceBytes::slice(const Tensor& bytes, int64_t first, int64_t count) {
  return bytes.as_strided({count}, {}, bytes.storage_offset() + first);
}

Backlog::Backlog(const DeviceBytes& device)
    : from_(device.allocate(kBacklogBytes)), to_(device.allocate(kBacklogBytes)) {}

void Backlog::enqueue() {
  if (!head_start_) head_start_.emplace();
  for (int i = 0; i < kBacklogCopies; ++i) DeviceBytes::copy(to_, from_);
}

}  // namespace opyard::cli::conform
