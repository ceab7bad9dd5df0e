#include "cli/conform/guarded_memory.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "cli/conform/fault.hpp"
#include "core/device/allocation_hook.hpp"
#include "core/support/text.hpp"
#include "core/tensor/geometry.hpp"

namespace opyard::cli::conform {
namespace {

constexpr uint8_t kPoison = 0xFF;  // NaN in every floating-point dtype
constexpr uint8_t kCanary = 0xA5;  // unlike the poison, which an overrun may copy
constexpr size_t kCanaryBytes = 4096;

struct Guard {
  Tensor canary;  // keeps the memory of a scratch tensor from being used again before the check
  std::string tensor;
};

// A kernel may allocate on any thread.
struct Guards {
  std::mutex mutex;
  std::vector<Guard> all;
};

Guards& guards() {
  static Guards instance;
  return instance;
}

Tensor bytes_on_cpu(size_t count) {
  return core::allocate_bytes(count, to_c(Device::cpu()), nullptr);
}

void fill(const Tensor& bytes, uint8_t value) {
  const Tensor source = bytes_on_cpu(bytes.numel());
  std::memset(source.data(), value, source.numel());
  core::copy_bytes(bytes.get(), source.get());
}

Tensor allocate_guarded(const oy_tensor_spec& spec,
                        const std::shared_ptr<const core::DeviceSlot>& slot) {
  const size_t reach = core::measure(spec).reach;
  if (reach == 0 || spec.device.type == OY_DEVICE_META || spec.layout != nullptr) {
    return core::allocate_tensor(spec, slot);
  }
  const Tensor block = core::allocate_bytes(reach + kCanaryBytes, spec.device, slot);
  const Tensor canary = core::view_bytes(block.get(), reach, kCanaryBytes);
  fill(core::view_bytes(block.get(), 0, reach), kPoison);
  fill(canary, kCanary);
  // Views and resizes must find no more room than they would without the canary.
  core::Storage& storage = core::TensorObject::from(block.get()).shared_storage();
  storage.bytes = reach;
  storage.hosts_views = 1;
  Tensor tensor = Tensor::adopt(core::view_tensor(block.get(), spec));

  const std::lock_guard lock(guards().mutex);
  guards().all.push_back({canary, fmt::format("{} tensor of shape {}", to_string(tensor.dtype()),
                                              to_string(tensor.sizes()))});
  return tensor;
}

std::vector<Guard> stop_guarding() {
  core::allocation_hook = nullptr;
  const std::lock_guard lock(guards().mutex);
  return std::exchange(guards().all, {});
}

void check_canary(const Guard& guard) {
  const Tensor copy = bytes_on_cpu(kCanaryBytes);
  core::copy_bytes(copy.get(), guard.canary.get());
  const std::span bytes(static_cast<const uint8_t*>(copy.data()), kCanaryBytes);
  const auto last =
      std::find_if(bytes.rbegin(), bytes.rend(), [](uint8_t byte) { return byte != kCanary; });
  if (last == bytes.rend()) return;
  throw Fault("overrun", "it wrote as far as {} past the end of a new {}. Check its loop's bounds.",
              core::count_of(bytes.rend() - last, "byte"), guard.tensor);
}

}  // namespace

void run_with_guarded_memory(const std::function<void()>& call) {
  core::allocation_hook = allocate_guarded;
  try {
    call();
  } catch (...) {
    stop_guarding();
    throw;
  }
  for (const Guard& guard : stop_guarding()) check_canary(guard);
}

}  // namespace opyard::cli::conform
