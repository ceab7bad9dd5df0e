// The pointwise operators that backends implement, which one table lists for all plugins.
#include <string>

#include "aten/definer.hpp"
#include "common/pointwise/operators.hpp"

namespace opyard::aten {

void define_pointwise_primitives(const Definer& define) {
  for (const common::element::Names& row : common::element::kOperators.names) {
    define.primitive(std::string(row.functional) + '(' + row.parameters + ')', row.forms);
  }
}

}  // namespace opyard::aten
