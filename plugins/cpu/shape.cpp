#include "common/shape.hpp"

#include <cstring>

#include "common/nn/window_pixels.hpp"
#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;

// A box of a result, and where in the input it comes from.
struct CopiedBox {
  CopiedBox(const Tensor& result, const Tensor& input)
      : out(result), self(input), sizes(result.sizes()), from_strides(input.strides()) {}

  // Keeps `count` places along `dim` from `first` on, which read `source`, `source + step`, ...
  void narrow(size_t dim, int64_t first, int64_t count, int64_t source, int64_t step) {
    sizes[dim] = count;
    to_offset += first * out.strides()[dim];
    from_offset += source * from_strides[dim];
    from_strides[dim] *= step;
  }

  void copy(const Context& context) const {
    const auto at = [](const Tensor& tensor, int64_t offset) {
      return static_cast<std::byte*>(tensor.data()) + offset * bytes_of(tensor.dtype());
    };
    copy_tiles(context.threads, context.loops,
               {at(out, to_offset), out.dtype(), sizes.span(), out.strides()},
               {at(self, from_offset), self.dtype(), sizes.span(), from_strides.span()});
  }

  const Tensor& out;
  const Tensor& self;
  common::Dims<int64_t> sizes;
  common::Dims<int64_t> from_strides;
  int64_t to_offset = 0;
  int64_t from_offset = 0;
};

// Cuts the box into a middle and two margins, along the dimension of each pair from this one on.
void copy_padded(const Context& context, const rules::EdgePad& plan, const CopiedBox& box,
                 size_t pair) {
  if (2 * pair == plan.padding.size()) return box.copy(context);
  const size_t dim = box.sizes.size() - 1 - pair;
  const int64_t before = plan.padding[2 * pair].value();
  const int64_t size = plan.self->sizes()[dim];
  const int64_t padded = box.sizes[dim];
  const bool reflects = plan.edge == rules::Edge::Reflect;
  const std::array<int64_t, 4> cuts{0, std::clamp<int64_t>(before, 0, padded),
                                    std::clamp<int64_t>(before + size, 0, padded), padded};
  const int64_t margin_step = reflects ? -1 : 0;
  for (size_t i = 0; i < 3; ++i) {
    if (cuts[i] == cuts[i + 1]) continue;
    CopiedBox part = box;
    part.narrow(dim, cuts[i], cuts[i + 1] - cuts[i],
                common::edge_source(cuts[i] - before, size - 1, reflects),
                i == 1 ? 1 : margin_step);
    copy_padded(context, plan, part, pair + 1);
  }
}

Tensor repeat_indices(const Context& context, const Tensor& repeats,
                      std::optional<SymInt> output_size) {
  rules::check_repeats(repeats, output_size);
  const Tensor counts = contiguous_as(context, repeats, DType::Int64);
  int64_t total = 0;
  for (const int64_t count : counts.values<int64_t>()) {
    if (count < 0)
      common::fail(OY_INVALID_ARGUMENT, "'repeats' holds {}, which is negative", count);
    total = common::plus(total, count);
  }
  if (output_size && *output_size != total) {
    common::fail(OY_INVALID_ARGUMENT, "'output_size' is {}, but the repeats add up to {}",
                 *output_size, total);
  }
  Tensor out = repeats.new_empty({total}, repeats.dtype());
  const auto write = [&]<class T>(T* next) {
    int64_t index = 0;
    for (const int64_t count : counts.values<int64_t>()) {
      next = std::fill_n(next, count, static_cast<T>(index++));
    }
  };
  out.dtype() == DType::Int64 ? write(static_cast<int64_t*>(out.data()))
                              : write(static_cast<int32_t*>(out.data()));
  return out;
}

}  // namespace

void compute(const Context& context, const rules::Flip& plan, const Tensor& out) {
  CopiedBox box(out, *plan.self);
  for (size_t dim = 0; dim < out.sizes().size(); ++dim) {
    if (plan.dims[dim]) box.narrow(dim, 0, out.sizes()[dim], out.sizes()[dim] - 1, -1);
  }
  box.copy(context);
}

void compute(const Context& context, const rules::EdgePad& plan, const Tensor& out) {
  copy_padded(context, plan, CopiedBox(out, *plan.self), 0);
}

void compute(const Context& context, const rules::Triangle& plan, const Tensor& out) {
  copy_elements(context, out, *plan.self);
  const int64_t rows = out.size(-2);
  const int64_t columns = out.size(-1);
  const int64_t bytes = bytes_of(out.dtype());
  const int64_t shift = std::clamp(plan.diagonal.value(), -rows, columns) + (plan.is_upper ? 0 : 1);
  const auto clear = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t cut = std::clamp<int64_t>(row % rows + shift, 0, columns);
      std::byte* line = static_cast<std::byte*>(out.data()) + row * columns * bytes;
      std::memset(plan.is_upper ? line : line + cut * bytes, 0,
                  (plan.is_upper ? cut : columns - cut) * bytes);
    }
  };
  context.threads.split(out.numel() / columns, divide_up(kGrain, columns), clear);
}

void register_rearrangements(const Registrar& kernels) {
  rules::plan_rearrangements(kernels);
  kernels.kernel("repeat_interleave.Tensor", repeat_indices);
}

}  // namespace opyard::cpu
