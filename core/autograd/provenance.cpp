#include "core/autograd/provenance.hpp"

#include <algorithm>

#include "core/autograd/node.hpp"
#include "core/autograd/recording.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

Provenance::Part::Part(const oy_tensor* tensor) : view(detach(tensor)) {
  ++TensorObject::from(view.get()).shared_storage().hosts_views;
}

Provenance::Part::~Part() { --TensorObject::from(view.get()).shared_storage().hosts_views; }

void Provenance::Block::remember_content(Hashing hashing) {
  for (Part& part : parts) part.content = fingerprint(part.view.get(), hashing);
}

Provenance::Changes Provenance::Block::changes(Hashing hashing) const {
  const auto has_changed = [&](const Part& part) {
    return part.content && *part.content != fingerprint(part.view.get(), hashing);
  };
  if (std::ranges::none_of(parts, has_changed)) return Changes::None;
  return has_history ? Changes::ToHistory : Changes::ToPlainTensor;
}

// Null for a tensor that cannot carry a gradient, or whose elements only its owner can read.
Provenance::Block* Provenance::block_for(const oy_tensor* tensor) {
  if (!is_continuous(tensor) || tensor->layout != nullptr) return nullptr;
  Block& block = blocks_[tensor->storage];
  if (block.parts.empty()) block.parts.emplace_back(tensor);
  block.has_history |= requires_grad(tensor);
  block.has_unrecorded_views |= TensorObject::from(tensor).hides_history;
  return &block;
}

void Provenance::add_argument(const oy_tensor* tensor) {
  Block* block = block_for(tensor);
  if (block == nullptr) return;
  // Two arguments may be different parts of one storage.
  Part& part =
      block->parts.back().content ? block->parts.emplace_back(tensor) : block->parts.back();
  part.content = fingerprint(tensor, hashing_);
}

void Provenance::add_handmade(const oy_tensor* tensor) {
  if (Block* block = block_for(tensor)) block->doubt = Doubt::Live;
}

void Provenance::note_result(const oy_tensor* tensor, Doubt doubt) {
  const bool is_new = !blocks_.contains(tensor->storage);
  Block* block = block_for(tensor);
  if (block == nullptr) return;
  block->doubt = std::max(block->doubt, doubt);
  if (is_new) block->remember_content(hashing_);
}

void Provenance::note_written(const oy_tensor* tensor, Doubt doubt, bool is_overwritten) {
  Block* block = block_for(tensor);
  if (block == nullptr) return;
  const bool is_whole = tensor->numel == block->parts.front().view.get()->numel;
  block->doubt = is_overwritten && is_whole ? doubt : std::max(block->doubt, doubt);
  if (doubt != Doubt::None) block->is_detached = false;
  block->remember_content(hashing_);
}

void Provenance::note_detached(const oy_tensor* tensor) {
  Block* block = block_for(tensor);
  if (block == nullptr) return;
  block->is_detached = true;
  if (!block->has_history || !block->parts.front().content) block->remember_content(hashing_);
}

bool Provenance::has_device_memory() const {
  return std::ranges::any_of(blocks_, [](const auto& each) {
    return static_cast<const Storage*>(each.first)->device != nullptr;
  });
}

std::optional<Doubt> Provenance::doubt_of(const oy_tensor* tensor) const {
  const auto found = blocks_.find(tensor->storage);
  if (found == blocks_.end()) return std::nullopt;
  const Block& block = found->second;
  if (TensorObject::from(tensor).hides_history && !block.has_unrecorded_views) return Doubt::Live;
  return block.is_detached && !requires_grad(tensor) ? Doubt::None : block.doubt;
}

Provenance::Changes Provenance::changes_by_hand(const oy_tensor* tensor) const {
  const auto found = blocks_.find(tensor->storage);
  return found != blocks_.end() ? found->second.changes(hashing_) : Changes::None;
}

Provenance::Changes Provenance::changes_by_hand() const {
  Changes changes = Changes::None;
  for (const auto& [storage, block] : blocks_) changes = std::max(changes, block.changes(hashing_));
  return changes;
}

}  // namespace opyard::core
