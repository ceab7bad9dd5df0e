// Operators that work along dimensions.
#include <algorithm>
#include <bitset>

#include "opencl.hpp"

namespace opyard::opencl {
namespace {

using DimSet = std::bitset<OY_MAX_DIMS>;

// What one work-item adds up. Longer sums become a tree, which bounds the rounding error.
constexpr int64_t kTermsPerItem = 64;

// For a dimension that prepare_results() has checked. A 0-dimensional tensor takes 0 and -1.
int64_t wrap(int64_t dim, const Tensor& tensor) {
  return dim < 0 ? dim + std::max<int64_t>(tensor.dim(), 1) : dim;
}

// `out` is contiguous.
bool sum_into(const Queue& queue, const Tensor& out, const Tensor& self, const Source& source,
              const DimSet& dims) {
  std::vector<Axis> kept_axes;
  std::vector<Axis> reduced_axes;
  int64_t out_stride = 1;
  for (int64_t dim = self.dim(); dim-- > 0;) {
    if (dims[dim]) {
      reduced_axes.push_back({self.size(dim), {self.stride(dim)}});
    } else {
      kept_axes.push_back({self.size(dim), {out_stride, self.stride(dim)}});
      out_stride *= self.size(dim);
    }
  }
  const auto kept = plan_walk(std::move(kept_axes), {0, self.storage_offset()});
  const auto reduced = plan_walk(std::move(reduced_axes), {});
  if (!kept || !reduced) return false;

  const int64_t parts = reduced->count == 0 ? 1 : (reduced->count - 1) / kTermsPerItem + 1;
  const Tensor sums = parts == 1 ? out : out.new_empty({kept->count, parts}, out.dtype());
  queue.launch(queue.device().kernel("sum_parts", out.dtype()), kept->count * parts,
               {*kept, *reduced, parts, buffer_of(sums), buffer_of(self), source});
  return parts == 1 || sum_into(queue, out, sums, Input(sums).source(), DimSet().set(1));
}

OrDecline<Tensor> sum(const Call& call, const Tensor& self, std::optional<IntList> dims,
                      bool /*keepdim*/, std::optional<DType> /*dtype*/) {
  const std::optional<Tensor> out = call.prepare_results();
  if (!out || !out->is_contiguous()) return decline;
  const Queue& queue = queue_of(call);
  const auto input = Input::as(out->dtype(), self, queue.device());
  if (!input) return decline;
  if (out->numel() == 0) return *out;

  DimSet reduced;
  for (const int64_t dim : dims.value_or(IntList())) reduced.set(wrap(dim, self));
  if (reduced.none()) reduced.set();
  if (!sum_into(queue, *out, self, input->source(), reduced)) return decline;
  return *out;
}

OrDecline<Tensor> softmax(const Call& call, const Tensor& self, int64_t dim,
                          bool /*half_to_float*/) {
  const Queue& queue = queue_of(call);
  if (!queue.device().computes_in(self.dtype())) return decline;
  const std::optional<Tensor> out = call.prepare_results();
  if (!out) return decline;
  if (out->numel() == 0) return *out;

  Axis row{1, {}};
  std::vector<Axis> others;
  for (int64_t each = 0; each < self.dim(); ++each) {
    Axis& axis = each == wrap(dim, self) ? row : others.emplace_back();
    axis = {self.size(each), {out->stride(each), self.stride(each)}};
  }
  const auto rows = plan_walk(std::move(others), {out->storage_offset(), self.storage_offset()});
  if (!rows) return decline;
  Kernel& kernel = queue.device().kernel("softmax_rows", self.dtype());
  queue.launch(kernel, rows->count * static_cast<int64_t>(kernel.group_size),
               {*rows, row.size, buffer_of(*out), row.strides[0], buffer_of(self), row.strides[1]});
  return *out;
}

}  // namespace

void register_reductions(const Library& library) {
  library.impl<sum>("sum.dim_IntList", {}, in_computed_dtypes());
  library.impl<softmax>("_softmax", {}, {.dtypes = {DType::Float32, DType::Float64}});
}

}  // namespace opyard::opencl
