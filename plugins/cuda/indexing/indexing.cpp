// The operators that gather and scatter.
#include "common/indexing/indexing.hpp"

#include "common/indexing/nonzero.hpp"
#include "cuda/indexing/addressing.hpp"
#include "cuda/indexing/scatter.hpp"
#include "cuda/reduction/lines.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;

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
  context.waiter->with_report(queue, [&](const kernels::Report& report) {
    Addressing places(queue, plan.places, *plan.self, report);
    Ints strides(out.strides());
    const int unit_bytes = places.pack(out, strides);
    const Axes whole = places.whole();
    kernels::gather(
        queue,
        {.out = array_of(out),
         .in = array_of(*plan.self),
         .unit_bytes = unit_bytes,
         .lookup = places.lookup(),
         .walk = {whole.sizes, {strides.span(), whole.strides.span(), places.index_strides()}}});
  });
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

void register_advanced_indexing(const Registrar& kernels) {
  kernels.kernel("index.Tensor", index);
  kernels.kernel("index_put", index_put);
}

void register_indexing(const Registrar& kernels) {
  rules::plan_indexing(kernels);
  kernels.kernel("nonzero", nonzero);
}

}  // namespace opyard::cuda
