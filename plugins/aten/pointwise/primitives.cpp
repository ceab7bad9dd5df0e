// The pointwise operators that backends implement, which one table lists for all plugins.
#include <string>

#include "aten/definer.hpp"
#include "common/pointwise/operators.hpp"

namespace opyard::aten {

void define_pointwise_primitives(const Definer& define) {
  for (const common::element::Names& row : common::element::kOperators.names) {
    Forms forms;
    forms.in_place = row.in_place;
    forms.out = row.out;
    if (row.in_place != nullptr) forms.flags |= kInPlace;
    if (row.out != nullptr) forms.flags |= row.casts_to_out ? kCastingOut : kOut;
    define.primitive(std::string(row.functional) + '(' + row.parameters + ')', forms);
  }
}

}  // namespace opyard::aten
