#include "common/linalg/matrix.hpp"

#include "meta/meta.hpp"

namespace opyard::meta {

namespace rules = common::rules;

void register_matrix(const Registrar& kernels) {
  kernels.planned("mm", rules::mm<SymTensor>);
  kernels.planned("addmm", rules::addmm<SymTensor>);
  kernels.planned("bmm", rules::bmm<SymTensor>);
  kernels.planned("baddbmm", rules::baddbmm<SymTensor>);
}

}  // namespace opyard::meta
