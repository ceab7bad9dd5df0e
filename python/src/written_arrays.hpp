// The arguments of one call that it writes to, and whose memory is another library's.
#pragma once

#include <cstdint>
#include <vector>

#include "python/src/interpreter.hpp"

namespace opyard::python {

// It borrows the tensors.
class WrittenArrays {
 public:
  bool is_empty() const { return entries_.empty(); }

  // For a tensor that stands for an array during the call.
  void add_array(const oy_tensor& tensor, const char* argument);
  // For an opyard.Tensor in a PyTorch tensor's memory.
  void add_borrower(const oy_tensor& tensor);

  void tell_lenders() const;
  // Throws if the call gave a tensor what its array cannot take on: a shape, or a history.
  void require_complete() const;

 private:
  struct Entry {
    const oy_tensor* tensor = nullptr;
    const char* argument = nullptr;  // null for a borrower
    const void* data = nullptr;
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;

    bool has_moved() const;
  };

  std::vector<Entry> entries_;
};

}  // namespace opyard::python
