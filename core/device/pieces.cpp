#include "core/device/pieces.hpp"

#include <algorithm>
#include <utility>

namespace opyard::core {

bool DriverBlock::is_idle() const { return first->is_free && first->is_whole(); }

Piece& Pieces::add(const DriverBlock& block) {
  keep_a_spare();
  DriverBlock& added = blocks_.emplace(block.memory, block)->second;
  Piece& piece = *std::exchange(spares_, spares_->next);
  added.number = ++clock_;
  added.first = &piece;
  held_bytes_ += added.bytes;
  piece.whole = &added;
  piece.block = added.memory;
  piece.offset = 0;
  piece.bytes = added.bytes;
  piece.before = piece.after = nullptr;
  piece.is_free = false;
  return piece;
}

Piece* Pieces::best_fit(int stream, size_t bytes) {
  Pools& pools = pools_[stream];
  if (const auto found = pools.small.lower_bound(bytes, IsSmaller()); found != pools.small.end()) {
    return &*found;
  }
  if (bytes < kLeastPieceOfLargeBlock) return nullptr;
  const auto is_on_offer = [&](const Piece& piece) {
    return !piece.whole->is_for_growth || bytes >= piece.whole->bytes / 2;
  };
  const auto found =
      std::find_if(pools.large.lower_bound(bytes, IsSmaller()), pools.large.end(), is_on_offer);
  return found != pools.large.end() ? &*found : nullptr;
}

Piece* Pieces::any_fit(size_t bytes) {
  Piece* best = nullptr;
  for (Pools& pools : pools_) {
    for (Pool* pool : {&pools.small, &pools.large}) {
      const auto found = pool->lower_bound(bytes, IsSmaller());
      if (found != pool->end() && (best == nullptr || found->bytes < best->bytes)) best = &*found;
    }
  }
  return best;
}

void Pieces::take(Piece& piece, size_t bytes) {
  if (piece.bytes <= bytes) return unlist(piece);
  keep_a_spare();
  unlist(piece);
  Piece& rest = *std::exchange(spares_, spares_->next);
  rest.whole = piece.whole;
  rest.block = piece.block;
  rest.offset = piece.offset + bytes;
  rest.bytes = std::exchange(piece.bytes, bytes) - bytes;
  rest.before = &piece;
  rest.after = std::exchange(piece.after, &rest);
  if (rest.after != nullptr) rest.after->before = &rest;
  rest.is_free = true;
  pool_of(*rest.whole).insert(rest);
}

void Pieces::put_back(Piece& piece) noexcept {
  Piece* joined = &piece;
  if (piece.after != nullptr && piece.after->is_free) {
    unlist(*piece.after);
    absorb_next(piece);
  }
  if (piece.before != nullptr && piece.before->is_free) {
    joined = piece.before;
    unlist(*joined);
    absorb_next(*joined);
  }
  joined->is_free = true;
  joined->whole->last_use = ++clock_;
  pool_of(*joined->whole).insert(*joined);
}

std::vector<const DriverBlock*> Pieces::idle_blocks() const {
  std::vector<const DriverBlock*> idle;
  for (const auto& [memory, block] : blocks_) {
    if (block.is_idle()) idle.push_back(&block);
  }
  std::ranges::sort(idle, {}, &DriverBlock::last_use);
  return idle;
}

void Pieces::remove(const DriverBlock& idle, DriverBlocks& into) noexcept {
  unlist(*idle.first);
  idle.first->next = std::exchange(spares_, idle.first);
  held_bytes_ -= idle.bytes;
  auto entry = blocks_.lower_bound(idle.memory);
  while (&entry->second != &idle) ++entry;
  into.insert(blocks_.extract(entry));
}

DriverBlocks Pieces::remove_idle_blocks() noexcept {
  DriverBlocks removed;
  for (auto entry = blocks_.begin(); entry != blocks_.end();) {
    const DriverBlock& block = (entry++)->second;
    if (block.is_idle()) remove(block, removed);
  }
  return removed;
}

Growth Pieces::growth_to(size_t bytes) const {
  Growth growth = Growth::None;
  if (bytes <= kHugeTensor) return growth;
  for (const auto& [memory, block] : blocks_) {
    if (block.bytes < bytes / 2) continue;
    for (const Piece* piece = block.first; piece != nullptr; piece = piece->after) {
      if (piece->is_free || piece->asked >= bytes || piece->asked < bytes / 2) continue;
      if (block.is_for_growth) return Growth::Again;
      growth = Growth::Once;
    }
  }
  return growth;
}

const DriverBlock* Pieces::block_around(const void* address) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  const DriverBlock& block = std::prev(after)->second;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(block.memory);
  return offset < block.bytes ? &block : nullptr;
}

Pieces::Pool& Pieces::pool_of(const DriverBlock& block) {
  Pools& pools = pools_[block.stream];
  return block.bytes <= kLargestSmallBlock ? pools.small : pools.large;
}

void Pieces::unlist(Piece& piece) noexcept {
  pool_of(*piece.whole).erase(Pool::s_iterator_to(piece));
  piece.is_free = false;
}

void Pieces::absorb_next(Piece& piece) noexcept {
  Piece& gone = *piece.after;
  piece.bytes += gone.bytes;
  piece.after = gone.after;
  if (piece.after != nullptr) piece.after->before = &piece;
  gone.next = std::exchange(spares_, &gone);
}

void Pieces::keep_a_spare() {
  if (spares_ == nullptr) spares_ = &all_.emplace_back();
}

}  // namespace opyard::core
