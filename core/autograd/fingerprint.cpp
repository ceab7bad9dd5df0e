#include "core/autograd/fingerprint.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <vector>

#include "core/device/memory.hpp"
#include "core/tensor/tensor.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {
namespace {

// The round of XXH64, in four lanes so that it keeps up with memory. zlib's CRC and std::hash are
// several times slower, and each step of training reads all saved tensors twice.
class RunningHash {
 public:
  void add_word(uint64_t word) { lanes_[0] = mixed(lanes_[0], word); }

  void add_bytes(const std::byte* bytes, size_t count) {
    auto [a, b, c, d] = lanes_;
    for (; count >= sizeof lanes_; bytes += sizeof lanes_, count -= sizeof lanes_) {
      std::array<uint64_t, 4> words;
      std::memcpy(words.data(), bytes, sizeof words);
      a = mixed(a, words[0]);
      b = mixed(b, words[1]);
      c = mixed(c, words[2]);
      d = mixed(d, words[3]);
    }
    lanes_ = {a, b, c, d};
    for (size_t done = 0; done < count; done += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + done, std::min(sizeof word, count - done));
      add_word(word);
    }
  }

  uint64_t value() const {
    uint64_t all = 0;
    for (const uint64_t lane : lanes_) all = mixed(all, lane);
    return all;
  }

 private:
  static uint64_t mixed(uint64_t lane, uint64_t word) {
    return std::rotl(lane + (word * 0xC2B2AE3D27D4EB4FU), 31) * 0x9E3779B185EBCA87U;
  }

  std::array<uint64_t, 4> lanes_{1, 2, 3, 4};
};

struct Repeat {
  size_t count;
  size_t step;  // in bytes
};

// The last of `repeats` is the outermost.
void add_runs(RunningHash& hash, const std::byte* first, size_t run,
              std::span<const Repeat> repeats) {
  if (repeats.empty()) return hash.add_bytes(first, run);
  for (size_t i = 0; i < repeats.back().count; ++i) {
    add_runs(hash, first + (i * repeats.back().step), run, repeats.first(repeats.size() - 1));
  }
}

// In the order of memory, whatever the order of the dimensions.
uint64_t hash_elements(const oy_tensor& tensor, const void* storage) {
  const size_t item = element_size(from_c(tensor.dtype));
  std::vector<Repeat> repeats;
  for (int32_t i = 0; i < tensor.ndim; ++i) {
    if (tensor.sizes[i] == 1 || tensor.strides[i] == 0) continue;
    repeats.push_back({static_cast<size_t>(tensor.sizes[i]), tensor.strides[i] * item});
  }
  std::ranges::sort(repeats, {}, &Repeat::step);
  size_t run = item;
  std::span<const Repeat> outer = repeats;
  for (; !outer.empty() && outer[0].step == run; outer = outer.subspan(1)) run *= outer[0].count;

  RunningHash hash;
  add_runs(hash, static_cast<const std::byte*>(storage) + (tensor.storage_offset * item), run,
           outer);
  return hash.value();
}

}  // namespace

uint64_t fingerprint(const oy_tensor* tensor) {
  if (tensor->fake_mode != nullptr || tensor->layout != nullptr || tensor->numel == 0) return 0;
  const Storage& storage = TensorObject::from(tensor).shared_storage();
  if (tensor->device.type == OY_DEVICE_CPU) return hash_elements(*tensor, storage.base);
  const bool is_wrapped = storage.release != nullptr;
  if (!is_wrapped || storage.device == nullptr || storage.device->backend == nullptr) return 0;
  return hash_elements(*tensor, copy_storage(tensor, to_c(Device::cpu()), nullptr).data());
}

uint64_t fingerprint(std::span<const oy_value> values) {
  RunningHash hash;
  for (const oy_value& value : values) {
    for_each_tensor(value, [&](const oy_tensor* tensor) { hash.add_word(fingerprint(tensor)); });
  }
  return hash.value();
}

}  // namespace opyard::core
