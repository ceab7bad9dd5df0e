#include "core/abstract/mode.hpp"

#include <opyard/cxx/sym_int.hpp>

#include "core/abstract/bounds.hpp"
#include "core/abstract/mode_scope.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

oy_sym_int handle_of(const oy_symbol& symbol) {
  return static_cast<oy_sym_int>((uint64_t{OY_SYMBOL_BYTE} << 56U) |
                                 reinterpret_cast<uintptr_t>(&symbol));
}

Interval checked_range(oy_sym_int min, oy_sym_int max) {
  const auto refuse = [&](const char* problem) {
    fail(OY_INVALID_ARGUMENT, "cannot make a size with the minimum {} and the maximum {}: {}.",
         to_string(SymInt::from_c(min)), to_string(SymInt::from_c(max)), problem);
  };
  if (mode_of(min) != nullptr || mode_of(max) != nullptr) {
    refuse("the bounds must be plain numbers. A symbol's own min and max are");
  }
  if (min < 0) refuse("a size is never negative");
  if (max < min) refuse("the maximum is below the minimum");
  return {min, max};
}

bool is_name_of_dynamic_size(const std::string& name) {
  return name.size() > 1 && name[0] == 'u' &&
         name.find_first_not_of("0123456789", 1) == std::string::npos;
}

}  // namespace

Mode* Mode::create(oy_runtime* runtime, uint32_t shapes) {
  if (shapes > OY_SHAPES_DATA_DEPENDENT) {
    fail(OY_INVALID_ARGUMENT, "{} is not one of OY_SHAPES_*.", shapes);
  }
  return new Mode(runtime, shapes);
}

Mode::Mode(oy_runtime* runtime, uint32_t shapes)
    : ModeBase({&kHost, runtime, shapes}), runtime_(Runtime::from(runtime).shared_from_this()) {
  live_modes.fetch_add(1, std::memory_order_relaxed);
}

Mode::~Mode() { live_modes.fetch_sub(1, std::memory_order_relaxed); }

oy_sym_int Mode::intern(const Polynomial& polynomial) {
  if (polynomial.is_constant()) return SymInt(polynomial.constant()).get();
  std::string text = to_string(polynomial);
  const std::lock_guard lock(mutex_);
  if (const auto known = symbols_.find(text); known != symbols_.end()) {
    return handle_of(known->second);
  }
  const Interval range = range_of(polynomial);
  if (range.min == kInfinity - 1 || range.max == 1 - kInfinity) {
    fail(OY_LIMIT_EXCEEDED, "the size {} does not fit in 64 bits.", text);
  }
  const Symbol symbol{{this, nullptr, range.min, range.max}, polynomial};
  auto& [kept_text, kept] = *symbols_.try_emplace(std::move(text), symbol).first;
  kept.text = kept_text.c_str();
  return handle_of(kept);
}

oy_sym_int Mode::quotient(const Polynomial& a, const Polynomial& divisor) {
  const std::lock_guard lock(mutex_);
  return intern(algebra_.divide(a, divisor).quotient);
}

oy_sym_int Mode::remainder(const Polynomial& a, const Polynomial& divisor) {
  const std::lock_guard lock(mutex_);
  return intern(algebra_.divide(a, divisor).remainder);
}

oy_sym_int Mode::extreme(Atom::Kind kind, const Polynomial& a, const Polynomial& b) {
  const std::lock_guard lock(mutex_);
  return intern(algebra_.extreme(kind, a, b));
}

oy_sym_int Mode::new_symbol(const std::string& name, oy_sym_int min, oy_sym_int max) {
  if (shapes == OY_SHAPES_FIXED) {
    fail(OY_INVALID_ARGUMENT,
         "cannot make the symbol \"{}\": this fake mode has no shape environment.\n"
         "  Make the mode with Shapes::Symbolic, or OY_SHAPES_SYMBOLIC in C.",
         printable(name));
  }
  if (!is_identifier(name) || is_name_of_dynamic_size(name)) {
    fail(OY_INVALID_ARGUMENT,
         "\"{}\" cannot name a symbol. Use letters, digits and underscores; u0, u1 and so on are "
         "kept for data-dependent sizes.",
         printable(name));
  }
  const std::lock_guard lock(mutex_);
  const Atom* atom = algebra_.new_symbol(name, checked_range(min, max));
  if (atom == nullptr) {
    fail(OY_CONFLICT, "this fake mode already has a symbol \"{}\". Use that, or another name.",
         name);
  }
  return intern(Polynomial(atom));
}

oy_sym_int Mode::new_dynamic_size(oy_sym_int min, oy_sym_int max) {
  const Interval range = checked_range(min, max);
  const std::lock_guard lock(mutex_);
  return intern(Polynomial(algebra_.new_symbol(fmt::format("u{}", dynamic_sizes_++), range)));
}

const oy_sym_shape* Mode::keep_shape(const oy_sym_shape& shape, size_t ndim) {
  std::vector<oy_sym_int> numbers(shape.sizes, shape.sizes + ndim);
  numbers.insert(numbers.end(), shape.strides, shape.strides + ndim);
  numbers.push_back(shape.storage_offset);
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = shapes_.try_emplace(std::move(numbers), shape);
  if (is_new) {
    entry->second.sizes = entry->first.data();
    entry->second.strides = entry->first.data() + ndim;
  }
  return &entry->second;
}

}  // namespace opyard::core
