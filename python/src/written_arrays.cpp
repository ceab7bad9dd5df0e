#include "python/src/written_arrays.hpp"

#include <algorithm>
#include <span>
#include <string>

#include "python/src/errors.hpp"
#include "python/src/loans.hpp"

namespace opyard::python {
namespace {

std::string shape_in_words(std::span<const int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) text.append(text.empty() ? "" : ", ") += std::to_string(size);
  return '[' + text + ']';
}

}  // namespace

bool WrittenArrays::Entry::has_moved() const {
  if (!std::ranges::equal(sizes, std::span(tensor->sizes, tensor->ndim))) return true;
  if (tensor->numel == 0) return false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1 && strides[i] != tensor->strides[i]) return true;
  }
  return data != tensor->data;
}

void WrittenArrays::add_array(const oy_tensor& tensor, const char* argument) {
  entries_.push_back({&tensor,
                      argument,
                      tensor.data,
                      {tensor.sizes, tensor.sizes + tensor.ndim},
                      {tensor.strides, tensor.strides + tensor.ndim}});
}

void WrittenArrays::add_borrower(const oy_tensor& tensor) {
  entries_.emplace_back().tensor = &tensor;
}

void WrittenArrays::tell_lenders() const {
  for (const Entry& entry : entries_) tell_lender_of_write(*entry.tensor);
}

void WrittenArrays::require_complete() const {
  for (const Entry& entry : entries_) {
    if (entry.argument == nullptr) continue;
    const oy_tensor& tensor = *entry.tensor;
    const auto subject = [&] { return "the array for \"" + std::string(entry.argument) + '"'; };
    if (entry.has_moved()) {
      raise(PyExc_ValueError,
            subject() + " has shape " + shape_in_words(entry.sizes) +
                ", and the call would lay it out anew as " +
                shape_in_words(std::span(tensor.sizes, tensor.ndim)) +
                ". Only its own library can do that. Pass an array of the result's shape, or an "
                "opyard.Tensor.");
    }
    if ((tensor.flags & OY_TENSOR_REQUIRES_GRAD) != 0) {
      raise(PyExc_RuntimeError,
            subject() +
                " was given values that require grad, and autograd cannot follow an array. Write "
                "to an opyard.Tensor to keep the gradient, or .detach() the other arguments.");
    }
  }
}

}  // namespace opyard::python
