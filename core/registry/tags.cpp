#include "core/registry/tags.hpp"

#include <algorithm>
#include <array>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// Those of PyTorch 2.14.1.
constexpr auto kKnown = std::to_array<std::string_view>({"core",
                                                         "cudagraph_unsafe",
                                                         "data_dependent_output",
                                                         "dynamic_output_shape",
                                                         "flexible_layout",
                                                         "generated",
                                                         "inplace",
                                                         "inplace_view",
                                                         "maybe_aliasing_or_mutating",
                                                         "needs_contiguous_strides",
                                                         "needs_exact_strides",
                                                         "needs_fixed_stride_order",
                                                         "nondeterministic_bitwise",
                                                         "nondeterministic_seeded",
                                                         "out",
                                                         "out_variant",
                                                         "pointwise",
                                                         "pt2_compliant_tag",
                                                         "reduction",
                                                         "view_copy"});

bool is_own_tag(std::string_view tag) {
  const size_t dot = tag.find('.');
  return dot != std::string_view::npos && is_identifier(tag.substr(0, dot)) &&
         is_identifier(tag.substr(dot + 1));
}

}  // namespace

std::vector<std::string> read_tags(const char* const* given) {
  std::vector<std::string> tags;
  for (; given != nullptr && *given != nullptr; ++given) {
    const std::string& tag = tags.emplace_back(*given);
    if (std::ranges::count(kKnown, tag) > 0 || is_own_tag(tag)) continue;
    fail(OY_INVALID_ARGUMENT,
         "\"{}\" is not one of PyTorch's tags.{} A tag of your own has a dot, as in "
         "\"acme.fusable\".",
         tag, did_you_mean(nearest_name(tag, kKnown)));
  }
  std::ranges::sort(tags);
  tags.erase(std::unique(tags.begin(), tags.end()), tags.end());
  return tags;
}

}  // namespace opyard::core
