// Turns the ABI's descriptors into registrations, and owns them.
#pragma once

#include <opyard/pattern.h>
#include <opyard/plugin.h>

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/registry/owner.hpp"
#include "core/registry/registry.hpp"

namespace opyard::core {

class Runtime;

// Puts the place of a registration before an error about its own text.
template <class Body>
auto located(const Origin& origin, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (origin.file.empty()) throw;
    throw Error(error.code(), origin.source() + ": " + error.what());
  }
}

// The host owns a descriptor's state from the moment that it is offered, even if there is no memory
// for the object that is to hold it.
template <class Make>
auto holder_of(void* state, void (*destroy)(void*), const Make& make) {
  try {
    return make();
  } catch (...) {
    if (destroy != nullptr) destroy(state);
    throw;
  }
}

class Library : public oy_library {
 public:
  // A root library.
  Library(Runtime& runtime, const std::shared_ptr<Owner>& owner);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  static Library& from(oy_library* handle) { return *static_cast<Library*>(handle); }
  static const Library& from(const oy_library* handle) {
    return *static_cast<const Library*>(handle);
  }

  oy_registration define(const oy_definition& descriptor);
  oy_registration implement(const oy_kernel& descriptor) {
    return implement(descriptor, Role::Raw);
  }
  oy_registration implement(const oy_kernel& descriptor, Role role);
  oy_registration fallback(const oy_kernel& descriptor);
  oy_registration add_device_type(const oy_device_type& descriptor);
  oy_registration add_layer(const oy_layer& descriptor);
  oy_registration add_delegate(const oy_delegate& descriptor);
  oy_registration bind_pattern(const oy_pattern& descriptor);
  void release(oy_registration id);

  // The steps of define(), for a caller that has more to check.
  Origin origin_at(const char* file, uint32_t line) const;
  std::unique_ptr<Definition> make_definition(const Origin& origin, Schema schema,
                                              const char* const* tags) const;
  oy_registration add_definition(std::unique_ptr<Definition> definition);

  Library& open(const oy_library_spec& descriptor);
  // Destroys this object, unless it is a root.
  void close();

  enum class Part { All, Kernels };  // Kernels: those of operators, and so no fallback

  // These cover the nested libraries too, and need the runtime's lock.
  void apply(Registry& registry, Part part) const;
  void undo(Registry& registry, Part part) const;
  // For a root whose registrations are not in the registry: gives them away, and takes no more. The
  // nested libraries stay, since a kernel that is still running may use one.
  void shut(Registrations& to) noexcept;
  const Definition* find_definition(const OperatorEntry& op) const;  // staged or not
  bool has_delegate() const;
  // Releases what came through oy_custom_op_api for this operator, and says how much that was.
  size_t release_custom(const OperatorEntry& op, Registry& registry);

  const Owner& owner() const { return owner_; }
  std::shared_ptr<const Owner> shared_owner() const { return shared_owner_.lock(); }

 private:
  void qualify(OperatorName& name) const;
  std::string choose_key(const char* given) const;
  std::string choose_key(const oy_kernel& descriptor, Role role) const;
  std::unique_ptr<Kernel> adopt_kernel(const oy_kernel& descriptor) const;
  void describe_kernel(const oy_kernel& descriptor, Kernel& kernel) const;
  // `prepare` runs under the lock, and may throw. An empty key is CompositeImplicitAutograd.
  oy_registration add_kernel(std::unique_ptr<Kernel> kernel, const OperatorName& name,
                             const std::string& key,
                             const std::function<void(const Kernel&, Registry&)>& prepare = {});

  // `bind` links the registration to the registry's names.
  template <class T, class Bind>
  oy_registration add(std::unique_ptr<T> registration, const Bind& bind);
  oy_registration keep(Registration& registration, Registry& registry);
  using Places = std::vector<std::pair<Library*, oy_registration>>;
  void find_custom(const OperatorEntry& op, Places& found);
  // Calls can be using only what has been live. The rest goes to `unseen`.
  Registrations& destination(Registry& registry, Leftovers& unseen) const;
  void hand_over(Registrations& to) noexcept;
  void gather(Part part, std::map<oy_registration, const Registration*>& all) const;

  Owner& owner_;
  std::weak_ptr<Owner> shared_owner_;
  Library* parent_ = nullptr;
  std::list<Library>::iterator place_;  // among the parent's children
  bool may_define_ = true;
  std::string ns_;   // empty for any
  std::string key_;  // empty for any
  Registrations registrations_;
  std::list<Library> children_;
};

}  // namespace opyard::core
