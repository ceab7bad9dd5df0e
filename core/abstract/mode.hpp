// The private side of oy_fake_mode: it owns the symbols and the shapes of its tensors.
#pragma once

#include <opyard/abstract.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/abstract/algebra.hpp"
#include "core/support/forks.hpp"
#include "core/tensor/fake_mode.hpp"

namespace opyard::core {

// The private side of oy_symbol. It never changes, so it is read without the mode's lock.
struct Symbol : oy_symbol {
  Polynomial polynomial;
};

class Mode : public ModeBase {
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

  const oy_sym_shape* keep_shape(const oy_sym_shape& shape, size_t ndim) override;

 private:
  Mode(oy_runtime* runtime, uint32_t shapes);
  ~Mode() override;

  std::shared_ptr<const void> runtime_;

  Mutex mutex_;
  Algebra algebra_;
  std::map<std::string, Symbol, std::less<>> symbols_;  // by text
  std::map<std::vector<oy_sym_int>, oy_sym_shape> shapes_;
  uint64_t dynamic_sizes_ = 0;
};

}  // namespace opyard::core
