#include "aten/definer.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "aten/variants.hpp"

namespace opyard::aten {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// What follows the first `mark`, or nothing.
std::string_view after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == kNowhere ? "" : text.substr(at + mark.size());
}

std::string_view before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}

// Removes the first item from a list such as "a, b)".
std::string_view take_item(std::string_view& list) {
  const std::string_view item = list.substr(0, list.find_first_of(",)"));
  list = after(list, ", ");
  return item;
}

std::string spelled_out(std::string_view abbreviated) {
  constexpr std::string_view kOptions = "TensorOptions";
  std::string schema(before(abbreviated, kOptions));
  if (schema.size() < abbreviated.size()) {
    schema +=
        "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None";
    schema += after(abbreviated, kOptions);
  }
  return after(schema, ") -> ").empty() ? schema + " -> Tensor" : schema;
}

std::string_view parameters_of(std::string_view schema) {
  return before(after(schema, "("), ") -> ");
}

std::string in_place_name(std::string name) { return name.insert(before(name, ".").size(), "_"); }

std::string out_name(const std::string& name) {
  return name + (after(name, ".").empty() ? ".out" : "_out");
}

std::string in_place_schema(std::string_view functional, const std::string& name) {
  const std::string_view parameters = parameters_of(functional);
  const std::string others(parameters.substr(before(parameters, ",").size()));
  return name + ("(Tensor(a!) self" + others) + ") -> Tensor(a!)";
}

std::string out_schema(std::string_view functional, std::string_view out, bool is_factory) {
  std::string_view inputs = parameters_of(functional);
  if (is_factory) inputs = before(inputs, ", ScalarType? dtype");
  std::string schema = std::string(before(out, "(")) + '(' + std::string(inputs);
  if (inputs.find('*') == kNowhere) schema += ", *";

  std::string_view results = after(functional, ") -> (");
  if (results.empty()) return schema + ", Tensor(a!) out) -> Tensor(a!)";
  std::string_view names = after(out, "(");
  std::string returned;
  for (int place = 0; !results.empty(); ++place) {
    const std::string type = std::string("Tensor(") + static_cast<char>('a' + place) + "!)";
    const std::string result(after(take_item(results), " "));
    std::string name(take_item(names));
    if (name.empty()) name = result.empty() ? "out" + std::to_string(place) : result;
    schema.append(", ").append(type).append(" ").append(name);
    returned.append(place > 0 ? ", " : "").append(type);
    if (!result.empty()) returned.append(" ").append(result);
  }
  return schema + ") -> (" + returned + ')';
}

Tags tags_of(unsigned flags) {
  Tags tags;
  if ((flags & kSeeded) != 0) tags.emplace_back("nondeterministic_seeded");
  if ((flags & kDynamicShape) != 0) tags.emplace_back("dynamic_output_shape");
  if ((flags & kInPlaceView) != 0) tags.emplace_back("inplace_view");
  return tags;
}

// A factory has no tensor to take a backend from. `_to_copy` has one, which serves for a move to
// cpu: it is the other device that knows how to copy.
oy_error* select_backend(const Call& call, oy_value* results) {
  oy_device device = to_c(Device::cpu());
  for (const oy_value& argument : call.arguments()) {
    if (argument.tag == OY_TAG_TENSOR) device = argument.as_tensor->device;
    if (argument.tag == OY_TAG_DEVICE && argument.as_device.type != OY_DEVICE_CPU) {
      device = argument.as_device;
    }
  }
  return call.host()->redispatch_to(call.get(), device, call.arguments().data(), results);
}

// The kernel of an Alias.
struct Forwarder {
  static constexpr size_t kPlaces = 3;

  oy_error* operator()(const Call& call, oy_value* result) const {
    if (numbers == 0) return forward(call, call.arguments(), result);
    std::array<oy_value, kPlaces> arguments{};
    std::array<Tensor, kPlaces> wrapped;
    const size_t count = call.arguments().size();
    for (size_t i = 0; i < count; ++i) {
      arguments.at(i) = call.arguments()[i];
      if ((numbers >> i & 1U) == 0) continue;
      wrapped[i] = wrap_number(call.host(), value_as<Scalar>(arguments[i]));
      arguments[i] = oy_value_tensor(wrapped[i].get());
    }
    return forward(call, {arguments.data(), count}, result);
  }

  // The target inherits the tensor in which the caller wants the result.
  oy_error* forward(const Call& call, std::span<const oy_value> arguments, oy_value* result) const {
    const Tensor destination = call.take_destination(nullptr);
    return call.host()->call_into(target.get(), arguments.data(), arguments.size(),
                                  destination.get(), result);
  }

  Operator target;
  unsigned numbers;
};

}  // namespace

Definer::Definer(const Library& library, std::shared_ptr<const Ops> ops)
    : library_(library), ops_(std::move(ops)) {}

void Definer::primitive(std::string_view schema, const Forms& forms, Source source) const {
  declare(schema, forms, false, source);
}

void Definer::composite(std::string_view schema, const Kernel& kernel, const Forms& forms,
                        Source source) const {
  implement(declare(schema, forms, false, source), key::CompositeExplicitAutograd, kernel,
            symbolic_, source);
}

void Definer::implicit(std::string_view schema, const Kernel& kernel, const Forms& forms,
                       Source source) const {
  implement(declare(schema, forms, true, source), key::CompositeImplicitAutograd, kernel, symbolic_,
            source);
}

void Definer::differentiable(std::string_view schema, const Kernel& kernel, const Forms& forms,
                             Source source) const {
  const std::string name = declare(schema, forms, false, source);
  implement(name, key::CompositeExplicitAutograd, kernel, symbolic_, source);
  implement(name, key::Autograd, kernel, symbolic_, source);
}

void Definer::decomposition(const std::string& name, const Kernel& kernel,
                            const KernelOptions& options, Source source) const {
  implement(name, key::CompositeDecomposition, kernel, options, source);
}

std::string Definer::declare(std::string_view abbreviated, const Forms& forms, bool is_implicit,
                             Source source) const {
  const std::string schema = spelled_out(abbreviated);
  std::string name(before(schema, "("));
  library_.def("aten::" + schema, tags_of(forms.flags), source);
  if (forms.has(kNoGradient)) library_.fallthrough(name, key::Autograd, source);
  if (forms.has(kFactory)) {
    library_.impl(name, key::BackendSelect, &select_backend, symbolic_, source);
  }

  const auto add_variant = [&](const std::string& text, bool is_in_place, bool has_implicit_key) {
    library_.def("aten::" + text, tags_of(forms.flags & kSeeded), source);
    const Variant variant{ops_, ops_->find(name.c_str()), is_in_place,
                          is_in_place || forms.has(kCastingOut), forms.has(kFactory)};
    const auto implement_at = [&](const char* key) {
      implement_variant(library_, std::string(before(text, "(")), key, variant, source);
    };
    implement_at(has_implicit_key ? key::CompositeImplicitAutograd
                                  : key::CompositeExplicitAutograd);
    // The gradient is that of the calls that it makes, even if a backend has its own kernel.
    if (!has_implicit_key) implement_at(key::Autograd);
  };
  if (forms.has(kInPlace)) {
    const std::string in_place = forms.in_place != nullptr ? forms.in_place : in_place_name(name);
    add_variant(in_place_schema(schema, in_place), true, is_implicit);
  }
  if (forms.has(kOut)) {
    const std::string out = forms.out != nullptr ? forms.out : out_name(name);
    add_variant(out_schema(schema, out, forms.has(kFactory)), false,
                is_implicit ? !forms.has(kExplicitOut) : forms.has(kImplicitOut));
  }
  return name;
}

void Definer::implement(const std::string& name, const char* key, const Kernel& kernel,
                        const KernelOptions& options, Source source) const {
  if (kernel.function == nullptr) {
    const Forwarder forwarder{ops_->find(kernel.alias.target), kernel.alias.numbers};
    library_.impl(name, key, forwarder, options, source);
    return;
  }
  auto typed = detail::describe<oy_kernel>(source);
  typed.op = name.c_str();
  typed.key = key;
  typed.function = kernel.run;
  typed.signature = kernel.signature();
  typed.state = new Kernel::State{ops_, kernel.function};
  typed.destroy_state = [](void* state) { delete static_cast<Kernel::State*>(state); };
  detail::submit_kernel(library_.host()->implement, library_.get(), typed, options);
}

}  // namespace opyard::aten
