// What the fused operators share. Each kind of layer has two: one that packs its weights when a
// program is loaded, and one that computes with them. patterns.cpp says what they stand in for.
#pragma once

#include <opyard/pattern.hpp>
#include <string_view>

#include "common/patterns/layers.hpp"
#include "cpu/cpu.hpp"

namespace opyard::cpu::fused {

using common::activation_named;
using common::patterns::is_list_of;
using OptionalTensor = std::optional<Tensor>;
using Layout = common::Output<SymInt>;

// Defines operators of float32 tensors.
class Definer {
 public:
  Definer(Library library, std::shared_ptr<const Context> context)
      : library_(library), context_(std::move(context)) {}

  // `rule` makes all checks, and gives a plan, or nothing to decline. `compute` is given the plan's
  // results on cpu, and may still decline by returning false.
  template <class Plan, class... Args, class... Results>
  auto kernel(Device device, std::optional<Plan> (*rule)(const Context&, Args...),
              bool (*compute)(const Context&, const Plan&, const Results&...)) const {
    return [=, context = context_](const Call& call,
                                   Args... args) -> OrDecline<std::tuple<Results...>> {
      const std::optional<Plan> plan = rule(*context, args...);
      if (!plan) return decline;
      auto results = common::allocate(call.host(), plan->results, device);
      const auto fill = [&](const Results&... each) { return compute(*context, *plan, each...); };
      if (device == Device::cpu() && !std::apply(fill, results)) return decline;
      return results;
    };
  }

  // An operator of packed weights, which are for inference and so have no backward.
  template <class Kernel>
  void define(const std::string& schema, const Kernel& on_cpu, const Kernel& on_meta,
              Source source) const {
    const std::string name = name_in(schema);
    library_.def(schema, source);
    library_.impl(name, key::CPU, on_cpu, {.dtypes = {DType::Float32}}, source);
    library_.impl(name, key::Meta, on_meta,
                  {.dtypes = {DType::Float32}, .flags = OY_KERNEL_SYMBOLIC}, source);
  }

  template <class Rule, class Compute>
  void define(const std::string& schema, Rule rule, Compute compute,
              Source source = Source()) const {
    define(schema, kernel(Device::cpu(), rule, compute), kernel(Device::meta(), rule, compute),
           source);
  }

  // An operator whose shapes and gradient are those of its pattern.
  template <class Kernel>
  void bind(const std::string& schema, const char* pattern, const Kernel& on_cpu,
            Source source = Source()) const {
    bind_pattern_to_op(library_, schema, pattern, {}, source);
    library_.impl(name_in(schema), key::CPU, on_cpu, {.dtypes = {DType::Float32}}, source);
  }

  const Library& library() const { return library_; }
  const std::shared_ptr<const Context>& context() const { return context_; }

 private:
  static std::string name_in(const std::string& schema) {
    return schema.substr(0, schema.find('('));
  }

  Library library_;
  std::shared_ptr<const Context> context_;
};

// Checks that `weight` and `bias` could have come from the operator `packer`.
void check_packed(bool fits, const Tensor& weight, const Tensor& bias, const char* packer);
bool has_panels_for(const Context& context, const Tensor& weight, const Tensor& bias);

// Untuned loops would lose to oneDNN. The patterns are bound on every processor all the same, so
// that a lock file holds on each; they pack with `if_faster`, which then declines.
inline bool declines_packing(const Context& context, bool if_faster) {
  return if_faster && !context.loops.has_tuned_gemm;
}

inline bool has_data(const Tensor& tensor) {
  return tensor.device() == Device::cpu() && !tensor.is_fake();
}

inline float* floats(const Tensor& tensor) { return static_cast<float*>(tensor.data()); }

void define_convolution(const Definer& definer);
void define_linear(const Definer& definer);
void define_rms_norm(const Definer& definer);
void bind_convolution(const Library& library);
void bind_linear(const Library& library);
void bind_pooling(const Library& library);

}  // namespace opyard::cpu::fused
