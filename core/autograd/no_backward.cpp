#include "core/autograd/no_backward.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/autograd/gradient_math.hpp"
#include "core/autograd/recording.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// Its first edges are the histories that the kernel gave the outputs, if it called differentiable
// operators. The rest lead to the inputs, so that any pass that wants those comes through here.
class NoBackwardNode : public Node {
 public:
  NoBackwardNode(Excuse excuse, bool fails) : excuse_(excuse), fails_(fails) {}

  void run(const Step& step) override {
    if (fails_) {
      fail(OY_GRADIENT_FAILED, "cannot differentiate {}: {}.\n  {}", op->name, excuse_.reason,
           excuse_.advice);
    }
    if (step.math.is_first_mention(op)) {
      runtime->log(OY_LOG_WARNING,
                   fmt::format("{} has no backward, so gradients through it may be missing or "
                               "wrong. {}",
                               op->name, excuse_.advice));
    }
    std::ranges::move(step.incoming, step.outgoing.begin());
  }

 private:
  Excuse excuse_;
  bool fails_;
};

}  // namespace

std::vector<Edge> histories_in(std::span<const oy_value> values) {
  std::vector<Edge> histories;
  for (const oy_value& value : values) {
    for_each_tensor(value, [&](const oy_tensor* tensor) {
      if (requires_grad(tensor)) histories.push_back(history_of(tensor));
    });
  }
  return histories;
}

void mark_outputs(Unrecorded call, std::span<oy_tensor* const> written, std::span<oy_value> results,
                  const std::function<bool(const oy_tensor*)>& is_affected) {
  auto* node = new NoBackwardNode(call.excuse, call.fails);
  const Edge holder(node, 0);
  node->runtime = Runtime::from(call.runtime).shared_from_this();
  node->op = call.op;
  const auto is_unmarked = [&](const oy_tensor* tensor) {
    return is_continuous(tensor) && history_of(tensor).node() != node && is_affected(tensor);
  };
  const auto add_output = [&](const oy_tensor* tensor) {
    node->edges.push_back(history_of(tensor));
    node->outputs.emplace_back(tensor);
    return Edge(node, static_cast<uint32_t>(node->outputs.size() - 1));
  };
  for (oy_tensor* tensor : written) {
    if (is_unmarked(tensor)) set_history(tensor, add_output(tensor));
  }
  for (oy_value& value : results) {
    for_each_owned_tensor(value, [&](oy_value& result) {
      if (is_unmarked(result.as_tensor)) set_result_history(result, add_output(result.as_tensor));
    });
  }
  std::ranges::move(call.inputs, std::back_inserter(node->edges));
}

}  // namespace opyard::core
