#include "program/formats/shared_bytes.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "core/device/memory.hpp"
#include "core/support/fail.hpp"

namespace opyard::loader {
namespace {

constexpr size_t kVectorBytes = 64;
constexpr size_t kLeastMapped = size_t{64} << 10U;
constexpr size_t kHugePageBytes = size_t{2} << 20U;

size_t padding_for(size_t size, size_t unit) { return (unit - (size % unit)) % unit; }

// Null if there is no memory. Faulting it in page by page would cost more than filling it.
std::shared_ptr<char> map_pages(size_t size) {
  const size_t length = size + padding_for(size, getpagesize());
  const size_t huge_length = length - (length % kHugePageBytes);
  const size_t slack = huge_length > 0 ? kHugePageBytes : 0;
  void* mapped = mmap(nullptr, length + slack, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (slack == 0 ? MAP_POPULATE : 0), -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* first = static_cast<char*>(mapped);
  if (slack > 0) {
    const size_t skipped = padding_for(reinterpret_cast<uintptr_t>(first), kHugePageBytes);
    if (skipped > 0) munmap(first, skipped);
    first += skipped;
    munmap(first + length, slack - skipped);
    madvise(first, length, MADV_HUGEPAGE);
  }
  return {first, [length](char* pages) { munmap(pages, length); }};
}

}  // namespace

Tensor tensor_over(SharedBytes shared) {
  auto held = std::make_unique<SharedBytes>(std::move(shared));
  const std::array size = {static_cast<int64_t>(held->bytes.size())};
  oy_tensor_spec spec = Tensor::describe(size, DType::UInt8);
  spec.flags = OY_TENSOR_READ_ONLY;
  const oy_memory memory{.struct_size = sizeof(oy_memory),
                         .base = const_cast<char*>(held->bytes.data()),
                         .bytes = held->bytes.size(),
                         .release = [](void* gone) { delete static_cast<SharedBytes*>(gone); },
                         .context = held.get()};
  Tensor whole = core::wrap_memory(spec, memory, nullptr);
  static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value): the tensor has it
  return whole;
}

Buffer::Buffer(size_t size) : size_(size) {
  if (size >= kLeastMapped) {
    memory_ = map_pages(size);
  } else {
    const size_t rounded = size - (size % kVectorBytes) + kVectorBytes;
    memory_.reset(static_cast<char*>(std::aligned_alloc(kVectorBytes, rounded)),
                  [](char* block) { std::free(block); });
  }
  if (memory_ == nullptr) {
    core::fail(OY_OUT_OF_MEMORY, "out of memory: cannot allocate {} bytes on cpu.", size);
  }
}

}  // namespace opyard::loader
