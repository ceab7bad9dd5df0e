// Devices, their guards and their streams. The accelerator is CUDA.
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "torch_stable/abi/functions.hpp"
#include "torch_stable/calls/cuda_driver.hpp"
#include "torch_stable/calls/enums.hpp"
#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {
namespace {

int32_t or_current(int32_t gpu) { return gpu >= 0 ? gpu : CurrentGpu::index(); }

void* current_stream(int32_t gpu) {
  return Scope::with([&](Scope& scope) { return scope.use_gpu(or_current(gpu)); });
}

// A null stream is the default one.
void set_current_stream(int32_t gpu, void* stream) {
  Scope::with([&](Scope& scope) {
    void*& current = scope.use_gpu(or_current(gpu));
    scope.gpu().pass_to_runtime();  // or the work on the stream that it leaves would be forgotten
    current = stream != nullptr ? stream : default_cuda_stream();
  });
}

// A CPU tensor's index is -1, which selects nothing.
struct DeviceGuard {
  void select(int32_t gpu) {
    if (gpu < 0) return;
    if (current) return current->change_to(gpu);
    current.emplace(gpu);
  }

  std::optional<CurrentGpu> current;
};

struct CudaStreamGuard {
  explicit CudaStreamGuard(int32_t gpu) : gpu(gpu) {}

  int32_t gpu;
  void* stream_before = current_stream(gpu);
  CurrentGpu current{gpu};
};

void add_guards(Functions& functions) {
  for (const std::string kind : {"device", "cuda"}) {
    functions.add("aoti_torch_create_" + kind + "_guard", [](int32_t gpu, DeviceGuard** out) {
      auto guard = std::make_unique<DeviceGuard>();
      guard->select(gpu);
      *out = guard.release();
    });
    functions.add("aoti_torch_" + kind + "_guard_set_index",
                  [](DeviceGuard* guard, int32_t gpu) { guard->select(gpu); });
    functions.add("aoti_torch_delete_" + kind + "_guard", [](DeviceGuard* guard) { delete guard; });
  }
  functions.add("aoti_torch_create_cuda_stream_guard",
                [](void* stream, int32_t gpu, CudaStreamGuard** out) {
                  auto guard = std::make_unique<CudaStreamGuard>(or_current(gpu));
                  set_current_stream(gpu, stream);
                  *out = guard.release();
                });
  functions.add("aoti_torch_delete_cuda_stream_guard", [](CudaStreamGuard* guard) {
    const std::unique_ptr<CudaStreamGuard> owned(guard);
    set_current_stream(guard->gpu, guard->stream_before);
  });
}

// A stream's handle is CUDA's own, and owns nothing.
void add_streams(Functions& functions) {
  const auto current = [](int32_t gpu, void** out) { *out = current_stream(gpu); };
  functions.add("aoti_torch_get_current_cuda_stream", current);
  functions.add("aoti_torch_get_current_stream", current);
  functions.add("aoti_torch_delete_stream", [](void* /*stream*/) {});
  functions.add("torch_stream_native_handle", [](void* stream, void** out) { *out = stream; });
  // In PyTorch too, the id of a stream from elsewhere is its address.
  functions.add("aoti_torch_stream_id", [](void* stream, int64_t* out) {
    *out = stream == default_cuda_stream() ? 0 : reinterpret_cast<int64_t>(stream);
  });
  functions.add("torch_set_current_cuda_stream",
                [](void* stream, int32_t gpu) { set_current_stream(gpu, stream); });
  functions.add("torch_get_cuda_stream_from_pool", [](bool is_urgent, int32_t gpu, void** out) {
    *out = pooled_stream(or_current(gpu), is_urgent);
  });
  functions.add("torch_get_current_cuda_blas_handle", [](void** out) {
    *out = Scope::with([](Scope& scope) {
      const int32_t gpu = CurrentGpu::index();
      return blas_handle(scope.facts().library, gpu, scope.use_gpu(gpu));
    });
  });
  functions.add("torch_cuda_stream_synchronize",
                [](void* stream, int32_t gpu) { synchronize_stream(or_current(gpu), stream); });
}

void parse_device(std::string_view text, uint32_t* type, int32_t* index) {
  const TorchDevice device = to_torch(Device::parse(&host(), std::string(text)));
  const size_t colon = text.find(':');
  if (device.type == kTorchDeviceTypes.back().number) {
    // Any name would parse, so this asks whether a plugin has added it.
    Scope::with(
        [&](const Scope& scope) { scope.runtime().key(std::string(text.substr(0, colon))); });
  }
  *type = device.type;
  *index = colon != std::string_view::npos ? device.index : -1;
}

}  // namespace

void add_accelerator(Functions& functions) {
  add_guards(functions);
  add_streams(functions);
  functions.add("aoti_torch_get_current_device_index",
                [](int32_t* out) { *out = CurrentGpu::index(); });
  functions.add("torch_parse_device_string", [](const char* text, uint32_t* type, int32_t* index) {
    parse_device(text, type, index);
  });
}

}  // namespace opyard::torch_stable
