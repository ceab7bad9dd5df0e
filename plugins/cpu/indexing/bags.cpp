// _embedding_bag. Each row is converted to double as it is read, so one loop serves all dtypes.
#include "common/indexing/bags.hpp"

#include <vector>

#include "cpu/cpu.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;
using common::fail;
using rules::BagMode;

void check_offsets(IntList offsets, int64_t index_count) {
  if (!offsets.empty() && offsets[0] != 0) {
    fail(OY_INVALID_ARGUMENT, "'offsets' starts at {}, but must start at 0", offsets[0]);
  }
  for (size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i] >= offsets[i - 1] && offsets[i] <= index_count) continue;
    fail(OY_INVALID_ARGUMENT, "offset {} is {}, but must be from {} to the {} indices", i,
         offsets[i], offsets[i - 1], index_count);
  }
}

// Reduces one bag at a time.
class Bagger {
 public:
  Bagger(const Context& context, const Tensor& weight, BagMode mode)
      : weight_(weight),
        mode_(mode),
        widen_(context.loops.convert[common::element_index(DType::Float64)]
                                    [common::element_index(weight.dtype())]),
        row_(weight.size(1)) {}

  // `is_first` if the bag is still empty. `winners` is only written for a maximum.
  void add(int64_t index, double scale, bool is_first, double* bag, int64_t* winners) {
    if (index < 0 || index >= weight_.size(0)) {
      fail(OY_OUT_OF_RANGE, "index {} is out of range for the {} rows of 'weight'", index,
           weight_.size(0));
    }
    const int64_t width = std::ssize(row_);
    if (width == 0) return;
    const auto* rows = static_cast<const std::byte*>(weight_.data());
    const void* stored = rows + index * width * bytes_of(weight_.dtype());
    const auto* row = static_cast<const double*>(stored);
    if (weight_.dtype() != DType::Float64) {
      widen_(row_.data(), stored, width);
      row = row_.data();
    }
    if (mode_ != BagMode::Max) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) bag[i] += scale * row[i];
      return;
    }
    for (int64_t i = 0; i < width; ++i) {
      if (is_first || row[i] > bag[i]) std::tie(bag[i], winners[i]) = std::pair(row[i], index);
    }
  }

 private:
  const Tensor& weight_;
  BagMode mode_;
  Loops::Convert widen_;
  std::vector<double> row_;
};

}  // namespace

void compute(const Context& context, const rules::Bags& plan, const Tensor& out,
             const Tensor& out_bag_of, const Tensor& out_counts, const Tensor& out_winners) {
  const BagMode mode = plan.mode;
  const int64_t padding_idx = plan.padding_idx;
  const Tensor table = contiguous_as(context, *plan.weight, out.dtype());
  const Tensor rows = contiguous_as(context, *plan.indices, DType::Int64);
  const Tensor starts = contiguous_as(context, *plan.offsets, DType::Int64);
  const Tensor scales =
      plan.scales != nullptr ? contiguous_as(context, *plan.scales, DType::Float64) : Tensor();
  const IntList row_of = rows.values<int64_t>();
  const IntList start_of = starts.values<int64_t>();
  check_offsets(start_of, rows.numel());

  const auto zeros = [&](IntList sizes, DType dtype) {
    Tensor tensor = out.new_empty(sizes, dtype);
    fill_elements(context, tensor, 0);
    return tensor;
  };
  const Tensor bags = zeros(out.sizes(), DType::Float64);
  const Tensor bag_of = zeros(std::array{rows.numel()}, DType::Int64);
  const Tensor counts = zeros(out.sizes().first(1), DType::Int64);
  const Tensor winners = mode == BagMode::Max ? zeros(out.sizes(), DType::Int64) : counts;
  const int64_t width = out.size(1);
  const auto reduce = [&](Bagger& bagger, int64_t bag) {
    double* sums = bags.mutable_values<double>().data() + bag * width;
    int64_t* won =
        mode == BagMode::Max ? winners.mutable_values<int64_t>().data() + bag * width : nullptr;
    const int64_t end = bag + 1 < starts.numel() ? start_of[bag + 1] : rows.numel();
    int64_t count = 0;
    for (int64_t i = start_of[bag]; i < end; ++i) {
      bag_of.mutable_values<int64_t>()[i] = bag;
      if (padding_idx >= 0 && row_of[i] == padding_idx) continue;
      bagger.add(row_of[i], scales.defined() ? scales.values<double>()[i] : 1, count++ == 0, sums,
                 won);
    }
    // As in PyTorch, a sum leaves the sizes 0.
    if (mode != BagMode::Sum) counts.mutable_values<int64_t>()[bag] = count;
    if (mode != BagMode::Mean || count == 0) return;
    for (int64_t i = 0; i < width; ++i) sums[i] /= static_cast<double>(count);
  };
  const int64_t work_per_bag = (rows.numel() / (out.size(0) + 1) + 1) * (width + 1);
  context.threads.split(out.size(0), divide_up(kGrain, work_per_bag),
                        [&](int64_t begin, int64_t end) {
                          Bagger bagger(context, table, mode);
                          for (int64_t bag = begin; bag < end; ++bag) reduce(bagger, bag);
                        });
  copy_elements(context, out, bags);
  copy_elements(context, out_bag_of, bag_of);
  copy_elements(context, out_counts, counts);
  copy_elements(context, out_winners, winners);
}

void register_bags(const Registrar& kernels) { rules::plan_bags(kernels); }

}  // namespace opyard::cpu
