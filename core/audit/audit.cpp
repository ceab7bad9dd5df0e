#include "core/audit/audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "core/audit/explain.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/pattern_rules.hpp"
#include "core/registry/precedence.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// Comparing every dangling name with every defined one is quadratic, so it stops after this many.
constexpr size_t kMaxNameComparisons = 20'000'000;

bool share_a_dtype(const Kernel& a, const Kernel& b) {
  return a.dtypes.empty() || b.dtypes.empty() ||
         std::find_first_of(a.dtypes.begin(), a.dtypes.end(), b.dtypes.begin(), b.dtypes.end()) !=
             a.dtypes.end();
}

// Operator packages carry CUDA kernels as a matter of course, with or without the backend.
bool lacks_provider(const Key& key) {
  return key.kind == KeyKind::Unprovided && key.name != "CUDA" && key.name != "AutogradCUDA";
}

// One that cannot run, or that passes no tensor on to another, needs none.
bool lacks_backward(const OperatorEntry& op) {
  const Schema& schema = op.definition->schema;
  const auto has_tensors = [](const Parameter& each) { return holds_tensors(each.type); };
  const auto gives_gradients = [](const Kernel* kernel) {
    return kernel->is_callable() &&
           (kernel->key->is_autograd() || kernel->key->kind == KeyKind::Implicit);
  };
  return schema.name.ns != "aten" && std::ranges::any_of(schema.arguments, has_tensors) &&
         (op.definition->writes_arguments || std::ranges::any_of(schema.results, has_tensors)) &&
         std::ranges::any_of(op.kernels, &Kernel::is_callable) &&
         std::ranges::none_of(op.kernels, gives_gradients);
}

std::string without_overload(const std::string& name) { return name.substr(0, name.find('.')); }

// The operators, with all their overloads, that fusions put into programs, which never train.
std::set<std::string> find_replacements(std::span<const OperatorEntry* const> operators) {
  std::set<std::string> names;
  for (const OperatorEntry* op : operators) {
    for (const Kernel* kernel : op->kernels) {
      if (kernel->pattern == nullptr || !kernel->pattern->replacement) continue;
      for (const graph::Node& call : kernel->pattern->replacement->graph.body.nodes) {
        names.insert(without_overload(call.op));
      }
    }
  }
  return names;
}

bool covers(const Allowance& allowance, const Finding& finding) {
  // To excuse a plugin's findings is not to accept any other file in its place.
  const bool fits_kind = allowance.kind.empty()
                             ? finding.kind != FindingKind::LockDrift
                             : glob_matches(allowance.kind, to_string(finding.kind));
  return fits_kind &&
         (allowance.plugin.empty() || glob_matches(allowance.plugin, finding.plugin)) &&
         (allowance.op.empty() || OperatorPattern{allowance.op, {}}.matches(finding.op));
}

// Only some audits look for what it covers.
bool varies_by_audit(const Allowance& allowance) {
  return allowance.kind.starts_with("workload-") || allowance.kind.starts_with("lock-");
}

// Makes notes of the findings that it covers, and says whether there were any.
bool allow(const Allowance& allowance, std::span<Finding> findings) {
  bool used = false;
  for (Finding& finding : findings) {
    if (!covers(allowance, finding)) continue;
    used = true;
    if (std::exchange(finding.severity, Severity::Note) == Severity::Note) continue;
    finding.message += fmt::format(" Allowed by {}: {}", allowance.source, allowance.reason);
  }
  return used;
}

void apply_allowances(std::span<const Allowance> allowances, std::vector<Finding>& findings) {
  std::vector<const Allowance*> for_unused_rules;
  std::vector<const Allowance*> unused;
  for (const Allowance& allowance : allowances) {
    const bool used = allow(allowance, findings);
    // One that allows unused rules is there for the very case that nothing else is found.
    if (allowance.kind == to_string(FindingKind::UnusedRule)) {
      for_unused_rules.push_back(&allowance);
    } else if (!used && !varies_by_audit(allowance)) {
      unused.push_back(&allowance);
    }
  }
  for (const Allowance* allowance : unused) {
    Finding& finding = findings.emplace_back(Finding{
        .kind = FindingKind::UnusedRule,
        .severity = severity_of(FindingKind::UnusedRule),
        .op = allowance->op,
        .source = allowance->source,
        .message = fmt::format("the allow entry \"{}\" covers no finding.", allowance->reason)});
    // Only these can excuse it: an entry without a kind would otherwise excuse itself.
    for (const Allowance* excuse : for_unused_rules) allow(*excuse, {&finding, 1});
  }
}

class Auditor {
 public:
  explicit Auditor(const Registry& registry)
      : registry_(registry), deployment_(registry.deployment), operators_(registry.operators()) {}

  std::vector<Finding> run(const std::vector<Finding>& more) && {
    findings_ = deployment_.findings;
    findings_.insert(findings_.end(), more.begin(), more.end());
    for (const PluginReport& plugin : deployment_.plugins) check_plugin(plugin);
    for (const OperatorEntry* op : operators_) check_operator(*op);
    for (const Key* key : registry_.keys.all()) {
      if (key->fallback != nullptr) check_kernel(*key->fallback);
    }
    for (const Delegate* delegate : registry_.keys.delegates) check_delegate(*delegate);
    for (const Route& route : deployment_.routes) check_route(route);
    for (const auto& plugin : registry_.plugins) check_exclusions(*plugin);
    for (const std::string& device : deployment_.devices) check_device(device);
    return conclude_audit(std::move(findings_), deployment_.allowances, advice_for);
  }

 private:
  Finding& add(FindingKind kind, std::string plugin, std::string source, std::string message) {
    return findings_.emplace_back(Finding{.kind = kind,
                                          .severity = severity_of(kind),
                                          .plugin = std::move(plugin),
                                          .source = std::move(source),
                                          .message = std::move(message)});
  }

  Finding& add(FindingKind kind, const Kernel& kernel, std::string message) {
    Finding& finding =
        add(kind, kernel.origin.plugin(), kernel.origin.source(), std::move(message));
    finding.op = kernel.is_fallback() ? "" : kernel.op->full_name;
    finding.key = kernel.key->name;
    return finding;
  }

  static std::string subject(const Kernel& kernel) {
    if (kernel.is_fallback()) return fmt::format("the {} fallback", kernel.key->name);
    return fmt::format("the {} kernel of {}", kernel.key->name, kernel.op->full_name);
  }

  void check_plugin(const PluginReport& plugin) {
    if (!plugin.has_failed()) return;
    if (plugin.lost_conflict) add(FindingKind::Conflict, plugin.name, plugin.source, plugin.reason);
    Finding& finding =
        add(FindingKind::PluginFailed, plugin.name, plugin.source,
            fmt::format("cannot load it{}: {}", plugin.path.empty() ? "" : " from " + plugin.path,
                        plugin.reason));
    if (plugin.optional) finding.severity = Severity::Note;
  }

  void check_operator(const OperatorEntry& op) {
    for (const Kernel* kernel : op.kernels) check_kernel(*kernel);
    check_rivals(op);
    check_composites(op);
    if (op.displaced != nullptr) {
      findings_.push_back(describe_redefinition(*op.displaced, *op.definition));
    }
    if (op.definition == nullptr) {
      report_dangling(op);
    } else {
      check_coverage(op);
      check_backward(op);
    }
  }

  void report_dangling(const OperatorEntry& op) {
    if (defined_count_ == 0) registry_.for_each_defined([&](const auto&) { ++defined_count_; });
    comparisons_ += defined_count_;
    const std::string nearest =
        comparisons_ <= kMaxNameComparisons ? nearest_defined(registry_, op.full_name) : "";
    for (const Kernel* kernel : op.kernels) {
      add(FindingKind::DanglingImpl, *kernel,
          fmt::format("{} has a {} kernel but no definition.{}", op.full_name, kernel->key->name,
                      did_you_mean(nearest)))
          .suggestion = nearest;
    }
  }

  void check_delegate(const Delegate& delegate) {
    const Key& key = *delegate.key;
    if (key.kind == KeyKind::Backend || key.name == "CUDA") return;
    const std::string nearest = nearest_name(key.name, registry_.keys.provided_names());
    Finding& finding =
        add(FindingKind::DanglingImpl, delegate.origin.plugin(), delegate.origin.source(),
            fmt::format("the delegate for {} serves a device that no loaded plugin provides.{}",
                        key.name, did_you_mean(key.kind == KeyKind::Unprovided ? nearest : "")));
    finding.key = key.name;
  }

  void check_kernel(const Kernel& kernel) {
    if (lacks_provider(*kernel.key)) {
      const std::string nearest = nearest_name(kernel.key->name, registry_.keys.provided_names());
      add(FindingKind::DanglingImpl, kernel,
          fmt::format("{} is for a key that no loaded plugin provides.{}", subject(kernel),
                      did_you_mean(nearest)))
          .suggestion = nearest;
    }
    if (kernel.mismatched) {
      add(FindingKind::SchemaMismatch, kernel, describe_mismatch(kernel, *kernel.op->definition));
    }
    if (kernel.pattern != nullptr) check_pattern(kernel);
    for (const Need& need : kernel.needs) {
      if (need.op->definition != nullptr) continue;
      const std::string nearest = nearest_defined(registry_, need.name);
      add(FindingKind::DanglingImpl, kernel,
          fmt::format("{} needs {}, which is not defined.{}", subject(kernel), need.name,
                      did_you_mean(nearest)))
          .suggestion = nearest;
    }
    if ((kernel.flags & OY_KERNEL_STUB) != 0) {
      add(FindingKind::Stub, kernel, subject(kernel) + " is a placeholder.");
    }
  }

  void check_pattern(const Kernel& kernel) {
    try {
      require_callable(registry_, *kernel.pattern);
    } catch (const Error& error) {
      add(error.code() == OY_NOT_FOUND ? FindingKind::DanglingImpl : FindingKind::SchemaMismatch,
          kernel,
          fmt::format("the pattern of {} cannot run: {}", kernel.op->full_name, error.what()));
    }
  }

  void check_rivals(const OperatorEntry& op) {
    for (auto loser = op.kernels.begin(); loser != op.kernels.end(); ++loser) {
      if (!(*loser)->is_callable() || (*loser)->is_decomposition) continue;
      const auto winner = std::find_if(op.kernels.begin(), loser, [&](const Kernel* other) {
        return other->key == (*loser)->key && other->is_callable() &&
               share_a_dtype(*other, **loser);
      });
      if (winner == loser) continue;
      const bool is_tie = what_decides(**winner, **loser) == Tiebreak::Name;
      add(is_tie ? FindingKind::Conflict : FindingKind::Shadowed, **loser,
          fmt::format("{} from {} {} the one from {}: {}.", subject(**loser),
                      (*loser)->origin.owner->describe(), is_tie ? "ties with" : "is shadowed by",
                      (*winner)->origin.describe(), why_it_wins(**winner, **loser)));
    }
  }

  // A backend's own kernel comes before any composite, whatever the manifest says. That is worth a
  // word where a route or a higher priority shows that the composite was meant to win.
  void check_composites(const OperatorEntry& op) {
    for (const Kernel* composite : op.kernels) {
      if (!composite->is_composite || !composite->is_callable()) continue;
      for (const Kernel* own : op.kernels) {
        if (own->key->kind != KeyKind::Backend || own->key->slot == kMetaSlot ||
            !own->is_callable() || !outranks(*composite, *own)) {
          continue;
        }
        const Tiebreak reason = what_decides(*composite, *own);
        if (reason != Tiebreak::Route && reason != Tiebreak::Priority) continue;
        Finding& finding = add(
            reason == Tiebreak::Route ? FindingKind::UnusedRule : FindingKind::Shadowed, *composite,
            fmt::format("on {0}, {1} from {2} comes after the {0} kernel of {3}, although {4}. "
                        "Register it for {0}, or exclude the other.",
                        own->key->name, subject(*composite), composite->origin.owner->describe(),
                        own->origin.describe(), what_ranks(*composite, *own)));
        finding.key = own->key->name;
        if (reason == Tiebreak::Route) finding.source = composite->route->operators.source;
      }
    }
  }

  void check_coverage(const OperatorEntry& op) {
    bool runs = false;
    bool on_a_backend = false;
    bool on_meta = false;
    for (const Kernel* kernel : op.kernels) {
      if (!kernel->is_callable() || kernel->is_fallthrough()) continue;
      if (kernel->role == Role::Backward) continue;
      const Key& key = *kernel->key;
      runs = true;
      on_a_backend |= key.kind == KeyKind::Backend || key.kind == KeyKind::Unprovided;
      on_meta |= key.slot == kMetaSlot || key.is_composite();
    }
    if (runs && (on_meta || !on_a_backend)) return;
    const Origin& origin = op.definition->origin;
    Finding& finding =
        add(runs ? FindingKind::NoMeta : FindingKind::NoKernel, origin.plugin(), origin.source(),
            op.full_name + (runs ? " has no Meta kernel, so its shapes cannot be worked out."
                                 : " is defined, but has no kernel that can run."));
    finding.op = op.full_name;
    if (runs) finding.key = "Meta";
  }

  void check_backward(const OperatorEntry& op) {
    if (const Kernel* half = find_lone_half(op)) {
      const bool has_save = half->role == Role::Save;
      add(FindingKind::NoKernel, *half,
          fmt::format("{} has no {}, so its calls fail.", op.full_name,
                      has_save ? "backward for its save_for_backward"
                               : "save_for_backward for its backward"))
          .suggestion = "Register both or neither.";
    } else if (lacks_backward(op) && !replacements_.contains(without_overload(op.full_name))) {
      const Definition& definition = *op.definition;
      Finding& finding =
          add(FindingKind::NoBackward, definition.origin.plugin(), definition.origin.source(),
              op.full_name +
                  (definition.is_custom
                       ? " has no backward, so a call that needs a gradient fails."
                       : " has no backward, so by default a backward pass through it fails."));
      finding.op = op.full_name;
      finding.key = "Autograd";
    }
  }

  bool has_kernel_for(std::string_view plugin, const OperatorPattern& pattern) const {
    const auto is_plugins = [&](const Kernel* kernel) { return kernel->origin.plugin() == plugin; };
    // A delegate may take any operator.
    const bool delegates = std::ranges::any_of(registry_.keys.delegates, [&](const Delegate* each) {
      return each->origin.plugin() == plugin;
    });
    return std::any_of(operators_.begin(), operators_.end(), [&](const OperatorEntry* op) {
      return (delegates || std::any_of(op->kernels.begin(), op->kernels.end(), is_plugins)) &&
             pattern.matches(op->full_name);
    });
  }

  void report_unused(std::string_view rule, const OperatorPattern& pattern,
                     const std::string& plugin) {
    std::string nearest = nearest_defined(registry_, pattern.text);
    if (pattern.matches(nearest)) nearest.clear();
    Finding& finding = add(FindingKind::UnusedRule, plugin, pattern.source,
                           fmt::format("the {} \"{}\" matches no kernel of plugin \"{}\".{}", rule,
                                       pattern.text, plugin, did_you_mean(nearest)));
    finding.op = pattern.text;
    finding.suggestion = nearest;
  }

  void check_route(const Route& route) {
    NearestName nearest(route.plugin);
    for (const PluginReport& plugin : deployment_.plugins) {
      nearest.consider(plugin.name);
      if (plugin.name != route.plugin) continue;
      // What an absent plugin would have matched cannot be known.
      if (plugin.status == PluginStatus::Loaded && !has_kernel_for(plugin.name, route.operators)) {
        report_unused("route", route.operators, plugin.name);
      }
      return;
    }
    Finding& finding =
        add(FindingKind::UnusedRule, route.plugin, route.operators.source,
            fmt::format("the route \"{}\" leads to \"{}\", which is not a plugin here.{}",
                        route.operators.text, route.plugin, did_you_mean(nearest.best())));
    finding.op = route.operators.text;
    finding.suggestion = nearest.best();
  }

  void check_device(const std::string& device) {
    const std::string type = to_lower(device.substr(0, device.find(':')));
    NearestName nearest(type);
    for (const Key* key : registry_.layout().keys) {
      if (key->kind == KeyKind::Backend) nearest.consider(to_lower(key->name));
    }
    if (nearest.best() == type) return;
    // A plugin that is not loaded may be its provider, unless the name looks like a slip.
    for (const PluginReport& plugin : deployment_.plugins) {
      if (plugin.status == PluginStatus::Loaded) continue;
      if (plugin.name == type || nearest.best().empty()) return;
    }
    add(FindingKind::UnusedRule, "", "",
        fmt::format("the manifest's devices list \"{}\", which no plugin provides.{}", device,
                    did_you_mean(nearest.best())))
        .suggestion = nearest.best();
  }

  bool adds_a_device(const Owner& plugin) const {
    return std::ranges::any_of(registry_.layout().devices,
                               [&](const auto& device) { return device->owner.get() == &plugin; });
  }

  void check_exclusions(const Owner& plugin) {
    for (const OperatorPattern& pattern : plugin.settings.exclude) {
      if (has_kernel_for(plugin.settings.name, pattern)) continue;
      if (adds_a_device(plugin) && std::ranges::any_of(operators_, [&](const OperatorEntry* op) {
            return op->is_decomposable && pattern.matches(op->full_name);
          })) {
        continue;
      }
      report_unused("exclusion", pattern, plugin.settings.name);
    }
  }

  const Registry& registry_;
  const Deployment& deployment_;
  const std::vector<const OperatorEntry*> operators_;
  const std::set<std::string> replacements_ = find_replacements(operators_);
  std::vector<Finding> findings_;
  size_t defined_count_ = 0;
  size_t comparisons_ = 0;
};

}  // namespace

std::vector<Finding> audit(const Registry& registry) { return audit_with(registry, {}); }

std::vector<Finding> audit_with(const Registry& registry, const std::vector<Finding>& more) {
  return Auditor(registry).run(more);
}

std::vector<Finding> conclude_audit(std::vector<Finding> findings,
                                    std::span<const Allowance> allowances, Advice advice) {
  apply_allowances(allowances, findings);
  for (Finding& finding : findings) {
    if (finding.suggestion.empty()) finding.suggestion = advice(finding.kind);
  }
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.severity, a.kind, a.plugin, a.op, a.key) <
           std::tie(b.severity, b.kind, b.plugin, b.op, b.key);
  });
  return findings;
}

Severity severity_of(FindingKind kind) {
  if (kind <= FindingKind::WorkloadMissing) return Severity::Error;
  return kind <= FindingKind::Stub ? Severity::Warning : Severity::Note;
}

std::string_view advice_for(FindingKind kind) {
  switch (kind) {
    case FindingKind::PluginFailed:
      return "Mend the cause, or set enabled = false for the plugin.";
    case FindingKind::Conflict:
      return "Settle a tie with a priority, a route or an exclude; leave any other claim to one "
             "owner.";
    case FindingKind::SchemaMismatch:
      return "Rebuild the plugin for the definition. Until then the kernel is never called.";
    case FindingKind::DanglingImpl:
      return "Correct the name, load what defines it, or add an [audit] allow entry.";
    case FindingKind::LockDrift:
      return "Check that --manifest names the manifest that was locked. If the change is meant, "
             "run `opyard lock` for it and review the difference. If not, undo it.";
    case FindingKind::WorkloadMissing:
      return "Load a plugin that provides it, or export the model without it.";
    case FindingKind::WorkloadFallback:
      return "Each such call copies its tensors to the CPU and back. Give the device a kernel.";
    case FindingKind::WorkloadCopies:
      return "Each copy waits for the device. `opyard lower --device` shows the nodes on the host.";
    case FindingKind::WorkloadUndelegated:
      return "Kernels run such a node, between the delegate's parts. `opyard lower` shows where.";
    case FindingKind::WorkloadUnaudited:
      return "Mend the cause, or check a real run with `opyard run --profile`.";
    case FindingKind::NoKernel:
      return "Load a backend that implements it, or drop the definition.";
    case FindingKind::NoMeta:
      return "Register a Meta kernel, which gives the results' shapes without computing them.";
    case FindingKind::UnusedRule:
      return "Correct the rule or remove it.";
    case FindingKind::Stub:
      return "Replace the placeholder with a real kernel.";
    case FindingKind::NoBackward:
      return "If it is trained through, register a backward. If it has no gradient, register a "
             "fallthrough for the Autograd key.";
    case FindingKind::Shadowed:
      break;
  }
  return "A shadowed kernel gets only the calls that the winner declines. A route reverses that.";
}

}  // namespace opyard::core
