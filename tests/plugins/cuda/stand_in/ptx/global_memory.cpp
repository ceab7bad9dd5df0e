#include "tests/plugins/cuda/stand_in/ptx/global_memory.hpp"

#include <algorithm>

namespace opyard::ptx {

void Allocation::poison_fresh_chunks(size_t offset, size_t bytes) {
  if (data_ == nullptr) {
    data_ = std::make_unique_for_overwrite<std::byte[]>(bytes_);
    is_ready_.resize(bytes_ / kChunkBytes + 1);
  }
  for (size_t chunk = offset / kChunkBytes; chunk * kChunkBytes < offset + bytes; ++chunk) {
    if (is_ready_[chunk]) continue;
    const size_t first = chunk * kChunkBytes;
    std::fill_n(data_.get() + first, std::min(kChunkBytes, bytes_ - first), kPoison);
    is_ready_[chunk] = true;
  }
}

}  // namespace opyard::ptx
