// Holds what a call gave against what it should have. Each check throws a Fault.
#pragma once

#include <string>

#include "cli/conform/sensitivity.hpp"
#include "cli/conform/staged_call.hpp"
#include "cli/conform/symbol_values.hpp"

namespace opyard::cli::conform {

class Comparison {
 public:
  // `authority` reads on to "has shape [2, 3]": "cpu's", "the expected one".
  // Without `sensitivity`, the tolerance for a sum is guessed from its shapes.
  Comparison(const Accuracy& accuracy, const RuntimeRef& bundled, std::string authority,
             Sensitivity* sensitivity = nullptr)
      : accuracy_(accuracy),
        bundled_(bundled),
        authority_(std::move(authority)),
        sensitivity_(sensitivity) {}

  // The results, and the arguments that the operator writes to. One of the calls may be fake.
  void of_calls(const StagedCall& tested, const StagedCall& reference);
  // Strides do not count here.
  void of_results(const StagedCall& tested, const std::vector<core::Value>& expected);
  void of_tensors(const std::string& name, const Tensor& actual, const Tensor& wanted);

  bool saw_values() const { return saw_values_; }

 private:
  void compare(const std::string& name, const oy_value& actual, const oy_value& wanted);
  void compare_sizes(const std::string& name, const oy_value& actual, const oy_value& wanted);
  void equate(SymIntList actual, SymIntList wanted, const char* kind, const std::string& mismatch);
  void compare_strides(const std::string& name, const Tensor& actual, const Tensor& wanted);
  void compare_elements(const std::string& name, const Tensor& actual, const Tensor& wanted);

  const Accuracy& accuracy_;
  const RuntimeRef& bundled_;
  std::string authority_;
  Sensitivity* sensitivity_;
  SymbolValues symbols_;
  bool strides_count_ = false;
  bool has_data_ = true;
  bool saw_values_ = false;
};

// `reference` is a call for the same device, or null. If there is one, its results say where.
void check_result_devices(const StagedCall& tested, const StagedCall* reference = nullptr);

// `reference` is a call of the bundled kernel, or null. Where that gives a view, so must this one.
void check_aliasing(const StagedCall& tested, const StagedCall* reference);

}  // namespace opyard::cli::conform
