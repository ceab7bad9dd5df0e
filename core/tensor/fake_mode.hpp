// What tensors and values need of a fake mode. abstract/mode.hpp has the rest.
#pragma once

#include <opyard/abstract.h>

#include <atomic>
#include <cstdint>

namespace opyard::core {

class ModeBase : public oy_fake_mode {
 public:
  ModeBase(const ModeBase&) = delete;
  ModeBase& operator=(const ModeBase&) = delete;
  virtual ~ModeBase() = default;

  static ModeBase& from(oy_fake_mode* handle) { return *static_cast<ModeBase*>(handle); }

  // A copy that lasts as long as the mode.
  virtual const oy_sym_shape* keep_shape(const oy_sym_shape& shape, size_t ndim) = 0;

  std::atomic<uint64_t> references{1};

 protected:
  explicit ModeBase(const oy_fake_mode& handle) : oy_fake_mode(handle) {}
};

// Both take null too.
inline void retain_mode(oy_fake_mode* mode) noexcept {
  if (mode != nullptr) ModeBase::from(mode).references.fetch_add(1, std::memory_order_relaxed);
}

inline void release_mode(oy_fake_mode* mode) noexcept {
  if (mode == nullptr) return;
  ModeBase& base = ModeBase::from(mode);
  if (base.references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete &base;
}

// Null for a plain number.
inline oy_fake_mode* mode_of(oy_sym_int size) noexcept {
  const oy_symbol* symbol = oy_symbol_of(size);
  return symbol != nullptr ? symbol->mode : nullptr;
}

}  // namespace opyard::core
