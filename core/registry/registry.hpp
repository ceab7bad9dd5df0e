// The bookkeeping behind the tables. Every function but table_of() needs the runtime's lock, and
// none runs any code of a plugin. Calls see no change until publish(), and until then roll_back()
// takes all changes back, also one that threw halfway.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/registry/definition.hpp"
#include "core/registry/deployment.hpp"
#include "core/registry/journal.hpp"
#include "core/registry/kernel.hpp"
#include "core/registry/keys.hpp"
#include "core/registry/operator_entry.hpp"
#include "core/registry/retired.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

class Runtime;

// A plugin whose open() is running.
struct Opening {
  Owner& plugin;
  std::vector<std::shared_ptr<Owner>> earlier;  // the plugins before it that have extensions
};

// The registrations of a plugin's open() come all together, in no order that their authors could
// choose. Later ones are judged by what is there at the time.
enum class Arrival { Together, Alone };

// The program's own kernels come after any plugin's, also after one that is loaded later.
inline bool stacks_on_top(const Kernel& present, Arrival newcomer) {
  return newcomer == Arrival::Together && present.role == Role::Raw &&
         present.origin.owner->kind == Owner::Kind::Program;
}

class Registry {
 public:
  explicit Registry(Runtime& runtime);
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry();

  OperatorEntry& intern(std::string full_name);
  const OperatorEntry* find(std::string_view full_name) const;
  // Sorted by name, without those that only a handle has mentioned.
  std::vector<const OperatorEntry*> operators() const;

  // In no order.
  template <class Visit>
  void for_each_defined(const Visit& visit) const {
    for (const auto& [name, op] : operators_) {
      if (op->definition != nullptr) visit(std::as_const(*op));
    }
  }

  void apply(const Registration& registration, Arrival arrival);
  void undo(const Registration& registration);
  // After a plugin's priority or exclusions have changed.
  void reconsider_devices() { journal_.note(keys); }

  // Builds the tables that changed, and then exchanges them all at one instant. If it throws, calls
  // have seen none.
  void publish();
  void roll_back() noexcept;
  // Leaves nothing registered. Only once, and when no call can be running.
  std::unique_ptr<const KeyLayout> clear() noexcept;

  // For a call that has found `op.table` null. It takes no lock, and is null without a definition.
  const Table* table_of(const OperatorEntry& op) const noexcept;

  // An equal list that lasts as long as the runtime, since kernels and lowering point into it.
  std::span<const Route> intern_routes(const std::vector<Route>& routes);

  oy_registration new_id() { return ++last_id_; }
  // It changes whenever any call might get another kernel.
  uint64_t table_version() const { return exchanges_; }
  const KeyLayout& layout() const { return *layout_; }
  uint64_t layout_count() const noexcept { return layout_count_; }  // it needs no lock

  Keys keys;
  Deployment deployment;
  std::vector<std::shared_ptr<Owner>> plugins;  // those loaded, in the order of their commits
  const Opening* opening = nullptr;
  ThreadId opener = 0;  // only that thread may follow `opening`
  Retired retired;
  std::vector<std::string> warnings;  // to be logged once the lock is released

 private:
  void add(const NamespaceClaim& claim, Arrival arrival);
  void add(const Definition& definition, Arrival arrival);
  void add(Kernel& kernel, Arrival arrival);
  void add(const KeyDeclaration& declaration, Arrival arrival);
  void add(const DelegateRegistration& registration, Arrival arrival);
  void add_fallback(Kernel& fallback);
  void note_decomposition(const Kernel& kernel);
  void choose_decompositions_anew(const KeyLayout& layout);
  void check_against_rivals(const Kernel& kernel, Arrival arrival);

  void remove(const NamespaceClaim& claim);
  void remove(const Definition& definition);
  void remove(Kernel& kernel);
  void remove(const KeyDeclaration& declaration);
  void remove(const DelegateRegistration& registration);

  using NewTables = std::vector<std::pair<OperatorEntry*, std::unique_ptr<const Table>>>;
  void exchange(NewTables& tables) noexcept;

  Runtime& runtime_;
  std::unordered_map<std::string_view, std::unique_ptr<OperatorEntry>> operators_;
  std::vector<OperatorEntry*> decomposable_;                 // sorted by name
  std::map<std::string, const NamespaceClaim*> namespaces_;  // null once its claim has gone
  std::unique_ptr<const KeyLayout> layout_;
  std::unique_ptr<const KeyLayout> bare_layout_;  // made beforehand, so that clear() cannot fail
  std::atomic<uint64_t> layout_count_{0};
  std::list<std::vector<Route>> route_lists_;
  Journal journal_;
  std::atomic<uint64_t> exchanges_{0};
  oy_registration last_id_ = 0;
};

// Says that the kernel will never be called, and shows both schemas.
std::string describe_mismatch(const Kernel& kernel, const Definition& definition);

}  // namespace opyard::core
