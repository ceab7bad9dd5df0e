#include "common/rules/rearrangements.hpp"

#include <cstring>

#include "common/windows.hpp"
#include "cpu/indexed.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;

// Lets element i along `dim` come from element `from(i)`.
template <class From>
void remap(rules::Gather& plan, size_t dim, const From& from) {
  const Tensor table = plan.self->new_empty({plan.places.sizes[dim]}, DType::Int64);
  int64_t i = 0;
  for (int64_t& place : table.mutable_values<int64_t>()) place = from(i++);
  rules::look_up_along(plan.places, dim, table);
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
  const Tensor out = repeats.new_empty({total}, DType::Int64);
  auto next = out.mutable_values<int64_t>().begin();
  int64_t index = 0;
  for (const int64_t count : counts.values<int64_t>()) next = std::fill_n(next, count, index++);
  return contiguous_as(context, out, repeats.dtype());
}

}  // namespace

void compute(const Context& context, const rules::Flip& plan, const Tensor& out) {
  rules::Gather gather{plan.self, rules::walk_over(out.sym_sizes())};
  for (size_t dim = 0; dim < out.sizes().size(); ++dim) {
    if (plan.dims[dim])
      remap(gather, dim, [last = out.sizes()[dim] - 1](int64_t i) { return last - i; });
  }
  if (gather.places.lookups.empty()) return copy_elements(context, out, *plan.self);
  compute(context, gather, out);
}

void compute(const Context& context, const rules::EdgePad& plan, const Tensor& out) {
  rules::Gather gather{plan.self, rules::walk_over(out.sym_sizes())};
  for (size_t i = 0; i < plan.padding.size(); i += 2) {
    const size_t dim = out.sizes().size() - 1 - i / 2;
    const int64_t last = plan.self->sizes()[dim] - 1;
    remap(gather, dim, [&](int64_t to) {
      return common::edge_source((to - plan.padding[i]).value(), last,
                                 plan.edge == rules::Edge::Reflect);
    });
  }
  compute(context, gather, out);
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
