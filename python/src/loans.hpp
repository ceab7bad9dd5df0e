// Memory that a PyTorch tensor has lent. Despite DLPack's promise, PyTorch frees it in
// share_memory_() and resize_(), and it knows of no write to it but its own.
#pragma once

#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "python/src/interpreter.hpp"

namespace opyard::python {

inline size_t loan_count = 0;

// Like tensor_wrap, for the memory of the PyTorch tensor `lender`. Its context is a Litter.
Tensor wrap_loan(const oy_tensor_spec& spec, oy_memory memory, nb::handle lender);

// For a tensor that may outlive the call. If it lies in such memory, this gives true, and keeps
// PyTorch's storage for require_loan().
bool watch_loan(const oy_tensor& tensor);

// Throws if PyTorch has freed the memory of a watched tensor.
void require_loan(const oy_tensor& tensor);

// For a view of a watched tensor that is to be exported: its memory now outlasts PyTorch's moves.
void secure_loan(const std::shared_ptr<const Tensor>& exported);

// Securing a loan is for good, and costs PyTorch the right to resize. So while a kernel runs, that
// is put off until it returns, and then done only for the arrays that it has kept.
class KernelExports {
 public:
  KernelExports();
  KernelExports(const KernelExports&) = delete;
  ~KernelExports();

 private:
  friend void secure_loan(const std::shared_ptr<const Tensor>& exported);

  const KernelExports* outer_;
  mutable std::vector<std::weak_ptr<const Tensor>> exports_;
};

// Advances the version of the PyTorch tensor, if any, whose memory this is. A backward of PyTorch's
// that has saved it then fails, as after a write of its own.
void tell_lender_of_write(const oy_tensor& tensor);

}  // namespace opyard::python
