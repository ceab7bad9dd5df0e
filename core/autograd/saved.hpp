// What one call keeps for its backward.
#pragma once

#include <opyard/autograd.h>

#include <cstdint>
#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "core/autograd/record_call.hpp"

namespace opyard::core {

class Saved {
 public:
  explicit Saved(Formula::Shared save) : save_(std::move(save)) {}
  Saved(const Saved&) = delete;
  Saved& operator=(const Saved&) = delete;
  ~Saved();

  // Runs the save_for_backward, and takes what it gives out of the graph.
  void fill(AutogradCall call, const oy_value* arguments, const oy_value* results);

  bool has_tensors() const { return !watched_.empty(); }

  // Throws if one of the tensors has been written to since, by an operator or otherwise.
  const oy_saved& checked(const oy_operator& op) const;

 private:
  struct Watched {
    Tensor view;
    uint64_t version;
    uint64_t fingerprint;
    const char* argument;  // null if it was not one
  };

  Formula::Shared save_;
  oy_saved saved_{sizeof(oy_saved), oy_value_none(), nullptr, nullptr};
  std::vector<Watched> watched_;
};

}  // namespace opyard::core
