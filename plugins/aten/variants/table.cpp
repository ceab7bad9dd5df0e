// The variants of the operators that are not pointwise, with the schemas that PyTorch 2.14.1
// prints.
#include <array>

#include "aten/variants/variants.hpp"

namespace opyard::aten {
namespace {

constexpr auto kOperators = std::to_array<VariantNames>({
    {"adaptive_avg_pool1d", "Tensor self, int[1] output_size", nullptr, "adaptive_avg_pool1d.out"},
    {"_adaptive_avg_pool2d", "Tensor self, SymInt[2] output_size", nullptr,
     "_adaptive_avg_pool2d.out"},
    {"adaptive_avg_pool2d", "Tensor self, SymInt[2] output_size", nullptr,
     "adaptive_avg_pool2d.out"},
    {"_adaptive_avg_pool3d", "Tensor self, SymInt[3] output_size", nullptr,
     "_adaptive_avg_pool3d.out"},
    {"adaptive_avg_pool3d", "Tensor self, SymInt[3] output_size", nullptr,
     "adaptive_avg_pool3d.out"},
    {"addmm", "Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1", "addmm_",
     "addmm.out"},
    {"all", "Tensor self", nullptr, "all.all_out"},
    {"all.dim", "Tensor self, int dim, bool keepdim=False", nullptr, "all.out"},
    {"all.dims", "Tensor self, int[]? dim=None, bool keepdim=False", nullptr, "all.dims_out"},
    {"amax", "Tensor self, int[1] dim=[], bool keepdim=False", nullptr, "amax.out"},
    {"amin", "Tensor self, int[1] dim=[], bool keepdim=False", nullptr, "amin.out"},
    {"any", "Tensor self", nullptr, "any.all_out"},
    {"any.dim", "Tensor self, int dim, bool keepdim=False", nullptr, "any.out"},
    {"any.dims", "Tensor self, int[]? dim=None, bool keepdim=False", nullptr, "any.dims_out"},
    {"argmax", "Tensor self, int? dim=None, bool keepdim=False", nullptr, "argmax.out"},
    {"argmin", "Tensor self, int? dim=None, bool keepdim=False", nullptr, "argmin.out"},
    {"argsort.stable", "Tensor self, *, bool stable, int dim=-1, bool descending=False", nullptr,
     "argsort.stable_out", kImplicitOut},
    {"avg_pool1d",
     "Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], bool ceil_mode=False, "
     "bool count_include_pad=True",
     nullptr, "avg_pool1d.out"},
    {"avg_pool2d",
     "Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, "
     "bool count_include_pad=True, int? divisor_override=None",
     nullptr, "avg_pool2d.out"},
    {"avg_pool3d",
     "Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, "
     "bool count_include_pad=True, int? divisor_override=None",
     nullptr, "avg_pool3d.out"},
    {"baddbmm", "Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1",
     "baddbmm_", "baddbmm.out"},
    {"bmm", "Tensor self, Tensor mat2", nullptr, "bmm.out"},
    {"cat", "Tensor[] tensors, int dim=0", nullptr, "cat.out", kCastsToOut},
    {"_cdist_forward", "Tensor x1, Tensor x2, float p, int? compute_mode", nullptr,
     "_cdist_forward.out"},
    {"clone", "Tensor self, *, MemoryFormat? memory_format=None", nullptr, "clone.out"},
    {"col2im",
     "Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, "
     "int[2] stride",
     nullptr, "col2im.out"},
    {"concat", "Tensor[] tensors, int dim=0", nullptr, "concat.out", kImplicitOut | kCastsToOut},
    {"concatenate", "Tensor[] tensors, int dim=0", nullptr, "concatenate.out",
     kImplicitOut | kCastsToOut},
    {"constant_pad_nd", "Tensor self, SymInt[] pad, Scalar value=0", nullptr,
     "constant_pad_nd.out"},
    {"convolution",
     "Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] "
     "dilation, bool transposed, SymInt[] output_padding, SymInt groups",
     nullptr, "convolution.out"},
    {"_convolution",
     "Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] "
     "dilation, bool transposed, SymInt[] output_padding, SymInt groups, bool benchmark, bool "
     "deterministic, bool cudnn_enabled, bool allow_tf32",
     nullptr, "_convolution.out"},
    {"copy", "Tensor self, Tensor src, bool non_blocking=False", nullptr, "copy.out"},
    {"cumprod", "Tensor self, int dim, *, ScalarType? dtype=None", "cumprod_", "cumprod.out"},
    {"cumsum", "Tensor self, int dim, *, ScalarType? dtype=None", "cumsum_", "cumsum.out"},
    {"diff", "Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None", nullptr,
     "diff.out", kImplicitOut},
    {"dot", "Tensor self, Tensor tensor", nullptr, "dot.out"},
    {"dropout", "Tensor self, float p, bool train", "dropout_", nullptr,
     kImplicitInPlace | kSeeded},
    {"embedding",
     "Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool "
     "sparse=False",
     nullptr, "embedding.out"},
    {"fill.Scalar", "Tensor self, Scalar value", nullptr, "fill.Scalar_out"},
    {"fill.Tensor", "Tensor self, Tensor value", nullptr, "fill.Tensor_out"},
    {"flip", "Tensor self, int[] dims", nullptr, "flip.out"},
    {"gather", "Tensor self, int dim, Tensor index, *, bool sparse_grad=False", nullptr,
     "gather.out"},
    {"grid_sampler_2d",
     "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners",
     nullptr, "grid_sampler_2d.out"},
    {"grid_sampler_3d",
     "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners",
     nullptr, "grid_sampler_3d.out"},
    {"im2col", "Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride",
     nullptr, "im2col.out"},
    {"index.Tensor", "Tensor self, Tensor?[] indices", nullptr, "index.Tensor_out"},
    {"index_add", "Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1",
     "index_add_", "index_add.out"},
    {"index_copy", "Tensor self, int dim, Tensor index, Tensor source", "index_copy_",
     "index_copy.out"},
    {"index_fill.int_Scalar", "Tensor self, int dim, Tensor index, Scalar value",
     "index_fill_.int_Scalar", "index_fill.int_Scalar_out"},
    {"index_put", "Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False",
     "index_put_", "index_put.out"},
    {"index_select", "Tensor self, int dim, Tensor index", nullptr, "index_select.out"},
    {"linalg_vector_norm",
     "Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None",
     nullptr, "linalg_vector_norm.out"},
    {"linear", "Tensor input, Tensor weight, Tensor? bias=None", nullptr, "linear.out"},
    {"_log_softmax", "Tensor self, int dim, bool half_to_float", nullptr, "_log_softmax.out"},
    {"log_softmax.int", "Tensor self, int dim, ScalarType? dtype=None", nullptr,
     "log_softmax.int_out"},
    {"logsumexp", "Tensor self, int[1] dim, bool keepdim=False", nullptr, "logsumexp.out"},
    {"masked_scatter", "Tensor self, Tensor mask, Tensor source", "masked_scatter_",
     "masked_scatter.out"},
    {"masked_select", "Tensor self, Tensor mask", nullptr, "masked_select.out"},
    {"matmul", "Tensor self, Tensor other", nullptr, "matmul.out", kImplicitOut},
    {"max", "Tensor self", nullptr, "max.unary_out"},
    {"mean", "Tensor self, *, ScalarType? dtype=None", nullptr, "mean.dtype_out"},
    {"mean.dim", "Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None", nullptr,
     "mean.out"},
    {"min", "Tensor self", nullptr, "min.unary_out"},
    {"mm", "Tensor self, Tensor mat2", nullptr, "mm.out"},
    {"mv", "Tensor self, Tensor vec", nullptr, "mv.out"},
    {"nonzero", "Tensor self", nullptr, "nonzero.out"},
    {"norm.Scalar", "Tensor self, Scalar p=2", nullptr, "norm.Scalar_out"},
    {"norm.ScalarOpt_dim", "Tensor self, Scalar? p, int[1] dim, bool keepdim=False", nullptr,
     "norm.out"},
    {"norm.ScalarOpt_dim_dtype",
     "Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype", nullptr,
     "norm.dtype_out"},
    {"norm.ScalarOpt_dtype", "Tensor self, Scalar? p, *, ScalarType dtype", nullptr,
     "norm.ScalarOpt_dtype_out"},
    {"outer", "Tensor self, Tensor vec2", nullptr, "outer.out", kImplicitOut},
    {"_pdist_forward", "Tensor self, float p=2.", nullptr, "_pdist_forward.out"},
    {"pixel_shuffle", "Tensor self, int upscale_factor", nullptr, "pixel_shuffle.out"},
    {"pixel_unshuffle", "Tensor self, int downscale_factor", nullptr, "pixel_unshuffle.out"},
    {"prod", "Tensor self, *, ScalarType? dtype=None", nullptr, "prod.out"},
    {"prod.dim_int", "Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None", nullptr,
     "prod.int_out"},
    {"reflection_pad1d", "Tensor self, SymInt[2] padding", nullptr, "reflection_pad1d.out"},
    {"reflection_pad2d", "Tensor self, SymInt[4] padding", nullptr, "reflection_pad2d.out"},
    {"reflection_pad3d", "Tensor self, SymInt[6] padding", nullptr, "reflection_pad3d.out"},
    {"repeat", "Tensor self, SymInt[] repeats", nullptr, "repeat.out"},
    {"repeat_interleave.Tensor", "Tensor repeats, *, SymInt? output_size=None", nullptr,
     "repeat_interleave.Tensor_out"},
    {"replication_pad1d", "Tensor self, SymInt[2] padding", nullptr, "replication_pad1d.out"},
    {"replication_pad2d", "Tensor self, SymInt[4] padding", nullptr, "replication_pad2d.out"},
    {"replication_pad3d", "Tensor self, SymInt[6] padding", nullptr, "replication_pad3d.out"},
    {"roll", "Tensor self, SymInt[1] shifts, int[1] dims=[]", nullptr, "roll.out"},
    {"scatter.src", "Tensor self, int dim, Tensor index, Tensor src", "scatter_.src",
     "scatter.src_out"},
    {"scatter.value", "Tensor self, int dim, Tensor index, Scalar value", "scatter_.value",
     "scatter.value_out"},
    {"scatter_add", "Tensor self, int dim, Tensor index, Tensor src", "scatter_add_",
     "scatter_add.out"},
    {"scatter_reduce.two",
     "Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True",
     "scatter_reduce_.two", "scatter_reduce.two_out"},
    {"select_scatter", "Tensor self, Tensor src, int dim, SymInt index", nullptr,
     "select_scatter.out"},
    {"slice_scatter",
     "Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1",
     nullptr, "slice_scatter.out"},
    {"_softmax", "Tensor self, int dim, bool half_to_float", nullptr, "_softmax.out"},
    {"softmax.int", "Tensor self, int dim, ScalarType? dtype=None", nullptr, "softmax.int_out"},
    {"stack", "Tensor[] tensors, int dim=0", nullptr, "stack.out", kCastsToOut},
    {"std.correction",
     "Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False", nullptr,
     "std.correction_out"},
    {"std.dim", "Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False", nullptr,
     "std.out", kImplicitOut},
    {"sum", "Tensor self, *, ScalarType? dtype=None", nullptr, "sum.out"},
    {"sum.dim_IntList", "Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None",
     nullptr, "sum.IntList_out"},
    {"tril", "Tensor self, SymInt diagonal=0", "tril_", "tril.out"},
    {"triu", "Tensor self, SymInt diagonal=0", "triu_", "triu.out"},
    {"upsample_bicubic2d",
     "Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? "
     "scales_w=None",
     nullptr, "upsample_bicubic2d.out"},
    {"_upsample_bicubic2d_aa",
     "Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? "
     "scales_w=None",
     nullptr, "_upsample_bicubic2d_aa.out"},
    {"upsample_bilinear2d",
     "Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? "
     "scales_w=None",
     nullptr, "upsample_bilinear2d.out"},
    {"upsample_bilinear2d.vec",
     "Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors", nullptr,
     "upsample_bilinear2d.vec_out"},
    {"_upsample_bilinear2d_aa",
     "Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? "
     "scales_w=None",
     nullptr, "_upsample_bilinear2d_aa.out"},
    {"upsample_linear1d",
     "Tensor self, SymInt[1] output_size, bool align_corners, float? scales=None", nullptr,
     "upsample_linear1d.out"},
    {"upsample_nearest1d", "Tensor self, SymInt[1] output_size, float? scales=None", nullptr,
     "upsample_nearest1d.out"},
    {"upsample_nearest2d",
     "Tensor self, SymInt[2] output_size, float? scales_h=None, float? scales_w=None", nullptr,
     "upsample_nearest2d.out"},
    {"upsample_nearest2d.vec", "Tensor input, SymInt[]? output_size, float[]? scale_factors",
     nullptr, "upsample_nearest2d.vec_out"},
    {"upsample_nearest3d",
     "Tensor self, SymInt[3] output_size, float? scales_d=None, float? scales_h=None, float? "
     "scales_w=None",
     nullptr, "upsample_nearest3d.out"},
    {"_upsample_nearest_exact1d", "Tensor self, SymInt[1] output_size, float? scales=None", nullptr,
     "_upsample_nearest_exact1d.out"},
    {"_upsample_nearest_exact2d",
     "Tensor self, SymInt[2] output_size, float? scales_h=None, float? scales_w=None", nullptr,
     "_upsample_nearest_exact2d.out"},
    {"_upsample_nearest_exact3d",
     "Tensor self, SymInt[3] output_size, float? scales_d=None, float? scales_h=None, float? "
     "scales_w=None",
     nullptr, "_upsample_nearest_exact3d.out"},
    {"upsample_trilinear3d",
     "Tensor self, SymInt[3] output_size, bool align_corners, float? scales_d=None, float? "
     "scales_h=None, float? scales_w=None",
     nullptr, "upsample_trilinear3d.out"},
    {"var.correction",
     "Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False", nullptr,
     "var.correction_out"},
    {"var.dim", "Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False", nullptr,
     "var.out", kImplicitOut},
});

}  // namespace

void register_variants(const Variants& variants) {
  for (const VariantNames& names : kOperators) variants.add(names);
  register_factory_variants(variants);
  variants.add_out("adaptive_max_pool2d",
                   "aten::adaptive_max_pool2d.out(Tensor self, int[2] output_size, *, Tensor(a!) "
                   "out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))");
  variants.add_out("adaptive_max_pool3d",
                   "aten::adaptive_max_pool3d.out(Tensor self, int[3] output_size, *, Tensor(a!) "
                   "out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))");
  variants.add_out("aminmax",
                   "aten::aminmax.out(Tensor self, *, int? dim=None, bool keepdim=False, "
                   "Tensor(a!) min, Tensor(b!) max) -> (Tensor(a!) min, Tensor(b!) max)");
  for (const std::string name : {"cummax", "cummin"}) {
    variants.add_out(name.c_str(),
                     "aten::" + name +
                         ".out(Tensor self, int dim, *, Tensor(a!) values, Tensor(b!) indices) -> "
                         "(Tensor(a!) values, Tensor(b!) indices)");
  }
  variants.add_out(
      "_embedding_bag",
      "aten::_embedding_bag.out(Tensor weight, Tensor indices, Tensor offsets, bool "
      "scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
      "bool include_last_offset=False, int padding_idx=-1, *, Tensor(a!) out0, Tensor(b!) out1, "
      "Tensor(c!) out2, Tensor(d!) out3) -> (Tensor(a!), Tensor(b!), Tensor(c!), Tensor(d!))");
  variants.add_out("max.dim",
                   "aten::max.dim_max(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) max, "
                   "Tensor(b!) max_values) -> (Tensor(a!) values, Tensor(b!) indices)");
  variants.add_out("max_pool2d_with_indices",
                   "aten::max_pool2d_with_indices.out(Tensor self, int[2] kernel_size, int[2] "
                   "stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False, *, "
                   "Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))");
  variants.add_out("max_pool3d_with_indices",
                   "aten::max_pool3d_with_indices.out(Tensor self, int[3] kernel_size, int[3] "
                   "stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False, *, "
                   "Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))");
  variants.add_out("min.dim",
                   "aten::min.dim_min(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) min, "
                   "Tensor(b!) min_indices) -> (Tensor(a!) values, Tensor(b!) indices)");
  variants.add_out(
      "native_batch_norm",
      "aten::native_batch_norm.out(Tensor input, Tensor? weight, Tensor? bias, Tensor? "
      "running_mean, Tensor? running_var, bool training, float momentum, float eps, *, Tensor(a!) "
      "out, Tensor(b!) save_mean, Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))");
  variants.add_out(
      "_native_batch_norm_legit.no_stats",
      "aten::_native_batch_norm_legit.no_stats_out(Tensor input, Tensor? weight, Tensor? bias, "
      "bool training, float momentum, float eps, *, Tensor(a!) out, Tensor(b!) save_mean, "
      "Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))");
  variants.add_out(
      "_native_batch_norm_legit_no_training",
      "aten::_native_batch_norm_legit_no_training.out(Tensor input, Tensor? weight, Tensor? bias, "
      "Tensor running_mean, Tensor running_var, float momentum, float eps, *, Tensor(a!) out0, "
      "Tensor(b!) out1, Tensor(c!) out2) -> (Tensor(a!), Tensor(b!), Tensor(c!))");
  variants.add_out("native_dropout",
                   "aten::native_dropout.out(Tensor input, float p, bool? train, *, Tensor(a!) "
                   "out0, Tensor(b!) out1) -> (Tensor(a!), Tensor(b!))",
                   kSeeded);
  variants.add_out("native_group_norm",
                   "aten::native_group_norm.out(Tensor input, Tensor? weight, Tensor? bias, SymInt "
                   "N, SymInt C, SymInt HxW, int group, float eps, *, Tensor(a!) out0, Tensor(b!) "
                   "out1, Tensor(c!) out2) -> (Tensor(a!), Tensor(b!), Tensor(c!))");
  variants.add_out("native_layer_norm",
                   "aten::native_layer_norm.out(Tensor input, SymInt[] normalized_shape, Tensor? "
                   "weight, Tensor? bias, float eps, *, Tensor(a!) out0, Tensor(b!) out1, "
                   "Tensor(c!) out2) -> (Tensor(a!), Tensor(b!), Tensor(c!))");
  variants.add_out(
      "sort",
      "aten::sort.values(Tensor self, int dim=-1, bool descending=False, *, Tensor(a!) values, "
      "Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)");
  variants.add_out(
      "sort.stable",
      "aten::sort.values_stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False, "
      "Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)");
  variants.add_out(
      "std_mean.correction",
      "aten::std_mean.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
      "bool keepdim=False, Tensor(a!) out0, Tensor(b!) out1) -> (Tensor(a!), Tensor(b!))");
  variants.add_out(
      "topk",
      "aten::topk.values(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True, "
      "*, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)");
  variants.add_out(
      "var_mean.correction",
      "aten::var_mean.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
      "bool keepdim=False, Tensor(a!) out0, Tensor(b!) out1) -> (Tensor(a!), Tensor(b!))");
}

}  // namespace opyard::aten
