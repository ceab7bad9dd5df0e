#include "aten/formulas.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace opyard::aten {
namespace {

struct Formula {
  std::shared_ptr<const Ops> ops;
  std::vector<Derivative> derivatives;
};
using SharedFormula = std::shared_ptr<const Formula>;

// A call saves a list with a place for each argument and then one for the result, and beside it
// the shapes for each derivative.
using Shapes = std::vector<std::vector<Shape>>;

size_t place_of(const oy_schema& schema, std::string_view name) {
  if (name == kResult) return schema.argument_count;
  for (size_t i = 0; i < schema.argument_count; ++i) {
    if (name == schema.arguments[i]->name) return i;
  }
  fail(OY_NOT_FOUND, "the formula names \"{}\", which is not in {}", name, schema.text);
}

const Formula& formula_of(const oy_autograd_call& call) {
  return **static_cast<const SharedFormula*>(call.state);
}

bool is_tensor(const oy_value& value) { return value.tag == OY_TAG_TENSOR; }

std::span<const oy_value> items_of(const oy_value& value) {
  return value.tag == OY_TAG_LIST ? std::span(value.as_list, value.count) : std::span(&value, 1);
}

std::vector<Shape> shapes_of(const oy_value& argument) {
  std::vector<Shape> shapes;
  for (const oy_value& item : items_of(argument)) {
    const auto tensor = value_as<Tensor>(item);
    const SymIntList sizes = tensor.sym_sizes();
    const SymIntList strides = tensor.sym_strides();
    shapes.push_back({{sizes.begin(), sizes.end()},
                      {strides.begin(), strides.end()},
                      tensor.sym_storage_offset(),
                      tensor.dtype(),
                      tensor.device()});
  }
  return shapes;
}

Shapes& shapes_in(oy_saved& saved, size_t count) {
  if (saved.extra == nullptr) {
    saved.extra = new Shapes(count);
    saved.destroy_extra = [](void* shapes) { delete static_cast<Shapes*>(shapes); };
  }
  return *static_cast<Shapes*>(saved.extra);
}

void save(const oy_autograd_call& call, const oy_value* arguments, const oy_value& result,
          oy_saved& saved) {
  const oy_schema& schema = *call.schema;
  std::vector<oy_value> kept(schema.argument_count + 1, oy_value_none());
  for (size_t i = 0; i < schema.argument_count; ++i) {
    if (std::ranges::none_of(items_of(arguments[i]), is_tensor)) kept[i] = arguments[i];
  }
  const std::vector<Derivative>& derivatives = formula_of(call).derivatives;
  for (size_t i = 0; i < derivatives.size(); ++i) {
    const size_t own = place_of(schema, derivatives[i].argument);
    if (call.needs_gradient[own] == 0) continue;
    for (const std::string_view name : derivatives[i].reads) {
      if (name == kShape) {
        shapes_in(saved, derivatives.size())[i] = shapes_of(arguments[own]);
      } else if (!name.empty()) {
        const size_t place = place_of(schema, name);
        kept[place] = name == kResult ? result : arguments[place];
      }
    }
  }
  const oy_value list = oy_value_list(kept.data(), static_cast<uint32_t>(kept.size()));
  check(call.host->value_copy(&list, &saved.value));
}

void give(const oy_autograd_call& call, const Derivative& derivative, const oy_value& gradient) {
  check(call.host->autograd->return_gradient(&call, derivative.argument, &gradient));
}

void give_list(const oy_autograd_call& call, const Derivative& derivative,
               const std::vector<Tensor>& gradients) {
  std::vector<oy_value> items;
  items.reserve(gradients.size());
  for (const Tensor& gradient : gradients) items.push_back(oy_value_tensor(gradient.get()));
  give(call, derivative, oy_value_list(items.data(), static_cast<uint32_t>(items.size())));
}

void backward(const oy_autograd_call& call, const oy_saved& saved, const Tensor& grad) {
  const Formula& formula = formula_of(call);
  const auto* shapes = static_cast<const Shapes*>(saved.extra);
  for (size_t i = 0; i < formula.derivatives.size(); ++i) {
    const Derivative& derivative = formula.derivatives[i];
    const Step step(*formula.ops, grad, *call.schema, saved.value.as_list,
                    shapes != nullptr ? (*shapes)[i] : std::span<const Shape>());
    if (call.needs_gradient[place_of(*call.schema, derivative.argument)] == 0) {
      give(call, derivative, oy_value_none());
    } else if (derivative.of_list != nullptr) {
      give_list(call, derivative, derivative.of_list(step));
    } else {
      give(call, derivative, oy_value_tensor(derivative.of_tensor(step).get()));
    }
  }
}

template <class Run>
oy_error* outcome_of(const oy_autograd_call* call, const Run& run) noexcept {
  try {
    run();
    return nullptr;
  } catch (...) {
    return detail::caught_error(call->host, OY_KERNEL_FAILED);
  }
}

template <class Descriptor>
Descriptor describe(const std::string& op, const SharedFormula& formula, uint32_t flags,
                    Source source, decltype(Descriptor::function) function) {
  Descriptor descriptor{};
  descriptor.struct_size = sizeof descriptor;
  descriptor.file = source.file;
  descriptor.line = source.line;
  descriptor.flags = flags | OY_BACKWARD_SYMBOLIC;
  descriptor.op = op.c_str();
  descriptor.function = function;
  descriptor.state = new SharedFormula(formula);
  descriptor.destroy_state = [](void* state) { delete static_cast<SharedFormula*>(state); };
  return descriptor;
}

oy_error* run_save(const oy_autograd_call* call, const oy_value* arguments, const oy_value* results,
                   oy_saved* saved) {
  return outcome_of(call, [&] { save(*call, arguments, results[0], *saved); });
}

oy_error* run_backward(const oy_autograd_call* call, const oy_saved* saved,
                       const oy_value* gradients) {
  return outcome_of(call, [&] { backward(*call, *saved, value_as<Tensor>(gradients[0])); });
}

}  // namespace

const oy_value& Step::saved(std::string_view name) const { return saved_[place_of(schema_, name)]; }

std::span<const Shape> Step::shapes() const {
  if (shapes_.empty()) fail(OY_NOT_FOUND, "a derivative that reads a shape must list kShape");
  return shapes_;
}

Formulas::Formulas(const Library& library, std::shared_ptr<const Ops> ops)
    : library_(library), ops_(std::move(ops)) {}

void Formulas::add(const char* name, std::initializer_list<Derivative> derivatives, uint32_t flags,
                   Source source) const {
  const std::string op = std::string("aten::") + name;
  const auto formula = std::make_shared<const Formula>(Formula{ops_, derivatives});
  const oy_custom_op_api& table = *library_.host()->custom_ops;
  oy_registration id = 0;
  const auto saving = describe<oy_save_for_backward>(op, formula, flags, source, run_save);
  check(table.impl_save_for_backward(library_.get(), &saving, &id));
  const auto going_back = describe<oy_backward>(op, formula, flags, source, run_backward);
  check(table.impl_backward(library_.get(), &going_back, &id));
}

Tensor scaled(const Step& step, const Tensor& tensor, std::string_view factor) {
  const auto number = step.input<Scalar>(factor);
  return number.to<double>() == 1 ? tensor : step.ops.mul_scalar(tensor, number);
}

Tensor zeros_of(const Step& step, const Shape& shape) {
  return step.ops.zeros(shape.sizes, shape.dtype, nullopt, shape.device);
}

}  // namespace opyard::aten
