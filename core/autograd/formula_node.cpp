#include "core/autograd/formula_node.hpp"

#include <algorithm>
#include <optional>

#include "core/autograd/gradient_math.hpp"
#include "core/autograd/recording.hpp"
#include "core/call/frame.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// Checks the gradients that a backward gives, and hands them on.
class BackwardCall : public AutogradCall {
 public:
  BackwardCall(const FormulaNode& node, const Step& step)
      : AutogradCall{{sizeof(oy_autograd_call), &kHost, node.op, node.schema, node.backward->state,
                      nullptr},
                     true},
        node_(node),
        step_(step),
        needs_(node.by_argument(step.needed)),
        given_(needs_.size()) {
    needs_gradient = needs_.data();
  }

  void take(std::string_view name, const oy_value& gradient) {
    const size_t index = index_of(name);
    const Place& place = node_.arguments[index];
    if (place.kind == Place::Kind::NoTensorType) {
      fail(OY_GRADIENT_FAILED,
           "there is a gradient for \"{}\", which is of type {}. Give one only for {}.", name,
           schema->arguments[index]->type, list_in_words(names_of_tensors()));
    }
    if (given_[index] != 0) fail(OY_GRADIENT_FAILED, "there are two gradients for \"{}\".", name);
    if (gradient.tag != OY_TAG_NONE) take_at(place, gradient, name);
    given_[index] = 1;
  }

  void require_all_given() const {
    std::vector<std::string> missing;
    for (size_t i = 0; i < given_.size(); ++i) {
      if (given_[i] == 0 && holds_tensors(i)) missing.push_back(quoted_name(i));
    }
    if (missing.empty()) return;
    fail(OY_GRADIENT_FAILED,
         "there is no gradient for {}. Give one for each of {}, and None where there is none.",
         list_in_words(missing), list_in_words(names_of_tensors()));
  }

 private:
  bool holds_tensors(size_t index) const {
    return node_.arguments[index].kind != Place::Kind::NoTensorType;
  }
  std::string quoted_name(size_t index) const {
    return fmt::format("\"{}\"", schema->arguments[index]->name);
  }

  std::vector<std::string> names_of_tensors() const {
    std::vector<std::string> names;
    for (size_t i = 0; i < given_.size(); ++i) {
      if (holds_tensors(i)) names.push_back(quoted_name(i));
    }
    return names;
  }

  size_t index_of(std::string_view name) const {
    for (size_t i = 0; i < given_.size(); ++i) {
      if (name == schema->arguments[i]->name) return i;
    }
    NearestName nearest(name);
    for (size_t i = 0; i < given_.size(); ++i) nearest.consider(schema->arguments[i]->name);
    fail(OY_GRADIENT_FAILED, "there is a gradient for \"{}\", which is not an argument.{}", name,
         did_you_mean(nearest.best()));
  }

  void take_at(const Place& place, const oy_value& gradient, std::string_view name) {
    if (place.kind == Place::Kind::None) {
      fail(OY_GRADIENT_FAILED, "\"{}\" was None, so its gradient must be too, but it is {}.", name,
           describe(gradient));
    }
    if (place.kind == Place::Kind::Tensor) return take_one(place.first, gradient, name, {});
    if (gradient.tag != OY_TAG_LIST || gradient.count != place.count) {
      fail(OY_GRADIENT_FAILED, "the gradient for \"{}\" must be a list of {}, but it is {}.", name,
           place.count,
           gradient.tag == OY_TAG_LIST ? fmt::format("one of {}", gradient.count)
                                       : describe(gradient));
    }
    for (uint32_t i = 0; i < place.count; ++i) {
      take_one(place.first + i, required(gradient.as_list, "the list's content")[i], name, i);
    }
  }

  void take_one(size_t edge, const oy_value& gradient, std::string_view name,
                std::optional<uint32_t> item) {
    const auto refuse = [&](const std::string& problem) {
      fail(OY_GRADIENT_FAILED, "the gradient for \"{}{}\" {}.", name,
           item ? fmt::format("[{}]", *item) : "", problem);
    };
    if (gradient.tag == OY_TAG_NONE) return;
    if (gradient.tag != OY_TAG_TENSOR || gradient.as_tensor == nullptr) {
      refuse("must be a tensor or None, but it is " + describe(gradient));
    }
    if (step_.needed[edge] == 0) return;
    const Tensor tensor = Tensor::share(gradient.as_tensor);
    const Shape& shape = shape_at(node_.edges[edge]);
    const bool broadcasts = (node_.backward->flags & OY_BACKWARD_BROADCASTS) != 0;
    if (const auto problem = GradientMath::misfit(tensor, shape, broadcasts)) refuse(*problem);
    step_.outgoing[edge] = step_.math.fitted(tensor, shape);
  }

  const FormulaNode& node_;
  const Step& step_;
  std::vector<uint8_t> needs_;
  std::vector<uint8_t> given_;
};

oy_error* run_backward(const Formula& backward, BackwardCall& call, const oy_saved& saved,
                       std::span<const oy_value> gradients) {
  const uint64_t before = state_of(gradients, backward.origin);
  oy_error* error = nullptr;
  try {
    error = backward.backward(&call, &saved, gradients.data());
  } catch (...) {
    error = escaped_exception();
  }
  if (error == &declined) return new_error(OY_PLUGIN_FAILED, "only a kernel can decline.");
  if (error != nullptr) return error;
  return guarded([&] {
    if (state_of(gradients, backward.origin) != before) {
      fail(
          OY_GRADIENT_FAILED,
          "it wrote to a gradient that it was given, which other nodes may share. Clone it first.");
    }
    call.require_all_given();
  });
}

}  // namespace

void return_gradient(const oy_autograd_call* call, std::string_view argument,
                     const oy_value& given) {
  if (!static_cast<const AutogradCall*>(call)->is_backward) {
    fail(OY_INVALID_ARGUMENT, "return_gradient() is for a backward, not a save_for_backward.");
  }
  static_cast<BackwardCall*>(const_cast<oy_autograd_call*>(call))->take(argument, given);
}

std::vector<uint8_t> FormulaNode::by_argument(std::span<const uint8_t> wanted) const {
  std::vector<uint8_t> any;
  any.reserve(arguments.size());
  for (const Place& place : arguments) {
    any.push_back(std::ranges::count(wanted.subspan(place.first, place.count), 1) > 0 ? 1 : 0);
  }
  return any;
}

std::shared_ptr<const Saved> FormulaNode::still_saved() {
  const std::lock_guard lock(mutex_);
  if (!has_saved) {
    fail(OY_GRADIENT_FAILED, "cannot differentiate {}: its save_for_backward had failed.",
         op->name);
  }
  if (saved == nullptr) {
    fail(OY_GRADIENT_FAILED,
         "an earlier backward pass has freed the tensors that {} saved. To go through a graph "
         "again, set retain_graph in the pass before.",
         op->name);
  }
  return saved;
}

void FormulaNode::free_saved_tensors() {
  std::shared_ptr<const Saved> freed;
  const std::lock_guard lock(mutex_);
  if (saved != nullptr && saved->has_tensors()) freed = std::move(saved);
}

std::vector<Value> FormulaNode::gradients_of_results(const Step& step) const {
  const auto gradient_of = [&](size_t output) {
    Tensor& came = step.incoming[output];
    Tensor gradient = came.defined() ? std::move(came) : step.math.filled(outputs[output], 0);
    // Its sizes are plain if the call's were, but it may be a view with a symbol for its offset.
    if (gradient.is_symbolic() && (backward->flags & OY_BACKWARD_SYMBOLIC) == 0) {
      gradient = step.math.owned(std::move(gradient));
    }
    return Value::adopt(oy_value_tensor(gradient.release()));
  };
  std::vector<Value> gradients;
  gradients.reserve(results.size());
  for (const Place& place : results) {
    if (place.kind == Place::Kind::List) {
      std::vector<Value> items;
      items.reserve(place.count);
      for (size_t i = 0; i < place.count; ++i) items.push_back(gradient_of(place.first + i));
      gradients.push_back(Value::list_of(std::move(items)));
    } else {
      const bool is_tensor = place.kind == Place::Kind::Tensor;
      gradients.push_back(is_tensor ? gradient_of(place.first) : Value::adopt(oy_value_none()));
    }
  }
  return gradients;
}

void FormulaNode::run(const Step& step) {
  const std::shared_ptr<const Saved> kept = still_saved();
  const oy_saved& checked = kept->checked(*op);
  const std::vector<Value> owned = gradients_of_results(step);
  std::vector<oy_value> gradients(owned.size());
  std::ranges::transform(owned, gradients.begin(), &Value::get);

  // The factories that a backward calls have no tensor to tell them that they are fake.
  std::optional<FakeMode::Scope> scope;
  if (outputs[0].fake_mode) scope.emplace(*outputs[0].fake_mode);
  BackwardCall call(*this, step);
  oy_error* error = run_backward(*backward, call, checked, gradients);
  if (error != nullptr) {
    add_context(error,
                fmt::format("in the backward of {}, from {}", op->name, backward->origin.describe())
                    .c_str());
  }
  check(error);
  if (is_trusted(backward->origin)) return;
  // The backward may have kept a buffer, which it fills again before this gradient is used.
  for (Tensor& gradient : step.outgoing) {
    if (gradient.defined()) gradient = step.math.owned(std::move(gradient));
  }
}

}  // namespace opyard::core
