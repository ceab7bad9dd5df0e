// Custom operators in C++: the header-only API over <opyard/custom_op.h>.
//
//   const auto op = custom_op<cube>(library, "demo::cube", {"x"});
//   op.impl("cpu", cube);
//   op.impl_abstract([](const Tensor& x) { return empty_like(x); });
//   op.impl_save_for_backward([](const Forward& call) { return call.input("x"); });
//   op.impl_backward([](const Tensor& x, const Tensor& grad) -> Gradients {
//     return {{"x", cube_slope(x, grad)}};
//   });
#pragma once

#include <opyard/custom_op.h>

#include <initializer_list>
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>
#include <opyard/cxx/backward.hpp>
#include <opyard/plugin.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opyard {

struct BackwardOptions {
  std::optional<std::vector<bool>> output_differentiability{};  // one for each result
  uint32_t flags = 0;                                           // OY_BACKWARD_*
};

// An operator to call, and a library through which to add to it. What is added lasts as long as
// that library, or until its id is given to Library::release().
class CustomOp : public Operator {
 public:
  CustomOp(const Library& library, const oy_operator* handle) noexcept
      : Operator(handle), library_(library.get()) {}

  // Throws unless custom_op() defined it.
  static CustomOp find(const Library& library, const std::string& name) {
    return look_up(library.host()->custom_ops->find, library, name);
  }
  // Any operator, to which this can then add.
  static CustomOp wrap(const Library& library, const std::string& name) {
    return look_up(library.host()->custom_ops->wrap, library, name);
  }

  // Releases a custom definition, and all that this plugin or program has added to the operator.
  void destroy() const { check(table().destroy(library_, get()->name)); }

  // The kernels are as for Library::impl().
  template <class F>
  oy_registration impl(const std::string& device_type, F kernel, const KernelOptions& options = {},
                       Source source = Source()) const {
    return submit(table().impl, detail::hold(std::move(kernel), source), device_type, options);
  }

  // For all of these device types, or for none if one is refused.
  template <class F>
  std::vector<oy_registration> impl(std::initializer_list<std::string> device_types,
                                    const F& kernel, const KernelOptions& options = {},
                                    Source source = Source()) const {
    std::vector<oy_registration> ids;
    ids.reserve(device_types.size());
    try {
      for (const auto& type : device_types) ids.push_back(impl(type, kernel, options, source));
    } catch (...) {
      for (const oy_registration id : ids) Library(library_).release(id);
      throw;
    }
    return ids;
  }

  // For calls in which no tensor gives a device.
  template <class F>
  oy_registration impl_factory(F kernel, Source source = Source()) const {
    return submit(table().impl_factory, detail::hold(std::move(kernel), source), {}, {});
  }

  // For meta and fake tensors. A typed one is given symbolic sizes: sym_sizes() and SymInt read
  // them, and sizes() and int64_t throw. A boxed one asks for them with OY_KERNEL_SYMBOLIC.
  template <class F>
  oy_registration impl_abstract(F function, const KernelOptions& options = {},
                                Source source = Source()) const {
    oy_kernel kernel = detail::hold(std::move(function), source);
    if constexpr (!detail::kIsBoxed<F>) kernel.flags = OY_KERNEL_SYMBOLIC;
    return submit(table().impl_abstract, kernel, {}, options);
  }

  // `function(const Forward&)` returns what the backward needs: a value, a std::tuple, or nothing.
  // `flags` are the backward's.
  template <class F>
  oy_registration impl_save_for_backward(F function, uint32_t flags = 0,
                                         Source source = Source()) const {
    auto save = describe<oy_save_for_backward>(std::move(function), source);
    save.function = detail::run_save<F>;
    save.flags = flags;
    return detail::submit(table().impl_save_for_backward, library_, save);
  }

  // `function` takes what was saved and then a gradient for each result, and returns Gradients.
  template <class F>
  oy_registration impl_backward(F function, const BackwardOptions& options = {},
                                Source source = Source()) const {
    static_assert(
        requires { detail::backward_adapter(function); },
        "A backward returns Gradients. A lambda must say so, and not be mutable.");
    using Adapter = decltype(detail::backward_adapter(function));
    const auto& wanted = options.output_differentiability;
    std::vector<uint8_t> differentiable;
    if (wanted) differentiable.assign(wanted->begin(), wanted->end());
    differentiable.push_back(0);  // so that an empty list is not taken for none
    auto backward = describe<oy_backward>(std::move(function), source);
    backward.function = Adapter::template run<F>;
    backward.flags = options.flags | OY_BACKWARD_SYMBOLIC;
    backward.output_differentiability = wanted ? differentiable.data() : nullptr;
    backward.output_count = differentiable.size() - 1;
    return detail::submit(table().impl_backward, library_, backward);
  }

 private:
  static CustomOp look_up(decltype(oy_custom_op_api::find) how, const Library& library,
                          const std::string& name) {
    const oy_operator* handle = nullptr;
    check(how(library.get(), name.c_str(), &handle));
    return {library, handle};
  }

  const oy_custom_op_api& table() const noexcept { return *get()->host->custom_ops; }

  template <class Descriptor, class F>
  Descriptor describe(F function, Source source) const {
    auto descriptor = detail::describe<Descriptor>(source);
    descriptor.op = get()->name;
    descriptor.state = new F(std::move(function));
    descriptor.destroy_state = [](void* state) { delete static_cast<F*>(state); };
    return descriptor;
  }

  oy_registration submit(detail::Entry<oy_kernel> entry, oy_kernel kernel, const std::string& key,
                         const KernelOptions& options) const {
    kernel.op = get()->name;
    kernel.key = key.c_str();
    return detail::submit_kernel(entry, library_, kernel, options);
  }

  oy_library* library_;
};

namespace detail {

inline CustomOp define_custom_op(const Library& library, const std::string& name,
                                 const std::string& schema, const char* signature, const Tags& tags,
                                 Source source) {
  const std::vector<const char*> tag_names = c_strings(tags);
  auto definition = describe<oy_custom_op>(source);
  definition.name = name.c_str();
  definition.schema = schema.c_str();
  definition.signature = signature;
  definition.tags = tag_names.data();
  const oy_operator* handle = nullptr;
  check(library.host()->custom_ops->define(library.get(), &definition, &handle));
  return {library, handle};
}

}  // namespace detail

// Defines an operator by its schema, "(Tensor x) -> Tensor", with or without the name.
inline CustomOp custom_op(const Library& library, const std::string& name,
                          const std::string& schema, const Tags& tags = {},
                          Source source = Source()) {
  return detail::define_custom_op(library, name, schema, nullptr, tags, source);
}

// The same, and checks the schema against a function, which it does not register.
template <auto kFunction>
CustomOp custom_op(const Library& library, const std::string& name, const std::string& schema,
                   const Tags& tags = {}, Source source = Source()) {
  using Adapter = detail::AdapterFor<decltype(kFunction)>;
  return detail::define_custom_op(library, name, schema, Adapter::signature_text(), tags, source);
}

// Infers the schema from a function, which it does not register, and the names of its arguments.
template <auto kFunction>
CustomOp custom_op(const Library& library, const std::string& name,
                   std::initializer_list<std::string> argument_names, const Tags& tags = {},
                   Source source = Source()) {
  const detail::Signature signature = detail::AdapterFor<decltype(kFunction)>::signature();
  if (argument_names.size() != signature.arguments.size()) {
    throw Error(OY_INVALID_ARGUMENT, name + " takes " + detail::parenthesised(signature.arguments) +
                                         ", which does not fit the names " +
                                         detail::parenthesised(argument_names));
  }
  return custom_op(library, name, detail::infer_schema("", signature, argument_names), tags,
                   source);
}

}  // namespace opyard
