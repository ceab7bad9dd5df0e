#include "core/registry/journal.hpp"

#include <utility>

namespace opyard::core {

void Journal::note(OperatorEntry& op) {
  if (op.is_in_journal) return;
  OperatorBefore before{&op, op.definition, op.displaced};
  before.kernels.reserve(op.kernels.size());
  for (Kernel* kernel : op.kernels) before.kernels.push_back({kernel, kernel->standing()});
  if (op.save != nullptr) before.save = {op.save, op.save->standing()};
  before.decompositions = op.decompositions;
  operators_.push_back(std::move(before));
  op.is_in_journal = true;
}

void Journal::note(const Keys& keys) {
  if (!keys_) keys_.emplace(keys);
}

void Journal::note(const NamespaceClaim*& holder) { holders_.emplace_back(&holder, holder); }

void Journal::restore(Keys& keys) noexcept {
  for (OperatorBefore& before : operators_) {
    OperatorEntry& op = *before.op;
    op.decompositions = std::move(before.decompositions);
    op.definition = before.definition;
    op.displaced = before.displaced;
    op.kernels.clear();  // which keeps the room that they had
    for (const auto& [kernel, standing] : before.kernels) {
      kernel->standing() = standing;
      op.kernels.push_back(kernel);
    }
    op.save = before.save.kernel;
    if (op.save != nullptr) op.save->standing() = before.save.standing;
  }
  if (keys_) keys.restore(std::move(*keys_));
  for (; !holders_.empty(); holders_.pop_back()) *holders_.back().first = holders_.back().second;
  clear();
}

void Journal::clear() noexcept {
  for (const OperatorBefore& before : std::exchange(operators_, {})) {
    before.op->is_in_journal = false;
  }
  keys_.reset();
  holders_.clear();
}

}  // namespace opyard::core
