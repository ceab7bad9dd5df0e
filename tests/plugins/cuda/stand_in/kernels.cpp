// Takes the kernels that nvcc's objects register as they load, and launches their PTX.
#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <map>

#include "tests/plugins/cuda/stand_in/fat_binary.hpp"
#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/launch.hpp"
#include "tests/plugins/cuda/stand_in/ptx/module.hpp"
#include "tests/plugins/cuda/stand_in/state.hpp"

namespace opyard::stand_in {
namespace {

struct Binary {
  const void* wrapper;
  std::optional<ptx::Module> module;
};

struct Kernel {
  Binary* binary;
  std::string name;
  std::shared_ptr<const ptx::Program> program;
  std::array<size_t, kDevices> allowed_shared_bytes{};  // dynamic ones, by cudaFuncSetAttribute()
};

// By the address of the function that stands for each on the host.
std::map<const void*, Kernel>& kernels() { return lasting<std::map<const void*, Kernel>>(); }

std::shared_ptr<const ptx::Program> program_of(Kernel& kernel) {
  const auto assembled = [&](const ptx::Module& module) {
    return std::make_shared<const ptx::Program>(ptx::assemble(module, kernel.name));
  };
  Binary& binary = *kernel.binary;
  if (machine().edit_ptx) return assembled(ptx::Module(machine().edit_ptx(ptx_in(binary.wrapper))));
  if (!binary.module) binary.module.emplace(ptx_in(binary.wrapper));
  if (kernel.program == nullptr) kernel.program = assembled(*binary.module);
  return kernel.program;
}

[[noreturn]] void fail_in(const std::string& kernel, const ptx::Fault& fault) {
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(kernel.c_str(), nullptr, nullptr, nullptr), std::free);
  ptx::fail(fault.kind, fault.thread, "{}, in the kernel {}", fault.what(),
            readable != nullptr ? readable.get() : kernel);
}

cudaError_t check_sizes(const Kernel& kernel, const ptx::Program& program,
                        const ptx::Launch& launch) {
  constexpr uint32_t kDeepestBlock = 64;
  constexpr uint32_t kWidestGrid = 0x7FFF'FFFF;
  constexpr uint32_t kTallestGrid = 0xFFFF;
  const uint64_t threads = ptx::count_of(launch.block);
  if (threads == 0 || threads > program.most_threads || launch.block[2] > kDeepestBlock ||
      ptx::count_of(launch.grid) == 0 || launch.grid[0] > kWidestGrid ||
      launch.grid[1] > kTallestGrid || launch.grid[2] > kTallestGrid) {
    return cudaErrorInvalidConfiguration;
  }
  const size_t allowed = kernel.allowed_shared_bytes.at(launch.device);
  const size_t total = program.static_shared_bytes + launch.dynamic_shared_bytes;
  const bool fits = allowed == 0
                        ? total <= kDefaultSharedBytes
                        : launch.dynamic_shared_bytes <= allowed && total <= kMostSharedBytes;
  return fits ? cudaSuccess : cudaErrorInvalidValue;
}

void run(const ptx::Program& program, const ptx::Launch& launch) {
  try {
    const ptx::Counts counts = ptx::run(program, launch, global_memory());
    machine().instructions += counts.instructions;
    machine().product_instructions += counts.products;
    machine().longest_warp = std::max(machine().longest_warp, counts.longest_warp);
  } catch (const ptx::Fault& fault) {
    fail_in(program.name, fault);
  }
}

}  // namespace

size_t stand_in_decode_all(const std::function<void(const char* reason)>& report) {
  const auto lock = lock_machine();
  for (auto& [function, kernel] : kernels()) {
    try {
      program_of(kernel);
      kernel.program.reset();  // all of them together take much memory
    } catch (const ptx::Fault& fault) {
      report(fault.what());
    }
  }
  return kernels().size();
}

}  // namespace opyard::stand_in

using namespace opyard;
using namespace opyard::stand_in;

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  const auto lock = lock_machine();
  const auto found = kernels().find(function);
  if (found == kernels().end()) return cudaErrorInvalidDeviceFunction;
  if (config->numAttrs != 0) return cudaErrorNotSupported;
  Kernel& kernel = found->second;
  if (kernel.program == nullptr && !has_room_to_load()) return cudaErrorMemoryAllocation;
  std::shared_ptr<const ptx::Program> program;
  try {
    program = program_of(kernel);
  } catch (const ptx::Fault& fault) {
    return enqueue(config->stream, [fault, name = kernel.name] { fail_in(name, fault); });
  }
  ptx::Launch launch = {.grid = {config->gridDim.x, config->gridDim.y, config->gridDim.z},
                        .block = {config->blockDim.x, config->blockDim.y, config->blockDim.z},
                        .dynamic_shared_bytes = config->dynamicSmemBytes,
                        .device = current_device(),
                        .parameters = ptx::pack_parameters(*program, arguments)};
  const cudaError_t status = check_sizes(kernel, *program, launch);
  if (status != cudaSuccess) return status;
  return enqueue(config->stream, [program, launch = std::move(launch)] { run(*program, launch); });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  const auto lock = lock_machine();
  const auto found = kernels().find(function);
  if (found == kernels().end()) return cudaErrorInvalidDeviceFunction;
  if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return cudaSuccess;
  const auto bytes = static_cast<size_t>(value);
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || bytes > kMostSharedBytes) {
    return cudaErrorInvalidValue;
  }
  found->second.allowed_shared_bytes.at(current_device()) = bytes;
  return cudaSuccess;
}

// What the code that nvcc generates calls, as crt/host_runtime.h declares it.
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Binary{wrapper});
}

void __cudaRegisterFunction(void** binary, const char* function, char* /*on_device*/,
                            const char* name, int, uint3*, uint3*, dim3*, dim3*, int*) {
  const auto lock = lock_machine();
  kernels()[function] = {reinterpret_cast<Binary*>(binary), name};
}

// The PTX defines its variables, and the plugin reads none of them.
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}

void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}

void __cudaUnregisterFatBinary(void** handle) {
  const auto lock = lock_machine();
  const std::unique_ptr<Binary> binary(reinterpret_cast<Binary*>(handle));
  std::erase_if(kernels(), [&](const auto& each) { return each.second.binary == binary.get(); });
}

// Each kernel's function on the host links to these three, but only `kernel<<<...>>>()` calls it.
// The plugin does not launch that way, as it returns no status.
cudaError_t __cudaPopCallConfiguration(dim3*, dim3*, size_t*, void*) {
  return cudaErrorNotSupported;
}

cudaError_t __cudaGetKernel(cudaKernel_t*, const void*) { return cudaErrorNotSupported; }

cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, size_t, cudaStream_t) {
  return cudaErrorNotSupported;
}
}
