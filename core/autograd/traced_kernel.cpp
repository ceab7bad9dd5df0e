#include "core/autograd/traced_kernel.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/autograd/fallback.hpp"
#include "core/autograd/no_backward.hpp"
#include "core/autograd/provenance.hpp"
#include "core/autograd/recording.hpp"
#include "core/autograd/worker_reads.hpp"
#include "core/call/frame.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

constexpr Excuse kLeftTheOperators = {
    "its kernel computed a result outside the operators, where autograd cannot follow",
    "Use operators throughout, or give the kernel a backend's key, such as CPU, and register a "
    "backward with impl_backward. Pass a tensor that is meant as a constant through aten::detach, "
    "and make such a number with oy_value_constant()."};

constexpr Excuse kUsedAnUnknownNumber = {
    "its kernel passed a floating-point number to an operator, and autograd cannot see whether it "
    "computed that from a tensor, outside the operators",
    "Make a constant with oy_value_constant(), or register a kernel that reads no tensor with "
    "OY_KERNEL_NOTES_ACCESS. For C++ that was built for ABI 1.0, a rebuild is enough. Otherwise, "
    "use operators throughout, or register a backward with impl_backward."};

// Whether a written argument's old values play no part in its new ones.
bool is_overwritten(const Table& table, const Parameter& parameter) {
  constexpr auto kFillers =
      std::to_array<std::string_view>({"aten::copy_", "aten::fill_", "aten::zero_", "aten::normal_",
                                       "aten::uniform_", "aten::bernoulli_"});
  const std::string_view name = table.op->name;
  return parameter.is_written() &&
         (parameter.keyword_only ||
          std::ranges::count(kFillers, name.substr(0, name.find('.'))) > 0);
}

bool has_opted_out(const Table& table) {
  return std::ranges::any_of(table.candidates, [](const Kernel* kernel) {
    return kernel->is_fallthrough() && !kernel->is_fallback() &&
           kernel->key->kind == KeyKind::Autograd;
  });
}

template <class Visit>
void for_each_float(const oy_value& value, const Visit& visit) {
  if (value.tag == OY_TAG_FLOAT) visit(value);
  if (value.tag != OY_TAG_LIST) return;
  for (const oy_value& item : items_of(value)) for_each_float(item, visit);
}

// A pattern only calls operators.
bool hides_reads(const Kernel& kernel) {
  return (kernel.flags & (OY_KERNEL_NOTES_ACCESS | OY_KERNEL_REPORTS_READS)) == 0 &&
         kernel.pattern == nullptr;
}

bool is_constant(const oy_value& number) {
  return number.count == oy_value_constant(number.as_float).count;
}

template <class Step>
void releasing_on_failure(std::span<oy_value> results, const Step& step) {
  try {
    step();
  } catch (...) {
    for (oy_value& result : results) release_value(&result);
    throw;
  }
}

// What a kernel brings to the operators after it has read elements is in doubt: its numbers, and
// the tensors that it kept from before. A kernel that does not report its reads is taken to have
// read everything. What native code makes or changes by hand is in doubt in any case.
class KernelTrace final : public KernelWatch {
 public:
  KernelTrace(const Table& table, const Kernel& kernel, bool is_layer, const oy_value* arguments)
      : KernelWatch(table.op->runtime),
        table_(table),
        is_layer_(is_layer),
        arguments_(arguments, table.argument_count),
        inputs_(histories_in(arguments_)),
        reports_reads_((kernel.flags & OY_KERNEL_REPORTS_READS) != 0),
        hides_reads_(hides_reads(kernel)),
        known_(hides_reads_ ? Hashing::Everywhere : Hashing::OnCpu),
        read_(hides_reads_ ? Doubt::Live : Doubt::None) {
    for (const oy_value& argument : arguments_) {
      for_each_tensor(argument, [&](const oy_tensor* tensor) { known_.add_argument(tensor); });
      for_each_float(argument, [&](const oy_value& own) { own_numbers_.push_back(own.as_float); });
    }
    if ((kernel.flags & OY_KERNEL_NOTES_ACCESS) != 0) workers_.emplace(table.op->runtime);
  }

  void on_access() noexcept override {
    if (!workers_ || !is_recording()) return;
    read_ = Doubt::Live;
    has_accessed_ = true;
  }

  void on_new_tensor(const oy_tensor* tensor) override {
    if (!reports_reads_ && !is_number(tensor)) known_.add_handmade(tensor);
  }

  void on_read(const oy_tensor* tensor) override {
    if (!is_continuous(tensor)) return;
    const bool is_live = requires_grad(tensor) && is_recording();
    if (is_live) inputs_.push_back(history_of(tensor));
    read_ = std::max({read_, is_live ? Doubt::Live : Doubt::Detached, doubt_of(tensor)});
  }

  oy_error* on_call(const WatchedCall& call, const std::function<oy_error*()>& run) override {
    hear_workers();
    const bool detaches = std::string_view(call.table.op->name) == "aten::detach";
    const Doubt doubt = detaches ? Doubt::None : doubt_in_arguments(call);
    oy_error* outcome = unwatched(run);
    if (outcome != nullptr) return outcome;
    releasing_on_failure({call.results, call.table.result_count}, [&] {
      if (detaches) return known_.note_detached(call.arguments[0].as_tensor);
      note_writes(call, skips_autograd(call) ? Doubt::Live : doubt);
      note_results(call, doubt);
    });
    return nullptr;
  }

  void mark_doubtful(std::span<oy_value> results) {
    hear_workers();
    note_changes(known_.changes_by_hand());
    // Its writes there would go unseen.
    if (has_accessed_ && known_.has_device_memory()) doubt_of_all_ = Doubt::Live;
    const auto is_doubtful = [&](const oy_tensor* tensor) {
      const Doubt doubt = std::max(doubt_of(tensor), doubt_of_all_);
      return doubt == Doubt::Live || (doubt == Doubt::Detached && !requires_grad(tensor));
    };
    const std::vector<oy_tensor*> written = written_tensors(table_, arguments_.data());
    if (std::ranges::any_of(written, is_doubtful)) {
      require_recordable_writes(table_, arguments_.data());
    }
    mark_outputs({table_.op->runtime, table_.op, excuse_,
                  fallback_mode_of(table_) == OY_AUTOGRAD_ERROR, std::move(inputs_)},
                 written, results, is_doubtful);
  }

 private:
  static bool is_number(const oy_tensor* tensor) {
    return (tensor->flags & OY_TENSOR_WRAPPED_NUMBER) != 0;
  }

  void hear_workers() {
    if (workers_ && workers_->include_any(known_)) on_access();
  }

  // Nothing below an Autograd key records the call itself.
  bool skips_autograd(const WatchedCall& call) const {
    return call.is_redispatch && !is_layer_ &&
           first_requiring_grad(call.table, call.arguments) != nullptr;
  }

  bool is_own(double number) const { return std::ranges::count(own_numbers_, number) > 0; }

  Doubt doubt_of_numbers() const { return read_ == Doubt::Live ? Doubt::Live : Doubt::None; }

  // Integers and bools have no gradient to lose.
  Doubt doubt_of(const oy_tensor* tensor) const {
    if (!is_continuous(tensor)) return Doubt::None;
    if (const auto doubt = known_.doubt_of(tensor)) return *doubt;
    if (requires_grad(tensor)) return Doubt::None;
    if (!is_number(tensor)) return read_;
    const bool is_readable = tensor->device.type == OY_DEVICE_CPU && tensor->data != nullptr &&
                             from_c(tensor->dtype) == DType::Float64;
    return is_readable && is_own(*static_cast<const double*>(tensor->data)) ? Doubt::None
                                                                            : doubt_of_numbers();
  }

  Doubt doubt_in_arguments(const WatchedCall& call) {
    const std::vector<Parameter>& parameters = call.table.definition->schema.arguments;
    Doubt doubt = Doubt::None;
    for (size_t i = 0; i < parameters.size(); ++i) {
      for_each_tensor(call.arguments[i], [&](const oy_tensor* tensor) {
        // Afterwards, the operator's write would hide the kernel's.
        if (parameters[i].is_written()) note_changes(known_.changes_by_hand(tensor));
        if (!is_overwritten(call.table, parameters[i])) doubt = std::max(doubt, doubt_of(tensor));
      });
      for_each_float(call.arguments[i], [&](const oy_value& number) {
        if (is_constant(number) || is_own(number.as_float)) return;
        doubt = std::max(doubt, doubt_of_numbers());
        if (hides_reads_) excuse_ = kUsedAnUnknownNumber;
      });
    }
    return doubt;
  }

  // It is too late to tell which calls came after the change, so it counts for all results.
  void note_changes(Provenance::Changes changes) {
    if (changes == Provenance::Changes::None) return;
    const bool is_live = changes == Provenance::Changes::ToHistory || !reports_reads_;
    doubt_of_all_ = std::max(doubt_of_all_, is_live ? Doubt::Live : read_);
  }

  void note_writes(const WatchedCall& call, Doubt doubt) {
    const std::vector<Parameter>& parameters = call.table.definition->schema.arguments;
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!parameters[i].is_written()) continue;
      for_each_tensor(call.arguments[i], [&](const oy_tensor* tensor) {
        known_.note_written(tensor, doubt, is_overwritten(call.table, parameters[i]));
      });
    }
  }

  void note_results(const WatchedCall& call, Doubt doubt) {
    const bool needs_gradient = first_requiring_grad(call.table, call.arguments) != nullptr;
    for (const oy_value& result : std::span(call.results, call.table.result_count)) {
      for_each_tensor(result, [&](const oy_tensor* tensor) {
        const bool is_cut_off = skips_autograd(call) && !requires_grad(tensor);
        known_.note_result(tensor, is_cut_off ? Doubt::Live : doubt);
        if (is_cut_off && workers_) read_ = Doubt::Live;  // no access to it would be noted
      });
      // As that of aten::item, such a number is an element that has left the graph.
      for_each_float(result, [&](const oy_value& number) {
        const Doubt left = needs_gradient && is_recording() ? Doubt::Live : doubt;
        if (left == Doubt::None) own_numbers_.push_back(number.as_float);
        read_ = std::max(read_, left);
      });
    }
  }

  const Table& table_;
  const bool is_layer_;
  const std::span<const oy_value> arguments_;
  std::vector<Edge> inputs_;
  std::vector<double> own_numbers_;
  const bool reports_reads_;
  const bool hides_reads_;
  Provenance known_;
  Doubt read_;  // what the kernel has read, and so the doubt of what it brings in
  std::optional<WorkerReads> workers_;  // if it has OY_KERNEL_NOTES_ACCESS
  bool has_accessed_ = false;
  Excuse excuse_ = kLeftTheOperators;
  Doubt doubt_of_all_ = Doubt::None;
};

}  // namespace

bool must_be_traced(const Table& table, const Kernel& kernel, const oy_value* arguments) {
  return kernel.role == Role::Raw && !is_trusted(kernel.origin) &&
         first_requiring_grad(table, arguments) != nullptr &&
         fallback_mode_of(table) != OY_AUTOGRAD_NOTHING && !has_opted_out(table);
}

oy_error* run_traced(const Table& table, const Kernel& kernel, Traits keys,
                     const oy_value* arguments, oy_value* results,
                     const std::function<oy_error*()>& run) {
  KernelTrace trace(table, kernel, next_stop(table, keys).key > bit(kAutogradSlot), arguments);
  if (oy_error* outcome = run()) return outcome;
  const std::span made(results, table.result_count);
  releasing_on_failure(made, [&] { trace.mark_doubtful(made); });
  return nullptr;
}

}  // namespace opyard::core
