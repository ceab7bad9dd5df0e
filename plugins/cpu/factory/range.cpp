#include "common/factory/range.hpp"

#include "common/pointwise/elements/arithmetic.hpp"
#include "cpu/cpu.hpp"

namespace opyard::cpu {

// Each element is worked out from its index in 64 bits, so no error builds up along the range.
void compute(const Context& context, const common::rules::Range& plan, const Tensor& out) {
  common::with_element_type(plan.dtype, [&]<class T>(T) {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    const auto start = common::convert_scalar<Wide>(plan.start);
    const auto step = common::convert_scalar<Wide>(plan.step);
    auto* values = static_cast<T*>(out.data());
    context.threads.split(plan.count, kGrain, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        values[i] =
            common::convert<T>(common::element::Add::apply(start, step, static_cast<Wide>(i)));
      }
    });
  });
}

// Each half counts from its own end, so both ends are exact. They are first rounded to the dtype.
void compute(const Context& context, const common::rules::Spacing& plan, const Tensor& out) {
  if (plan.count == 1) return fill_elements(context, out, plan.start);
  const auto rounded = [&](const Scalar& bound) {
    return common::with_element_type(plan.dtype, [&]<class T>(T) {
      return common::convert<double>(common::convert_scalar<T>(bound));
    });
  };
  const double start = rounded(plan.start);
  const double end = rounded(plan.end);
  const int64_t last = plan.count - 1;
  const double step = (end - start) / static_cast<double>(last);
  common::with_element_type(plan.dtype, [&]<class T>(T) {
    auto* values = static_cast<T*>(out.data());
    for (int64_t i = 0; i <= last; ++i) {
      values[i] =
          common::convert<T>(i < plan.count / 2 ? start + step * static_cast<double>(i)
                                                : end - step * static_cast<double>(last - i));
    }
  });
}

void compute(const Context& /*context*/, const common::rules::LowerTriangle& plan,
             const Tensor& out) {
  common::with_element_type(plan.dtype, [&]<class T>(T) {
    auto* rows = static_cast<T*>(out.data());
    T* columns = rows + out.size(1);
    for (int64_t row = std::max<int64_t>(-plan.diagonal, 0); row < plan.rows; ++row) {
      for (int64_t column = 0; column < plan.columns && column - row <= plan.diagonal; ++column) {
        *rows++ = common::convert<T>(row);
        *columns++ = common::convert<T>(column);
      }
    }
  });
}

void register_range(const Registrar& kernels) { common::rules::plan_ranges(kernels); }

}  // namespace opyard::cpu
