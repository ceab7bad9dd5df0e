// Operators that go through each line in turn.
#include "common/reduction/lines.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>
#include <vector>

#include "common/reduction/ranks.hpp"
#include "cpu/reduction/line_walk.hpp"

namespace opyard::cpu {

namespace rules = common::rules;

namespace {

constexpr int64_t kCostOfRanking = 16;

// Calls `visit(line)` for each line, in parallel.
template <class Visit>
void visit_lines(const Context& context, const LineWalk& walk, DType dtype, const Visit& visit) {
  walk.split(context.threads, 1, [&](int64_t begin, int64_t end) {
    common::with_element_type(dtype, [&]<class T>(T) {
      for (int64_t index = begin; index < end; ++index) visit(walk.line<T>(index));
    });
  });
}

template <bool kLargest, class T>
void find_extreme(const LineOf<T> line) {
  int64_t best = 0;
  auto extreme = line.in[0];
  for (int64_t i = 0; i < line.length; ++i) {
    const auto value = line.in[i];
    if (kLargest ? value <= extreme : value >= extreme) [[likely]] {
      continue;
    }
    best = i;
    extreme = value;
    if (std::isnan(value)) break;
  }
  line.values.set(0, extreme);
  line.indices.set(0, best);
}

// An element's place in the order, and in its line.
template <class Word>
struct Entry {
  Word rank;
  Word index;

  friend bool operator<(const Entry& a, const Entry& b) { return a.rank < b.rank; }
};

// As common::rank_of(), in 32 bits for the values that need no more.
template <class Word, class Value>
Word rank_in(Value value) {
  if constexpr (sizeof(Word) == 8) {
    using Wide = std::conditional_t<std::is_integral_v<Value>, int64_t, double>;
    return common::rank_of(static_cast<Wide>(value));
  } else if constexpr (std::is_integral_v<Value>) {
    return static_cast<uint32_t>(int64_t{value} - INT32_MIN);
  } else {
    if (std::isnan(value)) return UINT32_MAX;
    const auto bits = common::same_bits<uint32_t>(value == 0 ? 0.0F : value);
    return bits >> 31U != 0 ? ~bits : bits | 1U << 31U;
  }
}

// Makes each entry of a line when it is read.
template <class Word, class T>
struct EntryReader {
  using iterator_category = std::input_iterator_tag;
  using value_type = Entry<Word>;
  using difference_type = int64_t;
  using pointer = void;
  using reference = Entry<Word>;

  Entry<Word> operator*() const {
    return {rank_in<Word>(in[index]) ^ flip, static_cast<Word>(index)};
  }
  EntryReader& operator++() {
    ++index;
    return *this;
  }
  bool operator==(const EntryReader& other) const { return index == other.index; }

  Strided<T> in;
  Word flip;
  int64_t index;
};

template <class Word>
void put_in_order(std::vector<Entry<Word>>& entries, const rules::Ranking& plan, int64_t kept) {
  if (!plan.count) return std::stable_sort(entries.begin(), entries.end());
  const auto end = entries.begin() + kept;
  std::nth_element(entries.begin(), end - 1, entries.end());
  if (plan.sorted) std::sort(entries.begin(), end - 1);
}

template <class Word, class T>
void rank_lines(const rules::Ranking& plan, const LineWalk& walk, int64_t begin, int64_t end) {
  const int64_t length = walk.line<T>(begin).length;
  // A tensor without dimensions keeps its element even for a count of 0.
  const int64_t kept = plan.count ? std::max<int64_t>(plan.count->value(), 1) : length;
  // A heap is quicker for a few out of many, and holds only those.
  const bool uses_heap = kept <= length / 64;
  const Word flip = plan.descending ? ~Word{0} : 0;
  std::vector<Entry<Word>> entries(uses_heap ? kept : length);
  for (int64_t index = begin; index < end; ++index) {
    const LineOf<T> line = walk.line<T>(index);
    const EntryReader<Word, T> first{line.in, flip, 0};
    const EntryReader<Word, T> last{line.in, flip, length};
    if (uses_heap) {
      std::partial_sort_copy(first, last, entries.begin(), entries.end());
    } else {
      std::copy(first, last, entries.begin());
      put_in_order(entries, plan, kept);
    }
    for (int64_t i = 0; i < kept; ++i) {
      const auto place = static_cast<int64_t>(entries[i].index);
      line.indices.set(i, place);
      line.values.set(i, line.in[place]);
    }
  }
}

// The lower of two middle values, or the first NaN. Its index is the one that a stable sort gives.
template <class T, class Value>
void find_median(const LineOf<T> line, std::vector<Value>& scratch) {
  for (int64_t i = 0; i < line.length; ++i) {
    scratch[i] = line.in[i];
    if (!std::isnan(scratch[i])) continue;
    line.values.set(0, scratch[i]);
    return line.indices.set(0, i);
  }
  const auto middle = scratch.begin() + (line.length - 1) / 2;
  std::nth_element(scratch.begin(), middle, scratch.end());
  int64_t equals_before = std::count(scratch.begin(), middle, *middle);
  int64_t place = 0;
  while (place < line.length - 1 && (line.in[place] != *middle || equals_before-- > 0)) ++place;
  line.values.set(0, line.in[place]);
  line.indices.set(0, place);
}

// The composite sorts, which takes an index for each element. It serves the empty tensors.
OrDecline<std::tuple<Tensor, Tensor>> median_along(const Context& context, const Tensor& self,
                                                   int64_t dim, bool keepdim) {
  if (self.numel() == 0) return decline;
  const rules::Extreme plan = rules::max_dim(self, dim, keepdim);  // for its checks and shapes
  const auto results = common::allocate(self.host(), plan.outputs(), Device::cpu());
  const LineWalk walk(plan.dim, self, std::get<0>(results), std::get<1>(results));
  walk.split(context.threads, kCostOfRanking, [&](int64_t begin, int64_t end) {
    common::with_element_type(self.dtype(), [&]<class T>(T) {
      std::vector<typename Strided<T>::Value> scratch(walk.line<T>(begin).length);
      for (int64_t i = begin; i < end; ++i) find_median(walk.line<T>(i), scratch);
    });
  });
  return results;
}

// Floats are totalled in double, and integers wrap.
template <class T>
void scan_line(const LineOf<T> line, bool multiplies) {
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  Total total = multiplies ? 1 : 0;
  for (int64_t i = 0; i < line.length; ++i) {
    const auto value = common::convert<Total>(line.in[i]);
    total = multiplies ? total * value : total + value;
    line.values.set(i, static_cast<typename Strided<T>::Value>(total));
  }
}

template <class T>
void follow_extreme(const LineOf<T> line, bool largest) {
  int64_t best = 0;
  auto extreme = line.in[0];
  for (int64_t i = 0; i < line.length; ++i) {
    const auto value = line.in[i];
    if (std::isnan(value) || (largest ? value >= extreme : value <= extreme)) {
      best = i;
      extreme = value;
    }
    line.values.set(i, extreme);
    line.indices.set(i, best);
  }
}

}  // namespace

void compute(const Context& context, const rules::Extreme& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() == 0) return;
  const LineWalk walk(plan.dim, *plan.input, values, indices);
  visit_lines(context, walk, values.dtype(), [&](const auto& line) {
    plan.largest ? find_extreme<true>(line) : find_extreme<false>(line);
  });
}

void compute(const Context& context, const rules::Ranking& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() == 0) return;
  const LineWalk walk(plan.dim, *plan.input, values, indices);
  walk.split(context.threads, kCostOfRanking, [&](int64_t begin, int64_t end) {
    common::with_element_type(values.dtype(), [&]<class T>(T) {
      if constexpr (sizeof(T) <= 4) {
        const bool is_short = walk.line<T>(begin).length <= UINT32_MAX;
        if (is_short) return rank_lines<uint32_t, T>(plan, walk, begin, end);
      }
      rank_lines<uint64_t, T>(plan, walk, begin, end);
    });
  });
}

void compute(const Context& context, const rules::Scan& plan, const Tensor& out) {
  const bool converts = plan.input->dtype() != out.dtype();
  if (converts) copy_elements(context, out, *plan.input);
  const LineWalk walk(plan.dim, converts ? out : *plan.input, out, out);
  visit_lines(context, walk, out.dtype(),
              [&](const auto& line) { scan_line(line, plan.multiplies); });
}

void compute(const Context& context, const rules::RunningExtreme& plan, const Tensor& values,
             const Tensor& indices) {
  if (values.numel() == 0) return;
  const LineWalk walk(plan.dim, *plan.input, values, indices);
  visit_lines(context, walk, values.dtype(),
              [&](const auto& line) { follow_extreme(line, plan.largest); });
}

void register_lines(const Registrar& kernels) {
  rules::plan_lines(kernels);
  kernels.kernel("median.dim", median_along);
}

}  // namespace opyard::cpu
