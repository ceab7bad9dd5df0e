// Operators that go through each line in turn. They work on a contiguous tensor of float32,
// float64 or int64, which between them hold the values of every dtype.
#include "common/rules/lines.hpp"

#include <cmath>
#include <vector>

#include "common/ranks.hpp"
#include "cpu/cpu.hpp"

namespace opyard::cpu {

namespace rules = common::rules;

namespace {

DType working_dtype(DType dtype) {
  return is_floating(dtype) ? common::arithmetic_dtype(dtype) : DType::Int64;
}

template <class Visit>
void with_working_type(DType dtype, const Visit& visit) {
  if (dtype == DType::Float32) return visit(float{});
  if (dtype == DType::Float64) return visit(double{});
  visit(int64_t{});
}

// Those of a contiguous tensor with elements. Each has `length` of them, `step` apart.
struct Lines {
  Lines(const Tensor& tensor, size_t dim)
      : length(tensor.dim() == 0 ? 1 : tensor.sizes()[dim]),
        step(tensor.dim() == 0 ? 1 : common::element_count(tensor.sizes().subspan(dim + 1))),
        count(tensor.numel() / length) {}

  // Where a line begins in a tensor whose lines have that length.
  int64_t start(int64_t line, int64_t its_length) const {
    return line / step * its_length * step + line % step;
  }

  int64_t length;
  int64_t step;
  int64_t count;
};

template <class T>
int64_t index_of_extreme(const T* values, const Lines& lines, bool largest) {
  int64_t best = 0;
  T extreme = values[0];
  for (int64_t i = 0; i < lines.length; ++i) {
    const T value = values[i * lines.step];
    if (largest ? value <= extreme : value >= extreme) continue;
    if (std::isnan(value)) return i;
    best = i;
    extreme = value;
  }
  return best;
}

struct Entry {
  uint64_t rank;
  int64_t index;

  friend bool operator<(const Entry& a, const Entry& b) { return a.rank < b.rank; }
};

void put_in_order(std::vector<Entry>& entries, const rules::Ranking& plan, int64_t kept) {
  if (!plan.count) return std::stable_sort(entries.begin(), entries.end());
  const auto end = entries.begin() + kept;
  // A heap is quicker for a few out of many.
  if (kept <= std::ssize(entries) / 64)
    return std::partial_sort(entries.begin(), end, entries.end());
  std::nth_element(entries.begin(), end - 1, entries.end());
  if (plan.sorted) std::sort(entries.begin(), end - 1);
}

template <class T>
void rank_lines(const rules::Ranking& plan, const Lines& lines, int64_t begin, int64_t end,
                const T* in, int64_t kept, T* values, int64_t* indices) {
  const uint64_t flip = plan.descending ? UINT64_MAX : 0;
  std::vector<Entry> entries(lines.length);
  for (int64_t line = begin; line < end; ++line) {
    const T* from = in + lines.start(line, lines.length);
    for (int64_t i = 0; i < lines.length; ++i)
      entries[i] = {common::rank_of(from[i * lines.step]) ^ flip, i};
    put_in_order(entries, plan, kept);
    for (int64_t i = 0, at = lines.start(line, kept); i < kept; ++i, at += lines.step) {
      indices[at] = entries[i].index;
      values[at] = from[entries[i].index * lines.step];
    }
  }
}

// Floats are totalled in double, and integers wrap.
template <class T>
void scan_line(T* values, const Lines& lines, bool multiplies) {
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  Total total = multiplies ? 1 : 0;
  for (int64_t at = 0; at < lines.length * lines.step; at += lines.step) {
    const auto value = static_cast<Total>(values[at]);
    total = multiplies ? total * value : total + value;
    values[at] = static_cast<T>(total);
  }
}

template <class T>
void follow_extreme(T* values, int64_t* indices, const Lines& lines, bool largest) {
  int64_t best = 0;
  for (int64_t i = 0; i < lines.length; ++i) {
    const T value = values[i * lines.step];
    const T extreme = values[best * lines.step];
    if (std::isnan(value) || (largest ? value >= extreme : value <= extreme)) best = i;
    values[i * lines.step] = values[best * lines.step];
    indices[i * lines.step] = best;
  }
}

}  // namespace

void compute(const Context& context, const rules::Extreme& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() == 0) return;
  const Tensor input = contiguous_as(context, *plan.input, working_dtype(values.dtype()));
  const Lines lines(input, plan.dim);
  write_as(context, values, input.dtype(), [&](const Tensor& result) {
    context.threads.split(
        lines.count, divide_up(kGrain, lines.length), [&](int64_t begin, int64_t end) {
          with_working_type(input.dtype(), [&]<class T>(T) {
            for (int64_t line = begin; line < end; ++line) {
              const T* from = static_cast<const T*>(input.data()) + lines.start(line, lines.length);
              const int64_t index = index_of_extreme(from, lines, plan.largest);
              static_cast<int64_t*>(indices.data())[line] = index;
              static_cast<T*>(result.data())[line] = from[index * lines.step];
            }
          });
        });
  });
}

void compute(const Context& context, const rules::Ranking& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() == 0) return;
  const Tensor input = contiguous_as(context, *plan.input, working_dtype(values.dtype()));
  const Lines lines(input, plan.dim);
  const int64_t grain = divide_up(kGrain / 16, lines.length);
  write_as(context, values, input.dtype(), [&](const Tensor& ranked) {
    write_as(context, indices, DType::Int64, [&](const Tensor& places) {
      context.threads.split(lines.count, grain, [&](int64_t begin, int64_t end) {
        with_working_type(input.dtype(), [&]<class T>(T) {
          rank_lines(plan, lines, begin, end, static_cast<const T*>(input.data()),
                     values.numel() / lines.count, static_cast<T*>(ranked.data()),
                     static_cast<int64_t*>(places.data()));
        });
      });
    });
  });
}

void compute(const Context& context, const rules::Scan& plan, const Tensor& out) {
  const DType dtype = working_dtype(plan.dtype);
  const Lines lines(out, plan.dim);
  write_as(context, out, dtype, [&](const Tensor& result) {
    copy_elements(
        context, result,
        dtype == plan.dtype ? *plan.input : contiguous_as(context, *plan.input, plan.dtype));
    context.threads.split(
        lines.count, divide_up(kGrain, lines.length), [&](int64_t begin, int64_t end) {
          with_working_type(dtype, [&]<class T>(T) {
            for (int64_t line = begin; line < end; ++line) {
              scan_line(static_cast<T*>(result.data()) + lines.start(line, lines.length), lines,
                        plan.multiplies);
            }
          });
        });
  });
}

void compute(const Context& context, const rules::RunningExtreme& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() == 0) return;
  const Lines lines(values, plan.dim);
  write_as(context, values, working_dtype(values.dtype()), [&](const Tensor& result) {
    copy_elements(context, result, *plan.input);
    context.threads.split(
        lines.count, divide_up(kGrain, lines.length), [&](int64_t begin, int64_t end) {
          with_working_type(result.dtype(), [&]<class T>(T) {
            for (int64_t line = begin; line < end; ++line) {
              const int64_t start = lines.start(line, lines.length);
              follow_extreme(static_cast<T*>(result.data()) + start,
                             static_cast<int64_t*>(indices.data()) + start, lines, plan.largest);
            }
          });
        });
  });
}

void register_lines(const Registrar& kernels) { rules::plan_lines(kernels); }

}  // namespace opyard::cpu
