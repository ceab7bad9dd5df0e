// Reductions fold small tiles, and then combine their totals in pairs. The rounding error of a sum
// so grows with the logarithm of its length, and the order never depends on the thread count.
#include "common/reduction/reductions.hpp"

#include <limits>
#include <memory>

#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {

namespace element = common::element;
namespace rules = common::rules;

namespace {

using ReductionPlan = rules::Reduction<Tensor>;

constexpr size_t kOut = 0;
constexpr size_t kIn = 1;
constexpr int64_t kStripBytes = 4096;
// Few strips are cut into parts, until there are this many pieces for the threads to share.
constexpr int64_t kPieces = 64;

// Only Sum has loops for the narrow integers. The others give the same results in int64.
DType working_dtype(const ReductionPlan& plan) {
  const bool widens = plan.reducer != element::Reducers::index_of<element::Sum>();
  const bool is_all =
      plan.dtype == DType::Bool && plan.reducer == element::Reducers::index_of<element::Product>();
  return widens && !is_all && !is_floating(plan.dtype) ? DType::Int64
                                                       : common::arithmetic_dtype(plan.dtype);
}

// A *strip* is a run of results along the first kept axis. A *leaf* is a run of the values that
// each of them folds, along the first reduced axis.
class Folder {
 public:
  Folder(const Context& context, const ReductionPlan& plan, const Tensor& in, const Tensor& out)
      : context_(context),
        in_(operand_of(in)),
        out_(operand_of(out)),
        dtype_(working_dtype(plan)),
        divisor_(plan.averages ? rules::term_count(in.sizes(), plan.reduced) : 1),
        fold_rows_(context.loops.fold_rows[plan.reducer][common::element_index(dtype_)]),
        fold_columns_(context.loops.fold_columns[plan.reducer][common::element_index(dtype_)]) {
    find_axes(plan);
    choose_tiles();
  }

  void run() const {
    const int64_t strips = strips_per_line_ * place_count(kept_.span().subspan(1));
    const int64_t leaves = leaves_per_line_ * place_count(reduced_.span().subspan(1));
    const int64_t work = width_ * place_count(reduced_);
    const int64_t parts = std::min({kPieces / strips, work / kGrain, leaves});
    if (parts > 1) return run_in_parts(strips, leaves, parts, work / parts);
    context_.threads.split(strips, divide_up(kGrain, work + 1), [&](int64_t begin, int64_t end) {
      Totals totals;
      for (int64_t index = begin; index < end; ++index) {
        const Strip strip = strip_at(index);
        fold(strip, 0, leaves, totals);
        write(strip, totals);
      }
    });
  }

 private:
  struct alignas(64) Totals {
    std::array<std::byte, kStripBytes> bytes;
  };
  struct Strip {
    std::byte* out;
    std::byte* in;
    int64_t width;
  };

  void find_axes(const ReductionPlan& plan) {
    for (size_t dim = 0, out_dim = 0; dim < in_.sizes.size(); ++dim) {
      Axis axis{in_.sizes[dim], {}};
      if (axis.size > 1) {
        axis.strides[kIn] = in_.strides[dim] * bytes_of(in_.dtype);
        if (!plan.reduced[dim]) axis.strides[kOut] = out_.strides[out_dim] * bytes_of(out_.dtype);
      }
      (plan.reduced[dim] ? reduced_ : kept_).push_back(axis);
      if (!plan.reduced[dim] || plan.keepdim) ++out_dim;
    }
    simplify(kept_, kIn, 1);
    simplify(reduced_, kIn, 1);
  }

  // A tile's rows follow the axis that is nearer in memory, unless that one is too short.
  void choose_tiles() {
    const Axis& kept = kept_[0];
    const Axis& reduced = reduced_[0];
    const bool kept_is_nearer = kept.strides[kIn] != 0 && kept.strides[kIn] < reduced.strides[kIn];
    const bool is_packed = kept_is_nearer && kept.size < kShortRow &&
                           reduced.strides[kIn] == kept.size * kept.strides[kIn];
    rows_are_leaves_ = kept_is_nearer ? !is_packed && kept.size < 8 && reduced.size > kept.size
                                      : reduced.size >= 8 || reduced.size >= kept.size;
    const Axis& along = rows_are_leaves_ ? reduced : kept;
    const bool is_direct = Block{nullptr, in_.dtype, 0, along.strides[kIn]}.is_readable_as(dtype_);
    const int64_t widest = std::max(bytes_of(in_.dtype), bytes_of(dtype_));
    const int64_t capacity = kTileBytes / widest * (is_direct ? 16 : 1);
    if (rows_are_leaves_) {
      const int64_t least_width = kept_is_nearer ? kept.size : 1;
      length_ =
          std::clamp<int64_t>(reduced.size, 1, std::min<int64_t>(capacity / least_width, 4096));
      width_ = std::min({kept.size, capacity / length_, kStripBytes / widest});
    } else {
      const int64_t least_length = std::clamp<int64_t>(reduced.size, 1, 8);
      width_ = std::min({kept.size, capacity / least_length, kStripBytes / widest});
      length_ = std::min<int64_t>(capacity / width_, is_packed ? 2048 : 128);
    }
    strips_per_line_ = divide_up(kept.size, width_);
    leaves_per_line_ = divide_up(reduced.size, length_);
  }

  Strip strip_at(int64_t index) const {
    const auto line = offsets_at(kept_.span().subspan(1), index / strips_per_line_);
    const int64_t first = index % strips_per_line_ * width_;
    return {static_cast<std::byte*>(out_.data) + line[kOut] + first * kept_[0].strides[kOut],
            static_cast<std::byte*>(in_.data) + line[kIn] + first * kept_[0].strides[kIn],
            std::min(width_, kept_[0].size - first)};
  }

  [[gnu::noinline]] void fold_leaf(const Strip& strip, int64_t leaf, Totals& totals) const {
    const auto line = offsets_at(reduced_.span().subspan(1), leaf / leaves_per_line_);
    const int64_t first = leaf % leaves_per_line_ * length_;
    Extent extent{strip.width, std::min(length_, reduced_[0].size - first)};
    Block block{strip.in + line[kIn] + first * reduced_[0].strides[kIn], in_.dtype,
                kept_[0].strides[kIn], reduced_[0].strides[kIn]};
    if (!rows_are_leaves_) {
      std::swap(extent.rows, extent.columns);
      std::swap(block.row_stride, block.column_stride);
    }
    TileBuffer buffer;
    if (!block.is_readable_as(dtype_)) {
      const Block buffered = Block::packed(buffer, dtype_, extent.columns);
      convert_block(context_.loops, buffered, block, extent);
      block = buffered;
    }
    (rows_are_leaves_ ? fold_rows_ : fold_columns_)(
        &totals, block.data, extent.rows, extent.columns, block.row_stride / block.column_stride);
  }

  void combine(const Strip& strip, const Totals* parts, int64_t count, Totals& totals) const {
    fold_columns_(&totals, parts, count, strip.width, kStripBytes / bytes_of(dtype_));
  }

  // Inlined into itself, it would take 128 KB of stack for the shortest sum.
  [[gnu::noinline]] void fold(const Strip& strip, int64_t begin, int64_t end,
                              Totals& totals) const {
    if (end - begin == 1) return fold_leaf(strip, begin, totals);
    std::array<Totals, 2> halves;
    const int64_t middle = begin + (end - begin) / 2;
    fold(strip, begin, middle, halves[0]);
    fold(strip, middle, end, halves[1]);
    combine(strip, halves.data(), 2, totals);
  }

  template <class T>
  void divide(Totals& totals, int64_t count) const {
    T* values = reinterpret_cast<T*>(totals.bytes.data());
    for (int64_t i = 0; i < count; ++i) values[i] /= static_cast<T>(divisor_);
  }

  void write(const Strip& strip, Totals& totals) const {
    if (divisor_ != 1 && dtype_ == DType::Float32) divide<float>(totals, strip.width);
    if (divisor_ != 1 && dtype_ == DType::Float64) divide<double>(totals, strip.width);
    convert_block(context_.loops, {strip.out, out_.dtype, 0, kept_[0].strides[kOut]},
                  {totals.bytes.data(), dtype_, 0, bytes_of(dtype_)}, {1, strip.width});
  }

  void run_in_parts(int64_t strips, int64_t leaves, int64_t parts, int64_t work_per_part) const {
    const auto pieces = std::make_unique_for_overwrite<Totals[]>(strips * parts);
    const auto fold_pieces = [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t part = piece % parts;
        fold(strip_at(piece / parts), leaves * part / parts, leaves * (part + 1) / parts,
             pieces[piece]);
      }
    };
    context_.threads.split(strips * parts, divide_up(kGrain, work_per_part), fold_pieces);
    for (int64_t index = 0; index < strips; ++index) {
      const Strip strip = strip_at(index);
      Totals totals;
      combine(strip, &pieces[index * parts], parts, totals);
      write(strip, totals);
    }
  }

  const Context& context_;
  Operand in_;
  Operand out_;
  DType dtype_;
  int64_t divisor_;
  Loops::Fold fold_rows_;
  Loops::Fold fold_columns_;
  Axes kept_;
  Axes reduced_;
  bool rows_are_leaves_ = true;
  int64_t width_ = 1;
  int64_t length_ = 1;
  int64_t strips_per_line_ = 1;
  int64_t leaves_per_line_ = 1;
};

// Folding no values at all gives the reducer's identity.
void fill_with_identity(const Context& context, const ReductionPlan& plan, const Tensor& out) {
  if (plan.averages) return fill_elements(context, out, std::numeric_limits<double>::quiet_NaN());
  const Tensor identity = out.new_empty({}, working_dtype(plan));
  context.loops.fold_columns[plan.reducer][common::element_index(identity.dtype())](
      identity.data(), nullptr, 0, 1, 0);
  copy_elements(context, out, identity);
}

}  // namespace

void compute(const Context& context, const ReductionPlan& plan, const Tensor& out) {
  const Tensor& input = *plan.input;
  if (input.numel() == 0) return fill_with_identity(context, plan, out);
  const bool rounds = plan.dtype != working_dtype(plan) && input.dtype() != plan.dtype;
  Folder(context, plan, rounds ? contiguous_as(context, input, plan.dtype) : input, out).run();
}

void register_reductions(const Registrar& kernels) { rules::plan_reductions<Tensor>(kernels); }

}  // namespace opyard::cpu
