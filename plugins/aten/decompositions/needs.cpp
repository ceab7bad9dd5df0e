#include "aten/decompositions/needs.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace opyard::aten::decomposed {

Needs::Needs(unsigned kinds) {
  for (const DType dtype : kNamedDTypes) {
    if ((common::kind_of(dtype) & kinds) != 0) options_.dtypes.push_back(dtype);
  }
}

Needs::Needs(std::vector<DType> dtypes) { options_.dtypes = std::move(dtypes); }

Needs& Needs::own(Names names) { return add(names, 0); }

Needs& Needs::wide(Names names) {
  return add(names, OY_NEED_WIDENED).add({kCopy}, OY_NEED_FOR_CASTING);
}

Needs& Needs::in(DType dtype, Names names) { return add(names, 0, to_c(dtype)); }

Needs& Needs::argument(size_t place, std::vector<DType> dtypes) {
  options_.argument_dtypes.push_back({place, std::move(dtypes)});
  return *this;
}

bool Needs::is_for(DType dtype) const { return std::ranges::count(options_.dtypes, dtype) > 0; }

bool Needs::has_own_dtypes(size_t place) const {
  return std::ranges::count(options_.argument_dtypes, place, &ArgumentDTypes::argument) > 0;
}

bool Needs::widens() const {
  return std::ranges::count(options_.needs, uint32_t{OY_NEED_WIDENED}, &oy_need::flags) > 0;
}

bool Needs::copies() const {
  return std::ranges::any_of(options_.needs, [](const oy_need& need) {
    return need.op == std::string_view(kCopy) && need.flags == 0 && need.dtype.bits == 0;
  });
}

Needs& Needs::add(Names names, uint32_t flags, oy_dtype dtype) {
  for (const char* name : names) options_.needs.push_back({name, flags, dtype});
  return *this;
}

}  // namespace opyard::aten::decomposed
