#include "program/run/delegation/shared_weights.hpp"

#include <map>
#include <mutex>

#include "core/support/forks.hpp"
#include "program/formats/shared_bytes.hpp"
#include "program/model/stored_bytes.hpp"
#include "program/run/weights.hpp"

namespace opyard::core::graph {
namespace {

class RememberedBytes : public StoredBytes {
 public:
  explicit RememberedBytes(std::shared_ptr<const StoredBytes> stored)
      : stored_(std::move(stored)) {}

  Tensor read() const override {
    const std::lock_guard lock(turn_);
    std::shared_ptr<const Tensor> held = held_.lock();
    if (held == nullptr) held_ = held = std::make_shared<const Tensor>(stored_->read());
    const oy_storage& storage = *held->get()->storage;
    return loader::tensor_over({{static_cast<const char*>(storage.base), storage.bytes}, held});
  }

  size_t memory_needed() const override {
    const std::lock_guard lock(turn_);
    return held_.expired() ? stored_->memory_needed() : 0;
  }

 private:
  const std::shared_ptr<const StoredBytes> stored_;
  mutable TurnMutex turn_;
  mutable std::weak_ptr<const Tensor> held_;
};

}  // namespace

void share_weights_with_parts(Program& program) {
  std::map<const oy_storage*, std::shared_ptr<const StoredBytes>> shared;
  for (const std::shared_ptr<Part>& part : program.parts) {
    for (Weight& weight : part->program.weights) {
      if (weight.stored == nullptr) continue;
      auto& bytes = shared[weight.tensor.get()->storage];
      if (bytes == nullptr) bytes = std::make_shared<RememberedBytes>(weight.stored);
      weight.stored = bytes;
    }
  }
  for (Weight& weight : program.weights) {
    const auto found = shared.find(weight.tensor.get()->storage);
    if (found != shared.end()) weight.stored = found->second;
  }
}

std::vector<Weight> read_weights(const Part& part, Runtime& runtime) {
  return place_weights(part.program.weights, runtime, Device::cpu(), Access::ReadOnly);
}

}  // namespace opyard::core::graph
