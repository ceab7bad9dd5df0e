#include "core/call/fallback_policy.hpp"

#include <utility>

#include "core/registry/decompositions.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

constinit thread_local bool is_one_time_work = false;

bool follows_a_decline(const Table& table, int entry) {
  const Kernel& first = **table.candidates_at(entry);
  return !first.falls_back() && !first.only_calls();
}

std::string describe_lack(const DeviceSlot& slot, const Table& table, int entry) {
  const std::string& device = slot.backend->name();
  const std::string rule = Runtime::from(table.op->runtime).read([&](const Registry& registry) {
    const Key* key = registry.keys.find(device);
    const OperatorPattern* exclusion =
        key != nullptr && key->is_added_device() ? exclusion_on(*key, *table.op) : nullptr;
    return exclusion != nullptr ? exclusion->source : "";
  });
  const Kernel& first = **table.candidates_at(entry);
  if (!follows_a_decline(table, entry) && !rule.empty()) {
    return fmt::format("{} excludes the {} kernel of {}", rule, device, table.op->name);
  }
  return fmt::format("{} has no kernel for {}{}", device, table.op->name,
                     first.falls_back() || first.is_composite ? "" : " that takes this call");
}

template <class Describe>
void admit(const DeviceSlot& slot, const std::string& op, const FallbackCounts& counts,
           const Describe& lack) {
  Backend& backend = *slot.backend;
  if (backend.fallback_policy() == CpuFallback::Deny) {
    fail(OY_NOT_IMPLEMENTED,
         "{}, and the manifest sets cpu_fallback = \"deny\" for {}.\n"
         "  Set it to \"warn\" or \"allow\" to run the operator on the CPU.",
         lack(), backend.owner());
  }
  const bool is_first = backend.count_fallback(op, counts);
  if (!is_first || backend.fallback_policy() != CpuFallback::Warn) return;
  Runtime::from(slot.runtime.get())
      .log(OY_LOG_WARNING,
           fmt::format("{}, so it runs on the CPU, over copies. To hear no more of such cases, set "
                       "cpu_fallback = \"allow\" for {}.",
                       lack(), backend.owner()));
}

}  // namespace

void count_foreign_fallback(const DeviceSlot& slot, const std::string& op,
                            const FallbackCounts& counts) {
  Backend& backend = backend_of(slot);
  if (counts.calls == 0) {
    backend.count_fallback(op, counts);
    return;
  }
  admit(slot, op, counts,
        [&] { return fmt::format("{} has no kernel for this call of {}", backend.name(), op); });
}

HostPassage::HostPassage(const DeviceSlot& slot, const Table& table, int entry,
                         const oy_value* arguments)
    : backend_(is_one_time_work ? nullptr : slot.backend.get()), op_(table.op->full_name) {
  if (backend_ == nullptr) return;
  if (backend_->listener()) {
    std::exchange(backend_, nullptr)->listener()(op_, {arguments, table.argument_count});
    return;
  }
  admit(slot, op_, {1, follows_a_decline(table, entry) ? 1U : 0U},
        [&] { return describe_lack(slot, table, entry); });
}

HostPassage::~HostPassage() {
  if (backend_ == nullptr) return;
  const CopyCounts copied = copies_of_this_thread().since(before_);
  // The operator has its entry by now, so this allocates nothing.
  backend_->count_fallback(op_, {0, 0, copied.bytes_to_host, copied.bytes_to_device});
}

OneTimeWork::OneTimeWork() noexcept : was_on_(std::exchange(is_one_time_work, true)) {}

OneTimeWork::~OneTimeWork() { is_one_time_work = was_on_; }

}  // namespace opyard::core
