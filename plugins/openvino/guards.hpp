// Checks inside a model, for what OpenVINO does not notice. They give it one more output, which is
// true if a run has met an index out of range or one of the hazards of hazards.hpp.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "decoder.hpp"
#include "ranges.hpp"

namespace opyard::openvino {

class Guards {
 public:
  explicit Guards(FxGraph& graph) : graph_(graph) {}

  // Gives the indices for that dimension, each from 0 and within its size, whatever they were.
  // `size` is the dimension's if that is fixed.
  FxId safe_indices(FxId indices, FxId tensor, int64_t dim, std::optional<int64_t> size,
                    bool may_be_negative);
  void watch_integers(FxId value) { watched_.push_back(value); }
  // Of an integer product or sum, which may wrap around to a small one.
  void watch_product(FxId a, FxId b);
  void watch_sum(FxId terms);
  void watch_floats(FxId value, int64_t rank, Range allowed);
  // That no row is all -inf, or all true.
  void watch_rows(FxId mask, int64_t dim);

  // Nothing if nothing is watched.
  std::optional<FxId> alarm();

 private:
  FxGraph& graph_;
  std::vector<FxId> watched_;  // all their elements must be less than kExactIntegers in size
  std::map<std::tuple<FxId, int64_t, bool>, FxId> safe_indices_;
};

}  // namespace opyard::openvino
