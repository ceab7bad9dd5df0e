// The operators that write what indices name: in place if they may, and by the cheapest kernel.
#include "cuda/indexing/scatter.hpp"

#include "common/destination.hpp"
#include "common/overlap.hpp"
#include "common/reduction/reducers.hpp"
#include "common/strides.hpp"
#include "cuda/indexing/addressing.hpp"
#include "cuda/kernels/scatter.hpp"
#include "cuda/reduction/lines.hpp"

namespace opyard::cuda {
namespace {

namespace element = common::element;
namespace rules = common::rules;
using rules::Combine;

size_t reducer_for(Combine combine) {
  using element::Reducers;
  if (combine == Combine::Multiply) return Reducers::index_of<element::Product>();
  if (combine == Combine::Max) return Reducers::index_of<element::Largest>();
  if (combine == Combine::Min) return Reducers::index_of<element::Smallest>();
  return Reducers::index_of<element::Sum>();
}

// Writes a plan's source into `out`, which holds the elements of `self` already.
class Writer {
 public:
  Writer(const Queue& queue, const rules::Scatter& plan, const Tensor& out,
         const kernels::Report& report)
      : queue_(queue),
        plan_(plan),
        out_(out),
        source_(operand_beside(queue, plan.source, out.dtype(), out)),
        strides_(plain(plan.source_strides, plan.places.sizes.size())),
        places_(queue, plan.places, out, report) {}

  void write() {
    if (plan_.combine == Combine::Replace) return replace();
    const bool has_atomics = out_.dtype() == DType::Int32 || out_.dtype() == DType::Int64;
    if (plan_.combine == Combine::Add && plan_.includes_self && has_atomics) return tally();
    combine();
  }

 private:
  kernels::Walk<2> slice() const {
    return {places_.slice().sizes, {places_.slice().strides.span(), strides_.span()}};
  }

  template <class Launch>
  void with_sorted_keys(const Launch& launch) {
    const Tensor& offsets = places_.resolve(queue_);
    const Sorted sorted(queue_, offsets, {1, offsets.numel(), 1}, false);
    launch(kernels::Scatter{.out = array_of(out_),
                            .source = array_of(source_),
                            .offsets = static_cast<const int64_t*>(offsets.data()),
                            .sorted = sorted.entries,
                            .keys = {offsets.sizes(), {offsets.strides(), strides_.span()}},
                            .slice = slice()});
  }

  void replace() {
    const int unit_bytes = places_.pack(source_, strides_);
    const Axes& keys = places_.keys();
    const Ints order = common::contiguous_strides(keys.sizes.span());
    const kernels::Walk<4> walk(
        keys.sizes, {order.span(), keys.strides.span(), strides_.span(), places_.index_strides()});
    if (kernels::try_scatter(queue_, {array_of(out_), array_of(source_), unit_bytes,
                                      places_.lookup(), walk, slice()})) {
      return;
    }
    with_sorted_keys([&](const auto& job) { kernels::scatter(queue_, job, unit_bytes); });
  }

  void tally() const {
    const Axes whole = places_.whole();
    const kernels::Walk<1> layout(out_.sizes(), {out_.strides()});
    kernels::tally(
        queue_,
        {.out = array_of(out_),
         .span = layout.at(layout.count - 1).of[0] + 1,
         .source = array_of(source_),
         .alpha = common::convert_scalar<int64_t>(plan_.alpha),
         .lookup = places_.lookup(),
         .walk = {whole.sizes, {strides_.span(), whole.strides.span(), places_.index_strides()}}});
  }

  void combine() {
    with_sorted_keys([&](const kernels::Scatter& job) {
      const Tensor totals =
          out_.new_empty({kernels::Combination::tiles_for(job.keys.count), job.slice.count},
                         kernels::accumulator_dtype(out_.dtype()));
      kernels::scatter(
          queue_, job,
          kernels::Combination{reducer_for(plan_.combine), plan_.includes_self,
                               plan_.combine == Combine::Mean, plan_.alpha, totals.data()});
    });
  }

  const Queue& queue_;
  const rules::Scatter& plan_;
  const Tensor& out_;
  Tensor source_;
  Ints strides_;  // of the source, along the walk
  Addressing places_;
};

// True if each stride reaches past all that the smaller ones cover, as in any slice of a tensor.
bool has_distinct_elements(const Tensor& tensor) {
  const IntList sizes = tensor.sizes();
  const IntList strides = tensor.strides();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    int64_t covered = 0;
    for (size_t other = 0; other < sizes.size(); ++other) {
      if (other == dim || strides[other] > strides[dim]) continue;
      covered += (sizes[other] - 1) * strides[other];
    }
    if (sizes[dim] > 1 && strides[dim] <= covered) return false;
  }
  return true;
}

// Only `self` may be both read and written: the kernels read the others in no fixed order.
Tensor destination_for(const Call& call, const rules::Scatter& plan) {
  const Tensor& self = *plan.self;
  Tensor out = common::pointwise_destination(call, self.dtype(), self.sizes(), self.device());
  const auto meets_out = [&](const Tensor& input) {
    return input.numel() > 0 && common::spans_meet(out, input);
  };
  const auto is_overwritten = [&](const rules::Lookup& lookup) { return meets_out(lookup.index); };
  if (out.defined() && has_distinct_elements(out) && !meets_out(plan.source) &&
      std::ranges::none_of(plan.places.lookups, is_overwritten)) {
    return out;
  }
  return common::allocate(call.host(), plan.output(), self.device(), call.runtime().get());
}

}  // namespace

Tensor evaluate(const Context& context, const Call& call, const rules::Scatter& plan) {
  Tensor out = destination_for(call, plan);
  if (out.numel() == 0) return out;
  const Queue queue(call, out.device().index);
  if (!common::are_same_elements(out, *plan.self)) copy_elements(queue, out, *plan.self);
  if (common::has_no_elements(plan.places.sizes.span())) return out;
  context.waiter->with_report(
      queue, [&](const kernels::Report& report) { Writer(queue, plan, out, report).write(); });
  return out;
}

}  // namespace opyard::cuda
