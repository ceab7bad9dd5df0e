// What every kernel of aten is given: the operators that it calls, and a few steps made of them.
// These kernels serve fake tensors too, so they read shapes through sym_sizes() and the like.
#pragma once

#include <optional>
#include <opyard/plugin.hpp>
#include <tuple>
#include <vector>

#include "common/dims.hpp"
#include "common/dtypes.hpp"
#include "common/formats.hpp"

namespace opyard::common::rules {}

namespace opyard::aten {

namespace rules = common::rules;
using common::fail;
using common::nearest_format;
using common::SymTensor;
using common::wrap_dim;
using std::nullopt;
using std::optional;

using DimList = common::Dims<int64_t>;
using SymDims = common::Dims<SymInt>;
using OptionalTensor = optional<Tensor>;
using MaybeGenerator = const optional<Generator>&;
using Tensors = std::vector<Tensor>;
using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;

// The forms of an operator for 2 and 3 dimensions.
struct ByRank {
  Operator two;
  Operator three;

  const Operator& operator[](size_t rank) const { return rank == 2 ? two : three; }
};

// The calls go through the dispatcher, so they reach whichever kernel wins.
struct Ops {
  explicit Ops(RuntimeRef runtime);

  // `name` is without its namespace, and may be defined later.
  Operator find(const char* name) const;

  // `tensor` itself if it has that dtype.
  Tensor as(const Tensor& tensor, DType dtype) const;
  // In the dtype that its arithmetic is done in.
  Tensor widened(const Tensor& tensor) const;
  Tensor flattened(const Tensor& tensor) const;
  Tensor number(const Scalar& value) const;
  // These two wait for the device, and fail for a tensor without data.
  Scalar number_in(const char* name, const Tensor& tensor) const;
  std::vector<int64_t> integers_in(const char* name, const Tensor& tensor) const;

  RuntimeRef runtime;

  Operator abs = find("abs");
  Operator adaptive_max_pool2d = find("adaptive_max_pool2d");
  Operator add = find("add.Tensor");
  Operator addmm = find("addmm");
  Operator all = find("all.dims");
  Operator amax = find("amax");
  Operator amin = find("amin");
  Operator any = find("any.dims");
  Operator arange = find("arange.start_step");
  Operator as_strided = find("as_strided");
  Operator avg_pool2d = find("avg_pool2d");
  Operator baddbmm = find("baddbmm");
  Operator batch_norm = find("_native_batch_norm_legit");
  Operator batch_norm_no_stats = find("_native_batch_norm_legit.no_stats");
  Operator batch_norm_no_training = find("_native_batch_norm_legit_no_training");
  Operator bernoulli = find("bernoulli_.float");
  Operator bernoulli_each = find("bernoulli_.Tensor");
  Operator bicubic2d = find("upsample_bicubic2d");
  Operator bicubic2d_aa = find("_upsample_bicubic2d_aa");
  Operator bilinear2d = find("upsample_bilinear2d");
  Operator bilinear2d_aa = find("_upsample_bilinear2d_aa");
  Operator bitwise_and = find("bitwise_and.Tensor");
  Operator bitwise_not = find("bitwise_not");
  Operator bitwise_or = find("bitwise_or.Tensor");
  Operator bmm = find("bmm");
  Operator cat = find("cat");
  Operator ceil = find("ceil");
  Operator chunk = find("chunk");
  Operator clamp = find("clamp");
  Operator clamp_max = find("clamp_max");
  Operator clamp_min = find("clamp_min");
  Operator clone = find("clone");
  Operator constant_pad = find("constant_pad_nd");
  Operator contiguous = find("contiguous");
  Operator convolution = find("convolution");
  Operator copy = find("copy_");
  Operator cos = find("cos");
  Operator deviation = find("std.correction");
  Operator deviation_mean = find("std_mean.correction");
  Operator diag_embed = find("diag_embed");
  Operator diagonal = find("diagonal");
  Operator div = find("div.Tensor");
  Operator div_mode = find("div.Tensor_mode");
  Operator div_scalar = find("div.Scalar");
  Operator dropout = find("dropout");
  Operator elu = find("elu");
  Operator embedding = find("embedding");
  Operator embedding_backward = find("embedding_dense_backward");
  Operator embedding_bag = find("_embedding_bag");
  Operator empty = find("empty.memory_format");
  Operator empty_like = find("empty_like");
  Operator empty_strided = find("empty_strided");
  Operator eq = find("eq.Tensor");
  Operator erf = find("erf");
  Operator exp = find("exp");
  Operator expand = find("expand");
  Operator expm1 = find("expm1");
  Operator fill = find("fill_.Scalar");
  Operator flip = find("flip");
  Operator floor = find("floor");
  Operator gather = find("gather");
  Operator ge = find("ge.Tensor");
  Operator gelu_backward = find("gelu_backward");
  Operator group_norm = find("native_group_norm");
  Operator gt = find("gt.Tensor");
  Operator gt_scalar = find("gt.Scalar");
  Operator hardtanh = find("hardtanh");
  Operator index = find("index.Tensor");
  Operator index_add = find("index_add");
  Operator index_copy = find("index_copy");
  Operator index_fill = find("index_fill.int_Scalar");
  Operator index_put = find("index_put");
  Operator index_select = find("index_select");
  Operator isfinite = find("isfinite");
  Operator layer_norm = find("native_layer_norm");
  Operator le = find("le.Tensor");
  Operator leaky_relu = find("leaky_relu");
  Operator linear = find("linear");
  Operator linear1d = find("upsample_linear1d");
  Operator linspace = find("linspace");
  Operator local_scalar = find("_local_scalar_dense");
  Operator log = find("log");
  Operator log1p = find("log1p");
  Operator log2 = find("log2");
  Operator log_sigmoid = find("log_sigmoid");
  Operator log_sigmoid_forward = find("log_sigmoid_forward");
  Operator log_softmax = find("_log_softmax");
  Operator logaddexp = find("logaddexp");
  Operator logical_and = find("logical_and");
  Operator logical_not = find("logical_not");
  Operator logical_or = find("logical_or");
  Operator logical_xor = find("logical_xor");
  Operator lt = find("lt.Tensor");
  Operator lt_scalar = find("lt.Scalar");
  Operator masked_fill = find("masked_fill.Scalar");
  Operator matmul = find("matmul");
  Operator max = find("max.dim");
  Operator max_pool2d = find("max_pool2d");
  Operator maximum = find("maximum");
  Operator mean = find("mean.dim");
  Operator median = find("median.dim");
  Operator meshgrid = find("meshgrid.indexing");
  Operator min = find("min.dim");
  Operator minimum = find("minimum");
  Operator mm = find("mm");
  Operator mul = find("mul.Tensor");
  Operator mul_scalar = find("mul.Scalar");
  Operator narrow = find("narrow");
  Operator native_dropout = find("native_dropout");
  Operator ne = find("ne.Tensor");
  Operator nearest1d = find("upsample_nearest1d");
  Operator nearest2d = find("upsample_nearest2d");
  Operator nearest3d = find("upsample_nearest3d");
  Operator nearest_exact1d = find("_upsample_nearest_exact1d");
  Operator nearest_exact2d = find("_upsample_nearest_exact2d");
  Operator nearest_exact3d = find("_upsample_nearest_exact3d");
  Operator neg = find("neg");
  Operator nonzero = find("nonzero");
  Operator normal = find("normal_");
  Operator ones_like = find("ones_like");
  Operator permute = find("permute");
  Operator pow = find("pow.Tensor_Scalar");
  Operator power = find("pow.Tensor_Tensor");
  Operator prelu = find("_prelu_kernel");
  Operator randint_like = find("randint_like.generator");
  Operator random = find("random_.from");
  Operator randperm = find("randperm.generator");
  Operator reciprocal = find("reciprocal");
  Operator reflection_pad1d = find("reflection_pad1d");
  Operator reflection_pad2d = find("reflection_pad2d");
  Operator reflection_pad3d = find("reflection_pad3d");
  Operator relu = find("relu");
  Operator repeat = find("repeat");
  Operator repeat_indices = find("repeat_interleave.Tensor");
  Operator replication_pad1d = find("replication_pad1d");
  Operator replication_pad2d = find("replication_pad2d");
  Operator replication_pad3d = find("replication_pad3d");
  Operator reshape = find("reshape");
  Operator roll = find("roll");
  Operator round = find("round");
  Operator rsqrt = find("rsqrt");
  Operator rsub_scalar = find("rsub.Scalar");
  Operator safe_softmax = find("_safe_softmax");
  Operator scalar_tensor = find("scalar_tensor");
  Operator scatter = find("scatter.src");
  Operator scatter_add = find("scatter_add");
  Operator scatter_reduce = find("scatter_reduce.two");
  Operator scatter_value = find("scatter.value");
  Operator select = find("select.int");
  Operator select_backward = find("select_backward");
  Operator sigmoid = find("sigmoid");
  Operator sign = find("sign");
  Operator signbit = find("signbit");
  Operator sin = find("sin");
  Operator slice = find("slice.Tensor");
  Operator slice_backward = find("slice_backward");
  Operator softmax = find("_softmax");
  Operator softmax_backward = find("_softmax_backward_data");
  Operator sort = find("sort.stable");
  Operator split = find("split.Tensor");
  Operator split_at = find("tensor_split.indices");
  Operator split_in_sections = find("tensor_split.sections");
  Operator split_with_sizes = find("split_with_sizes");
  Operator sqrt = find("sqrt");
  Operator squeeze = find("squeeze.dim");
  Operator stack = find("stack");
  Operator sub = find("sub.Tensor");
  Operator sum = find("sum.dim_IntList");
  Operator t = find("t");
  Operator tanh = find("tanh");
  Operator tensordot = find("tensordot");
  Operator threshold = find("threshold");
  Operator threshold_backward = find("threshold_backward");
  Operator to = find("to.dtype_layout");
  Operator to_copy = find("_to_copy");
  Operator to_dtype = find("to.dtype");
  Operator transpose = find("transpose.int");
  Operator tril = find("tril");
  Operator trilinear3d = find("upsample_trilinear3d");
  Operator triu = find("triu");
  Operator trunc = find("trunc");
  Operator uniform = find("uniform_");
  Operator unsafe_view = find("_unsafe_view");
  Operator unsqueeze = find("unsqueeze");
  Operator var = find("var.correction");
  Operator var_mean = find("var_mean.correction");
  Operator vector_norm = find("linalg_vector_norm");
  Operator view = find("view");
  Operator where = find("where.self");
  Operator where_else_number = find("where.ScalarOther");
  Operator where_number_else = find("where.ScalarSelf");
  Operator xlogy = find("xlogy.Tensor");
  Operator zeros = find("zeros");
  Operator zeros_like = find("zeros_like");

  ByRank adaptive_avg_pool{find("_adaptive_avg_pool2d"), find("_adaptive_avg_pool3d")};
  ByRank grid_sampler{find("grid_sampler_2d"), find("grid_sampler_3d")};
  ByRank max_pool_with_indices{find("max_pool2d_with_indices"), find("max_pool3d_with_indices")};
};

// A composite asks this in order to leave work out, and the host must then not take the calls that
// it makes on a fake tensor for all of them.
inline bool has_data(const Tensor& tensor) {
  if (tensor.is_fake() && !tensor.requires_grad()) detail::note_access(tensor.host(), tensor.get());
  return tensor.device() != Device::meta() && !tensor.is_fake();
}

// As Ops::number_in(), but gives 0 without data. For a number that does not decide a shape.
Scalar number_for(const Ops& ops, const char* name, const Tensor& tensor);

// `tensor` if it has just the strides of that format, also where a size is 1; else a copy that has.
Tensor in_format(const Ops& ops, const Tensor& tensor, MemoryFormat format);

// A contiguous copy of `view`, with other sizes.
Tensor copied_as(const Ops& ops, const Tensor& view, SymIntList sizes);

inline DType real_dtype(DType dtype) { return is_floating(dtype) ? dtype : common::kDefaultFloat; }

// Gives `formula` the operands in the dtype of the arithmetic. Integers count as float32.
template <class Formula, class... Operands>
Tensor evaluate(const Ops& ops, const Formula& formula, const Operands&... operands) {
  const DType dtype = real_dtype(common::result_type(operands...));
  return ops.as(formula(ops.as(operands, common::arithmetic_dtype(dtype))...), dtype);
}

}  // namespace opyard::aten
