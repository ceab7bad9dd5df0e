// Linear layers and convolutions with what follows them: a batch norm, a residual, an activation.
// Whatever these decline is left to the nodes that they replace, which also report what is wrong.
#include "common/patterns/layers.hpp"

#include "common/patterns/attention.hpp"
#include "common/strides.hpp"
#include "cuda/fused/grouped_attention.hpp"
#include "cuda/kernels/finish.hpp"
#include "cuda/linalg/matrix.hpp"
#include "cuda/nn/convolution.hpp"

namespace opyard::cuda {
namespace {

namespace patterns = common::patterns;
namespace rules = common::rules;
using common::Activation;
using patterns::is_list_of;
using OptionalTensor = std::optional<Tensor>;
using Text = std::string;

// Each function below is also its operator's Meta kernel, which stops once it has the results.
bool has_data(const Tensor& tensor) {
  return tensor.device().type == OY_DEVICE_CUDA && !tensor.is_fake() && tensor.numel() != 0;
}

bool has_dtype(const OptionalTensor& tensor, DType dtype) {
  return !tensor || tensor->dtype() == dtype;
}

const Tensor* pointer_to(const OptionalTensor& tensor) { return tensor ? &*tensor : nullptr; }

// cuBLAS adds the bias and the residual. Its own activations are not used: it promises nothing for
// NaN, and has only an approximate gelu.
OrDecline<Tensor> linear(const Context& context, const Call& call, const Tensor& input,
                         const Tensor& weight, const OptionalTensor& bias,
                         const OptionalTensor& residual, std::string_view activation_name,
                         std::optional<SymIntList> shape) {
  const Activation activation = common::activation_named(activation_name);
  const DType dtype = input.dtype();
  if (input.dim() == 0 || weight.dim() != 2 || weight.dtype() != dtype || !has_dtype(bias, dtype) ||
      !has_dtype(residual, dtype) || input.sym_size(-1) != weight.sym_size(1) ||
      weight.sym_size(1) == 0 || !is_list_of(bias, weight.sym_size(0))) {
    return decline;
  }
  const auto sizes = patterns::linear_result(input, weight.sym_size(0), residual, shape);
  if (!sizes) return decline;
  Tensor out = input.new_empty(sizes->span(), dtype);
  if (!has_data(out)) return out;

  const Queue queue(call, out.device().index);
  const int64_t rows = out.numel() / weight.size(0);
  const auto as_rows = [&](const Tensor& tensor, int64_t columns) {
    return view_of(contiguous_as(queue, tensor, dtype), {rows, columns});
  };
  multiply(context, queue, as_rows(out, weight.size(0)),
           {.left = input.dim() == 2 ? input : as_rows(input, weight.size(1)),
            .right = transposed(weight),
            .addend = residual ? as_rows(*residual, weight.size(0)) : Tensor(),
            .bias = Parameter(queue, pointer_to(bias)).tensor});
  kernels::finish(queue, {array_of(out), out.numel(), activation});
  return out;
}

// The weight as the convolution wants it laid out, and the terms for each channel. Those have no
// rows if there is neither a bias nor a norm. The norm is not folded into the weight, which would
// round that a second time.
OrDecline<std::tuple<Tensor, Tensor>> pack_convolution(
    const Context& context, const Call& call, const Tensor& weight, const OptionalTensor& bias,
    const OptionalTensor& norm_weight, const OptionalTensor& norm_bias, const OptionalTensor& mean,
    const OptionalTensor& variance, double eps) {
  if (weight.dim() != 4 || weight.sym_numel() == 0 || !has_dtype(bias, weight.dtype()))
    return decline;
  const SymInt channels = weight.sym_size(0);
  bool has_terms = false;
  for (const OptionalTensor& list : {bias, norm_weight, norm_bias, mean, variance}) {
    if (!is_list_of(list, channels)) return decline;
    has_terms |= list.has_value();
  }
  const Tensor terms = weight.new_empty(
      {SymInt(has_terms ? int64_t{kernels::kTerms} : 0), channels}, DType::Float32);
  const SymIntList sizes = weight.sym_sizes();
  const bool moves = context.dnn.prefers_channels_last(weight.dtype()) &&
                     !common::has_format<common::SymTensor>(weight, MemoryFormat::ChannelsLast);
  const Tensor packed =
      moves ? weight.new_empty(sizes, weight.dtype(),
                               common::format_strides(sizes, MemoryFormat::ChannelsLast).span())
            : weight.as_strided(sizes, weight.sym_strides(), weight.sym_storage_offset());
  if (!has_data(weight)) return std::tuple{packed, terms};

  const Queue queue(call, weight.device().index);
  if (moves) copy_elements(queue, packed, weight);
  if (has_terms) {
    const auto list = [&](const OptionalTensor& given) {
      return Parameter(queue, pointer_to(given));
    };
    kernels::prepare_terms(queue,
                           {static_cast<float*>(terms.data()), weight.size(0), list(bias).array(),
                            list(norm_weight).array(), list(norm_bias).array(), list(mean).array(),
                            list(variance).array(), eps});
  }
  return std::tuple{packed, terms};
}

void check_terms(const Tensor& terms, const Tensor& weight) {
  if (terms.dtype() == DType::Float32 && terms.dim() == 2 && terms.is_contiguous() &&
      (terms.sym_size(0) == 0 || terms.sym_size(0) == int64_t{kernels::kTerms}) &&
      terms.sym_size(1) == weight.sym_size(0)) {
    return;
  }
  common::fail(
      OY_INVALID_ARGUMENT,
      "'terms' is {} of shape {}, but must be what cuda::pack_conv2d gives for this weight",
      terms.dtype(), terms.sym_sizes());
}

OrDecline<Tensor> convolution(const Context& context, const Call& call, const Tensor& input,
                              const Tensor& weight, const Tensor& terms, IntList stride,
                              IntList padding, IntList dilation, int64_t groups,
                              const OptionalTensor& residual, std::string_view activation_name) {
  const Activation activation = common::activation_named(activation_name);
  const DType dtype = input.dtype();
  if (input.dim() != 4 || weight.dim() != 4 || !has_dtype(residual, dtype)) return decline;
  check_terms(terms, weight);
  const rules::Convolution plan =
      rules::convolution(input, weight, std::nullopt, stride, padding, dilation, false,
                         std::array{int64_t{0}}, groups);
  const SymIntList sizes = plan.result.sizes.span();
  if (residual && !common::known_same(residual->sym_sizes(), sizes)) return decline;
  const bool channels_last =
      !plan.result.strides.empty() || context.dnn.prefers_channels_last(dtype);
  const auto layout = rules::image_output(dtype, sizes.first(2), sizes.last(2), channels_last);
  Tensor out = input.new_empty(sizes, dtype, layout.strides.span());
  if (!has_data(out)) return out;

  const Queue queue(call, out.device().index);
  compute(context, queue, plan, out);
  const Tensor addend = residual ? densely(queue, *residual, channels_last) : Tensor();
  kernels::finish(queue,
                  {.out = array_of(out),
                   .count = out.numel(),
                   .activation = activation,
                   .residual = residual ? addend.data() : nullptr,
                   .terms = terms.numel() != 0 ? static_cast<const float*>(terms.data()) : nullptr,
                   .channels = out.size(1),
                   .inner = channels_last ? 1 : out.size(2) * out.size(3)});
  return out;
}

}  // namespace

void register_layer_fusions(const Library& library, const std::shared_ptr<const Context>& context) {
  const std::vector<DType> dtypes = {DType::Float16, DType::BFloat16, DType::Float32};
  const Registrar on_gpu(library, context, key::CUDA, {.dtypes = dtypes});
  const Registrar on_meta(library, context, key::Meta,
                          {.dtypes = dtypes, .flags = OY_KERNEL_SYMBOLIC});
  // They stand in programs, and so have no backward.
  const auto define = [&](const Text& name, const char* signature, auto function) {
    library.def(name + signature);
    on_gpu.kernel(name.c_str(), function);
    on_meta.kernel(name.c_str(), function);
  };

  define("cuda::fused_linear",
         "(Tensor input, Tensor weight, Tensor? bias=None, Tensor? residual=None, "
         "str activation=\"none\", SymInt[]? shape=None) -> Tensor",
         linear);
  // silu is left to the fusion with the product that usually follows it.
  constexpr std::array kActivations = {Activation::Relu, Activation::Gelu, Activation::GeluTanh};
  patterns::bind_linear(library, "cuda", kActivations, [](const Text& weight, const Text& bias) {
    return patterns::Replacement{"", "cuda::fused_linear(x, " + weight + ", " + bias + ", "};
  });

  define("cuda::pack_conv2d",
         "(Tensor(a) weight, Tensor? bias, Tensor? norm_weight=None, Tensor? norm_bias=None, "
         "Tensor? mean=None, Tensor? variance=None, float eps=0.) -> (Tensor(a), Tensor)",
         pack_convolution);
  define("cuda::packed_conv2d",
         "(Tensor input, Tensor weight, Tensor terms, int[2] stride, int[2] padding, "
         "int[2] dilation, int groups, Tensor? residual=None, str activation=\"none\") -> Tensor",
         convolution);
  patterns::bind_convolution(library, "cuda", [](const Text& norm) {
    return patterns::Replacement{
        "weight, terms = cuda::pack_conv2d(w, b" + norm + ")\n",
        "cuda::packed_conv2d(x, weight, terms, stride, padding, dilation, groups, "};
  });

  patterns::define_bmm_attention(library, "cuda", key::CUDA, {.dtypes = dtypes});
  define_grouped_attention(library);
}

}  // namespace opyard::cuda
