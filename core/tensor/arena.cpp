#include "core/tensor/arena.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

thread_local Arena* in_scope = nullptr;

uint64_t moment(uint32_t step, uint32_t index) { return (uint64_t{step} << 32U) | index; }

}  // namespace

// The arena and the storage each hold it, so one holder means that the storage is gone.
struct Arena::Claim {
  std::atomic<int> holders{2};
  Tensor block;
};

void Arena::give_up(void* claim) noexcept {
  auto* held = static_cast<Claim*>(claim);
  if (held->holders.fetch_sub(1, std::memory_order_acq_rel) == 1) delete held;
}

void Arena::Grant::give_to(oy_tensor* tensor) noexcept {
  if (claim == nullptr) return;
  Storage& storage = TensorObject::from(tensor).shared_storage();
  storage.release = give_up;
  storage.context = claim.release();
}

Arena::Scope::Scope(Arena* arena) noexcept : outer_(std::exchange(in_scope, arena)) {
  if (arena != nullptr && !has_served.load(std::memory_order_relaxed)) has_served = true;
}

Arena::Scope::~Scope() { in_scope = outer_; }

Arena* Arena::of_this_thread() noexcept { return in_scope; }

void Arena::begin(std::vector<int64_t> input_sizes, Home home) {
  take_from_shelf();
  enter(0);
  unplanned_bytes_ = 0;
  if (input_sizes != input_sizes_ || home.packing != home_.packing) {
    input_sizes_ = std::move(input_sizes);
    forget_plan();
    has_room_ = true;
  }
  // The last run's work may not be done. Its stream's cache knows what to do with such memory.
  if (home.stream != home_.stream) blocks_.clear();
  home_ = std::move(home);
  reserve();
}

void Arena::forget_plan() {
  for (std::vector<Slot>& step : slots_) step.clear();
  block_sizes_.clear();
  blocks_.clear();
}

void Arena::reserve() {
  const Scope as_usual(nullptr);
  blocks_.resize(block_sizes_.size());
  for (size_t i = 0; i < blocks_.size(); ++i) {
    if (blocks_[i].defined() && std::cmp_less(blocks_[i].numel(), block_sizes_[i])) blocks_[i] = {};
  }
  if (std::ranges::all_of(blocks_, &Tensor::defined)) return;
  try {
    for (size_t i = 0; i < blocks_.size(); ++i) {
      if (!blocks_[i].defined()) blocks_[i] = home_.allocate(block_sizes_[i]);
    }
    if (home_.stream != nullptr) require_room_for_survivors();
  } catch (const Error&) {
    forget_plan();  // a run has managed without
    has_room_ = false;
  }
}

// Without an arena, outputs get the memory that intermediates have left. So the arena alone may fit
// where a run with it does not. What this allocates stays in the cache for the outputs.
void Arena::require_room_for_survivors() const {
  std::vector<Tensor> stand_ins;
  for (const std::vector<Slot>& step : slots_) {
    for (const Slot& slot : step) {
      if (slot.outlives_run) stand_ins.push_back(home_.allocate(slot.bytes));
    }
  }
}

void Arena::take_from_shelf() noexcept {
  if (home_.shelf != nullptr && blocks_.empty()) blocks_ = home_.shelf->take_back(this);
}

size_t Arena::bytes() const { return std::reduce(block_sizes_.begin(), block_sizes_.end()); }

void Arena::note_deaths(uint64_t now) {
  std::erase_if(live_, [&](const Live& each) {
    if (each.claim->holders.load(std::memory_order_acquire) > 1) return false;
    Slot& slot = slots_[each.step][each.index];
    slot.died = std::max(slot.died, now);
    return true;
  });
}

Arena::Grant Arena::grant(size_t bytes) {
  const uint64_t now = moment(step_, made_in_step_);
  note_deaths(now);
  if (live_.size() == kMaxLiveBlocks || !has_room_) {
    unplanned_bytes_ += bytes;
    return {};
  }
  if (slots_.size() <= step_) slots_.resize(step_ + 1);
  if (slots_[step_].size() == made_in_step_) slots_[step_].push_back({{.born = now}});
  Slot& slot = slots_[step_][made_in_step_];

  const size_t begin = slot.offset;
  const auto is_in_the_way = [&](const Live& other) {
    return other.begin < begin + bytes && begin < other.end;
  };
  const bool fits =
      slot.is_placed && bytes <= slot.bytes && std::ranges::none_of(live_, is_in_the_way);
  if (!fits) unplanned_bytes_ += bytes;
  if (!fits && !slot.outlives_run) {
    slot.bytes = std::max(slot.bytes, bytes);
    slot.is_placed = false;
    is_stale_ = true;
  }
  auto* claim = new Claim{.block = fits ? blocks_[slot.shared_block] : Tensor()};
  Grant granted{claim->block.get(), home_.packing.splits_blocks ? begin : 0, Hold(claim)};
  live_.push_back(
      {Hold(claim), step_, made_in_step_++, fits ? begin : 0, fits ? begin + bytes : 0});
  return granted;
}

void Arena::finish() {
  note_deaths(UINT64_MAX);
  for (const Live& survivor : live_) {
    Slot& slot = slots_[survivor.step][survivor.index];
    slot.outlives_run = true;
    if (!std::exchange(slot.is_placed, false)) continue;
    blocks_[slot.shared_block] = {};  // it is the survivor's now
    is_stale_ = true;
  }
  live_.clear();
  if (std::exchange(is_stale_, false)) plan();
  if (home_.shelf != nullptr && !blocks_.empty())
    home_.shelf->put(this, std::exchange(blocks_, {}));
}

void Arena::plan() {
  std::vector<PlannedBlock*> blocks;
  for (std::vector<Slot>& step : slots_) {
    for (Slot& slot : step) {
      slot.is_placed = !slot.outlives_run;
      if (slot.is_placed) blocks.push_back(&slot);
    }
  }
  block_sizes_ = place_blocks(blocks, home_.packing);
}

}  // namespace opyard::core
