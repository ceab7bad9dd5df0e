// @NAME@: an opyard backend for a device whose memory is behind handles, and whose work goes
// through one queue. The host runs every operator that has no kernel here on the CPU.
//
// A thread and the heap stand in for the hardware: your own calls go at the places marked DRIVER.
// <opyard/device.h> has what else a driver may supply: streams, events, graphs and layouts.
#include <unistd.h>

#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <opyard/plugin.hpp>
#include <stdexcept>
#include <thread>
#include <utility>

namespace {

using opyard::DType;
using opyard::Tensor;

constexpr const char* kDevice = "@NAME@";

// ---- The stand-in for the hardware -------------------------------------------------------------

// What a handle points to. Only jobs look inside.
using Buffer = std::unique_ptr<char[]>;

char* bytes_of(const void* handle) { return static_cast<const Buffer*>(handle)->get(); }

class Chip {
 public:
  explicit Chip(const oy_host* table) : host(table) {}

  // DRIVER: open the device.
  void start() {
    process_ = getpid();
    thread_ = std::jthread([this](const std::stop_token& stop) { serve_queue(stop); });
  }

  // DRIVER: submit a command to the device's queue. Several threads may do so at once.
  // A job runs after its call has returned, so it must not refer to a tensor. The host keeps the
  // blocks that it names from being reused until then.
  void enqueue(std::function<void()> job) {
    refuse_in_child();
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    ++enqueued_;
    changed_.notify_all();
  }

  // DRIVER: wait for the work so far, and ask for its errors.
  void synchronize() {
    refuse_in_child();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this, so_far = enqueued_] { return finished_ >= so_far; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  const oy_host* const host;

 private:
  // A forked child lacks the queue's thread, and would wait for it for ever.
  void refuse_in_child() const {
    if (process_ == getpid()) return;
    throw std::runtime_error(
        "the device was started before this process forked. Spawn it instead.");
  }

  void serve_queue(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exception_ptr failure;
      try {
        job();
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (!failure_) failure_ = failure;
      ++finished_;
      changed_.notify_all();
    }
  }

  pid_t process_ = 0;  // that started the thread
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> jobs_;
  uint64_t enqueued_ = 0;
  uint64_t finished_ = 0;
  std::exception_ptr failure_;  // the first since synchronize()
  std::jthread thread_;         // last, so that it ends first
};

// ---- The driver. Its functions return their errors, and must not throw. ------------------------

template <class Body>
oy_error* on_chip(void* self, const Body& body) noexcept {
  Chip& chip = *static_cast<Chip*>(self);
  try {
    body(chip);
    return nullptr;
  } catch (const std::bad_alloc&) {
    return chip.host->error_new(OY_OUT_OF_MEMORY, "the device has no room");
  } catch (const std::exception& error) {
    return chip.host->error_new(OY_KERNEL_FAILED, error.what());
  }
}

// Runs at the device's first use, and is the first to touch the hardware.
oy_error* start(void* self, int32_t* device_count) noexcept {
  *device_count = 1;
  return on_chip(self, [](Chip& chip) { chip.start(); });
}

// The host caches blocks. After OY_OUT_OF_MEMORY it frees that cache and tries again.
oy_error* allocate(void* self, int32_t /*index*/, size_t bytes, void** block) noexcept {
  return on_chip(self, [&](Chip&) {
    Buffer memory = std::make_unique_for_overwrite<char[]>(bytes);  // DRIVER: allocate
    *block = std::make_unique<Buffer>(std::move(memory)).release();
  });
}

// The host has waited for the work that used the block.
void release(void* /*self*/, int32_t /*index*/, void* block) noexcept {
  delete static_cast<Buffer*>(block);  // DRIVER: free
}

// Every copy takes its turn in the queue, or it would overtake the kernels before it.
oy_error* copy(void* self, const oy_copy* wanted) noexcept {
  return on_chip(self, [&](Chip& chip) {
    chip.enqueue([job = *wanted] {
      char* to = job.kind == OY_COPY_TO_HOST ? static_cast<char*>(job.to) : bytes_of(job.to);
      const char* from =
          job.kind == OY_COPY_TO_DEVICE ? static_cast<const char*>(job.from) : bytes_of(job.from);
      std::memcpy(to + job.to_offset, from + job.from_offset, job.bytes);
    });
  });
}

oy_error* synchronize(void* self, int32_t /*index*/, void* /*stream*/) noexcept {
  return on_chip(self, [](Chip& chip) { chip.synchronize(); });
}

// ---- Kernels. The type of each is checked against its schema, and it may throw. ----------------

// A tensor's data() is null here. Its elements begin at its storage offset in its block.
struct Floats {
  explicit Floats(const Tensor& tensor)
      : block(tensor.get()->storage->base), offset(tensor.storage_offset()) {}

  float* in_job() const { return reinterpret_cast<float*>(bytes_of(block)) + offset; }

  void* block;
  int64_t offset;
};

// Whatever a kernel declines goes to the CPU fallback, so it need not handle every case.
opyard::OrDecline<Tensor> relu(Chip& chip, const opyard::Call& call, const Tensor& self) {
  if (!self.is_contiguous()) return opyard::decline;

  // The host checks the arguments and allocates the result, by the operator's own rule.
  const auto result = call.prepare_results();
  if (!result) return opyard::decline;
  if (self.numel() == 0) return *result;  // an empty tensor may have no block

  chip.enqueue([from = Floats(self), to = Floats(*result), count = self.numel()] {
    const float* in = from.in_job();
    float* out = to.in_job();
    for (int64_t i = 0; i < count; ++i) out[i] = in[i] < 0 ? 0 : in[i];  // NaN stays NaN
  });
  return *result;
}

}  // namespace

// Only registers, so that any machine can audit the plugin.
OPYARD_PLUGIN(library, "@NAME@", "0.1") {
  auto* chip = new Chip(library.host());  // the host owns it, and ends it with destroy()
  oy_device_driver driver{};
  driver.self = chip;
  driver.flags = OY_DRIVER_OPAQUE_BLOCKS;
  driver.allocate = allocate;
  driver.release = release;
  driver.copy = copy;
  driver.start = start;
  driver.destroy = [](void* self) { delete static_cast<Chip*>(self); };
  driver.synchronize = synchronize;
  // No kernel of the device gets a tensor of any other dtype.
  library.add_device_type(kDevice, driver, {DType::Float32, DType::Float16});
  library.cpu_fallback(kDevice);

  library.impl(
      "aten::relu", kDevice,
      [chip](const opyard::Call& call, const Tensor& self) { return relu(*chip, call, self); },
      {.dtypes = {DType::Float32}});
}
