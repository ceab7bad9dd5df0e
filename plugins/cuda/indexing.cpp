// The operators that gather and scatter, and those that move elements by their place.
#include "common/rules/indexing.hpp"

#include "common/reducers.hpp"
#include "common/rules/nonzero.hpp"
#include "common/rules/rearrangements.hpp"
#include "common/strides.hpp"
#include "cuda/kernels/indexing.hpp"
#include "cuda/lines.hpp"

namespace opyard::cuda {
namespace {

namespace element = common::element;
namespace rules = common::rules;
using rules::Places;
using Ints = common::Dims<int64_t>;

// The first `count`.
Ints plain(SymIntList values, size_t count) {
  Ints ints;
  for (const SymInt value : values.first(count)) ints.push_back(value.value());
  return ints;
}

// The places of a walk in one tensor, as an offset for each *key* and a *slice* from there on. The
// slice has the dimensions along which no index changes.
struct Offsets {
  Offsets(const Context& context, const Queue& queue, const Places& places, const Tensor& indexed) {
    Ints key_strides;
    for (size_t dim = 0; dim < places.sizes.size(); ++dim) {
      const int follows = places.follows[dim];
      const auto changes = [&](const rules::Lookup& lookup) { return lookup.strides[dim] != 0; };
      const bool is_key = follows == Places::kNone || std::ranges::any_of(places.lookups, changes);
      const int64_t size = places.sizes[dim].value();
      const int64_t stride = follows == Places::kNone ? 0 : indexed.stride(follows);
      key_sizes.push_back(is_key ? size : 1);
      key_strides.push_back(is_key ? stride : 0);
      slice_sizes.push_back(is_key ? 1 : size);
      slice_strides.push_back(is_key ? 0 : stride);
    }
    tensor = indexed.new_empty(key_sizes.span(), DType::Int64);
    context.waiter->with_record(queue, [&](kernels::BadIndex* record) {
      for (const rules::Lookup& lookup : places.lookups) {
        const auto dim = static_cast<int64_t>(lookup.dim);
        const Ints strides = plain(lookup.strides, key_sizes.size());
        kernels::resolve(
            queue, {.offsets = data(),
                    .indices = array_of(lookup.index),
                    .dim = dim,
                    .size = indexed.dim() == 0 ? 1 : indexed.size(dim),
                    .stride = indexed.dim() == 0 ? 0 : indexed.stride(dim),
                    .wraps = places.wraps,
                    .is_first = &lookup == places.lookups.data(),
                    .report = record,
                    .walk = {key_sizes, {tensor.strides(), strides.span(), key_strides.span()}}});
      }
    });
  }

  int64_t* data() const { return static_cast<int64_t*>(tensor.data()); }

  Ints key_sizes;
  Ints slice_sizes;
  Ints slice_strides;
  Tensor tensor;
};

// A source on the CPU, or of another dtype, has one element.
Tensor source_for(const Queue& queue, const Tensor& source, const Tensor& out) {
  if (!is_on_cpu(source)) {
    return source.dtype() == out.dtype() ? source : contiguous_copy(queue, source, out.dtype());
  }
  Tensor number = out.new_empty({}, out.dtype());
  fill_elements(queue, number, number_at(source.data(), source.dtype()));
  return number;
}

size_t reducer_for(rules::Combine combine) {
  using element::Reducers;
  if (combine == rules::Combine::Multiply) return Reducers::index_of<element::Product>();
  if (combine == rules::Combine::Max) return Reducers::index_of<element::Largest>();
  if (combine == rules::Combine::Min) return Reducers::index_of<element::Smallest>();
  return Reducers::index_of<element::Sum>();
}

// Waits for the stream, since the data decide the shape.
Tensor nonzero(const Context& context, const Call& call, const Tensor& self) {
  const Queue queue(call, self.device().index);
  kernels::Nonzero job{.elements = self.numel(), .rank = static_cast<int>(self.dim())};
  std::ranges::copy(self.sizes(), std::begin(job.sizes));
  const Tensor counts = self.new_empty({job.elements}, DType::Int64);
  job.counts = static_cast<const int64_t*>(counts.data());
  if (job.elements != 0) {
    scan(queue, counts, contiguous_as(queue, self, DType::Bool), lines_of(counts, 0), false);
    context.waiter->read(queue, &job.rows, job.counts + job.elements - 1, sizeof job.rows);
  }
  Tensor out = common::allocate(call.host(), rules::nonzero(self, job.rows), self.device(),
                                call.runtime().get());
  job.out = static_cast<int64_t*>(out.data());
  if (out.numel() != 0) kernels::nonzero(queue, job);
  return out;
}

}  // namespace

void compute(const Context& context, const Queue& queue, const rules::Gather& plan,
             const Tensor& out) {
  const Offsets offsets(context, queue, plan.places, *plan.self);
  const Ints strides =
      common::broadcast_strides(offsets.tensor.sizes(), offsets.tensor.strides(), out.sizes());
  kernels::gather(queue,
                  {array_of(out),
                   array_of(*plan.self),
                   offsets.data(),
                   {out.sizes(), {out.strides(), offsets.slice_strides.span(), strides.span()}}});
}

void compute(const Context& context, const Queue& queue, const rules::Scatter& plan,
             const Tensor& out) {
  copy_elements(queue, out, *plan.self);
  if (common::has_no_elements(plan.places.sizes.span())) return;
  const Offsets offsets(context, queue, plan.places, out);
  const Sorted sorted(queue, offsets.tensor, {1, offsets.tensor.numel(), 1}, false);
  const Tensor source = source_for(queue, plan.source, out);
  const Ints strides = plain(plan.source_strides, plan.places.sizes.size());
  const kernels::Scatter job{
      .out = array_of(out),
      .source = array_of(source),
      .offsets = offsets.data(),
      .sorted = sorted.entries,
      .keys = {offsets.key_sizes, {offsets.tensor.strides(), strides.span()}},
      .slice = {offsets.slice_sizes, {offsets.slice_strides.span(), strides.span()}}};
  if (plan.combine == rules::Combine::Replace) return kernels::scatter(queue, job);
  kernels::scatter(queue, job,
                   {reducer_for(plan.combine), plan.includes_self,
                    plan.combine == rules::Combine::Mean, plan.alpha});
}

// A copy that starts at the far end, and has negative strides.
void compute(const Context& /*context*/, const Queue& queue, const rules::Flip& plan,
             const Tensor& out) {
  Ints strides(plan.self->strides());
  auto* first = static_cast<std::byte*>(plan.self->data());
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (!plan.dims[dim]) continue;
    first += (out.sizes()[dim] - 1) * strides[dim] * element_size(out.dtype());
    strides[dim] = -strides[dim];
  }
  kernels::cast(queue, array_of(out), {.array = {first, out.dtype()}},
                {out.sizes(), {out.strides(), strides.span()}});
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Triangle& plan,
             const Tensor& out) {
  const Tensor self = contiguous_as(queue, *plan.self, out.dtype());
  kernels::keep_triangle(queue, {array_of(out), array_of(self), out.numel(), out.size(-2),
                                 out.size(-1), plan.diagonal.value(), plan.is_upper});
}

namespace {

rules::Nonzero nonzero_in(const Context& context, const Call& call) {
  return [&](const Tensor& mask) { return nonzero(context, call, mask); };
}

Tensor index(const Context& context, const Call& call, const Tensor& self,
             const rules::Indices& indices) {
  return evaluate(context, call, rules::index(self, indices, nonzero_in(context, call)));
}

Tensor index_put(const Context& context, const Call& call, const Tensor& self,
                 const rules::Indices& indices, const Tensor& values, bool accumulate) {
  return evaluate(context, call,
                  rules::index_put(self, indices, values, accumulate, nonzero_in(context, call)));
}

}  // namespace

void register_indexing(const Registrar& kernels) {
  kernels.planned("embedding", rules::embedding);
  kernels.planned("index_select", rules::index_select);
  kernels.planned("gather", rules::gather);
  kernels.planned("index_add", rules::index_add);
  kernels.planned("index_copy", rules::index_copy);
  kernels.planned("scatter.src", rules::scatter);
  kernels.planned("scatter.value", rules::scatter_value);
  kernels.planned("scatter_add", rules::scatter_add);
  kernels.planned("scatter_reduce.two", rules::scatter_reduce);
  kernels.kernel("index.Tensor", index);
  kernels.kernel("index_put", index_put);
  kernels.kernel("nonzero", nonzero);
  kernels.planned("flip", rules::flip);
  kernels.planned("tril", rules::tril);
  kernels.planned("triu", rules::triu);
}

}  // namespace opyard::cuda
