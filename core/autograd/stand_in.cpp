#include "core/autograd/stand_in.hpp"

#include "core/autograd/gradient_math.hpp"
#include "core/registry/runtime.hpp"

namespace opyard::core {
namespace {

class CopyNode : public Node {
 public:
  void run(const Step& step) override {
    step.outgoing[0] = step.math.fitted(std::move(step.incoming[0]), shape_at(edges[0]));
  }
};

}  // namespace

void inherit_history(const oy_operator* op, oy_tensor* copy, const oy_tensor* original) {
  if (!requires_grad(original) || requires_grad(copy)) return;
  Runtime& runtime = Runtime::from(op->runtime);
  if ((runtime.this_thread().keys.excluded & bit(kAutogradSlot)) != 0) return;
  auto* node = new CopyNode;
  Edge history(node, 0);
  node->runtime = runtime.shared_from_this();
  node->op = op;
  node->edges.push_back(history_of(original));
  node->outputs.emplace_back(copy);
  set_history(copy, std::move(history));
}

}  // namespace opyard::core
