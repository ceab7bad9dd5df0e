// How far a call's results move when its inputs are rounded differently. Where that is far, no
// kernel can be expected to agree closely with another.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/conform/staged_call.hpp"

namespace opyard::cli::conform {

class Sensitivity {
 public:
  // `reference` must have data. Nothing is run until it is asked for.
  Sensitivity(Target reference, const Inputs& inputs, const RuntimeRef& bundled)
      : reference_(std::move(reference)), inputs_(inputs), bundled_(bundled) {}

  // For each element of the output with that name, its change for each unit of relative change in
  // the inputs, where that change is about `input_error`. Empty if that is not known.
  std::span<const double> of(const std::string& output, double input_error);

  // That output from widened(), if the call is made in float32 in the place of float16. Undefined
  // if the reference refuses that.
  Tensor in_float32(const std::string& output) const;

 private:
  using Outputs = std::map<std::string, Tensor>;

  void measure(double step);
  Outputs outputs_for(const Inputs& inputs) const;

  Target reference_;
  const Inputs& inputs_;
  const RuntimeRef& bundled_;
  std::optional<std::map<std::string, std::vector<double>>> by_output_;
};

}  // namespace opyard::cli::conform
