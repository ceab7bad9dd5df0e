#include "core/registry/library.hpp"

#include <algorithm>
#include <utility>

#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/hooks.hpp"
#include "core/registry/runtime.hpp"
#include "core/registry/tags.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

void require_key_name(std::string_view name) {
  if (!is_identifier(name) || to_lower(name) == "undefined") {
    fail(OY_INVALID_ARGUMENT,
         "\"{}\" is not a key that a kernel can have. Name one such as CPU, Meta or "
         "CompositeExplicitAutograd.",
         name);
  }
}

void place_at(Key& key, Kernel& kernel) {
  kernel.key = &key;
  kernel.is_composite = key.is_composite();
  kernel.is_decomposition = key.kind == KeyKind::Decomposition;
  // Of the kernels that serve an added device, the fast path gives a stream to those without this.
  const bool is_on_host = key.slot == kCpuSlot || key.slot == kMetaSlot;
  if (is_on_host || kernel.only_calls()) kernel.leaves_fast_path |= kOffCpu;
  if (kernel.is_decomposition) kernel.flags |= OY_KERNEL_HOST_SCALARS;
  if (kernel.is_decomposition ? kernel.is_fallthrough() : !kernel.needs.empty()) {
    fail(OY_INVALID_ARGUMENT,
         "{}: a decomposition has a function and the key {}, and no other "
         "kernel has needs.",
         kernel.origin.describe(), "CompositeDecomposition");
  }
}

void read_kernel_dtypes(const oy_kernel& descriptor, Kernel& kernel) {
  kernel.dtypes = read_dtypes(descriptor.dtypes, descriptor.dtype_count, "oy_kernel");
  if (descriptor.argument_dtype_count > 0) {
    required(descriptor.argument_dtypes, "oy_kernel.argument_dtypes");
  }
  for (const oy_argument_dtypes& each :
       std::span(descriptor.argument_dtypes, descriptor.argument_dtype_count)) {
    kernel.argument_dtypes.push_back(
        {each.argument, read_dtypes(each.dtypes, each.dtype_count, "oy_argument_dtypes")});
  }
  summarise_dtypes(kernel);
}

const char* key_for(Role role) {
  return role == Role::Factory ? "Undefined" : role == Role::Abstract ? "Meta" : "Autograd";
}

}  // namespace

Library::Library(Runtime& runtime, const std::shared_ptr<Owner>& owner)
    : oy_library{&kHost, &runtime}, owner_(*owner), shared_owner_(owner) {}

Origin Library::origin_at(const char* file, uint32_t line) const {
  return {shared_owner_.lock(), std::string(text_or_empty(file)), line};
}

void Library::qualify(OperatorName& name) const {
  if (name.ns.empty() && ns_.empty()) {
    fail(OY_INVALID_ARGUMENT, "\"{0}\" needs a namespace, as in \"mylib::{0}\".", to_string(name));
  }
  if (name.ns.empty()) name.ns = ns_;
  if (!ns_.empty() && name.ns != ns_) {
    fail(OY_INVALID_ARGUMENT, "{} does not belong in a library of the namespace \"{}\".",
         to_string(name), ns_);
  }
}

std::string Library::choose_key(const char* given) const {
  const std::string_view key = text_or_empty(given);
  if (key.empty()) return key_;
  require_key_name(key);
  if (!key_.empty() && to_lower(key) != to_lower(key_)) {
    fail(OY_INVALID_ARGUMENT, "a {} kernel does not belong in a library that was opened for {}.",
         key, key_);
  }
  return std::string(key);
}

template <class T, class Bind>
oy_registration Library::add(std::unique_ptr<T> registration, const Bind& bind) {
  T& added = *registration;
  Registration held = std::move(registration);  // if it is refused, it goes after the lock does
  oy_registration id = 0;
  Runtime::from(runtime).write([&](Registry& registry) {
    bind(added, registry);
    id = keep(held, registry);
  });
  return id;
}

oy_registration Library::keep(Registration& registration, Registry& registry) {
  if (owner_.phase == Owner::Phase::Closed) {
    fail(OY_INVALID_ARGUMENT, "{} is closed, and can register nothing more.", owner_.describe());
  }
  const auto place = registrations_.try_emplace(registrations_.end(), registry.new_id());
  try {
    if (owner_.phase == Owner::Phase::Live) {
      registry.apply(registration, Arrival::Alone);
      registry.publish();
    }
  } catch (...) {
    registrations_.erase(place);
    throw;
  }
  place->second = std::move(registration);
  return place->first;
}

std::unique_ptr<Definition> Library::make_definition(const Origin& origin, Schema schema,
                                                     const char* const* tags) const {
  qualify(schema.name);
  if (!may_define_) {
    fail(OY_INVALID_ARGUMENT, "an IMPL library cannot define {}. Open a DEF or FRAGMENT library.",
         to_string(schema.name));
  }
  if (schema.more_arguments || schema.more_results) {
    fail(OY_INVALID_ARGUMENT, "{} has \"...\", but a kernel's values are counted. Use a list.",
         to_string(schema.name));
  }
  auto definition = std::make_unique<Definition>(origin, std::move(schema));
  if (tags != nullptr) definition->tags = read_tags(tags);
  return definition;
}

oy_registration Library::add_definition(std::unique_ptr<Definition> definition) {
  return add(std::move(definition), [](Definition& added, Registry& registry) {
    added.op = &registry.intern(to_string(added.schema.name));
  });
}

oy_registration Library::define(const oy_definition& descriptor) {
  const Origin origin = origin_at(descriptor.file, descriptor.line);
  return add_definition(located(origin, [&] {
    const char* text = required(descriptor.schema, "oy_definition.schema");
    return make_definition(origin, parse_schema(text), descriptor.tags);
  }));
}

// Takes the state first, so that it is destroyed whatever is wrong with the rest.
std::unique_ptr<Kernel> Library::adopt_kernel(const oy_kernel& descriptor) const {
  auto kernel = holder_of(descriptor.state, descriptor.destroy_state,
                          [] { return std::make_unique<Kernel>(); });
  kernel->state = descriptor.state;
  kernel->destroy_state = descriptor.destroy_state;
  kernel->origin = origin_at(descriptor.file, descriptor.line);
  return kernel;
}

void Library::describe_kernel(const oy_kernel& descriptor, Kernel& kernel) const {
  require_known(descriptor.flags, OY_KERNEL_ON_HOST, "oy_kernel.flags");
  kernel.flags = descriptor.flags;
  if (kernel.is_fallthrough()) return;
  kernel.function = required(descriptor.function, "oy_kernel.function");
  if (kernel.function == kHooks.cpu_fallback) kernel.flags |= OY_KERNEL_HOST_SCALARS;
  if ((kernel.flags & OY_KERNEL_ON_HOST) == 0) kernel.leaves_fast_path = kNeedsCloserLook;
  read_kernel_dtypes(descriptor, kernel);
  if (descriptor.need_count > 0) required(descriptor.needs, "oy_kernel.needs");
  for (const oy_need& need : std::span(descriptor.needs, descriptor.need_count)) {
    require_known(need.flags, OY_NEED_FOR_CASTING, "oy_need.flags");
    OperatorName name = parse_operator_name(required(need.op, "oy_need.op"));
    if (name.ns.empty()) qualify(name);
    kernel.needs.push_back({to_string(name), need.flags});
    if (need.dtype.bits != 0) kernel.needs.back().dtype = from_c(need.dtype);
  }
  kernel.expected_signature = text_or_empty(descriptor.signature);
  if (!text_or_empty(descriptor.schema).empty()) {
    Schema schema = parse_schema(descriptor.schema);
    qualify(schema.name);
    kernel.expected_schema = std::make_unique<const Schema>(std::move(schema));
  }
}

std::string Library::choose_key(const oy_kernel& descriptor, Role role) const {
  if (role != Role::Raw && (descriptor.flags & OY_KERNEL_FALLTHROUGH) != 0) {
    fail(OY_INVALID_ARGUMENT, "an impl cannot be a fallthrough. Use the raw library API.");
  }
  if (role <= Role::Device) {
    std::string key = choose_key(descriptor.key);
    if (role == Role::Raw || !key.empty()) return key;
    fail(OY_INVALID_ARGUMENT, "an impl needs a device type, such as \"cpu\".");
  }
  if (!text_or_empty(descriptor.key).empty()) {
    fail(OY_INVALID_ARGUMENT, "a factory or abstract impl takes no key, but has \"{}\".",
         descriptor.key);
  }
  return key_for(role);
}

oy_registration Library::implement(const oy_kernel& descriptor, Role role) {
  std::unique_ptr<Kernel> kernel = adopt_kernel(descriptor);
  kernel->role = role;
  OperatorName name;
  std::string key;
  located(kernel->origin, [&] {
    name = parse_operator_name(required(descriptor.op, "oy_kernel.op"));
    qualify(name);
    key = choose_key(descriptor, role);
    describe_kernel(descriptor, *kernel);
  });
  return add_kernel(std::move(kernel), name, key);
}

oy_registration Library::add_kernel(std::unique_ptr<Kernel> kernel, const OperatorName& name,
                                    const std::string& key,
                                    const std::function<void(const Kernel&, Registry&)>& prepare) {
  return add(std::move(kernel), [&](Kernel& added, Registry& registry) {
    added.op = &registry.intern(to_string(name));
    place_at(registry.keys.intern(key.empty() ? "CompositeImplicitAutograd" : key), added);
    for (Need& need : added.needs) need.op = &registry.intern(need.name);
    if (prepare) prepare(added, registry);
  });
}

oy_registration Library::fallback(const oy_kernel& descriptor) {
  std::unique_ptr<Kernel> kernel = adopt_kernel(descriptor);
  std::string key;
  located(kernel->origin, [&] {
    if (!ns_.empty() || descriptor.op != nullptr) {
      fail(OY_INVALID_ARGUMENT,
           "a fallback serves every operator. Register it without an operator's name, in a "
           "library that has no namespace.");
    }
    key = choose_key(descriptor.key);
    if (key.empty()) fail(OY_INVALID_ARGUMENT, "a fallback needs a key, in oy_kernel.key.");
    describe_kernel(descriptor, *kernel);
    if (kernel->expected_schema != nullptr || !kernel->expected_signature.empty()) {
      fail(OY_INVALID_ARGUMENT, "a fallback serves every operator, so it cannot state a schema.");
    }
  });
  return add(std::move(kernel), [&](Kernel& added, Registry& registry) {
    place_at(registry.keys.intern(key), added);
  });
}

oy_registration Library::add_device_type(const oy_device_type& descriptor) {
  // First, so that it is destroyed whatever is wrong with the rest.
  const auto driver =
      descriptor.driver != nullptr ? kHooks.adopt_driver(descriptor.driver) : nullptr;
  auto declaration = std::make_unique<KeyDeclaration>();
  declaration->origin = origin_at(descriptor.file, descriptor.line);
  located(declaration->origin, [&] {
    declaration->name = required(descriptor.name, "oy_device_type.name");
    declaration->dtypes = read_dtypes(descriptor.dtypes, descriptor.dtype_count, "oy_device_type");
    if (driver == nullptr) return;
    declaration->backend = kHooks.make_backend(declaration->name, owner_, driver);
  });
  return add(std::move(declaration), [](KeyDeclaration&, Registry&) {});
}

oy_registration Library::add_layer(const oy_layer& descriptor) {
  auto declaration = std::make_unique<KeyDeclaration>();
  declaration->origin = origin_at(descriptor.file, descriptor.line);
  declaration->name = required(descriptor.name, "oy_layer.name");
  declaration->is_layer = true;
  require_known(descriptor.flags, OY_LAYER_ALWAYS_ON, "oy_layer.flags");
  declaration->always_on = (descriptor.flags & OY_LAYER_ALWAYS_ON) != 0;
  return add(std::move(declaration), [](KeyDeclaration&, Registry&) {});
}

oy_registration Library::add_delegate(const oy_delegate& descriptor) {
  const auto delegate = holder_of(descriptor.self, descriptor.destroy,
                                  [&] { return std::make_shared<Delegate>(descriptor); });
  delegate->origin = origin_at(descriptor.file, descriptor.line);
  std::string device(text_or_empty(descriptor.device));
  if (device.empty()) device = "cpu";
  located(delegate->origin, [&] {
    require_known(descriptor.flags, OY_DELEGATE_STRIDED_CONSTANTS, "oy_delegate.flags");
    required(descriptor.select, "oy_delegate.select");
    required(descriptor.compile, "oy_delegate.compile");
    required(descriptor.run, "oy_delegate.run");
    required(descriptor.release, "oy_delegate.release");
    if ((descriptor.save == nullptr) != (descriptor.load == nullptr)) {
      fail(OY_INVALID_ARGUMENT, "a delegate has both save and load, or neither.");
    }
    if (!is_identifier(device) || to_lower(device) == "meta") {
      fail(OY_INVALID_ARGUMENT, R"(a delegate serves a device type such as "cpu", and not "{}".)",
           device);
    }
    delegate->name = text_or_empty(descriptor.name);
    if (delegate->name.empty()) delegate->name = owner_.settings.name;
    if (delegate->name.empty()) fail(OY_INVALID_ARGUMENT, "the program's delegate needs a name.");
  });
  return add(std::make_unique<DelegateRegistration>(DelegateRegistration{delegate}),
             [&](DelegateRegistration&, Registry& registry) {
               delegate->key = &registry.keys.intern(device);
             });
}

Registrations& Library::destination(Registry& registry, Leftovers& unseen) const {
  return (owner_.phase == Owner::Phase::Live ? registry.retired.newest() : unseen).registrations;
}

void Library::release(oy_registration id) {
  Leftovers unseen;
  Runtime::from(runtime).write([&](Registry& registry) {
    const auto found = registrations_.find(id);
    if (found == registrations_.end()) return;
    const Kernel* kernel = registered<Kernel>(found->second);
    const auto companion = registrations_.find(kernel != nullptr ? kernel->companion : 0);
    const bool has_companion = companion != registrations_.end();
    if (owner_.phase == Owner::Phase::Live) {
      registry.undo(found->second);
      if (has_companion) registry.undo(companion->second);
      registry.publish();
    }
    Registrations& to = destination(registry, unseen);
    to.insert(registrations_.extract(found));
    if (has_companion) to.insert(registrations_.extract(companion));
  });
}

Library& Library::open(const oy_library_spec& descriptor) {
  const Origin origin = origin_at(descriptor.file, descriptor.line);
  std::list<Library> opened;
  Library& child = opened.emplace_back(Runtime::from(runtime), shared_owner_.lock());
  located(origin, [&] {
    const std::string_view ns = text_or_empty(descriptor.ns);
    if (descriptor.kind > OY_LIBRARY_IMPL) {
      fail(OY_INVALID_ARGUMENT, "{} is not one of the OY_LIBRARY_* kinds.", descriptor.kind);
    }
    if (!ns.empty() && !is_identifier(ns)) {
      fail(OY_INVALID_ARGUMENT, "\"{}\" is not a namespace. Use letters, digits and underscores.",
           ns);
    }
    child.ns_ = ns == "_" ? "" : ns;
    child.key_ = child.choose_key(descriptor.key);
    if (descriptor.kind == OY_LIBRARY_DEF && child.ns_.empty()) {
      fail(OY_INVALID_ARGUMENT, "a DEF library needs the namespace that it claims.");
    }
  });
  child.parent_ = this;
  child.place_ = opened.begin();
  child.may_define_ = descriptor.kind != OY_LIBRARY_IMPL;
  Registration claim = std::make_unique<NamespaceClaim>(NamespaceClaim{origin, child.ns_});
  Runtime::from(runtime).write([&](Registry& registry) {
    if (descriptor.kind == OY_LIBRARY_DEF) child.keep(claim, registry);
    children_.splice(children_.end(), opened);
  });
  return child;
}

void Library::close() {
  Leftovers unseen;
  Runtime::from(runtime).write([&](Registry& registry) {
    if (owner_.phase == Owner::Phase::Live) {
      undo(registry, Part::All);
      registry.publish();
    }
    hand_over(destination(registry, unseen));
    children_.clear();
    if (parent_ != nullptr) parent_->children_.erase(place_);
  });
}

const Definition* Library::find_definition(const OperatorEntry& op) const {
  for (const auto& [id, registration] : registrations_) {
    const Definition* definition = registered<Definition>(registration);
    if (definition != nullptr && definition->op == &op) return definition;
  }
  for (const Library& child : children_) {
    if (const Definition* definition = child.find_definition(op)) return definition;
  }
  return nullptr;
}

bool Library::has_delegate() const {
  const auto is_delegate = [](const auto& each) {
    return registered<DelegateRegistration>(each.second) != nullptr;
  };
  return std::ranges::any_of(registrations_, is_delegate) ||
         std::ranges::any_of(children_, &Library::has_delegate);
}

void Library::find_custom(const OperatorEntry& op, Places& found) {
  for (const auto& [id, registration] : registrations_) {
    const Definition* definition = registered<Definition>(registration);
    const Kernel* kernel = registered<Kernel>(registration);
    if ((definition != nullptr && definition->op == &op && definition->is_custom) ||
        (kernel != nullptr && kernel->op == &op && kernel->role != Role::Raw)) {
      found.emplace_back(this, id);
    }
  }
  for (Library& child : children_) child.find_custom(op, found);
}

size_t Library::release_custom(const OperatorEntry& op, Registry& registry) {
  Places found;
  find_custom(op, found);
  if (owner_.phase == Owner::Phase::Live) {
    for (const auto& [library, id] : found) registry.undo(library->registrations_.at(id));
    registry.publish();
  }
  for (const auto& [library, id] : found) {
    registry.retired.newest().registrations.insert(library->registrations_.extract(id));
  }
  return found.size();
}

void Library::gather(Part part, std::map<oy_registration, const Registration*>& all) const {
  for (const auto& [id, registration] : registrations_) {
    const Kernel* kernel = registered<Kernel>(registration);
    if (part == Part::Kernels && (kernel == nullptr || kernel->is_fallback())) continue;
    all.emplace_hint(all.end(), id, &registration);
  }
  for (const Library& child : children_) child.gather(part, all);
}

void Library::apply(Registry& registry, Part part) const {
  std::map<oy_registration, const Registration*> in_order;
  gather(part, in_order);
  for (const auto& [id, registration] : in_order) registry.apply(*registration, Arrival::Together);
}

void Library::undo(Registry& registry, Part part) const {
  std::map<oy_registration, const Registration*> in_order;
  gather(part, in_order);
  for (const auto& [id, registration] : in_order) registry.undo(*registration);
}

void Library::hand_over(Registrations& to) noexcept {
  for (Library& child : children_) child.hand_over(to);
  to.merge(registrations_);
}

void Library::shut(Registrations& to) noexcept {
  hand_over(to);
  owner_.phase = Owner::Phase::Closed;
}

}  // namespace opyard::core
