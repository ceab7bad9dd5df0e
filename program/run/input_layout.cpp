#include "program/run/input_layout.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "program/model/example_strides.hpp"
#include "program/model/tensors.hpp"

namespace opyard::core::graph {
namespace {

// The symbols that are an input's size.
Bindings bind_sizes(const Program& program, std::span<const oy_value> arranged) {
  Bindings bindings;
  for (size_t i = 0; i < arranged.size(); ++i) {
    if (arranged[i].tag != OY_TAG_TENSOR) continue;
    const std::vector<Expression>& sizes = program.inputs[i].sizes;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      const Term* symbol = sizes[dim].only(Term::Kind::Symbol);
      if (symbol != nullptr)
        bindings[symbol->symbol] = oy_value_int(arranged[i].as_tensor->sizes[dim]);
    }
  }
  return bindings;
}

// Nothing for a symbol of its own, which the graph reads off the tensor.
std::optional<int64_t> fixed_by(const Bindings& bindings, const Expression& expression) {
  const std::optional<oy_value> value = expression.evaluate(bindings);
  if (!value || value->tag != OY_TAG_INT) return std::nullopt;
  return value->as_int;
}

// Past twice the extent, no slice with a step can close a gap, so all such strides act alike.
bool is_wide(int64_t stride, const Extent& inner) { return stride / 2 >= inner.dense; }

bool acts_like_example(const Example& example, const Gap& gap, int64_t stride) {
  const int64_t exported = example.strides[gap.dim];
  if (example.is_static) {
    return stride == exported || (is_wide(exported, gap.in_example) && is_wide(stride, gap.in_run));
  }
  if (exported > gap.in_example.dense) return stride > gap.in_run.dense;
  return exported >= gap.in_example.reach ? stride >= gap.in_run.reach : stride == exported;
}

// No wider than it must be, since the example may have been a sliver of a huge tensor.
int64_t stride_at(const Example& example, const Gap& gap) {
  const int64_t exported = example.strides[gap.dim];
  if (exported < gap.in_example.reach) return exported;
  if (exported < gap.in_example.dense) return gap.in_run.reach + (exported - gap.in_example.reach);
  const int64_t width =
      is_wide(exported, gap.in_example) ? gap.in_run.dense : exported - gap.in_example.dense;
  return gap.in_run.dense + std::min(width, INT64_MAX - gap.in_run.dense);
}

// An example whose elements overlap cannot hold all values. This one can: it is row-major, and has
// a gap wherever that one's dimensions cannot be joined, so that a reshape copies as it did.
Example without_overlap(const Example& example) {
  Example apart = example;
  int64_t joined = 1;
  int64_t dense = 1;
  for (size_t dim = example.sizes.size(); dim-- > 0;) {
    apart.sizes[dim] = std::min<int64_t>(example.sizes[dim], 2);
    apart.strides[dim] = dense;
    if (example.sizes[dim] <= 1) continue;
    if (example.strides[dim] != joined) ++apart.strides[dim];
    dense = 2 * std::min<int64_t>(apart.strides[dim], INT64_MAX / 4);
    if (__builtin_mul_overflow(example.strides[dim], example.sizes[dim], &joined)) joined = -1;
  }
  return apart;
}

}  // namespace

const Example& example_of(const Program& program, const Input& input) {
  const std::optional<Example>& example = program.graph.values[input.operand.value].example;
  if (!example) fail(OY_INTERNAL, "the input \"{}\" has no example.", input.name);
  return *example;
}

InputLayout layout_for(const Executable& executable, std::span<const oy_value> arranged,
                       size_t index) {
  const Input& input = executable.program.inputs[index];
  const InputNeeds& needs = executable.input_needs[index];
  const Example& example = example_of(executable.program, input);
  const Tensor given = Tensor::share(arranged[index].as_tensor);
  const bool is_addressed = needs.reach != InputNeeds::Reach::None;
  const Bindings bindings = is_addressed ? bind_sizes(executable.program, arranged) : Bindings();
  const auto strides_for = [&](const Example& model, bool may_keep) {
    return strides_like(model, given.sizes(), [&](const Gap& gap) {
      if (is_addressed && gap.dim < input.strides.size()) {
        if (const auto stride = fixed_by(bindings, input.strides[gap.dim])) return *stride;
      }
      const int64_t own = given.strides()[gap.dim];
      return may_keep && acts_like_example(model, gap, own) ? own : stride_at(model, gap);
    });
  };

  InputLayout layout{strides_for(example, true)};
  if (needs.pins_offset) {
    layout.storage_offset =
        fixed_by(bindings, input.storage_offset).value_or(example.storage_offset);
  }
  layout.has_strides = has_strides(given, layout.strides);
  if (layout.has_strides) return layout;
  layout.strides = strides_for(example, false);
  if (!is_addressed && may_overlap_itself(given.sizes(), layout.strides)) {
    layout.strides = strides_for(without_overlap(example), false);
  }
  return layout;
}

}  // namespace opyard::core::graph
