// Calls that the fast path leaves: autograd, fake calls, conversions, kernels that decline, and
// every error. One that succeeds without converting a list allocates nothing either.
#include <algorithm>
#include <array>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <memory>
#include <optional>
#include <utility>

#include "core/abstract/mode_scope.hpp"
#include "core/call/call_errors.hpp"
#include "core/call/destination.hpp"
#include "core/call/device_call.hpp"
#include "core/call/fake_call.hpp"
#include "core/call/fallback_policy.hpp"
#include "core/call/frame.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/hooks.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/runtime.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/symbolic_values.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

// Room for the longest of PyTorch's schemas.
using Values = boost::container::small_vector<oy_value, 32>;
constexpr size_t kMaxResultsOnStack = 24;

int highest_bit(Traits traits) { return static_cast<int>(std::bit_width(traits)) - 1; }

// Added device types rank by their plugin's priority, whichever slots they got.
int highest_backend(const KeyLayout& layout, Traits keys) {
  if ((keys & bit(kMetaSlot)) != 0) return kMetaSlot;
  for (const auto& device : layout.devices) {
    if ((keys & bit(device->slot)) != 0) return device->slot;
  }
  return (keys & bit(kCpuSlot)) != 0 ? kCpuSlot : -1;
}

template <class Visit>
void for_each_argument_tensor(const Table& table, const oy_value* arguments, const Visit& visit) {
  for (size_t i = 0; i < table.argument_count; ++i) {
    for_each_tensor(arguments[i], [&](oy_tensor* tensor) { visit(i, TensorObject::from(tensor)); });
  }
}

// `device` is null unless the call is on an added one.
bool takes_dtypes(const Kernel& kernel, const Table& table, const DeviceSlot* device,
                  const oy_value* arguments) {
  const DTypeBits doubtful =
      kernel.doubtful_dtypes | (device != nullptr ? device->other_dtypes : 0);
  if (doubtful == 0) return true;
  const AcceptedDTypes accepted(kernel, device != nullptr ? &device->dtypes : nullptr);
  bool takes_all = true;
  bool has_scalars = false;
  for_each_argument_tensor(table, arguments, [&](size_t index, const TensorObject& tensor) {
    if ((tensor.dtype_bit & doubtful) == 0 || accepted.contains(index, from_c(tensor.dtype)))
      return;
    if (!is_host_scalar(&tensor)) takes_all = false;
    has_scalars = true;
  });
  if (!takes_all || !has_scalars || (kernel.flags & OY_KERNEL_HOST_SCALARS) != 0) return takes_all;
  return accepted.first_refused(dtype_uses({arguments, table.argument_count})) == nullptr;
}

// The choice of decompositions cannot see what a device's own kernels call. So one of them may lead
// back to a decomposition that is running, which must then let the call go on to the fallback.
class RunningDecomposition {
 public:
  // Where it is inlined, GCC takes the pointer for one that will dangle.
  [[gnu::noinline]] explicit RunningDecomposition(const Kernel& kernel)
      : kernel_(kernel), enclosing_(std::exchange(innermost, this)) {}
  RunningDecomposition(const RunningDecomposition&) = delete;
  RunningDecomposition& operator=(const RunningDecomposition&) = delete;
  ~RunningDecomposition() { innermost = enclosing_; }

  bool is_within_itself() const {
    for (const RunningDecomposition* each = enclosing_; each != nullptr; each = each->enclosing_) {
      if (&each->kernel_ == &kernel_) return true;
    }
    return false;
  }

 private:
  static constinit inline thread_local const RunningDecomposition* innermost = nullptr;

  const Kernel& kernel_;
  const RunningDecomposition* enclosing_;
};

// Gives `declined` if the candidate does not take the call.
oy_error* try_candidate(const Table& table, const Kernel* const* candidate, Stop stop, Traits keys,
                        Traits traits, const oy_value* arguments, oy_value* results) {
  if ((traits & kFake) != 0) [[unlikely]] {
    return try_fake_candidate(table, candidate, stop, keys, traits, arguments, results);
  }
  const Kernel& kernel = **candidate;
  const bool on_device = (stop.key & kDeviceKeys) != 0;
  // Exclusion, a fallthrough or a redispatch can bring tensors of any device down to CPU.
  const bool may_be_mixed = on_device || (stop.key == bit(kCpuSlot) && (traits & kOffCpu) != 0);
  if (may_be_mixed && !takes_mixed_devices(kernel)) {
    const oy_device device = device_of_call(table, stop.key, arguments);
    if (const auto mixed = describe_mixed_devices(table, device, arguments)) {
      return pass_on_mixed_devices(candidate, *mixed);
    }
  }
  const DeviceSlot* device = on_device ? table.layout->device_at(stop.key) : nullptr;
  if (!takes_dtypes(kernel, table, device, arguments)) return &declined;
  std::optional<RunningDecomposition> decomposing;
  if (kernel.is_decomposition && !kernel.falls_back() &&
      decomposing.emplace(kernel).is_within_itself()) {
    return &declined;
  }
  std::optional<HostPassage> passage;
  if (device != nullptr && (kernel.flags & OY_KERNEL_ON_HOST) != 0) {
    passage.emplace(*device, table, stop.entry, arguments);
  }
  // Kernels above the backends, and those for meta, read no elements.
  const bool must_convert = (traits & kOwnLayout) != 0 && stop.key < bit(kMetaSlot);
  if (!on_device && !must_convert)
    return run_kernel(table, kernel, keys, arguments, results, nullptr);
  const DeviceCall call(table, kernel, stop.key, arguments);
  const ForwardedOffer offer(table.op, arguments, call.arguments());
  return run_kernel(table, kernel, keys, call.arguments(), results, call.stream());
}

bool results_fit(const Table& table, const oy_value* written) {
  const std::vector<Parameter>& expected = table.definition->schema.results;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!fits(written[i], expected[i].type)) return false;
  }
  return written[expected.size()].tag == OY_TAG_UNSET;
}

// The arguments as the kernel must get them, borrowed from the caller where they already fit.
class CheckedArguments {
 public:
  CheckedArguments(const Table& table, const oy_value* given) : values_(given) {
    const std::vector<Parameter>& parameters = table.definition->schema.arguments;
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!fits(given[i], parameters[i].type)) replace(table, i);
      if (has_symbols(values_[i])) traits_ |= kFake | kSymbolic;
      for_each_tensor(values_[i],
                      [this](oy_tensor* tensor) { traits_ |= TensorObject::from(tensor).traits; });
    }
  }

  const oy_value* data() const { return values_; }
  Traits traits() const { return traits_; }

 private:
  void replace(const Table& table, size_t index) {
    Value converted = convert(values_[index], table.definition->schema.arguments[index].type);
    if (converted.get().tag == OY_TAG_UNSET) refuse_argument(table, index, values_[index]);
    if (copy_.empty()) copy_.assign(values_, values_ + table.argument_count);
    values_ = copy_.data();
    copy_[index] = converted.get();
    if (converted.get().tag >= OY_TAG_TENSOR) owned_.push_back(std::move(converted));
  }

  const oy_value* values_;
  Traits traits_ = 0;
  Values copy_;
  std::vector<Value> owned_;
};

// Like guarded(), for a body that has an outcome of its own.
template <class Body>
oy_error* outcome_of(const Body& body) {
  try {
    return body();
  } catch (...) {
    return detail::caught_error(&kHost, OY_INTERNAL);
  }
}

size_t position_of(const Table& table, std::string_view keyword) {
  const std::vector<Parameter>& parameters = table.definition->schema.arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == keyword) return i;
  }
  refuse_keyword(table, keyword);
}

// Puts the arguments in schema order, and fills in the defaults.
void bind(const Table& table, std::span<const oy_value> given, const char* const* names,
          Values& bound) {
  const Definition& definition = *table.definition;
  const std::vector<Parameter>& parameters = definition.schema.arguments;
  bound.resize(parameters.size(), oy_value{});
  size_t positional = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool has_name = names != nullptr && names[i] != nullptr;
    const size_t index = has_name ? position_of(table, names[i]) : positional++;
    if (index >= parameters.size()) refuse_argument_count(table, given.size());
    if (names != nullptr && !has_name && parameters[index].keyword_only) {
      refuse_binding(table, index, "can only be given by name");
    }
    if (bound[index].tag != OY_TAG_UNSET) refuse_binding(table, index, "is given twice");
    if (given[i].tag == OY_TAG_UNSET) refuse_argument(table, index, given[i]);
    bound[index] = given[i];
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (bound[i].tag != OY_TAG_UNSET) continue;
    if (!definition.defaults.empty()) bound[i] = definition.defaults[i].get();
    if (bound[i].tag == OY_TAG_UNSET) refuse_binding(table, i, "is missing");
  }
}

[[gnu::noinline]] oy_error* offer_watched(const Table& table, const oy_value* arguments,
                                          oy_value* results, Traits traits) {
  const auto run = [&] { return offer(table, arguments, results, traits & ~kWatched, 0); };
  KernelWatch* watch = KernelWatch::current();
  if (watch == nullptr) return run();  // a kernel of another runtime lies between
  return watch->on_call({table, arguments, results, (traits & kRedispatched) != 0}, run);
}

oy_error* offer_from(const Table& table, const oy_value* arguments, oy_value* results,
                     Traits traits, size_t skipped, const Kernel*& taker) {
  return outcome_of([&]() -> oy_error* {
    if ((traits & kWatched) != 0) [[unlikely]] {
      return offer_watched(table, arguments, results, traits);
    }
    if ((traits & kDeviceKeys) != 0) require_own_devices(table, arguments);
    const ModeScope scope((traits & kMayBeFake) != 0 ? mode_of_call(table, arguments, traits)
                                                     : nullptr);
    if (scope.mode() != nullptr) traits = fake_traits(table, traits);
    // A backend that falls through still chooses the autograd key.
    Traits keys = traits & (table.stops | kBackendKeys);
    for (;; skipped = 0) {
      const Stop stop = next_stop(table, keys);
      const Kernel* const* candidate = table.candidates_at(stop.entry) + skipped;
      for (; (*candidate)->function != nullptr; ++candidate) {
        oy_error* outcome = try_candidate(table, candidate, stop, keys, traits, arguments, results);
        taker = *candidate;
        if (outcome != &declined) return outcome;
      }
      if (Table::is_end(*candidate) || stop.key == 0)
        refuse_unserved(table, stop, arguments, traits);
      keys &= ~stop.key;
    }
  });
}

}  // namespace

void prepare_writes(const Table& table, const oy_value* arguments, Traits traits, Traits kept) {
  const auto for_each_written = [&](const auto& visit) {
    for (const uint32_t index : table.definition->written_arguments) {
      for_each_tensor(arguments[index],
                      [&](const oy_tensor* tensor) { visit(index, TensorObject::from(tensor)); });
    }
  };
  const bool is_first = (traits & kRedispatched) == 0;
  const bool records = is_first && (kept & bit(kAutogradSlot)) != 0;
  for_each_written([&](size_t index, const TensorObject& tensor) {
    if ((tensor.flags & OY_TENSOR_READ_ONLY) != 0) refuse_read_only(table, index);
    if (records && tensor.hides_history) refuse_hidden_write(table, index);
  });
  if (!is_first) return;
  for_each_written([&](size_t /*index*/, const TensorObject& tensor) {
    // A fake call writes to no real tensor.
    const bool is_spared = (traits & kFake) != 0 && tensor.fake_mode == nullptr;
    if (!is_spared) tensor.shared_storage().version.count_write();
  });
}

oy_error* run_and_conclude(const Table& table, const Kernel& kernel, Traits keys,
                           const oy_value* arguments, oy_value* results, void* stream) noexcept {
  const size_t count = table.result_count;
  std::array<oy_value, kMaxResultsOnStack + kSpareResults> on_stack;
  std::unique_ptr<oy_value[]> on_heap;
  oy_value* written = on_stack.data();
  if (count > kMaxResultsOnStack) [[unlikely]] {
    const auto allocate = [&] { on_heap = std::make_unique<oy_value[]>(count + kSpareResults); };
    if (oy_error* error = guarded(allocate)) return error;
    written = on_heap.get();
  }
  for (size_t i = 0; i <= count; ++i) written[i].tag = OY_TAG_UNSET;

  const Frame frame(table, kernel, keys, stream);
  oy_error* outcome = nullptr;
  try {
    outcome = kernel.function(&frame, arguments, written);
  } catch (...) {
    outcome = escaped_exception();
  }
  bool is_plain = outcome == nullptr && written[count].tag == OY_TAG_UNSET;
  const TagSet* tags = table.plain_tags + table.argument_count;
  for (size_t i = 0; is_plain && i < count; ++i) is_plain = is_plainly(tags[i], written[i]);
  if (!is_plain) return conclude(table, kernel, outcome, written, results);
  for (size_t i = 0; i < count; ++i) copy_value(results[i], written[i]);
  return nullptr;
}

oy_error* run_kernel(const Table& table, const Kernel& kernel, Traits keys,
                     const oy_value* arguments, oy_value* results, void* stream) {
  const auto run = [&] {
    return run_and_conclude(table, kernel, keys, arguments, results, stream);
  };
  if ((keys & bit(kAutogradSlot)) != 0 && kHooks.must_be_traced(table, kernel, arguments))
      [[unlikely]] {
    return kHooks.run_traced(table, kernel, keys, arguments, results, run);
  }
  return run();
}

oy_error* pass_on_mixed_devices(const Kernel* const* candidate, const std::string& problem) {
  while ((*++candidate)->function != nullptr) {
    if (takes_mixed_devices(**candidate)) return &declined;
  }
  throw Error(OY_INVALID_ARGUMENT, problem);
}

Stop next_stop(const Table& table, Traits keys) noexcept {
  Traits stops = keys & table.stops;
  if (highest_bit(stops) == kAutogradSlot) {
    const int backend = highest_backend(*table.layout, keys);
    if (backend >= 0) return {autograd_entry(backend), bit(kAutogradSlot)};
    stops &= ~bit(kAutogradSlot);
  }
  const int slot =
      stops > kBackendKeys ? highest_bit(stops) : highest_backend(*table.layout, stops);
  return slot >= 0 ? Stop{slot_entry(slot), bit(slot)} : Stop{kUndefinedEntry, 0};
}

void require_own_devices(const Table& table, const oy_value* arguments) {
  for_each_argument_tensor(table, arguments, [&](size_t index, const TensorObject& tensor) {
    const DeviceSlot* slot = tensor.shared_storage().device.get();
    if (slot != nullptr && slot != table.layout->find_device(slot->type).get()) {
      refuse_foreign_tensor(table, index, tensor);
    }
  });
}

oy_error* escaped_exception() noexcept {
  oy_error* error = detail::caught_error(&kHost, OY_PLUGIN_FAILED);
  add_context(error, "(this exception escaped from the kernel, which the ABI forbids)");
  return error;
}

oy_error* conclude(const Table& table, const Kernel& kernel, oy_error* outcome, oy_value* written,
                   oy_value* results) noexcept {
  if (outcome == nullptr && results_fit(table, written)) {
    std::copy_n(written, table.result_count, results);
    return nullptr;
  }
  if (outcome == nullptr) outcome = guarded([&] { refuse_results(table, written); });
  for (size_t i = 0; i <= table.result_count; ++i) release_value(&written[i]);
  if (outcome != &declined) name_kernel_in(outcome, table, kernel);
  return outcome;
}

oy_error* offer(const Table& table, const oy_value* arguments, oy_value* results, Traits traits,
                size_t skipped) {
  const Kernel* taker = nullptr;
  return offer_from(table, arguments, results, traits, skipped, taker);
}

oy_error* offer_and_name(const Table& table, const oy_value* arguments, oy_value* results,
                         Traits traits, const Kernel*& taker) {
  return offer_from(table, arguments, results, traits, 0, taker);
}

oy_error* enter_any(const Table& table, const oy_value* arguments, oy_value* results,
                    Steering steering) {
  return outcome_of([&] {
    const CheckedArguments checked(table, arguments);
    const Traits traits = (checked.traits() | steering.added) & steering.kept;
    if (table.definition->writes_arguments) {
      prepare_writes(table, checked.data(), traits, steering.kept);
    }
    return offer(table, checked.data(), results, traits, 0);
  });
}

oy_error* bind_and_enter(const OperatorEntry& op, const Table* table,
                         std::span<const oy_value> arguments, const char* const* names,
                         std::span<oy_value> results, Steering steering) {
  return outcome_of([&] {
    if (table == nullptr) refuse_undefined(op);
    if (results.size() != table->result_count) refuse_result_count(*table, results.size());
    ThreadState& thread = Runtime::from(op.runtime).this_thread();
    if (names == nullptr && arguments.size() == table->argument_count) {
      return table->entrance(*table, arguments.data(), thread, results.data(), steering);
    }
    Values bound;
    bind(*table, arguments, names, bound);
    return table->entrance(*table, bound.data(), thread, results.data(), steering);
  });
}

}  // namespace opyard::core
