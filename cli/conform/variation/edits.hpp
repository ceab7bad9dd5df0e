// The changes that vary one argument of a sample, going only by its type.
#pragma once

#include "cli/conform/variation/draft.hpp"

namespace opyard::cli::conform {

// Whether a tensor of that dtype can reach the kernel as that argument.
using TakesDType = std::function<bool(size_t argument, DType dtype)>;

// Many of the edits make an invalid call. It is for the reference to sort those out.

// For the numbers, flags, modes and lists of numbers.
std::vector<Edit> edits_of_settings(const Draft& base);

// For the layout, dtype and values of each tensor.
std::vector<Edit> edits_of_tensors(const Draft& base, const TakesDType& takes);

// For which tensors there are, and their ranks. These need a reference that checks its arguments.
std::vector<Edit> edits_of_structure(const Draft& base, const Probe& probe);

// For each operand that is broadcast, a few numbers in its place. The others of such a call then
// get values on which a kernel's shortcut for that number would show.
std::vector<Edit> edits_to_numbers(const Draft& base, const Probe& probe);
std::vector<Edit> edits_beside_numbers(const Draft& base, const std::vector<Edit>& numbers);

// For operands that lie in one memory, as in `x @ x.T`.
std::vector<Edit> edits_of_sharing(const Draft& base);

// Where terms are summed, PyTorch's own kernels disagree on what an infinity leads to.
bool may_meet_nan(const Draft& base);

// Gives each tensor of one dtype another, if the kernel takes that.
Edit edit_of_dtype(DType from, DType to, const TakesDType& takes);

// Gives a modifier such as `0..1` to each floating-point tensor whose values are open.
Edit edit_of_values(const std::string& modifier, const std::string& what);

// A mean that is large beside the spread, in a range where the dtype still tells values apart.
// Only the first tensor gets it: long sums of products of such numbers would be all noise.
Edit edit_of_mean();
// Gives each tensor such a modifier of layout, if it has enough dimensions.
Edit edit_of_layout(const char* modifier, size_t least_rank);
// Each tensor gets gaps between its elements, and an offset.
Edit edit_of_gaps();

// The sample in dtypes that the kernel takes, if it has others than the usual float32 and int64.
void adapt_dtypes(Draft& draft, const TakesDType& takes);

}  // namespace opyard::cli::conform
