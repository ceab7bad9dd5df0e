#include "cli/conform/advice.hpp"

#include <algorithm>
#include <tuple>

#include "cli/conform/delegation/subjects.hpp"
#include "cli/conform/runtimes.hpp"
#include "cli/conform/sample_book.hpp"
#include "core/device/backend.hpp"
#include "core/registry/definition.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/run/rehearsal.hpp"

namespace opyard::cli::conform {
namespace {

using core::graph::Service;

// What exported transformers and convolutional networks call. The first are those that the most
// models need, and that the most other operators can be decomposed into.
constexpr const char* kCommonOperators =
    "add.Tensor copy_ fill_.Scalar mul.Tensor mm bmm addmm _softmax native_layer_norm embedding "
    "scaled_dot_product_attention convolution relu gelu where.self sum.dim_IntList div.Tensor "
    "sub.Tensor exp amax mean.dim rsqrt tanh silu sigmoid erf pow.Tensor_Scalar neg index.Tensor "
    "_native_batch_norm_legit_no_training max_pool2d max_pool2d_with_indices arange.start_step "
    "eq.Tensor le.Tensor ge.Tensor logical_not bitwise_and.Tensor any.dims sin cos sqrt log "
    "masked_fill.Scalar index_select gather cumsum lt.Tensor gt.Tensor ne.Tensor maximum minimum "
    "clamp hardtanh hardswish hardsigmoid leaky_relu _adaptive_avg_pool2d avg_pool2d "
    "native_group_norm upsample_nearest2d upsample_bilinear2d baddbmm triu tril max.dim topk "
    "index_put abs reciprocal";

bool needs_a_kernel(Service service) {
  return service != Service::Native && service != Service::Host && service != Service::Delegated;
}

int urgency_of(const Gap& gap) {
  return gap.served == "missing" ? 0 : gap.served == "fallback" ? 1 : 2;
}

// Other backends' operators and the helpers of autograd are not for a vendor to write.
bool is_public(const core::OperatorEntry& op, const std::string& plugin) {
  const core::OperatorName& name = op.definition->schema.name;
  if (name.ns != "aten") return op.definition->origin.plugin() == plugin;
  return !name.base.starts_with('_') && name.base.find("backward") == std::string::npos;
}

bool is_delegated(const Plan& plan, const std::string& op) {
  return std::ranges::any_of(plan.subjects, [&](const Subject& each) {
    return each.key == kDelegateKey && each.target.op != nullptr && each.target.op->full_name == op;
  });
}

std::vector<Gap> gaps_for_common_models(const Plan& plan, Device device) {
  std::vector<std::string> names;
  for (const std::string& name : words_of(kCommonOperators)) names.push_back("aten::" + name);
  return plan.deployment->read([&](const core::Registry& all) {
    std::erase_if(names, [&](const std::string& name) {
      return all.find(name) == nullptr || all.find(name)->definition == nullptr;
    });
    for (const core::OperatorEntry* op : all.operators()) {
      if (op->definition == nullptr || std::ranges::count(names, op->full_name) > 0) continue;
      if (has_cpu_kernel(*op) && is_public(*op, plan.plugin.name)) names.push_back(op->full_name);
    }
    const core::Key& key = core::graph::backend_key(all, device);
    std::vector<Gap> gaps;
    for (const std::string& name : names) {
      Service service = core::graph::cover(all, name, key, {}).service;
      // Its composite only moves tensors between devices. Other copies pass through the host.
      if (name == "aten::copy_" && service == Service::Composite) {
        const bool is_denied =
            key.declaration->backend->fallback_policy() == core::CpuFallback::Deny;
        service = is_denied ? Service::Missing : Service::Fallback;
      }
      if (needs_a_kernel(service) && !is_delegated(plan, name))
        gaps.push_back({name, key.name, std::string(to_string(service))});
    }
    return gaps;
  });
}

// What a composite calls is listed in its place. The audit needs a device that has not started.
std::vector<Gap> gaps_for_workload(const Job& job, Device device) {
  Plan fresh;
  load_runtimes(job, fresh);
  const core::graph::Workload workload =
      core::graph::audit_program(*fresh.deployment, loader::read_pt2(job.workload), device);
  std::vector<Gap> gaps;
  for (const core::graph::OperatorUse& use : workload.uses) {
    if (!needs_a_kernel(use.service) || use.service == Service::Composite) continue;
    const Gap gap{use.op, workload.key, std::string(to_string(use.service)), use.calls};
    const auto same = std::ranges::find_if(
        gaps, [&](const Gap& other) { return other.op == gap.op && other.served == gap.served; });
    if (same == gaps.end()) {
      gaps.push_back(gap);
    } else {
      same->calls = same->calls.value_or(0) + use.calls;
    }
  }
  std::ranges::stable_sort(gaps, std::greater(), &Gap::calls);
  return gaps;
}

}  // namespace

std::vector<Gap> find_gaps(const Plan& plan, const Job& job) {
  std::vector<Gap> all;
  for (const Device device : plan.own_devices) {
    std::vector<Gap> gaps = job.workload.empty() ? gaps_for_common_models(plan, device)
                                                 : gaps_for_workload(job, device);
    std::ranges::stable_sort(gaps, {}, urgency_of);
    all.insert(all.end(), gaps.begin(), gaps.end());
  }
  return all;
}

}  // namespace opyard::cli::conform
