// Memory that a PyTorch tensor has lent. Despite DLPack's promise, PyTorch frees it in
// share_memory_() and resize_(), and it knows of no write to it but its own.
#pragma once

#include <opyard/cxx/tensor.hpp>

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

// For a watched tensor that is to be exported: its memory now outlasts PyTorch's moves.
void secure_loan(const oy_tensor& tensor);

// Advances the version of the PyTorch tensor, if any, whose memory this is. A backward of PyTorch's
// that has saved it then fails, as after a write of its own.
void tell_lender_of_write(const oy_tensor& tensor);

}  // namespace opyard::python
