#include <memory>

#include "cuda/cuda.hpp"
#include "cuda/driver.hpp"

// NOLINTNEXTLINE(misc-use-anonymous-namespace)
OPYARD_PLUGIN(root, "cuda", OPYARD_VERSION, "allow_tf32", "cudnn", "graphs") {
  using namespace opyard;
  const auto context = std::make_shared<const cuda::Context>(
      root.option<bool>("allow_tf32").value_or(false), root.option<bool>("cudnn").value_or(true));
  const bool has_graphs = root.option<bool>("graphs").value_or(false);
  root.add_device_type("cuda", cuda::make_driver(root.host(), context->waiter, has_graphs));
  root.cpu_fallback(key::CUDA);

  const Library aten = root.open(LibraryKind::Impl, "aten");
  const std::vector<DType> all(kNamedDTypes.begin(), kNamedDTypes.end());
  const std::vector<DType> floats = {DType::Float16, DType::BFloat16, DType::Float32,
                                     DType::Float64};
  cuda::register_copies(aten, {.dtypes = all});
  const cuda::Registrar taking_numbers(aten, context, key::CUDA,
                                       {.dtypes = all, .flags = OY_KERNEL_HOST_SCALARS});
  cuda::register_advanced_indexing(taking_numbers);
  cuda::register_pointwise(taking_numbers);

  const cuda::Registrar through_cublas(aten, context, key::CUDA, {.dtypes = floats});
  cuda::register_convolution(through_cublas);
  cuda::register_matrix(through_cublas);

  const cuda::Registrar kernels(aten, context, key::CUDA, {.dtypes = all});
  cuda::register_attention(kernels);
  cuda::register_images(kernels);
  cuda::register_indexing(kernels);
  cuda::register_item(kernels);
  cuda::register_lines(kernels);
  cuda::register_normalization(kernels);
  cuda::register_rearrangements(kernels);
  cuda::register_reductions(kernels);
  cuda::register_softmax(kernels);

  const Library fused = root.open(LibraryKind::Fragment, "cuda");
  cuda::register_activation_fusions(fused, context);
  cuda::register_layer_fusions(fused, context);
  cuda::register_norm_fusions(fused, context);
}
