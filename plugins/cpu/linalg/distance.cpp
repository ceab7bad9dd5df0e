// Distances between rows, in double and always from the differences, which loses no digits.
#include "common/linalg/distance.hpp"

#include <cmath>

#include "cpu/cpu.hpp"

namespace opyard::cpu {
namespace {

using common::rules::Distances;

double distance(const double* a, const double* b, int64_t count, double p) {
  double total = 0;
  const auto fold = [&](auto add) {
    for (int64_t i = 0; i < count; ++i) total = add(std::fabs(a[i] - b[i]));
    return total;
  };
  if (p == 0) return fold([&](double gap) { return total + (gap > 0 ? 1 : gap); });
  if (p == 1) return fold([&](double gap) { return total + gap; });
  if (p == 2) return std::sqrt(fold([&](double gap) { return total + gap * gap; }));
  if (std::isinf(p)) return fold([&](double gap) { return std::max(total, gap); });
  return std::pow(fold([&](double gap) { return total + std::pow(gap, p); }), 1 / p);
}

// Contiguous rows of doubles, with the batch dimensions of the result.
Tensor rows_of(const Context& context, const Tensor& rows, const Tensor& out) {
  common::Dims<int64_t> sizes(out.sizes().first(std::max<int64_t>(out.dim() - 2, 0)));
  sizes.append(rows.sizes().last(2));
  Tensor copy = out.new_empty(sizes.span(), DType::Float64);
  copy_elements(context, copy, rows);
  return copy;
}

}  // namespace

void compute(const Context& context, const Distances& plan, const Tensor& out) {
  const bool is_triangle = plan.right == nullptr;
  const Tensor left = rows_of(context, *plan.left, out);
  const Tensor right = is_triangle ? left : rows_of(context, *plan.right, out);
  const int64_t length = left.size(-1);
  const int64_t others = right.size(-2);
  const int64_t rows = is_triangle ? others : out.numel() / others;
  const int64_t grain = divide_up(kGrain, others * length + 1);
  write_as(context, out, DType::Float64, [&](const Tensor& result) {
    context.threads.split(rows, grain, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const double* a = static_cast<const double*>(left.data()) + row * length;
        const double* b =
            static_cast<const double*>(right.data()) + row / left.size(-2) * others * length;
        double* to = static_cast<double*>(result.data()) + row * others -
                     (is_triangle ? row * (row + 1) / 2 : 0);
        for (int64_t other = is_triangle ? row + 1 : 0; other < others; ++other) {
          *to++ = distance(a, b + other * length, length, plan.p);
        }
      }
    });
  });
}

void register_distances(const Registrar& kernels) { common::rules::plan_distances(kernels); }

}  // namespace opyard::cpu
