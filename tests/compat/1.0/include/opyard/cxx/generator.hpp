// An owning handle to an oy_generator.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <opyard/cxx/error.hpp>
#include <utility>

namespace opyard {

// Copies share one sequence.
class Generator {
 public:
  Generator(const oy_host* host, uint64_t seed) { check(host->generator_new(seed, &value_)); }
  // From a borrowed value that holds one.
  explicit Generator(const oy_value& value) {
    check(value.as_generator->host->value_copy(&value, &value_));
  }
  Generator(const Generator& other) : Generator(other.value_) {}
  Generator& operator=(Generator other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Generator() { get()->host->value_release(&value_); }

  // Starts the sequence of this seed from its beginning.
  void seed(uint64_t seed) const { check(get()->host->generator_seed(nullptr, get(), seed)); }

  oy_generator* get() const noexcept { return value_.as_generator; }
  const oy_value& value() const noexcept { return value_; }

 private:
  oy_value value_{};
};

}  // namespace opyard
