#include "common/linalg/matrix.hpp"

#include "common/strides.hpp"
#include "cpu/cpu.hpp"
#include "cpu/onednn.hpp"
#include "cpu/onednn_permit.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {
namespace {

using ProductPlan = common::rules::Product<Tensor>;

// Both count multiplications. oneDNN's first call compiles its kernels, which takes about 40 ms,
// and below this size it is no faster afterwards.
constexpr double kWorthOneDnn = 1 << 18U;
constexpr double kWorthAThread = 1 << 18U;
// Multiples of the loops' tiles.
constexpr int64_t kStripRows = 12;
constexpr int64_t kStripColumns = 64;
constexpr int64_t kThin = 8;

// Narrow integers wrap to the same result when they are multiplied as int32.
DType product_dtype(DType dtype) {
  if (is_floating(dtype)) return common::arithmetic_dtype(dtype);
  return dtype == DType::Int64 ? dtype : DType::Int32;
}

// Keeps the order of the dimensions in memory, which is the quickest copy.
Tensor converted(const Context& context, const Tensor& tensor, DType dtype) {
  Tensor copy = tensor.new_empty(tensor.sizes(), dtype, common::preserved_strides(tensor).span());
  copy_elements(context, copy, tensor);
  return copy;
}

std::byte* element_at(const Tensor& tensor, int64_t batch, int64_t row, int64_t column) {
  const int64_t offset = (tensor.dim() == 3 ? batch * tensor.stride(0) : 0) +
                         row * tensor.stride(-2) + column * tensor.stride(-1);
  return static_cast<std::byte*>(tensor.data()) + offset * bytes_of(tensor.dtype());
}

// The products of a batch, into a result of the working dtype. A plain matrix is a batch of one.
struct Batch {
  const Tensor& left;
  const Tensor& right;
  const Tensor& out;
  Scalar alpha;
  Scalar beta;
  const Tensor* addend = nullptr;  // not yet in `out`

  // Whether the addend is one row that the loops can read.
  bool has_bias() const {
    return addend != nullptr && addend->dtype() == out.dtype() && addend->dim() > 0 &&
           addend->size(-1) == out.size(-1) && addend->numel() == out.size(-1) &&
           addend->is_contiguous();
  }

  int64_t count() const { return out.dim() == 3 ? out.size(0) : 1; }
  // A thin product is bound by reading its wider operand, and so counts as if it were thicker.
  double work_of_one() const {
    const int64_t area = out.size(-2) * out.size(-1);
    return static_cast<double>(std::max(area, 8 * std::max(out.size(-2), out.size(-1)))) *
           static_cast<double>(left.size(-1));
  }

  // What of one product lies at or after that row and column.
  Gemm gemm(int64_t index, int64_t row = 0, int64_t column = 0) const {
    return {out.size(-2) - row,
            out.size(-1) - column,
            left.size(-1),
            {element_at(left, index, row, 0), left.stride(-2), left.stride(-1)},
            {element_at(right, index, 0, column), right.stride(-2), right.stride(-1)},
            element_at(out, index, row, column),
            out.size(-1),
            alpha,
            beta};
  }

  int threads_for(const Threads& threads) const {
    const double pieces = work_of_one() * static_cast<double>(count()) / kWorthAThread;
    return threads.claim(static_cast<int64_t>(std::min<double>(pieces, threads.count())));
  }
};

// False, with nothing written, if oneDNN cannot be used now.
bool multiply_by_onednn(const Context& context, const Batch& batch) {
  // It may keep partial sums that are as large as the result.
  const onednn::Permit permit(batch.threads_for(context.threads),
                              batch.out.numel() * sizeof(float));
  if (!permit || (batch.left.dtype() != DType::Float32 && !onednn::has_bfloat16())) return false;
  if (batch.addend != nullptr) copy_elements(context, batch.out, *batch.addend);
  const int threads = permit.threads();
  const auto multiply_one = [&](int64_t index, int team) {
    onednn::multiply(batch.gemm(index), batch.left.dtype(), team);
  };
  // Each thread takes whole products, as long as there is one for every thread.
  const int64_t whole = threads == 1 ? 0 : batch.count() / threads * threads;
  const int64_t grain = std::max<int64_t>(whole / threads, 1);
  context.threads.split(whole, grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) multiply_one(index, 1);
  });
  for (int64_t index = whole; index < batch.count(); ++index) multiply_one(index, threads);
  return true;
}

// Threads share out strips of columns, or else of rows, of all products.
void multiply_by_loops(const Context& context, const Batch& batch) {
  const auto loop = context.loops.gemm[common::element_index(batch.out.dtype())];
  const bool has_bias = batch.has_bias();
  if (batch.addend != nullptr && !has_bias) copy_elements(context, batch.out, *batch.addend);
  const int threads = batch.threads_for(context.threads);
  const int64_t rows = batch.out.size(-2);
  const int64_t columns = batch.out.size(-1);
  const bool by_rows = rows > columns || (batch.count() * columns < threads * kStripColumns &&
                                          rows / kStripRows > columns / kStripColumns);
  const int64_t length = by_rows ? rows : columns;
  const int64_t strip = by_rows ? kStripRows : kStripColumns;
  const int64_t strips = divide_up(length, strip);
  const int64_t total = batch.count() * strips;
  const int64_t grain = threads == 1 ? total : std::max<int64_t>(total / threads, 1);
  context.threads.split(total, grain, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t taken = std::min(strips - begin % strips, end - begin);
      const int64_t first = begin % strips * strip;
      const int64_t column = by_rows ? 0 : first;
      Gemm gemm = batch.gemm(begin / strips, by_rows ? first : 0, column);
      (by_rows ? gemm.rows : gemm.columns) = std::min(taken * strip, length - first);
      if (has_bias) {
        gemm.bias =
            static_cast<std::byte*>(batch.addend->data()) + column * bytes_of(batch.out.dtype());
      }
      loop(gemm);
      begin += taken;
    }
  });
}

// The tuned loops are slower only on a thin product that they cannot make from dot products.
bool suits_loops(const Context& context, const Gemm& gemm) {
  return context.loops.has_tuned_gemm &&
         (std::min(gemm.rows, gemm.columns) >= kThin ||
          (gemm.left.column_stride == 1 && gemm.right.row_stride == 1));
}

bool suits_onednn(const Context& context, const Batch& batch) {
  const Gemm first = batch.gemm(0);
  const bool takes_dtype = (batch.left.dtype() == DType::Float32 && !suits_loops(context, first)) ||
                           (batch.left.dtype() == DType::BFloat16 && batch.alpha.to<double>() == 1);
  return takes_dtype && batch.work_of_one() >= kWorthOneDnn &&
         onednn::reads(first.left, first.rows, first.depth) &&
         onednn::reads(first.right, first.depth, first.columns);
}

void multiply(const Context& context, const Batch& batch) {
  const DType dtype = batch.out.dtype();
  if (suits_onednn(context, batch) && multiply_by_onednn(context, batch)) return;
  if (batch.left.dtype() == dtype) return multiply_by_loops(context, batch);
  multiply(context, {converted(context, batch.left, dtype), converted(context, batch.right, dtype),
                     batch.out, batch.alpha, batch.beta, batch.addend});
}

}  // namespace

void compute(const Context& context, const ProductPlan& plan, const Tensor& out) {
  const DType dtype = product_dtype(out.dtype());
  write_as(context, out, dtype, [&](const Tensor& result) {
    if (plan.left->size(-1) != 0 && plan.alpha.to<double>() != 0) {
      return multiply(context,
                      {*plan.left, *plan.right, result, plan.alpha, plan.beta, plan.addend});
    }
    if (plan.addend != nullptr) copy_elements(context, result, *plan.addend);
    // Nothing is multiplied, as in BLAS. A product of zeros leaves beta * addend.
    const Tensor zero = result.new_empty({}, dtype);
    fill_elements(context, zero, 0);
    const int64_t count = result.numel();
    multiply_by_loops(context,
                      {zero.as_strided({1, 1}, {0, 0}, 0), zero.as_strided({1, count}, {0, 0}, 0),
                       result.as_strided({1, count}, {}, result.storage_offset()), 1, plan.beta});
  });
}

void register_matrix(const Registrar& kernels) { common::rules::plan_products<Tensor>(kernels); }

}  // namespace opyard::cpu
