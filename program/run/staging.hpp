// Brings a run's tensors to the program's device, laid out as the export's examples were. The graph
// then makes the views and copies that it made in the export, and as_strided reads what it did.
#pragma once

#include <span>
#include <vector>

#include "program/run/executable.hpp"

namespace opyard::core::graph {

struct StagedInputs {
  struct Copy {
    Tensor to;
    Tensor from;
  };

  std::vector<Tensor> tensors;    // by input; undefined for those that are no tensors
  std::vector<Copy> write_backs;  // to make after the run, for the copies that it writes to
};

// For inputs that have been checked. Those that share memory, and must see each other's writes,
// still share it: unless they are the same view, they keep their own strides for that.
StagedInputs stage_inputs(const Executable& executable, std::span<const oy_value> arranged);

// Uninitialised.
Tensor new_tensor_for(const Executable& executable, Device device, IntList sizes, DType dtype,
                      IntList strides);

}  // namespace opyard::core::graph
