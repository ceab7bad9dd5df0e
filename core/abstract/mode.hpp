// The private side of oy_fake_mode: it owns the symbols and the shapes of its tensors.
#pragma once

#include <opyard/abstract.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/abstract/algebra.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

// The private side of oy_symbol. It never changes, so it is read without the mode's lock.
struct Symbol : oy_symbol {
  Polynomial polynomial;
};

class Mode : public oy_fake_mode {
 public:
  // Gives one reference.
  static Mode* create(oy_runtime* runtime, uint32_t shapes);
  static Mode& from(oy_fake_mode* handle) { return *static_cast<Mode*>(handle); }

  // Each gives the one oy_sym_int of its result. The atoms must be this mode's.
  oy_sym_int quotient(const Polynomial& a, const Polynomial& divisor);
  oy_sym_int remainder(const Polynomial& a, const Polynomial& divisor);
  oy_sym_int extreme(Atom::Kind kind, const Polynomial& a, const Polynomial& b);
  oy_sym_int intern(const Polynomial& polynomial);

  // The bounds are inclusive, and must be plain, non-negative and ordered.
  oy_sym_int new_symbol(const std::string& name, oy_sym_int min, oy_sym_int max);
  oy_sym_int new_dynamic_size(oy_sym_int min, oy_sym_int max);

  // A copy that lasts as long as the mode.
  const oy_sym_shape* keep_shape(const oy_sym_shape& shape, size_t ndim);

 private:
  friend void retain_mode(oy_fake_mode* mode) noexcept;
  friend void release_mode(oy_fake_mode* mode) noexcept;

  Mode(oy_runtime* runtime, uint32_t shapes);
  ~Mode();

  std::atomic<uint64_t> references_{1};
  std::shared_ptr<const void> runtime_;

  Mutex mutex_;
  Algebra algebra_;
  std::map<std::string, Symbol, std::less<>> symbols_;  // by text
  std::map<std::vector<oy_sym_int>, oy_sym_shape> shapes_;
  uint64_t dynamic_sizes_ = 0;
};

// Both take null too.
void retain_mode(oy_fake_mode* mode) noexcept;
void release_mode(oy_fake_mode* mode) noexcept;

// Null for a plain number.
inline oy_fake_mode* mode_of(oy_sym_int size) noexcept {
  const oy_symbol* symbol = oy_symbol_of(size);
  return symbol != nullptr ? symbol->mode : nullptr;
}

}  // namespace opyard::core
