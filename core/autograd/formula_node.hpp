// The node of a call whose operator has a backward.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/autograd/node.hpp"
#include "core/autograd/record_call.hpp"
#include "core/autograd/saved.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

// Where one argument's tensors lie among the edges, or one result's among the outputs.
struct Place {
  enum class Kind : uint8_t { NoTensorType, None, Tensor, List };

  Kind kind = Kind::NoTensorType;
  uint32_t first = 0;
  uint32_t count = 0;
};

class FormulaNode : public Node {
 public:
  void run(const Step& step) override;
  void free_saved_tensors() override;

  // For each argument, whether any of its edges is one of `wanted`.
  std::vector<uint8_t> by_argument(std::span<const uint8_t> wanted) const;

  const oy_schema* schema = nullptr;
  Formula::Shared backward;
  std::vector<Place> arguments;
  std::vector<Place> results;
  std::shared_ptr<const Saved> saved;  // null once it is freed
  bool has_saved = false;

 private:
  std::shared_ptr<const Saved> still_saved();
  std::vector<Value> gradients_of_results(const Step& step) const;

  Mutex mutex_;  // for `saved`, once the node is in a graph
};

}  // namespace opyard::core
