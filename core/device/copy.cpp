// Moves bytes between the host and devices, with nothing but a driver's plain copy.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>
#include <vector>

#include "core/device/backend.hpp"
#include "core/device/capture.hpp"
#include "core/device/failures.hpp"
#include "core/device/memory.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// About what a bus moves in the time that a driver takes to start a copy.
constexpr size_t kBytesWorthACopy = size_t{64} << 10;

// Where a tensor's elements lie, as runs of adjacent bytes.
class Runs {
 public:
  explicit Runs(size_t bytes) : length_(bytes) {}

  explicit Runs(const oy_tensor* tensor) : length_(element_size(from_c(tensor->dtype))) {
    for (int32_t dim = 0; dim < tensor->ndim; ++dim) {
      if (tensor->sizes[dim] == 1 || tensor->strides[dim] == 0) continue;
      steps_.push_back({tensor->strides[dim] * length_, static_cast<size_t>(tensor->sizes[dim])});
    }
    std::ranges::sort(steps_, std::greater(), &Step::bytes);
    for (; !steps_.empty() && steps_.back().bytes <= length_; steps_.pop_back()) {
      length_ += steps_.back().bytes * (steps_.back().count - 1);
    }
  }

  size_t length() const { return length_; }

  size_t count() const {
    size_t count = 1;
    for (const Step& step : steps_) count *= step.count;
    return count;
  }

  // `visit` gets each run's distance from the first.
  template <class Visit>
  void for_each(const Visit& visit, size_t dim = 0, size_t start = 0) const {
    if (dim == steps_.size()) return visit(start);
    for (size_t i = 0; i < steps_[dim].count; ++i) {
      for_each(visit, dim + 1, start + (i * steps_[dim].bytes));
    }
  }

 private:
  struct Step {
    size_t bytes;
    size_t count;
  };

  size_t length_;
  std::vector<Step> steps_;  // outermost first
};

// A tensor's side of a copy.
struct Side {
  explicit Side(const oy_tensor* tensor)
      : tensor(tensor),
        slot(TensorObject::from(tensor).shared_storage().device.get()),
        offset(tensor->storage_offset * element_size(from_c(tensor->dtype))),
        bytes(tensor->numel * element_size(from_c(tensor->dtype))) {
    if (tensor->fake_mode != nullptr) {
      fail(OY_INVALID_ARGUMENT, "copy_bytes() cannot take a fake tensor, which has no data.");
    }
    if (tensor->device.type == OY_DEVICE_META) {
      fail(OY_INVALID_ARGUMENT, "copy_bytes() needs tensors that have data.");
    }
    if (const Lease* lease = TensorObject::from(tensor).shared_storage().lease.get()) {
      block = lease->block;
      offset += lease->offset;
    }
  }

  bool is_contiguous() const { return (tensor->flags & OY_TENSOR_CONTIGUOUS) != 0; }
  DeviceContext& device() const { return backend_of(*slot).device(tensor->device.index); }

  const oy_tensor* tensor;
  const DeviceSlot* slot;
  void* block = tensor->storage->base;  // as the driver knows it
  size_t offset;
  size_t bytes;
};

// For two on one device. Where there are addresses it goes by those, because several storages may
// wrap the same memory.
bool overlap(const Side& a, const Side& b) {
  const bool is_opaque = TensorObject::from(a.tensor).shared_storage().opaque;
  if (is_opaque && a.block != b.block) return false;
  const auto start = [&](const Side& side) {
    return (is_opaque ? 0 : reinterpret_cast<uintptr_t>(side.block)) + side.offset;
  };
  return start(a) < start(b) + b.bytes && start(b) < start(a) + a.bytes;
}

// At least one of the two is on the device of `side`, and the other there or on cpu.
void copy_with_driver(const Side& side, uint32_t kind, const Side& to, const Side& from,
                      const Runs& runs) {
  DeviceContext& device = side.device();
  const oy_stream& stream = current_stream(*side.slot, device);
  note_use(to.tensor, stream);
  note_use(from.tensor, stream);
  const bool waits = kind != OY_COPY_WITHIN_DEVICE;
  DeviceGraph* graph = DeviceGraph::in_capture();
  if (graph != nullptr && waits) graph->refuse("it copies to or from the host");
  void* native = graph != nullptr ? graph->stream_on(device) : stream.native;
  note_work(*side.slot, stream);
  try {
    runs.for_each([&](size_t start) {
      device.driver.copy({.kind = kind,
                          .stream = native,
                          .to = to.block,
                          .to_offset = to.offset + start,
                          .from = from.block,
                          .from_offset = from.offset + start,
                          .bytes = runs.length()});
    });
  } catch (...) {
    if (waits) device.streams.drain(only(stream));  // part of it may be enqueued
    throw;
  }
  if (!waits) return;
  Lease* read = TensorObject::from(from.tensor).shared_storage().lease.get();
  wait_for(*side.slot, device.streams, only(stream), read);
}

// What the device has in the span of `to`, with the elements of `from` laid over it.
Tensor merged_span(const Side& to, const Side& from, const Runs& runs) {
  const Tensor span = view_span(to.tensor);
  Tensor merged = allocate_bytes(span.numel(), to_c(Device::cpu()), nullptr);
  copy_bytes(merged.get(), span.get());
  runs.for_each([&](size_t start) {
    std::memcpy(static_cast<char*>(merged.get()->data) + start,
                static_cast<const char*>(from.tensor->data) + start, runs.length());
  });
  return merged;
}

// One copy of the whole span beats many short ones, but it would undo what anyone else has written
// in the gaps since they were read.
void write_elements(const Side& to, const Side& from, bool has_gaps_too) {
  const Runs runs(to.tensor);
  const Tensor span = view_span(to.tensor);
  const auto spanned = static_cast<size_t>(span.numel());
  Lease* lease = TensorObject::from(to.tensor).shared_storage().lease.get();
  if (lease != nullptr && runs.count() > std::max<size_t>(1, spanned / kBytesWorthACopy)) {
    const oy_stream& stream = current_stream(*to.slot, to.device());
    note_use(to.tensor, stream);
    const std::lock_guard lock(lease->rewriting_gaps);
    if (!lease->is_shared && lease->streams == only(stream)) {
      copy_bytes(span.get(),
                 (has_gaps_too ? view_span(from.tensor) : merged_span(to, from, runs)).get());
      return;
    }
  }
  copy_with_driver(to, OY_COPY_TO_DEVICE, to, from, runs);
}

bool is_staged_for(const Side& to, const Side& from) {
  const Tensor target = Tensor::share(const_cast<oy_tensor*>(to.tensor));
  const Tensor source = Tensor::share(const_cast<oy_tensor*>(from.tensor));
  return to.slot != nullptr && from.slot == nullptr && to.tensor->layout == nullptr &&
         from.tensor->layout == nullptr && target.dtype() == source.dtype() &&
         std::ranges::equal(target.sizes(), source.sizes()) &&
         std::ranges::equal(target.strides(), source.strides());
}

}  // namespace

void copy_bytes(const oy_tensor* to_tensor, const oy_tensor* from_tensor) {
  const Side to(to_tensor);
  const Side from(from_tensor);
  const bool is_plain = to.is_contiguous() && from.is_contiguous();
  if (!is_plain && !is_staged_for(to, from)) {
    fail(OY_INVALID_ARGUMENT,
         "copy_bytes() needs contiguous tensors, or one on a device and a source on cpu with the "
         "same dtype, sizes and strides.");
  }
  if (to.bytes != from.bytes) {
    fail(OY_INVALID_ARGUMENT, "cannot copy {} bytes into a tensor of {}.", from.bytes, to.bytes);
  }
  if ((to_tensor->flags & OY_TENSOR_READ_ONLY) != 0) {
    fail(OY_INVALID_ARGUMENT, "cannot copy into a read-only tensor.");
  }
  if (to.bytes == 0) return;
  const Runs whole(to.bytes);
  if (!is_plain) {
    write_elements(to, from, false);
  } else if (to.slot == nullptr && from.slot == nullptr) {
    std::memmove(to_tensor->data, from_tensor->data, to.bytes);
  } else if (to.slot == nullptr) {
    copy_with_driver(from, OY_COPY_TO_HOST, to, from, whole);
  } else if (from.slot == nullptr) {
    copy_with_driver(to, OY_COPY_TO_DEVICE, to, from, whole);
  } else if (&to.device() == &from.device() && !overlap(to, from)) {
    copy_with_driver(to, OY_COPY_WITHIN_DEVICE, to, from, whole);
  } else {
    const Tensor staged = allocate_bytes(to.bytes, to_c(Device::cpu()), nullptr);
    copy_bytes(staged.get(), from_tensor);
    copy_bytes(to_tensor, staged.get());
  }
}

void write_from_mirror(const oy_tensor* to, const oy_tensor* mirror) {
  write_elements(Side(to), Side(mirror), true);
}

}  // namespace opyard::core
