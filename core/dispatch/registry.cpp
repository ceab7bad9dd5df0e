#include "core/dispatch/registry.hpp"

#include <algorithm>

#include "core/custom_op/kernel_rules.hpp"
#include "core/dispatch/precedence.hpp"
#include "core/dispatch/runtime.hpp"
#include "core/dispatch/table.hpp"
#include "core/pattern/pattern.hpp"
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
  return fmt::format("the {} kernel of {} was written for\n    {}\n  but {} defines\n    {}",
                     kernel.key->name, kernel.origin.describe(), expectation_of(kernel),
                     definition.origin.describe(), to_string(definition.schema));
}

Registry::Registry(Runtime& runtime) : runtime_(runtime), layout_(keys.make_layout()) {}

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

void Registry::apply(const NamespaceClaim& claim) {
  const auto [holder, is_free] = namespaces_.try_emplace(claim.ns, &claim);
  if (is_free) return;
  fail(OY_CONFLICT,
       "{} opens a DEF library for the namespace \"{}\", but {} already has one.\n"
       "  To add to a namespace, open a FRAGMENT library.",
       claim.origin.describe(), claim.ns, holder->second->origin.describe());
}

void Registry::undo(const NamespaceClaim& claim) { namespaces_.erase(claim.ns); }

void Registry::apply(const Definition& definition) {
  OperatorEntry& op = *definition.op;
  if (op.definition != nullptr) {
    fail(OY_CONFLICT,
         "{} defines {}, but {} already defines it.\n"
         "  An operator has one definition. To add a kernel, implement it without defining it.",
         definition.origin.describe(), op.full_name, op.definition->origin.describe());
  }
  mark_stale(op);
  op.definition = &definition;
  for (Kernel* kernel : op.kernels) {
    kernel->mismatched = !definition.suits(*kernel);
    if (kernel->mismatched) warnings.push_back(describe_mismatch(*kernel, definition));
  }
  settle_patterns(op);
}

void Registry::undo(const Definition& definition) {
  OperatorEntry& op = *definition.op;
  mark_stale(op);
  op.definition = nullptr;
  for (Kernel* kernel : op.kernels) kernel->mismatched = false;
  settle_patterns(op);
}

void Registry::apply(Kernel& kernel) {
  if (kernel.is_fallback()) return apply_fallback(kernel);
  OperatorEntry& op = *kernel.op;
  kernel.excluded_by = find_exclusion(kernel);
  kernel.route = best_route(deployment.routes, op.full_name, kernel.origin.plugin());
  if (kernel.role != Role::Raw) require_room_for(kernel, *this);
  if (kernel.role == Role::Save) {
    mark_stale(op);
    op.save = &kernel;
    return;
  }
  kernel.mismatched = op.definition != nullptr && !op.definition->suits(kernel);
  if (kernel.mismatched) {
    // One outdated kernel should not cost a deployment the rest of its plugin.
    std::string mismatch = describe_mismatch(kernel, *op.definition);
    if (kernel.origin.owner->phase != Owner::Phase::Staging)
      throw Error(OY_TYPE_MISMATCH, mismatch);
    warnings.push_back(std::move(mismatch));
  }
  check_against_rivals(kernel);
  mark_stale(op);
  const auto beaten = std::find_if(op.kernels.begin(), op.kernels.end(),
                                   [&](const Kernel* other) { return outranks(kernel, *other); });
  op.kernels.insert(beaten, &kernel);
  settle_patterns(op);
}

void Registry::check_against_rivals(const Kernel& kernel) {
  const std::vector<Kernel*>& kernels = kernel.op->kernels;
  const auto is_rival = [&](const Kernel* other) {
    return other->key == kernel.key && other->is_callable() && other->pattern == nullptr;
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

void Registry::apply_fallback(Kernel& fallback) {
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
  key.fallback = &fallback;
  all_stale_ = true;
}

void Registry::undo(Kernel& kernel) {
  if (kernel.is_fallback()) {
    kernel.key->fallback = nullptr;
    all_stale_ = true;
  } else {
    mark_stale(*kernel.op);
    std::erase(kernel.op->kernels, &kernel);
    settle_patterns(*kernel.op);
    if (kernel.op->save == &kernel) kernel.op->save = nullptr;
  }
}

void Registry::apply(const KeyDeclaration& declaration) {
  keys.declare(declaration, runtime_.shared_from_this());
  all_stale_ = true;
}

void Registry::undo(const KeyDeclaration& declaration) {
  keys.withdraw(declaration);
  all_stale_ = true;
}

void Registry::mark_stale(OperatorEntry& op) {
  if (op.table_is_stale) return;
  stale_.push_back(&op);
  op.table_is_stale = true;
}

void Registry::replace_table(OperatorEntry& op) {
  const Table* table = op.definition != nullptr ? build_table(op, *layout_).release() : nullptr;
  const Table* old = op.table.load(std::memory_order_relaxed);
  op.table.store(table, std::memory_order_release);
  op.table_is_stale = false;
  if (old != nullptr) retired.add(std::unique_ptr<const Table>(old));
}

void Registry::publish() {
  if (all_stale_) {
    retired.add_promptly(std::exchange(layout_, keys.make_layout()));
    for (const auto& [name, op] : operators_) replace_table(*op);
  } else {
    for (OperatorEntry* op : stale_) replace_table(*op);
  }
  stale_.clear();
  all_stale_ = false;
}

}  // namespace opyard::core
