// Nothing can check an exported array before it is read. So while one lies in a PyTorch tensor's
// memory, that memory is ours, and PyTorch's storage only points to it. If PyTorch moves the
// tensor, the array keeps the old memory. Otherwise the storage gets it back when the last array
// goes.
#pragma once

#include <opyard/cxx/tensor.hpp>

#include "python/src/interpreter.hpp"

namespace opyard::python {

// A tensor with the elements of `view`, which lie in `storage`, a torch.UntypedStorage.
Tensor in_custody(Tensor view, nb::handle storage);

}  // namespace opyard::python
