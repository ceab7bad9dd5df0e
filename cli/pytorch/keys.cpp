#include "cli/pytorch/keys.hpp"

#include <algorithm>
#include <array>

namespace opyard::cli::pytorch {
namespace {

constexpr std::array<std::string_view, 18> kDevices = {
    "CPU",  "CUDA", "HIP",  "XLA",  "MPS",    "IPU",   "XPU",         "HPU",         "VE",
    "Lazy", "MTIA", "MAIA", "FPGA", "Vulkan", "Metal", "PrivateUse1", "PrivateUse2", "PrivateUse3"};

// In the order of their precedence.
constexpr std::array<std::string_view, 3> kCompositeKeys = {
    "CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd", kImplicitKey};

}  // namespace

std::string_view device_of(std::string_view key) {
  if (key.starts_with("Autograd") || key.starts_with("Autocast")) return "";
  for (const std::string_view device : kDevices) {
    if (key.ends_with(device)) return device;
  }
  return "";
}

bool computes(std::string_view key) {
  return !device_of(key).empty() || key.starts_with("CompositeExplicit");
}

const Kernel* kernel_at(const Operator& op, std::string_view key) {
  const auto found = std::ranges::find(op.kernels, key, &Kernel::key);
  return found != op.kernels.end() ? &*found : nullptr;
}

const Kernel* composite_of(const Operator& op) {
  for (const std::string_view key : kCompositeKeys) {
    if (const Kernel* kernel = kernel_at(op, key)) return kernel;
  }
  return nullptr;
}

const Kernel* fake_kernel_of(const Operator& op) {
  if (const Kernel* meta = kernel_at(op, "Meta")) return meta;
  // The body of a custom_op is registered as a composite, but never gets fake tensors.
  return op.is_custom_op ? nullptr : composite_of(op);
}

}  // namespace opyard::cli::pytorch
