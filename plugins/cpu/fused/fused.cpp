#include "cpu/fused/fused.hpp"

#include "common/patterns/attention.hpp"
#include "cpu/kept.hpp"

namespace opyard::cpu {
namespace fused {

bool has_panels_for(const Context& context, const Tensor& weight, const Tensor& bias) {
  const int64_t width = context.loops.packed.panel_width;
  return weight.is_contiguous() && bias.dim() > 0 && weight.sym_size(-1) == width &&
         weight.sym_size(0) == (bias.sym_size(-1) + (width - 1)) / width;
}

void check_packed(bool fits, const Tensor& weight, const Tensor& bias, const char* packer) {
  if (!fits || !bias.is_contiguous() || weight.sym_numel() == 0) {
    common::fail(OY_INVALID_ARGUMENT,
                 "'weight' and 'bias' have shapes {} and {}, but must be the results of {}, with "
                 "this instruction set",
                 weight.sym_sizes(), bias.sym_sizes(), packer);
  }
}

}  // namespace fused

void register_fused(const Library& root, const std::shared_ptr<const Context>& context) {
  const Library library = root.open(LibraryKind::Fragment, "cpu");
  const fused::Definer definer(library, context);
  if constexpr (keeps("scaled_dot_product_attention")) {
    common::patterns::define_bmm_attention(library, "cpu", key::CPU, {.dtypes = {DType::Float32}});
  }
  if constexpr (keeps("rsqrt")) fused::define_rms_norm(definer);
  if constexpr (keeps_any({"addmm", "mm"})) {
    fused::define_linear(definer);
    fused::bind_linear(library);
  }
  if constexpr (keeps("convolution")) {
    fused::define_convolution(definer);
    fused::bind_convolution(library);
  }
  if constexpr (keeps("max_pool2d")) fused::bind_pooling(library);
}

}  // namespace opyard::cpu
