// The mask and the softmax between the two products of attention, in one kernel.
#include <cmath>

#include "common/clamp.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/attention.hpp"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;

template <class T>
struct WeighScores {
  // A thread keeps its first scores in registers, and leaves any others in memory.
  static constexpr int kKept = 16;

  Scores scores;
  ScoreBlock block;

  __device__ T mask_at(int64_t offset) const {
    const Array& mask = scores.mask.array;
    if (mask.dtype != DType::Bool) return load_like<T>(mask, offset);
    return as<bool>(static_cast<const Truth*>(mask.data)[offset]) ? T(0) : -T(INFINITY);
  }

  __device__ void weigh_row(const Team& team, T* line, int64_t mask_row, int64_t seen) const {
    const auto masked = [&](int64_t key) {
      if (key >= seen) return -T(INFINITY);
      return scores.mask.array.data == nullptr ? line[key] : line[key] + mask_at(mask_row + key);
    };
    T kept[kKept];
    // Calls `visit(key, score)` for the thread's share, with a score that it may change.
    const auto along = [&, rank = team.rank()](auto visit) {
      OPYARD_UNROLL
      for (int i = 0; i < kKept; ++i) {
        if (const int key = rank + i * team.size(); key < block.keys) visit(key, kept[i]);
      }
      for (int64_t key = rank + kKept * team.size(); key < block.keys; key += team.size()) {
        visit(key, line[key]);
      }
    };
    T highest = -T(INFINITY);
    along([&](int64_t key, T& score) {
      score = masked(key);
      highest = element::Largest::combine(highest, score);
    });
    highest = team.combined(Combine<element::Largest>(), highest);
    const T base = highest == -T(INFINITY) ? 0 : highest;
    T total = 0;
    along([&](int64_t /*key*/, T& score) { total += score = std::exp(score - base); });
    total = team.combined(Combine<element::Sum>(), total);
    const T scale = total == 0 ? 0 : 1 / total;
    along([&](int64_t key, T& weight) { line[key] = weight * scale; });
  }

  __device__ void operator()() const {
    const Team team(block.team);
    team.for_each_item(block.matrices * block.rows, [&](int64_t line) {
      const int64_t matrix = block.first_matrix + line / block.rows;
      const int64_t row = block.first_row + line % block.rows;
      const int64_t per_item = scores.matrices_per_item();
      const int64_t head = matrix % per_item * scores.sharing + row % scores.sharing;
      const int64_t position = row / scores.sharing;
      weigh_row(team, static_cast<T*>(block.array.data) + line * block.keys,
                scores.mask.offset(matrix / per_item, head, position),
                scores.is_causal ? position + 1 : block.keys);
    });
  }
};

}  // namespace

void weigh(const Queue& queue, const Scores& scores, const ScoreBlock& block) {
  with_real_type(block.array.dtype, [&](auto real) {
    launch(queue, block.matrices * block.rows * static_cast<int>(block.team),
           WeighScores<decltype(real)>{scores, block});
  });
}

}  // namespace opyard::cuda::kernels
