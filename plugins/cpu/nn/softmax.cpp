#include "common/nn/softmax.hpp"

#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {
namespace {

// An exponential costs several simple operations.
constexpr int64_t kSoftmaxGrain = kGrain / 4;

// Part of a contiguous tensor that is seen as [outer, length, inner]: a matrix whose rows, or else
// whose columns, run along the length.
struct SoftmaxLines {
  bool are_rows;
  int64_t first;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;

  void* in(const Tensor& tensor) const {
    return static_cast<std::byte*>(tensor.data()) + first * bytes_of(tensor.dtype());
  }
};

template <class Work>
void split_lines(const Context& context, const Tensor& like, size_t dim, int64_t grain,
                 const Work& work) {
  const int64_t length = like.dim() == 0 ? 1 : like.sizes()[dim];
  const int64_t inner = like.dim() == 0 ? 1 : common::element_count(like.sizes().subspan(dim + 1));
  const int64_t outer = like.numel() / length / inner;
  if (inner == 1) {
    return context.threads.split(outer, divide_up(grain, length), [&](int64_t begin, int64_t end) {
      work(SoftmaxLines{true, begin * length, end - begin, length, length});
    });
  }
  const int64_t width = std::min(inner, Loops::kSoftmaxColumns);
  const int64_t strips = divide_up(inner, width);
  const auto work_on_strips = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = index % strips * width;
      const int64_t first = index / strips * length * inner + column;
      work(SoftmaxLines{false, first, length, std::min(width, inner - column), inner});
    }
  };
  context.threads.split(outer * strips, divide_up(grain, length * width), work_on_strips);
}

}  // namespace

void compute(const Context& context, const common::rules::Softmax<Tensor>& plan,
             const Tensor& out) {
  const DType dtype = common::arithmetic_dtype(plan.dtype);
  write_as(context, out, dtype, [&](const Tensor& result) {
    const bool is_ready = plan.input->dtype() == dtype && plan.input->is_contiguous();
    if (!is_ready) copy_elements(context, result, *plan.input);
    const Tensor& input = is_ready ? *plan.input : result;
    split_lines(context, result, plan.dim, kSoftmaxGrain, [&](const SoftmaxLines& lines) {
      const auto& loops =
          lines.are_rows ? context.loops.softmax_rows : context.loops.softmax_columns;
      loops[common::element_index(dtype)](lines.in(result), lines.in(input), lines.rows,
                                          lines.columns, lines.row_stride);
    });
  });
}

void compute(const Context& context, const common::rules::SoftmaxBackward<Tensor>& plan,
             const Tensor& out) {
  const DType dtype = common::arithmetic_dtype(plan.dtype);
  const Tensor grad = contiguous_as(context, *plan.grad, dtype);
  const Tensor probabilities = contiguous_as(context, *plan.probabilities, dtype);
  write_as(context, out, dtype, [&](const Tensor& result) {
    split_lines(context, result, plan.dim, kGrain, [&](const SoftmaxLines& lines) {
      const auto& loops = lines.are_rows ? context.loops.softmax_backward_rows
                                         : context.loops.softmax_backward_columns;
      loops[common::element_index(dtype)](lines.in(result), lines.in(grad), lines.in(probabilities),
                                          lines.rows, lines.columns, lines.row_stride);
    });
  });
}

void register_softmax(const Registrar& kernels) { common::rules::plan_softmax<Tensor>(kernels); }

}  // namespace opyard::cpu
