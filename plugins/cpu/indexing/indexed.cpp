// The indices are first checked and added up into byte offsets, so the loops that move elements
// need to know of only one such tensor, and a scatter writes nothing if an index is out of range.
// A long walk goes in slabs, which take turns at that tensor.
#include "cpu/indexing/indexed.hpp"

#include <cstring>

namespace opyard::cpu {
namespace {

using common::rules::Lookup;
using common::rules::Places;
using Offsets = std::array<int64_t, kMaxOperands>;
using Line = std::function<void(const Offsets&, const Axis&)>;

void for_each_line(const Axes& axes, Offsets at, const Line& line) {
  common::Dims<int64_t> place(axes.size(), 0);
  const auto move = [&](const Axis& axis, int64_t steps) {
    for (size_t i = 0; i < kMaxOperands; ++i) at[i] += steps * axis.strides[i];
  };
  for (;;) {
    line(at, axes[0]);
    size_t dim = 1;
    for (; dim < axes.size() && ++place[dim] == axes[dim].size; ++dim) {
      move(axes[dim], 1 - std::exchange(place[dim], 0));
    }
    if (dim == axes.size()) return;
    move(axes[dim], 1);
  }
}

// Threads share out one axis along which the operand `written` moves: the outermost that is long.
void for_each_line(const Threads& threads, const Axes& axes, size_t written, const Line& line) {
  std::optional<size_t> chosen;
  const auto merit = [&](size_t i) {
    return std::min<int64_t>(axes[i].size, 4L * threads.count());
  };
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].strides[written] != 0 && (!chosen || merit(i) >= merit(*chosen))) chosen = i;
  }
  if (!chosen) return for_each_line(axes, {}, line);
  const Axis& shared = axes[*chosen];
  const int64_t grain = divide_up(kGrain, place_count(axes) / shared.size);
  threads.split(shared.size, grain, [&](int64_t begin, int64_t end) {
    Axes part = axes;
    part[*chosen].size = end - begin;
    for_each_line(part, offsets_at({&shared, 1}, begin), line);
  });
}

int64_t byte_stride(const Tensor& tensor, size_t dim) {
  const bool moves = dim < tensor.sizes().size() && tensor.sizes()[dim] != 1;
  return moves ? tensor.strides()[dim] * bytes_of(tensor.dtype()) : 0;
}

template <class Index>
Line adding_offsets(const Tensor& offsets, const Lookup& lookup, int64_t start,
                    const Tensor& indexed, bool wraps, bool is_first) {
  const int64_t size = indexed.dim() == 0 ? 1 : indexed.sizes()[lookup.dim];
  const int64_t stride = byte_stride(indexed, lookup.dim);
  return [&, start, size, stride, wraps, is_first](const Offsets& at, const Axis& axis) {
    int64_t* sums = static_cast<int64_t*>(offsets.data()) + at[0];
    const Index* indices = static_cast<const Index*>(lookup.index.data()) + start + at[1];
    for (int64_t i = 0, count = axis.size, step = axis.strides[1]; i < count; ++i) {
      const int64_t index = indices[i * step];
      const int64_t place = wraps && index < 0 ? index + size : index;
      if (place < 0 || place >= size) [[unlikely]] {
        common::fail(OY_OUT_OF_RANGE, "index {} is out of range for dimension {} of the shape {}",
                     index, lookup.dim, indexed.sizes());
      }
      sums[i] = (is_first ? 0 : sums[i]) + place * stride;
    }
  };
}

template <int64_t kSize, bool kPlaces>
void move_row(const IndexedRow& given) {
  const IndexedRow row = given;  // which the writes then cannot alias
  const auto move = [&](int64_t i, size_t bytes) {
    if constexpr (kPlaces) {
      std::memcpy(row.indexed_at(i), row.plain_at(i), bytes);
    } else {
      std::memcpy(row.plain_at(i), row.indexed_at(i), bytes);
    }
  };
  if (row.offset_stride == 0 && row.plain_stride == kSize && row.indexed_stride == kSize) {
    return move(0, row.count * kSize);
  }
  for (int64_t i = 0; i < row.count; ++i) move(i, kSize);
}

template <bool kPlaces>
RowLoop moving_loop(DType dtype) {
  return common::with_element_type(dtype, []<class T>(T) { return &move_row<sizeof(T), kPlaces>; });
}

}  // namespace

IndexedWalk::IndexedWalk(const Context& context, const Places& places, const Tensor& indexed)
    : context_(context), places_(places), indexed_(indexed) {
  common::Dims<int64_t> sizes(places.sizes.size(), 1);
  int64_t room = std::max<int64_t>(8, 2L * context.threads.count()) * kGrain;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    for (const Lookup& lookup : places.lookups) {
      if (lookup.strides[dim] != 0) varying_.set(dim);
    }
    if (!varying_[dim]) continue;
    sizes[dim] = std::min(places.sizes[dim].value(), room);
    room /= sizes[dim];
    is_one_slab_ = is_one_slab_ && sizes[dim] == places.sizes[dim].value();
  }
  offsets_ = indexed.new_empty(sizes.span(), DType::Int64);
  if (is_one_slab_) for_each_slab([this](const Slab& slab) { find_offsets(slab); });
}

void IndexedWalk::for_each_slab(const std::function<void(const Slab&)>& visit) const {
  const size_t rank = places_.sizes.size();
  Slab slab{common::Dims<int64_t>(rank, 0), common::Dims<int64_t>(rank, 0)};
  for (bool is_done = false; !is_done;) {
    for (size_t dim = 0; dim < rank; ++dim) {
      const int64_t rest = places_.sizes[dim].value() - slab.first[dim];
      slab.sizes[dim] = varying_[dim] ? std::min(rest, offsets_.sizes()[dim]) : rest;
    }
    visit(slab);
    is_done = true;
    for (size_t dim = rank; is_done && dim-- > 0;) {
      slab.first[dim] += slab.sizes[dim];
      is_done = slab.first[dim] == places_.sizes[dim].value();
      if (is_done) slab.first[dim] = 0;
    }
  }
}

void IndexedWalk::find_offsets(const Slab& slab) const {
  for (const Lookup& lookup : places_.lookups) {
    Axes axes;  // in elements
    int64_t start = 0;
    for (size_t dim = 0; dim < slab.sizes.size(); ++dim) {
      if (!varying_[dim]) continue;
      const int64_t stride = lookup.strides[dim].value();
      axes.push_back({slab.sizes[dim], {offsets_.strides()[dim], stride}});
      start += slab.first[dim] * stride;
    }
    simplify(axes, 0, 1);
    const auto adding =
        lookup.index.dtype() == DType::Int64 ? adding_offsets<int64_t> : adding_offsets<int32_t>;
    const bool is_first = &lookup == places_.lookups.data();
    for_each_line(context_.threads, axes, 0,
                  adding(offsets_, lookup, start, indexed_, places_.wraps, is_first));
  }
}

void IndexedWalk::read(const Tensor& plain, const RowLoop& loop) const {
  run(indexed_, plain, false, loop);
}

void IndexedWalk::write(const Tensor& target, const Tensor& plain, const RowLoop& loop) const {
  if (!is_one_slab_) for_each_slab([this](const Slab& slab) { find_offsets(slab); });
  run(target, plain, true, loop);
}

void IndexedWalk::run(const Tensor& indexed, const Tensor& plain, bool writes,
                      const RowLoop& loop) const {
  const auto visit = [&](const Slab& slab) {
    if (!is_one_slab_) find_offsets(slab);
    run_slab(slab, indexed, plain, writes, loop);
  };
  for_each_slab(std::cref(visit));
}

void IndexedWalk::run_slab(const Slab& slab, const Tensor& indexed, const Tensor& plain,
                           bool writes, const RowLoop& loop) const {
  enum : size_t { kPlain, kIndexed, kOffsets, kRowMajor };
  Axes axes;
  int64_t inner = 1;
  auto* plain_start = static_cast<std::byte*>(plain.data());
  auto* indexed_start = static_cast<std::byte*>(indexed.data());
  for (size_t dim = places_.sizes.size(); dim-- > 0;) {
    const int follows = places_.follows[dim];
    const int64_t size = slab.sizes[dim];
    axes.push_back(
        {size,
         {byte_stride(plain, dim), follows == Places::kNone ? 0 : byte_stride(indexed, follows),
          byte_stride(offsets_, dim) / bytes_of(DType::Int64), writes ? inner : 0}});
    plain_start += slab.first[dim] * axes.back().strides[kPlain];
    indexed_start += slab.first[dim] * axes.back().strides[kIndexed];
    inner = common::times(inner, size);
  }
  simplify(axes, writes ? kRowMajor : kPlain, 1);
  const auto line = [&](const Offsets& at, const Axis& axis) {
    loop({axis.size, plain_start + at[kPlain], indexed_start + at[kIndexed],
          static_cast<const int64_t*>(offsets_.data()) + at[kOffsets], axis.strides[kPlain],
          axis.strides[kIndexed], axis.strides[kOffsets]});
  };
  for_each_line(context_.threads, axes, writes ? kIndexed : kPlain, std::cref(line));
}

RowLoop picking_loop(DType dtype) { return moving_loop<false>(dtype); }
RowLoop placing_loop(DType dtype) { return moving_loop<true>(dtype); }

void compute(const Context& context, const common::rules::Gather& plan, const Tensor& out) {
  IndexedWalk(context, plan.places, *plan.self).read(out, picking_loop(out.dtype()));
}

}  // namespace opyard::cpu
