#include "core/registry/registry.hpp"

#include <algorithm>

#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/custom_kernel_rules.hpp"
#include "core/registry/decompositions.hpp"
#include "core/registry/pattern_rules.hpp"
#include "core/registry/precedence.hpp"
#include "core/registry/runtime.hpp"
#include "core/registry/table.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

const OperatorPattern* find_exclusion(const Kernel& kernel) {
  for (const OperatorPattern& pattern : kernel.origin.owner->settings.exclude) {
    if (pattern.matches(kernel.op->full_name)) return &pattern;
  }
  return nullptr;
}

// As in PyTorch, only the autograd fallback of an added device type can be replaced.
bool has_fixed_fallback(const Key& key) {
  return key.kind == KeyKind::BackendSelect ||
         (key.kind == KeyKind::BackendAutograd && (bit(key.partner->slot) & kDeviceKeys) == 0);
}

// The first pattern is the operator's kernel, unless it has a Meta or a composite one of its own.
void settle_patterns(const OperatorEntry& op) {
  bool is_served = std::ranges::any_of(op.kernels, [](const Kernel* kernel) {
    return kernel->pattern == nullptr && kernel->is_callable() &&
           (kernel->is_composite || kernel->key->slot == kMetaSlot);
  });
  for (Kernel* kernel : op.kernels) {
    if (kernel->pattern == nullptr) continue;
    kernel->stands_back = is_served;
    is_served |= kernel->is_callable();
  }
}

}  // namespace

std::string describe_mismatch(const Kernel& kernel, const Definition& definition) {
  if (kernel.pattern != nullptr) {
    return fmt::format("the pattern of {} does not fit: {}", kernel.origin.describe(),
                       objection_to(*kernel.pattern, definition.schema));
  }
  if (kernel.role >= Role::Save) return objection_to_formula(kernel, definition);
  if (const std::string why = objection_to_dtypes(kernel, definition); !why.empty()) {
    return fmt::format("{} {}\n    {}", describe_kernel(kernel), why, to_string(definition.schema));
  }
  return fmt::format("the {} kernel of {} was written for\n    {}\n  but {} defines\n    {}",
                     kernel.key->name, kernel.origin.describe(), expectation_of(kernel),
                     definition.origin.describe(), to_string(definition.schema));
}

Registry::Registry(Runtime& runtime)
    : runtime_(runtime), layout_(keys.make_layout()), bare_layout_(keys.make_layout()) {}

Registry::~Registry() {
  for (const auto& [name, op] : operators_) delete op->table.load(std::memory_order_relaxed);
}

OperatorEntry& Registry::intern(std::string full_name) {
  if (const auto known = operators_.find(full_name); known != operators_.end()) {
    return *known->second;
  }
  auto op = std::make_unique<OperatorEntry>();
  op->full_name = std::move(full_name);
  op->host = &kHost;
  op->runtime = &runtime_;
  op->name = op->full_name.c_str();
  const std::string_view name = op->full_name;
  return *operators_.emplace(name, std::move(op)).first->second;
}

const OperatorEntry* Registry::find(std::string_view full_name) const {
  const auto known = operators_.find(full_name);
  return known != operators_.end() ? known->second.get() : nullptr;
}

std::vector<const OperatorEntry*> Registry::operators() const {
  std::vector<const OperatorEntry*> sorted;
  for (const auto& [name, op] : operators_) {
    if (op->definition != nullptr || !op->kernels.empty()) sorted.push_back(op.get());
  }
  std::sort(sorted.begin(), sorted.end(), [](const OperatorEntry* a, const OperatorEntry* b) {
    return a->full_name < b->full_name;
  });
  return sorted;
}

std::span<const Route> Registry::intern_routes(const std::vector<Route>& routes) {
  if (routes.empty()) return {};
  const auto known = std::ranges::find(route_lists_, routes);
  return known != route_lists_.end() ? *known : route_lists_.emplace_back(routes);
}

void Registry::apply(const Registration& registration, Arrival arrival) {
  std::visit([&](const auto& each) { add(*each, arrival); }, registration);
}

void Registry::undo(const Registration& registration) {
  std::visit([&](const auto& each) { remove(*each); }, registration);
}

void Registry::add(const NamespaceClaim& claim, Arrival /*arrival*/) {
  const NamespaceClaim*& holder = namespaces_[claim.ns];
  if (holder != nullptr) {
    fail(OY_CONFLICT,
         "{} opens a DEF library for the namespace \"{}\", but {} already has one.\n"
         "  To add to a namespace, open a FRAGMENT library.",
         claim.origin.describe(), claim.ns, holder->origin.describe());
  }
  journal_.note(holder);
  holder = &claim;
}

void Registry::remove(const NamespaceClaim& claim) {
  const NamespaceClaim*& holder = namespaces_[claim.ns];
  journal_.note(holder);
  holder = nullptr;
}

void Registry::add(const Definition& definition, Arrival /*arrival*/) {
  OperatorEntry& op = *definition.op;
  // A plugin's definition stands, so a manifest keeps working when an upgrade defines one more.
  if (op.definition != nullptr && definition.origin.owner->kind == Owner::Kind::Manifest) {
    Finding finding = describe_redefinition(definition, *op.definition);
    if (finding.severity == Severity::Error) {
      warnings.push_back(finding.source + ": " + finding.message);
    }
    if (op.displaced == nullptr && op.definition->origin.owner != definition.origin.owner) {
      journal_.note(op);
      op.displaced = &definition;
    } else {
      deployment.findings.push_back(std::move(finding));  // the manifest repeats itself
    }
    return;
  }
  if (op.definition != nullptr) {
    fail(OY_CONFLICT,
         "{} defines {}, but {} already defines it.\n"
         "  An operator has one definition. To add a kernel, implement it without defining it.",
         definition.origin.describe(), op.full_name, op.definition->origin.describe());
  }
  journal_.note(op);
  op.definition = &definition;
  for (Kernel* kernel : op.kernels) {
    kernel->mismatched = !definition.suits(*kernel);
    if (kernel->mismatched) warnings.push_back(describe_mismatch(*kernel, definition));
  }
  settle_patterns(op);
}

void Registry::remove(const Definition& definition) {
  OperatorEntry& op = *definition.op;
  journal_.note(op);
  if (op.displaced == &definition) op.displaced = nullptr;
  if (op.definition != &definition) return;  // the manifest's, which gave way
  op.definition = nullptr;
  for (Kernel* kernel : op.kernels) kernel->mismatched = false;
  settle_patterns(op);
  if (op.displaced != nullptr) add(*std::exchange(op.displaced, nullptr), Arrival::Alone);
}

void Registry::add(Kernel& kernel, Arrival arrival) {
  if (kernel.is_fallback()) return add_fallback(kernel);
  OperatorEntry& op = *kernel.op;
  journal_.note(op);
  kernel.standing() = {};
  kernel.excluded_by = find_exclusion(kernel);
  kernel.route = best_route(deployment.routes, op.full_name, kernel.origin.plugin());
  if (kernel.role != Role::Raw) require_room_for(kernel, *this, arrival);
  if (kernel.role == Role::Save) {
    op.save = &kernel;
    return;
  }
  kernel.mismatched = op.definition != nullptr && !op.definition->suits(kernel);
  if (kernel.mismatched) {
    // One outdated kernel should not cost a deployment the rest of its plugin.
    std::string mismatch = describe_mismatch(kernel, *op.definition);
    if (arrival == Arrival::Alone) throw Error(OY_TYPE_MISMATCH, mismatch);
    warnings.push_back(std::move(mismatch));
  }
  if (kernel.is_decomposition) {
    note_decomposition(kernel);
  } else {
    check_against_rivals(kernel, arrival);
  }
  const auto beaten = std::find_if(op.kernels.begin(), op.kernels.end(),
                                   [&](const Kernel* other) { return outranks(kernel, *other); });
  op.kernels.insert(beaten, &kernel);
  settle_patterns(op);
}

void Registry::note_decomposition(const Kernel& kernel) {
  for (const Need& need : kernel.needs) need.op->is_needed = true;
  if (kernel.op->is_decomposable) return;
  decomposable_.insert(
      std::ranges::lower_bound(decomposable_, kernel.op->full_name, {}, &OperatorEntry::full_name),
      kernel.op);
  kernel.op->is_decomposable = true;
}

void Registry::choose_decompositions_anew(const KeyLayout& layout) {
  bool may_differ = journal_.keys_before() != nullptr;
  journal_.for_each_operator(
      [&](const OperatorEntry& op) { may_differ |= op.is_decomposable || op.is_needed; });
  if (!may_differ) return;
  std::vector<Decompositions> choices = choose_decompositions(decomposable_, layout);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (are_same_choices(choices[i], decomposable_[i]->decompositions)) continue;
    journal_.note(*decomposable_[i]);
    decomposable_[i]->decompositions = std::move(choices[i]);
  }
}

void Registry::check_against_rivals(const Kernel& kernel, Arrival arrival) {
  const std::vector<Kernel*>& kernels = kernel.op->kernels;
  const auto is_rival = [&](const Kernel* other) {
    return other->key == kernel.key && other->is_callable() && other->pattern == nullptr &&
           !stacks_on_top(*other, arrival);
  };
  const auto winner = std::find_if(kernels.begin(), kernels.end(), is_rival);
  if (winner == kernels.end() || kernel.pattern != nullptr) return;
  const Origin& rival = (*winner)->origin;
  if ((kernel.flags & OY_KERNEL_NO_OVERRIDE) != 0 && kernel.is_callable()) {
    fail(OY_CONFLICT, "{} must be the only {} kernel of {}, but {} already has one.",
         kernel.origin.describe(), kernel.key->name, kernel.op->full_name, rival.describe());
  }
  // A manifest settles overrides between plugins. The program's first one may be an accident.
  const bool overrode_before =
      rival.owner == kernel.origin.owner && std::any_of(std::next(winner), kernels.end(), is_rival);
  if (kernel.origin.owner->kind == Owner::Kind::Program && !overrode_before) {
    warnings.push_back(fmt::format("{} overrides the {} kernel of {} from {}",
                                   kernel.origin.describe(), kernel.key->name, kernel.op->full_name,
                                   rival.describe()));
  }
}

void Registry::add_fallback(Kernel& fallback) {
  Key& key = *fallback.key;
  if (key.is_alias()) {
    fail(OY_INVALID_ARGUMENT,
         "{} is an alias, and cannot have a fallback. Name a backend, its autograd key or a layer.",
         key.name);
  }
  if (key.fallback != nullptr || has_fixed_fallback(key)) {
    fail(OY_CONFLICT, "{} registers a fallback for {}, but {} already has one there.",
         fallback.origin.describe(), key.name,
         (key.fallback != nullptr ? key.fallback->origin : Origin{}).describe());
  }
  journal_.note(keys);
  key.fallback = &fallback;
}

void Registry::remove(Kernel& kernel) {
  if (kernel.is_fallback()) {
    journal_.note(keys);
    kernel.key->fallback = nullptr;
  } else {
    journal_.note(*kernel.op);
    std::erase(kernel.op->kernels, &kernel);
    settle_patterns(*kernel.op);
    if (kernel.op->save == &kernel) kernel.op->save = nullptr;
  }
}

void Registry::add(const KeyDeclaration& declaration, Arrival /*arrival*/) {
  journal_.note(keys);
  keys.declare(declaration, *journal_.keys_before(), runtime_.shared_from_this());
}

void Registry::remove(const KeyDeclaration& declaration) {
  journal_.note(keys);
  keys.withdraw(declaration);
}

void Registry::add(const DelegateRegistration& registration, Arrival /*arrival*/) {
  const Delegate& delegate = *registration.delegate;
  for (const Delegate* other : keys.delegates) {
    if (other->key != delegate.key || other->name != delegate.name) continue;
    fail(OY_CONFLICT, "{} adds the delegate \"{}\" for {}, but {} already has. Name it otherwise.",
         delegate.origin.describe(), delegate.name, delegate.key->name, other->origin.describe());
  }
  journal_.note(keys);
  keys.delegates.push_back(&delegate);
}

void Registry::remove(const DelegateRegistration& registration) {
  journal_.note(keys);
  std::erase(keys.delegates, registration.delegate.get());
}

void Registry::publish() {
  std::unique_ptr<const KeyLayout> layout;
  if (journal_.keys_before() != nullptr) layout = keys.make_layout();
  choose_decompositions_anew(layout != nullptr ? *layout : *layout_);
  NewTables tables;
  const auto rebuild = [&](OperatorEntry& op) {
    if (op.definition != nullptr) {
      tables.emplace_back(&op, build_table(op, layout != nullptr ? *layout : *layout_));
    } else if (op.table.load(std::memory_order_relaxed) != nullptr) {
      tables.emplace_back(&op, nullptr);
    }
  };
  if (layout != nullptr) {
    for (const auto& [name, op] : operators_) rebuild(*op);
  } else {
    journal_.for_each_operator(rebuild);
  }
  Leftovers& leftovers = retired.newest();
  leftovers.tables.reserve(leftovers.tables.size() + tables.size());
  if (layout != nullptr) {
    leftovers.layouts.emplace_back();  // the last step that can fail
    leftovers.layouts.back() = std::exchange(layout_, std::move(layout));
    ++layout_count_;
  }
  exchange(tables);
  for (auto& [op, old] : tables) {
    if (old != nullptr) leftovers.tables.push_back(std::move(old));
  }
  journal_.clear();
}

// A new kernel may call an operator that came with it, so no call may find one new table and then
// another's old one. All are hidden first, which sends calls to table_of(), where one counter
// chooses between the old tables and the new. The old ones are left in `tables`.
void Registry::exchange(NewTables& tables) noexcept {
  if (tables.empty()) return;
  const size_t old_parity = exchanges_ % 2;
  for (const auto& [op, table] : tables) {
    op->table_by_parity[1 - old_parity] = table.get();
    op->table = nullptr;
  }
  ++exchanges_;
  for (auto& [op, table] : tables) {
    op->table = table.get();
    table.reset(op->table_by_parity[old_parity].exchange(table.release()));
  }
}

const Table* Registry::table_of(const OperatorEntry& op) const noexcept {
  for (;;) {
    const uint64_t exchanges = exchanges_;
    const Table* table = op.table_by_parity[exchanges % 2];
    if (exchanges == exchanges_) return table;
  }
}

void Registry::roll_back() noexcept {
  journal_.restore(keys);
  warnings.clear();
}

std::unique_ptr<const KeyLayout> Registry::clear() noexcept {
  for (const auto& [name, op] : operators_) {
    delete op->table.exchange(nullptr);
    for (auto& table : op->table_by_parity) table = nullptr;
    op->definition = nullptr;
    op->displaced = nullptr;
    op->kernels.clear();
    op->decompositions.clear();
    op->save = nullptr;
  }
  keys.clear();
  namespaces_.clear();
  ++layout_count_;
  return std::exchange(layout_, std::move(bare_layout_));
}

}  // namespace opyard::core
