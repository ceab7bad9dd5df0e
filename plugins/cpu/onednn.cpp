// Builds with oneDNN 2 and 3.
#include "cpu/onednn.hpp"

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>

#include "common/fail.hpp"
#include "cpu/onednn_permit.hpp"
#include "cpu/team.hpp"

namespace opyard::cpu::onednn {
namespace {

using Dims = dnnl::memory::dims;

struct BlasLayout {
  char transposed;
  int64_t leading_stride;
};

// The stride of a dimension of size 1 can be anything.
std::optional<BlasLayout> layout_of(const Matrix& matrix, int64_t rows, int64_t columns) {
  if ((columns == 1 || matrix.column_stride == 1) && (rows == 1 || matrix.row_stride >= columns)) {
    return BlasLayout{'N', rows == 1 ? columns : matrix.row_stride};
  }
  if ((rows == 1 || matrix.row_stride == 1) && (columns == 1 || matrix.column_stride >= rows)) {
    return BlasLayout{'T', columns == 1 ? rows : matrix.column_stride};
  }
  return std::nullopt;
}

// Unlike the matmul primitive, this compiles nothing for a new shape, and it is as fast.
void multiply_floats(const Gemm& gemm, BlasLayout left, BlasLayout right) {
  const dnnl_status_t status = dnnl_sgemm(
      left.transposed, right.transposed, gemm.rows, gemm.columns, gemm.depth,
      gemm.alpha.to<float>(), static_cast<const float*>(gemm.left.data), left.leading_stride,
      static_cast<const float*>(gemm.right.data), right.leading_stride, gemm.beta.to<float>(),
      static_cast<float*>(gemm.out), gemm.out_stride);
  dnnl::error::wrap_c_api(status, "sgemm failed");
}

dnnl::memory::desc describe(int64_t rows, int64_t columns, dnnl::memory::data_type type,
                            BlasLayout layout) {
  const int64_t stride = layout.leading_stride;
  return {{rows, columns}, type, layout.transposed == 'T' ? Dims{1, stride} : Dims{stride, 1}};
}

// oneDNN keeps the code that it compiles for each shape in a cache of its own.
void multiply_bfloats(const Gemm& gemm, BlasLayout left_layout, BlasLayout right_layout) {
  using Type = dnnl::memory::data_type;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto left = describe(gemm.rows, gemm.depth, Type::bf16, left_layout);
  const auto right = describe(gemm.depth, gemm.columns, Type::bf16, right_layout);
  const auto out = describe(gemm.rows, gemm.columns, Type::f32, {'N', gemm.out_stride});
  dnnl::post_ops afterwards;
  if (gemm.beta.to<float>() != 0) afterwards.append_sum(gemm.beta.to<float>());
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(afterwards);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc product(engine, left, right, out, attributes);
#else
  const dnnl::matmul::primitive_desc product({left, right, out}, attributes, engine);
#endif
  dnnl::stream stream(engine);
  dnnl::matmul(product).execute(
      stream, {{DNNL_ARG_SRC, {left, engine, const_cast<void*>(gemm.left.data)}},
               {DNNL_ARG_WEIGHTS, {right, engine, const_cast<void*>(gemm.right.data)}},
               {DNNL_ARG_DST, {out, engine, gemm.out}}});
  stream.wait();
}

using Tag = dnnl::memory::format_tag;

template <class Layout>
dnnl::memory::desc floats(const Dims& sizes, const Layout& layout) {
  return {sizes, dnnl::memory::data_type::f32, layout};
}

// A shape in oneDNN's terms. It has a depth only if it needs one, as less code takes those.
struct ConvolutionDims {
  explicit ConvolutionDims(const ConvolutionShape& shape)
      : input{shape.images, shape.input_channels},
        output{shape.images, shape.output_channels},
        weight{shape.groups, shape.output_channels / shape.groups,
               shape.input_channels / shape.groups} {
    const auto& depth = shape.axes[0];
    const bool is_flat =
        depth.input == 1 && depth.output == 1 && depth.kernel == 1 && depth.padding == 0;
    for (const auto& axis : std::span(shape.axes).subspan(is_flat ? 1 : 0)) {
      (shape.transposed ? output : input).push_back(axis.input);
      (shape.transposed ? input : output).push_back(axis.output);
      weight.push_back(axis.kernel);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      before.push_back(axis.padding);
      const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
      after.push_back(shape.transposed ? reach - axis.input - axis.padding : axis.padding);
    }
    weight_strides.assign(weight.size(), 1);
    for (size_t i = weight.size() - 1; i > 0; --i)
      weight_strides[i - 1] = weight_strides[i] * weight[i];
    if (shape.transposed) {
      weight_strides[1] = weight_strides[2];
      weight_strides[2] *= weight[1];
    }
    if (shape.groups == 1) {
      weight.erase(weight.begin());
      weight_strides.erase(weight_strides.begin());
    }
    const Tag last = is_flat ? Tag::nhwc : Tag::ndhwc;
    layout = shape.channels_last ? last : (is_flat ? Tag::nchw : Tag::ncdhw);
  }

  Dims input;
  Dims output;
  Dims weight;
  Dims weight_strides;
  Dims strides;
  Dims gaps;
  Dims before;
  Dims after;
  Tag layout;
};

// The code for one shape: a primitive, and reorders to and from the layouts that it chose. It
// holds no data, so several threads may run it at once.
class Convolution {
 public:
  // Null if oneDNN has only its slow reference code, or none.
  static std::shared_ptr<const Convolution> compile(const ConvolutionShape& shape, bool has_bias) {
    auto code = std::make_shared<Convolution>();
    const bool is_fast = shape.transposed
                             ? code->build<dnnl::deconvolution_forward>(shape, has_bias)
                             : code->build<dnnl::convolution_forward>(shape, has_bias);
    return is_fast ? code : nullptr;
  }

  // What run() allocates.
  size_t buffer_bytes() const { return buffer_bytes_; }

  void run(const ConvolutionTensors& tensors) const {
    dnnl::stream stream(engine_);
    std::vector<Tensor> buffers;
    const auto allocate = [&](const dnnl::memory::desc& layout) {
      const auto bytes = static_cast<int64_t>(layout.get_size());
      buffers.push_back(tensors.out.new_empty({bytes}, DType::UInt8));
      return dnnl::memory(layout, engine_, buffers.back().data());
    };
    const auto reorder = [&](const Operand& operand, const dnnl::memory& from,
                             const dnnl::memory& to) {
      operand.reorder.execute(stream, {{DNNL_ARG_FROM, from},
                                       {DNNL_ARG_TO, to},
                                       {DNNL_ARG_SCRATCHPAD, allocate(operand.scratch)}});
    };
    const auto prepare = [&](const Operand& operand, const Tensor& tensor) {
      dnnl::memory given(operand.given, engine_, tensor.data());
      if (!operand.reorder) return given;
      dnnl::memory chosen = allocate(operand.chosen);
      reorder(operand, given, chosen);
      return chosen;
    };
    const dnnl::memory out(output_.given, engine_, tensors.out.data());
    std::unordered_map<int, dnnl::memory> arguments = {
        {DNNL_ARG_SRC, prepare(input_, tensors.input)},
        {DNNL_ARG_WEIGHTS, prepare(weight_, tensors.weight)},
        {DNNL_ARG_DST, output_.reorder ? allocate(output_.chosen) : out},
        {DNNL_ARG_SCRATCHPAD, allocate(scratch_)}};
    if (tensors.bias.defined()) arguments[DNNL_ARG_BIAS] = {bias_, engine_, tensors.bias.data()};
    primitive_.execute(stream, arguments);
    if (output_.reorder) reorder(output_, arguments[DNNL_ARG_DST], out);
    stream.wait();
  }

 private:
  struct Operand {
    dnnl::memory::desc given;
    dnnl::memory::desc chosen;
    dnnl::reorder reorder;  // empty if the two are the same
    dnnl::memory::desc scratch;
  };

  // oneDNN's own scratch memory would tie a primitive to one thread.
  static dnnl::primitive_attr attributes() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    // Another library in the process, or the environment, may have made 16 bits the default.
    attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
    return attributes;
  }

  Operand operand(const dnnl::memory::desc& given, const dnnl::memory::desc& chosen,
                  bool is_result = false) const {
    if (given == chosen) return {given, chosen};
    const dnnl::reorder::primitive_desc move(engine_, is_result ? chosen : given, engine_,
                                             is_result ? given : chosen, attributes());
    return {given, chosen, dnnl::reorder(move), move.scratchpad_desc()};
  }

  template <class Primitive>
  bool build(const ConvolutionShape& shape, bool has_bias) {
    const ConvolutionDims dims(shape);
    const Tag wanted = shape.channels_last ? dims.layout : Tag::any;
    const auto input = floats(dims.input, wanted);
    const auto weight = floats(dims.weight, Tag::any);
    const auto output = floats(dims.output, wanted);
    if (has_bias) bias_ = floats({shape.output_channels}, Tag::x);
    constexpr auto kInference = dnnl::prop_kind::forward_inference;
    const auto algorithm = shape.transposed ? dnnl::algorithm::deconvolution_direct
                                            : dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
    const typename Primitive::primitive_desc found(engine_, kInference, algorithm, input, weight,
                                                   bias_, output, dims.strides, dims.gaps,
                                                   dims.before, dims.after, attributes());
#else
    const typename Primitive::primitive_desc found(
        {kInference, algorithm, input, weight, bias_, output, dims.strides, dims.gaps, dims.before,
         dims.after},
        attributes(), engine_);
#endif
    if (std::string_view(found.impl_info_str()).starts_with("ref")) return false;
    primitive_ = Primitive(found);
    scratch_ = found.scratchpad_desc();
    input_ = operand(floats(dims.input, dims.layout), found.src_desc());
    weight_ = operand(floats(dims.weight, dims.weight_strides), found.weights_desc());
    output_ = operand(floats(dims.output, dims.layout), found.dst_desc(), true);
    buffer_bytes_ = scratch_.get_size();
    for (const Operand* each : {&input_, &weight_, &output_}) {
      if (each->reorder) buffer_bytes_ += each->chosen.get_size() + each->scratch.get_size();
    }
    return true;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::primitive primitive_;
  dnnl::memory::desc bias_;
  dnnl::memory::desc scratch_;
  Operand input_;
  Operand weight_;
  Operand output_;
  size_t buffer_bytes_ = 0;
};

// Even with its code in oneDNN's cache, finding a primitive again takes as long as a small
// convolution. Like that cache, this one serves the whole process.
std::shared_ptr<const Convolution> cached_code(const ConvolutionShape& shape, bool has_bias,
                                               int threads) {
  constexpr size_t kMostShapes = 512;
  static std::mutex mutex;
  // Never freed, since a forked child may have it half changed.
  static auto& cache = *new std::map<Dims, std::shared_ptr<const Convolution>>;

  const auto flag = [](bool truth) -> int64_t { return truth ? 1 : 0; };
  Dims key = {
      shape.images,           shape.groups,   shape.input_channels,      shape.output_channels,
      flag(shape.transposed), flag(has_bias), flag(shape.channels_last), threads};
  for (const auto& axis : shape.axes) {
    key.insert(key.end(),
               {axis.input, axis.output, axis.kernel, axis.stride, axis.padding, axis.dilation});
  }
  if (const std::scoped_lock lock(mutex); cache.contains(key)) return cache[key];
  std::shared_ptr<const Convolution> code;
  try {
    code = Convolution::compile(shape, has_bias);
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) throw;
  }
  const std::scoped_lock lock(mutex);
  if (cache.size() >= kMostShapes) cache.clear();
  return cache[key] = code;
}

// oneDNN counts in int, and some of its code needs every window to touch the image.
bool is_ordinary(const common::rules::Axis<int64_t>& axis) {
  constexpr int64_t kLargest = 1 << 24U;
  const int64_t extent = (axis.kernel - 1) * axis.dilation + 1;
  return std::max({axis.input, axis.stride, axis.dilation, extent}) < kLargest &&
         axis.padding < extent && (axis.kernel == 1 || axis.dilation <= axis.input);
}

oy_code code_of(const dnnl::error& error) {
  return error.status == dnnl_out_of_memory ? OY_OUT_OF_MEMORY : OY_KERNEL_FAILED;
}

}  // namespace

bool reads(const Matrix& matrix, int64_t rows, int64_t columns) {
  return layout_of(matrix, rows, columns).has_value();
}

bool has_bfloat16() {
  constexpr auto kNeeded = static_cast<unsigned>(dnnl_cpu_isa_avx512_core_bf16);
  return (static_cast<unsigned>(dnnl_get_effective_cpu_isa()) & kNeeded) == kNeeded;
}

void multiply(const Gemm& gemm, DType operands, int threads) {
  const auto work = [&](int /*size*/) {
    (operands == DType::BFloat16 ? multiply_bfloats : multiply_floats)(
        gemm, layout_of(gemm.left, gemm.rows, gemm.depth).value(),
        layout_of(gemm.right, gemm.depth, gemm.columns).value());
  };
  try {
    lead_team(threads, std::cref(work));
  } catch (const dnnl::error& error) {
    common::fail(code_of(error),
                 "oneDNN could not multiply {} shapes [{}, {}] and [{}, {}]: {} (status {})",
                 operands, gemm.rows, gemm.depth, gemm.depth, gemm.columns, error.what(),
                 static_cast<int>(error.status));
  }
}

bool convolve(const ConvolutionShape& shape, const ConvolutionTensors& tensors, int threads) {
  if (!std::ranges::all_of(shape.axes, is_ordinary)) return false;
  const Permit permit(threads, 0);
  if (!permit) return false;
  bool runs = false;
  const auto work = [&](int size) {
    const auto code = cached_code(shape, tensors.bias.defined(), size);
    runs = code != nullptr && permit.leaves_room_after(code->buffer_bytes());
    if (runs) code->run(tensors);
  };
  try {
    lead_team(permit.threads(), std::cref(work));
    return runs;
  } catch (const dnnl::error& error) {
    common::fail(code_of(error), "oneDNN could not convolve shapes {} and {}: {} (status {})",
                 tensors.input.sizes(), tensors.weight.sizes(), error.what(),
                 static_cast<int>(error.status));
  }
}

}  // namespace opyard::cpu::onednn
