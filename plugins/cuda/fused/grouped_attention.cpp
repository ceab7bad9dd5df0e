#include "cuda/fused/grouped_attention.hpp"

#include <opyard/pattern.hpp>
#include <utility>

#include "common/dims.hpp"

namespace opyard::cuda {
namespace {

using Text = std::string;

// `x[:, :, None, :, :]` leaves a slice of the whole for each dimension whose size is dynamic.
Text pattern_for(bool slices_batch, bool slices_length) {
  const auto whole = [](const Text& tensor, bool is_sliced, const char* dim) {
    if (!is_sliced) return tensor;
    return "aten::slice.Tensor(" + tensor + ", " + dim + ", 0, " + std::to_string(INT64_MAX) + ')';
  };
  const auto repeated = [&](const Text& tensor) {
    const Text apart = "aten::unsqueeze(" + whole(tensor, slices_batch, "0") + ", 2)";
    return "aten::reshape(aten::expand(" + whole(apart, slices_length, "3") +
           ", repeated), joined)";
  };
  return "aten::scaled_dot_product_attention(query, " + repeated("key") + ", " + repeated("value") +
         ", mask, 0.0, is_causal, scale=scale)";
}

// Whether the two shapes do nothing but repeat each head of `tensor`, to make `heads` in all.
bool repeats_heads(const Tensor& tensor, int64_t heads, IntList repeated, IntList joined) {
  if (tensor.dim() != 4 || tensor.numel() == 0 || heads % tensor.size(1) != 0) return false;
  const IntList sizes = tensor.sizes();
  return std::ranges::equal(repeated,
                            std::array{sizes[0], sizes[1], heads / sizes[1], sizes[2], sizes[3]}) &&
         std::ranges::equal(joined, std::array{sizes[0], heads, sizes[2], sizes[3]});
}

struct GroupedAttention {
  Operator attend;

  OrDecline<Tensor> operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                               const std::optional<Tensor>& mask, IntList repeated, IntList joined,
                               bool is_causal, std::optional<double> scale) const {
    if (query.dim() != 4 || !repeats_heads(key, query.size(1), repeated, joined) ||
        !repeats_heads(value, query.size(1), repeated, joined)) {
      return decline;
    }
    return attend(query, key, value, mask, 0.0, is_causal, scale, true);
  }
};

}  // namespace

void define_grouped_attention(const Library& library) {
  Text op =
      "cuda::grouped_attention(Tensor query, Tensor key, Tensor value, Tensor? mask, "
      "SymInt[] repeated, SymInt[] joined, bool is_causal, float? scale) -> Tensor";
  for (const bool slices_batch : {false, true}) {
    for (const bool slices_length : {false, true}) {
      bind_pattern_to_op(library, std::exchange(op, "cuda::grouped_attention"),
                         pattern_for(slices_batch, slices_length));
    }
  }
  library.impl("cuda::grouped_attention", key::CUDA,
               GroupedAttention{library.runtime().handle("aten::scaled_dot_product_attention")});
}

}  // namespace opyard::cuda
