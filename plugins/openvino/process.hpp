// OpenVINO has threads of its own, for which a forked child would wait for ever.
#pragma once

#include <memory>

namespace opyard::openvino {

// To be called before each use of OpenVINO's devices. Throws OY_NOT_IMPLEMENTED in a child that was
// forked after the first, so the host runs the part on kernels.
void claim_process();

bool is_forked_child() noexcept;

// In such a child nothing of OpenVINO's is called, not even to free what it has inherited.
template <class T>
struct DeleteUnlessForked {
  void operator()(T* object) const {
    if (!is_forked_child()) delete object;
  }
};

template <class T>
using ProcessOwned = std::unique_ptr<T, DeleteUnlessForked<T>>;

}  // namespace opyard::openvino
