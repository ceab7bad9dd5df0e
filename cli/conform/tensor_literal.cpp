#include "cli/conform/tensor_literal.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <set>

#include "cli/call/literals.hpp"
#include "cli/conform/numbers.hpp"
#include "cli/conform/sample_book.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

using core::fail;
using core::TypeKind;
using core::Value;

constexpr int64_t kGuardElements = 16;
constexpr int64_t kOffset = 3;                // odd, so that no vector load is aligned
constexpr int64_t kFarOffset = 66'048;        // aligned, and past 16 bits
constexpr int64_t kRemoteBytes = 16'781'312;  // aligned, and past 24 bits
constexpr int64_t kRemoteStride = 1'048'640;  // past 20 bits
constexpr int64_t kMostRemoteRows = 6;
constexpr int64_t kRowPadding = 3;
constexpr int64_t kSlicePadding = 8;
constexpr int kOutlier = 120;  // its exponential overflows a float32
// A larger tensor repeats its values, which is quicker. No power of two is a multiple of this.
constexpr int64_t kMostDrawn = 30'011;
// Finite in every dtype, so arithmetic changes it, and far from any sample's values.
constexpr int kGuardByte = 0x5A;

constexpr auto kTraits = std::to_array<std::string_view>(
    {"transposed", "reversed", "channels_last", "permuted", "gaps",        "padded", "sliced",
     "offset",     "far",      "remote",        "expanded", "overlapping", "shared", "special",
     "tiny",       "ties",     "masked",        "nonzero",  "outliers",    "nan",    "cpu"});

struct Description {
  DType dtype;
  std::vector<int64_t> sizes;
  std::set<std::string, std::less<>> traits;
  double low = 0;
  double high = 0;

  bool is(std::string_view trait) const { return traits.contains(trait); }
};

Value read_list(std::string_view text, TypeKind kind) {
  return LiteralReader().read(text, {TypeKind::List, std::nullopt, {{kind}}});
}

void add_trait(const std::string& trait, Description& tensor) {
  if (const size_t dots = trait.find(".."); dots != std::string::npos) {
    const Value ends =
        read_list(trait.substr(0, dots) + ',' + trait.substr(dots + 2), TypeKind::Float);
    const bool is_pair = ends.get().tag == OY_TAG_LIST && ends.get().count == 2;
    tensor.low = is_pair ? ends.get().as_list[0].as_float : NAN;
    tensor.high = is_pair ? ends.get().as_list[1].as_float : NAN;
    const double limit = is_floating(tensor.dtype) ? 1e300 : 1e18;
    if (-limit <= tensor.low && tensor.low <= tensor.high && tensor.high <= limit) return;
    fail(OY_INVALID_ARGUMENT, "\"{}\" is no range. Write one as in :0..9 or :-0.5..0.5.", trait);
  }
  if (std::count(kTraits.begin(), kTraits.end(), trait) == 0) {
    fail(OY_INVALID_ARGUMENT, "a tensor cannot be \"{}\".{} It can be {}, or a range such as 0..9.",
         trait, core::did_you_mean(core::nearest_name(trait, kTraits)),
         core::list_in_words(std::vector<std::string>(kTraits.begin(), kTraits.end()), "or"));
  }
  tensor.traits.insert(trait);
}

// `text` begins at the shape.
Description describe(DType dtype, std::string_view text) {
  const std::vector<std::string> parts = split_outside_brackets(text, ":");
  const Value shape = read_list(parts.front(), TypeKind::Int);
  if (shape.get().tag != OY_TAG_INT_LIST) {
    fail(OY_INVALID_ARGUMENT, "{} is no shape. Write one as in [2,3].", parts.front());
  }
  Description tensor{dtype, value_as<std::vector<int64_t>>(shape.get())};
  tensor.high = is_floating(dtype) ? 2 : dtype == DType::Bool ? 1 : 100;
  tensor.low = dtype == DType::Bool || dtype == DType::UInt8 ? 0 : -tensor.high;
  for (size_t i = 1; i < parts.size(); ++i) add_trait(parts[i], tensor);
  return tensor;
}

// A size of 0 does not excuse the others, which the strides multiply.
void require_at_most(int64_t max_elements, const Description& tensor) {
  int64_t count = 1;
  for (const int64_t size : tensor.sizes) {
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > max_elements) {
      fail(OY_LIMIT_EXCEEDED,
           "the shape {} is too large: a sample's tensor has at most {} elements.",
           to_string(tensor.sizes), max_elements);
    }
  }
}

// The traits are looked up once, since a tensor may have many values.
auto float_source(const Description& tensor, std::mt19937_64& random) {
  const double unit = tensor.is("tiny") ? least_normal(tensor.dtype) : 0;
  return [&, unit, has_ties = tensor.is("ties"), is_special = tensor.is("special"),
          is_nonzero = tensor.is("nonzero")] {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    static constexpr std::array<double, 7> kSpecial = {NAN,  kInfinity, -kInfinity, 0.0,
                                                       -0.0, 100,       -100};
    // The standard's distributions differ between libraries, and a seed must mean the same
    // anywhere.
    const double fraction = static_cast<double>(random() >> 11U) * 0x1p-53;
    double value = tensor.low + (fraction * (tensor.high - tensor.low));
    if (has_ties) value = std::round(value * 2) / 2;
    if (unit != 0) return value * unit;
    if (is_special && random() % 2 == 0) value = kSpecial.at(random() % kSpecial.size());
    return is_nonzero && std::abs(value) < 0x1p-6 ? 1 : value;
  };
}

auto integer_source(const Description& tensor, std::mt19937_64& random) {
  return [&, is_special = tensor.is("special"), is_nonzero = tensor.is("nonzero")] {
    const auto low = static_cast<int64_t>(tensor.low);
    const auto count = static_cast<uint64_t>(static_cast<int64_t>(tensor.high) - low) + 1;
    int64_t value = low + static_cast<int64_t>(random() % count);
    if (is_special && random() % 2 == 0) {
      const int64_t highest =
          std::numeric_limits<int64_t>::max() >> (64U - to_c(tensor.dtype).bits);
      const std::array<int64_t, 5> special = {highest, -highest - 1, -1, 0, 1};
      value = special.at(random() % special.size());
    }
    return is_nonzero && value == 0 ? 1 : value;
  };
}

// The first row is masked whole, the second but for its last element, and the others at random.
template <class T>
void mask(std::span<T> values, int64_t width, T masked, T open, std::mt19937_64& random) {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (i + 1 == 2 * width) {
      values[i] = open;
    } else if (i < 2 * width || random() % 2 == 0) {
      values[i] = masked;
    }
  }
}

template <class T, class Source>
void draw_all(std::span<T> values, const Description& tensor, std::mt19937_64& random,
              const Source& draw) {
  const int64_t count = std::ssize(values);
  std::generate_n(values.data(), std::min(count, kMostDrawn), draw);
  for (int64_t at = kMostDrawn; at < count; at += kMostDrawn) {
    std::copy_n(values.data(), std::min(count - at, kMostDrawn), values.data() + at);
  }
  if (tensor.is("outliers") && count >= 2) {
    values[count - 1] = static_cast<T>(kOutlier);
    values[count - 2] = static_cast<T>(-kOutlier);
  }
  using Limits = std::numeric_limits<T>;
  if (tensor.is("nan") && count > 0) values.back() = Limits::quiet_NaN();
  if (!tensor.is("masked") || tensor.sizes.empty()) return;
  mask<T>(values, tensor.sizes.back(), Limits::has_infinity ? -Limits::infinity() : 0, 1, random);
}

// Nested lists are read as one flat list.
void set_given_values(const Tensor& values, std::string text) {
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  const Value list = read_list(text, TypeKind::Scalar);
  if (list.get().tag != OY_TAG_LIST || list.get().count != values.numel()) {
    fail(OY_INVALID_ARGUMENT, "a tensor of shape {} takes {}, not [{}].", to_string(values.sizes()),
         core::count_of(values.numel(), "number"), text);
  }
  for (size_t i = 0; i < list.get().count; ++i) {
    const Scalar number(list.get().as_list[i]);
    if (is_floating(values.dtype())) {
      values.mutable_values<double>()[i] = number.to<double>();
    } else if (number.is_float()) {
      fail(OY_INVALID_ARGUMENT, "{} is not a whole number.", number.to<double>());
    } else {
      values.mutable_values<int64_t>()[i] = number.to<int64_t>();
    }
  }
}

std::vector<int64_t> strides_for(const Description& tensor, IntList sizes) {
  std::vector<size_t> inner_first(sizes.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (tensor.is("reversed")) std::reverse(inner_first.begin(), inner_first.end());
  if (tensor.is("transposed") && sizes.size() >= 2) std::swap(inner_first[0], inner_first[1]);
  if (tensor.is("permuted") && sizes.size() >= 3) std::swap(inner_first[1], inner_first[2]);
  if (tensor.is("channels_last") && sizes.size() >= 3) {
    std::erase(inner_first, 1);
    inner_first.insert(inner_first.begin(), 1);
  }
  std::vector<int64_t> strides(sizes.size());
  int64_t step = tensor.is("gaps") ? 2 : 1;
  for (const size_t dim : inner_first) {
    if (tensor.is("remote") && dim == inner_first.back() && sizes[dim] <= kMostRemoteRows) {
      step = std::max(step, kRemoteStride);
    }
    strides[dim] = step;
    step *= std::max<int64_t>(sizes[dim], 1);
    if (tensor.is("padded") && dim == inner_first.front()) step += kRowPadding;
    if (tensor.is("sliced")) step += kSlicePadding;
  }
  return strides;
}

int64_t offset_for(const Description& tensor) {
  const int64_t remote = kRemoteBytes / static_cast<int64_t>(element_size(tensor.dtype));
  return (tensor.is("offset") ? kOffset : 0) + (tensor.is("far") ? kFarOffset : 0) +
         (tensor.is("remote") ? remote : 0);
}

Tensor view_of_earlier(const Description& tensor, const Tensor& earlier) {
  if (!earlier.defined() || earlier.dtype() != tensor.dtype) {
    fail(OY_INVALID_ARGUMENT, "a shared tensor must follow a tensor of its own dtype.");
  }
  return earlier.as_strided(tensor.sizes, strides_for(tensor, tensor.sizes),
                            earlier.storage_offset() + offset_for(tensor));
}

Tensor lay_out(const Description& tensor, const Tensor& values, const RuntimeRef& bundled) {
  std::vector<int64_t> strides = strides_for(tensor, values.sizes());
  const int64_t offset = offset_for(tensor);
  int64_t length = offset + 1 + kGuardElements;
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    length += std::max<int64_t>(values.sizes()[dim] - 1, 0) * strides[dim];
  }
  const Tensor storage = bundled.empty({length}, tensor.dtype);
  // NaN shows in the result of a kernel that reads too far, even if it multiplies that by zero.
  const bool has_nan_guards =
      is_floating(tensor.dtype) && (tensor.is("far") || tensor.is("sliced"));
  const int guard = has_nan_guards ? 0xFF : kGuardByte;
  std::memset(storage.data(), tensor.dtype == DType::Bool ? 1 : guard,
              length * element_size(tensor.dtype));
  bundled.op("aten::copy_")(storage.as_strided(values.sizes(), strides, offset), values);
  if (const size_t rank = strides.size(); tensor.is("overlapping") && rank >= 2) {
    strides[rank - 2] = strides[rank - 1] = std::min(strides[rank - 2], strides[rank - 1]);
  }
  if (tensor.is("expanded") && !strides.empty()) strides.front() = 0;
  return storage.as_strided(tensor.sizes, strides, offset);
}

// Of the first `count` values.
double magnitude_of(const Tensor& values, int64_t count) {
  double largest = 0;
  if (!is_floating(values.dtype())) return largest;
  const double* first = values.values<double>().data();
  for (int64_t i = 0; i < count; ++i) {
    const double size = std::fabs(first[i]);
    if (size > largest && size < HUGE_VAL) largest = size;
  }
  return largest;
}

}  // namespace

std::optional<LiteralTensor> read_tensor_literal(std::string_view word, const RuntimeRef& bundled,
                                                 std::mt19937_64& random, int64_t max_elements,
                                                 const Tensor& earlier) {
  const size_t bracket = word.find('[');
  if (bracket == std::string_view::npos) return std::nullopt;
  const Value dtype = LiteralReader().read(word.substr(0, bracket), {TypeKind::ScalarType});
  if (dtype.get().tag != OY_TAG_DTYPE) return std::nullopt;
  const size_t equals = std::min(word.find('=', bracket), word.size());
  const Description tensor =
      describe(value_as<DType>(dtype.get()), word.substr(bracket, equals - bracket));
  require_at_most(max_elements, tensor);
  if (tensor.is("shared")) return LiteralTensor{view_of_earlier(tensor, earlier)};

  std::vector<int64_t> stored = tensor.sizes;
  if (tensor.is("expanded") && !stored.empty()) stored.front() = std::min<int64_t>(stored[0], 1);
  const bool floating = is_floating(tensor.dtype);
  const Tensor values = bundled.empty(stored, floating ? DType::Float64 : DType::Int64);
  if (equals < word.size()) {
    set_given_values(values, std::string(word.substr(equals + 1)));
  } else if (floating) {
    draw_all(values.mutable_values<double>(), tensor, random, float_source(tensor, random));
  } else {
    draw_all(values.mutable_values<int64_t>(), tensor, random, integer_source(tensor, random));
  }
  const bool is_given = equals < word.size();
  const int64_t distinct =
      is_given || tensor.is("outliers") ? values.numel() : std::min(values.numel(), kMostDrawn);
  return LiteralTensor{lay_out(tensor, values, bundled), tensor.is("cpu"), is_given,
                       magnitude_of(values, distinct)};
}

}  // namespace opyard::cli::conform
