#include "cli/pytorch/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "cli/pytorch/keys.hpp"
#include "core/audit/audit.hpp"
#include "core/registry/not_found.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::pytorch {
namespace {

using core::Finding;
using core::FindingKind;

Finding make_finding(FindingKind kind, const std::string& package, const std::string& source,
                     std::string message) {
  return {.kind = kind,
          .severity = core::severity_of(kind),
          .plugin = package,
          .source = source,
          .message = std::move(message)};
}

// The kernel at another key that would serve this one's calls if this one were not there. A new
// device is expected to take the place of composites, so only PyTorch's usual ones count.
const Kernel* displaced_by(const Operator& op, const Kernel& kernel) {
  if (std::ranges::count(op.kernels, kernel.key, &Kernel::key) > 1) return nullptr;
  if (kernel.key == "CPU" || kernel.key == "CUDA") return composite_of(op);
  if (kernel.key != "AutogradCPU" && kernel.key != "AutogradCUDA") return nullptr;
  const Kernel* autograd = kernel_at(op, "Autograd");
  return autograd != nullptr ? autograd : kernel_at(op, kImplicitKey);
}

// PyTorch does not differentiate through a CompositeImplicitAutograd kernel on a backend that has
// another, so that kernel is no help here.
bool has_backward(const Operator& op, const Kernel& kernel) {
  if (kernel.key.starts_with("Quantized")) return true;  // such tensors need no gradient
  const std::string own = fmt::format("Autograd{}", device_of(kernel.key));
  return std::ranges::any_of(op.kernels, [&](const Kernel& other) {
    return other.key == "Autograd" || other.key.starts_with(own);
  });
}

// Kernels for autograd, autocast or vmap only wrap a call, and inference skips them.
bool can_serve_a_call(const Kernel& kernel) {
  return !kernel.is_fallthrough && (computes(kernel.key) || kernel.key.starts_with(kImplicitKey) ||
                                    kernel.key == "BackendSelect");
}

class OperatorChecker {
 public:
  explicit OperatorChecker(const Observation& seen)
      : seen_(seen), defined_(seen.defined_names.begin(), seen.defined_names.end()) {}

  std::vector<Finding> run() && {
    for (const Operator& op : seen_.operators) {
      check_overrides(op);
      if (op.schema.empty()) {
        report_dangling(op);
        continue;
      }
      if (op.defined_by != kTorch) check_coverage(op);
      check_backward(op);
    }
    return std::move(findings_);
  }

 private:
  Finding& add(FindingKind kind, const Operator& op, const Kernel& at, std::string message) {
    Finding& finding =
        findings_.emplace_back(make_finding(kind, at.package, at.source, std::move(message)));
    finding.op = op.name;
    finding.key = at.key;
    return finding;
  }

  // Where a missing kernel is reported.
  static Kernel at_definition(const Operator& op, std::string key) {
    return {.key = std::move(key), .package = op.defined_by, .source = op.source};
  }

  void report_dangling(const Operator& op) {
    const std::string nearest = core::nearest_operator(op.name, defined_);
    for (const Kernel& kernel : op.kernels) {
      if (kernel.package == kTorch) continue;
      add(FindingKind::DanglingImpl, op, kernel,
          fmt::format("{} has a {} kernel but no definition.{}", op.name, kernel.key,
                      core::did_you_mean(nearest)))
          .suggestion = nearest;
    }
  }

  void check_overrides(const Operator& op) {
    for (const Kernel& kernel : op.kernels) {
      const Kernel& winner = *kernel_at(op, kernel.key);
      if (&winner != &kernel) {
        report_override(op, winner, kernel);
      } else if (const Kernel* displaced = displaced_by(op, kernel)) {
        if (displaced->package != kernel.package) report_override(op, kernel, *displaced);
      }
    }
  }

  void report_override(const Operator& op, const Kernel& winner, const Kernel& loser) {
    if (winner.package == kTorch && loser.package == kTorch) return;
    const std::string other = loser.key == winner.key ? "one" : loser.key + " kernel";
    add(FindingKind::Shadowed, op, winner.package == kTorch ? loser : winner,
        fmt::format(R"(the {} kernel of {} from "{}" overrides the {} from "{}" ({}).)", winner.key,
                    op.name, winner.package, other, loser.package, loser.source));
  }

  void check_coverage(const Operator& op) {
    if (std::ranges::none_of(op.kernels, can_serve_a_call)) {
      const bool is_only_fake = op.kernels.size() == 1 && op.kernels[0].key == "Meta";
      add(FindingKind::NoKernel, op, at_definition(op, ""),
          fmt::format("{} is defined, but has {}.", op.name,
                      is_only_fake ? "only a fake kernel" : "no kernel for any device"));
    } else if ((op.takes_tensors || op.gives_tensors) && !op.has_generated_fake &&
               fake_kernel_of(op) == nullptr &&
               std::ranges::any_of(op.kernels, computes, &Kernel::key)) {
      add(FindingKind::NoMeta, op, at_definition(op, "Meta"),
          op.name + " has no fake kernel, so torch.compile and torch.export cannot trace it.");
    }
  }

  void check_backward(const Operator& op) {
    if (!op.takes_tensors || !op.gives_tensors) return;
    const bool is_implicit = kernel_at(op, kImplicitKey) != nullptr;
    std::vector<std::string> lacking;
    bool has_any = is_implicit;
    for (const Kernel& kernel : op.kernels) {
      has_any |= kernel.key.starts_with("Autograd");
      if (&kernel != kernel_at(op, kernel.key) || kernel.is_fallthrough || !computes(kernel.key) ||
          has_backward(op, kernel)) {
        continue;
      }
      if (!is_implicit) {
        lacking.push_back(kernel.key);
      } else if (kernel.package != kTorch) {
        add(FindingKind::NoBackward, op, kernel,
            fmt::format("{0} has no backward on {1}: its {1} kernel takes the place of the {2} "
                        "kernel, which gave the gradient.",
                        op.name, kernel.key, kImplicitKey));
      }
    }
    if (lacking.empty() || op.defined_by == kTorch) return;
    add(FindingKind::NoBackward, op, at_definition(op, "Autograd"),
        fmt::format("{} has no backward{}, so a backward pass through it {}.", op.name,
                    has_any ? " on " + core::list_in_words(lacking) : "",
                    op.is_custom_op ? "fails" : "may be wrong"));
  }

  const Observation& seen_;
  const std::vector<std::string_view> defined_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_failures(const Observation& seen) {
  std::vector<Finding> findings;
  for (const auto& [step, source, reason, status] : seen.failed_steps) {
    const std::string message =
        step.is_autoloaded
            ? fmt::format("cannot load the entry point {}, which `import torch` loads: {}",
                          step.name, reason)
            : fmt::format("cannot import {}: {}", step.name, reason);
    findings.push_back(make_finding(FindingKind::PluginFailed, step.package, source, message));
    findings.back().key = step.name;
  }
  for (const auto& [path, package, source, reason] : seen.failed_libraries) {
    findings.push_back(make_finding(FindingKind::PluginFailed, package, source,
                                    fmt::format("cannot load the library {}: {}", path, reason)));
    findings.back().key = std::filesystem::path(path).filename();
  }
  for (const auto& [name, package, source] : seen.unreadable_operators) {
    findings.push_back(make_finding(
        FindingKind::PluginFailed, package, source,
        fmt::format("cannot audit {}, because PyTorch cannot parse that name. Give it a namespace "
                    "that is an identifier.",
                    name)));
    findings.back().op = name;
  }
  return findings;
}

std::vector<Finding> check_operators(const Observation& seen) {
  return OperatorChecker(seen).run();
}

std::string_view advice_for(FindingKind kind) {
  switch (kind) {
    case FindingKind::PluginFailed:
      return "Install a build that fits this PyTorch and this machine, with all that it needs.";
    case FindingKind::DanglingImpl:
      return "Correct the name, add the module that defines it to --torch, or add an [audit] allow "
             "entry.";
    case FindingKind::LockDrift:
      return "If the change is meant, run `opyard lock --torch` again and review the difference. "
             "If not, install the locked versions.";
    case FindingKind::NoKernel:
      return "Add the module that implements it to --torch, or install a build that has its "
             "kernel.";
    case FindingKind::NoMeta:
      return "Register one with torch.library.register_fake, or add the module that does to "
             "--torch.";
    case FindingKind::NoBackward:
      return "If it is trained through, use torch.library.register_autograd. If it has no "
             "gradient, register a fallthrough for the Autograd key.";
    case FindingKind::Shadowed:
      return "An overridden kernel never runs. At one key, the package that is imported last wins.";
    default:
      return core::advice_for(kind);
  }
}

}  // namespace opyard::cli::pytorch
