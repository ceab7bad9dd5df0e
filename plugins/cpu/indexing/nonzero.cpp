// nonzero, and selecting by a mask, in two passes block by block: one counts, and one writes.
#include "common/indexing/nonzero.hpp"

#include <cstring>
#include <numeric>
#include <vector>

#include "common/strides.hpp"
#include "cpu/indexing/masks.hpp"

namespace opyard::cpu {
namespace {

constexpr int64_t kBlock = 4096;
using Mask = std::span<const uint8_t>;

Mask block_of(const Tensor& mask, int64_t block) {
  return {static_cast<const uint8_t*>(mask.data()) + block * kBlock,
          static_cast<size_t>(std::min(kBlock, mask.numel() - block * kBlock))};
}

int64_t count_set(Mask mask) {
  const int64_t length = std::ssize(mask);
  uint16_t count = 0;
#pragma omp simd reduction(+ : count)
  for (int64_t i = 0; i < length; ++i) count += static_cast<uint16_t>(mask[i] != 0);
  return count;
}

// How many elements are set before each block, and then in all.
std::vector<int64_t> count_before_blocks(const Context& context, const Tensor& mask) {
  const int64_t blocks = divide_up(mask.numel(), kBlock);
  std::vector<int64_t> before(blocks + 1);
  context.threads.split(blocks, 4 * kGrain / kBlock, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) before[i + 1] = count_set(block_of(mask, i));
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  return before;
}

// Calls `visit(block, count_before)` for each block that has an element set, in parallel.
template <class Visit>
void visit_set_blocks(const Context& context, const std::vector<int64_t>& before,
                      const Visit& visit) {
  context.threads.split(std::ssize(before) - 1, kGrain / kBlock, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (before[i + 1] > before[i]) visit(i, before[i]);
    }
  });
}

// The places that are set in one block.
struct Found {
  // No branch depends on the mask, which the processor could not predict.
  Found(const Tensor& mask, int64_t block) {
    size_t total = 0;
    uint16_t next = 0;
    for (const uint8_t element : block_of(mask, block)) {
      places[total] = next++;
      total += static_cast<size_t>(element != 0);
    }
    count = total;
  }

  std::array<uint16_t, kBlock> places;
  size_t count;
};

// Writes the indices of one block's elements to `out`, from `row` on.
void write_indices(const Tensor& mask, int64_t block, const Tensor& out, int64_t row) {
  const Found found(mask, block);
  const size_t count = found.count;

  const IntList sizes = mask.sizes();
  const size_t last = sizes.size() - 1;
  const int64_t rows = out.size(0);
  int64_t* indices = static_cast<int64_t*>(out.data()) + row;
  common::Dims<int64_t> place(sizes.size(), 0);
  int64_t line_start = -block * kBlock;
  for (size_t i = 0; i < count;) {
    place[last] = found.places[i] - line_start;
    for (size_t dim = last; place[dim] >= sizes[dim]; --dim) {
      place[dim - 1] += place[dim] / sizes[dim];
      place[dim] %= sizes[dim];
    }
    // The elements in one line along the last dimension share their other indices.
    line_start = found.places[i] - place[last];
    const int64_t line_end = line_start + sizes[last];
    const size_t first = i;
    int64_t* column = indices + last * rows;
    for (; i < count && found.places[i] < line_end; ++i) column[i] = found.places[i] - line_start;
    for (size_t dim = 0; dim < last; ++dim) {
      std::fill(indices + dim * rows + first, indices + dim * rows + i, place[dim]);
    }
  }
}

}  // namespace

Tensor nonzero(const Context& context, const Tensor& self) {
  const bool is_bytes = element_size(self.dtype()) == 1;
  const Tensor mask = contiguous_as(context, self, is_bytes ? self.dtype() : DType::Bool);
  const std::vector<int64_t> rows_before = count_before_blocks(context, mask);
  const auto output = common::rules::nonzero(self, rows_before.back());
  Tensor out = common::allocate(self.host(), output, Device::cpu());
  if (out.numel() == 0) return out;
  visit_set_blocks(context, rows_before,
                   [&](int64_t block, int64_t row) { write_indices(mask, block, out, row); });
  return out;
}

bool is_whole_mask(const Tensor& self, const common::rules::Indices& indices) {
  if (indices.size() != 1 || !indices[0] || self.dim() == 0 || self.numel() == 0) return false;
  const Tensor& mask = indices[0].value();
  return (mask.dtype() == DType::Bool || mask.dtype() == DType::UInt8) &&
         common::same(mask.sizes(), self.sizes()) && mask.is_contiguous() && self.is_contiguous();
}

Tensor select_by_mask(const Context& context, const Tensor& self, const Tensor& mask) {
  const std::vector<int64_t> before = count_before_blocks(context, mask);
  Tensor out = self.new_empty({before.back()}, self.dtype());
  visit_set_blocks(context, before, [&](int64_t block, int64_t first) {
    const Found found(mask, block);
    common::with_element_type(self.dtype(), [&]<class T>(T) {
      const T* from = static_cast<const T*>(self.data()) + block * kBlock;
      T* to = static_cast<T*>(out.data()) + first;
      for (size_t i = 0; i < found.count; ++i)
        std::memcpy(to + i, from + found.places[i], sizeof(T));
    });
  });
  return out;
}

void fill_by_mask(const Context& context, const Tensor& out, const Tensor& mask,
                  const Tensor& element) {
  visit_set_blocks(context, count_before_blocks(context, mask), [&](int64_t block, int64_t) {
    const Found found(mask, block);
    common::with_element_type(out.dtype(), [&]<class T>(T value) {
      std::memcpy(&value, element.data(), sizeof value);
      T* to = static_cast<T*>(out.data()) + block * kBlock;
      for (size_t i = 0; i < found.count; ++i) to[found.places[i]] = value;
    });
  });
}

void register_nonzero(const Registrar& kernels) { kernels.kernel("nonzero", nonzero); }

}  // namespace opyard::cpu
