#include "common/nn/normalization.hpp"

#include "common/dtypes.hpp"
#include "common/formats.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {
namespace {

struct Parameter {
  const char* name;
  const Tensor* tensor;  // null if it is not given
};
using Parameters = std::initializer_list<Parameter>;

const Tensor* pointer_to(const OptionalTensor& tensor) { return tensor ? &*tensor : nullptr; }

// The parameters share one dtype, which the statistics get too: the input's, or the wider one that
// it is computed in.
DType statistics_dtype(const Tensor& input, Parameters parameters) {
  check_kind(input.dtype(), kFloats);
  const DType wide = arithmetic_dtype(input.dtype());
  std::optional<DType> shared;
  for (const auto& [name, tensor] : parameters) {
    if (tensor == nullptr) continue;
    if (!shared) shared = tensor->dtype() == wide ? wide : input.dtype();
    if (tensor->dtype() != *shared) {
      fail(OY_TYPE_MISMATCH,
           "'{}' is {}, but must be {} to go with the {} input and its other parameters", name,
           tensor->dtype(), *shared, input.dtype());
    }
  }
  return shared.value_or(input.dtype());
}

void check_one_per_channel(Parameters parameters, SymInt channels) {
  for (const auto& [name, tensor] : parameters) {
    if (tensor != nullptr && (tensor->dim() != 1 || tensor->sym_size(0) != channels)) {
      fail(OY_INVALID_ARGUMENT,
           "'{}' has shape {}, but must be [{}], with one value for each channel", name,
           tensor->sym_sizes(), channels);
    }
  }
}

std::array<Output<SymInt>, 3> results_for(const Tensor& input, MemoryFormat format,
                                          DType statistics, const Dims<SymInt>& statistics_sizes) {
  const SymIntList sizes = input.sym_sizes();
  return {{{input.dtype(), Dims<SymInt>(sizes),
            format == MemoryFormat::Contiguous ? Dims<SymInt>() : format_strides(sizes, format)},
           {statistics, statistics_sizes, {}},
           {statistics, statistics_sizes, {}}}};
}

BatchNorm batch_norm_of(const Tensor& input, const Tensor* weight, const Tensor* bias,
                        const Tensor* running_mean, const Tensor* running_var, bool training,
                        double momentum, double eps) {
  if (input.dim() < 2) {
    fail(OY_OUT_OF_RANGE, "'input' has shape {}, but must be [batch, channels, ...]",
         input.sym_sizes());
  }
  const Parameters parameters = {{"weight", weight},
                                 {"bias", bias},
                                 {"running_mean", running_mean},
                                 {"running_var", running_var}};
  check_one_per_channel(parameters, input.sym_size(1));
  const DType statistics = statistics_dtype(input, parameters);
  if (!training && running_mean == nullptr) {
    fail(OY_INVALID_ARGUMENT,
         "'running_mean' and 'running_var' are needed unless 'training' is set");
  }
  if (training && has_no_elements(input.sym_sizes())) {
    fail(OY_INVALID_ARGUMENT, "'input' has shape {}, but training needs elements to measure",
         input.sym_sizes());
  }
  MemoryFormat format = nearest_format(input);
  for (const MemoryFormat exact :
       {MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d, MemoryFormat::Contiguous}) {
    if (has_format<SymTensor>(input, exact)) format = exact;
  }
  return {{&input, weight, bias, eps,
           results_for(input, format, statistics, {training ? input.sym_size(1) : SymInt(0)})},
          running_mean,
          running_var,
          training,
          momentum};
}

}  // namespace

void check_normalized_shape(const Tensor& input, SymIntList normalized_shape,
                            const OptionalTensor& weight, const OptionalTensor& bias) {
  const SymIntList sizes = input.sym_sizes();
  if (normalized_shape.empty() || normalized_shape.size() > sizes.size() ||
      !same(sizes.last(normalized_shape.size()), normalized_shape)) {
    fail(OY_INVALID_ARGUMENT,
         "'normalized_shape' is {}, but must be one or more of the last sizes of the input's {}",
         normalized_shape, sizes);
  }
  for (const auto& [name, tensor] :
       Parameters{{"weight", pointer_to(weight)}, {"bias", pointer_to(bias)}}) {
    if (tensor != nullptr && !same(tensor->sym_sizes(), normalized_shape)) {
      fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must have the 'normalized_shape' {}", name,
           tensor->sym_sizes(), normalized_shape);
    }
  }
}

LayerNorm layer_norm(const Tensor& input, SymIntList normalized_shape, const OptionalTensor& weight,
                     const OptionalTensor& bias, double eps) {
  check_normalized_shape(input, normalized_shape, weight, bias);
  const DType statistics =
      statistics_dtype(input, {{"weight", pointer_to(weight)}, {"bias", pointer_to(bias)}});
  Dims<SymInt> sizes(input.sym_sizes());
  std::fill(sizes.end() - normalized_shape.size(), sizes.end(), SymInt(1));
  return {{&input, pointer_to(weight), pointer_to(bias), eps,
           results_for(input, MemoryFormat::Contiguous, statistics, sizes)},
          element_count(normalized_shape)};
}

GroupNorm group_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                     SymInt batch, SymInt channels, SymInt rest, int64_t groups, double eps) {
  const Dims<SymInt> seen_as{batch, channels, rest};
  check_sizes(seen_as.span());
  if (element_count(seen_as.span()) != input.sym_numel() || known_equal(rest, 0) ||
      known_equal(channels, 0)) {
    fail(OY_INVALID_ARGUMENT,
         "N, C and HxW are {}, but must hold the elements of the shape {}, and only N may be 0",
         seen_as, input.sym_sizes());
  }
  if (groups <= 0 || channels % groups != 0) {
    fail(OY_INVALID_ARGUMENT, "{} channels cannot be split into {} equal groups", channels, groups);
  }
  const Parameters parameters = {{"weight", pointer_to(weight)}, {"bias", pointer_to(bias)}};
  check_one_per_channel(parameters, channels);
  return {{&input, pointer_to(weight), pointer_to(bias), eps,
           results_for(input, nearest_format(input), statistics_dtype(input, parameters),
                       {batch, groups})},
          channels,
          rest,
          groups};
}

BatchNorm batch_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                     const Tensor& running_mean, const Tensor& running_var, bool training,
                     double momentum, double eps) {
  return batch_norm_of(input, pointer_to(weight), pointer_to(bias), &running_mean, &running_var,
                       training, momentum, eps);
}

BatchNorm batch_norm_no_stats(const Tensor& input, const OptionalTensor& weight,
                              const OptionalTensor& bias, bool training, double momentum,
                              double eps) {
  return batch_norm_of(input, pointer_to(weight), pointer_to(bias), nullptr, nullptr, training,
                       momentum, eps);
}

BatchNorm batch_norm_no_training(const Tensor& input, const OptionalTensor& weight,
                                 const OptionalTensor& bias, const Tensor& running_mean,
                                 const Tensor& running_var, double momentum, double eps) {
  return batch_norm(input, weight, bias, running_mean, running_var, false, momentum, eps);
}

}  // namespace opyard::common::rules
