// The entrances that are compiled for the common forms of schema. They take no lock, allocate
// nothing, and write to no memory that another thread reads often. Whatever they do not expect,
// they hand to enter_flexibly() before any side effect.
#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "core/abstract/mode_scope.hpp"
#include "core/call/call.hpp"
#include "core/call/fast_path.hpp"
#include "core/device/lanes.hpp"
#include "core/registry/running_device.hpp"
#include "core/registry/type_check.hpp"

namespace opyard::core {
namespace {

constexpr TagSet kOnlyTensor = TagSet{1} << OY_TAG_TENSOR;
constexpr size_t kMaxLeadingTensors = 3;

// What an entrance knows of its schemas.
struct Form {
  size_t tensors = 0;   // it begins with so many
  bool list = false;    // or else with a Tensor[]
  bool more = false;    // other arguments follow, whose tags say whether they fit
  bool writes = false;  // to one argument, which is a Tensor
  bool has_result = false;

  constexpr size_t leading() const { return list ? 1 : tensors; }
};

// The compiler would keep them in registers, which every call would then have to save.
[[gnu::always_inline]] inline void forget_loads() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

[[gnu::always_inline]] inline bool see_tensor(const oy_value& value, Seen& seen) {
  if (value.tag != OY_TAG_TENSOR || value.as_tensor == nullptr) [[unlikely]] {
    return false;
  }
  seen.add(value.as_tensor);
  return true;
}

[[gnu::always_inline]] inline bool see_other(const Table& table, const oy_value* arguments,
                                             size_t index, Seen& seen) {
  const oy_value& value = arguments[index];
  if (!is_plainly(table.plain_tags[index], value)) [[unlikely]] {
    return false;
  }
  if (value.tag == OY_TAG_TENSOR) [[unlikely]] {
    seen.add(value.as_tensor);
  }
  return true;
}

template <Form kForm>
[[gnu::always_inline]] inline bool see_arguments(const Table& table, const oy_value* arguments,
                                                 Seen& seen) {
#pragma GCC unroll 4
  for (size_t i = 0; i != kForm.tensors; ++i) {
    if (!see_tensor(arguments[i], seen)) return false;
  }
  if constexpr (kForm.list) {
    const oy_value& list = arguments[0];
    if (list.tag != OY_TAG_LIST || list.count == 0 || list.as_list == nullptr) [[unlikely]] {
      return false;
    }
    if (!see_tensor(list.as_list[0], seen)) return false;
    for (size_t i = list.count - 1; i != 0; --i) {
      if (!see_tensor(list.as_list[i], seen)) return false;
    }
  }
  if constexpr (kForm.more) {
    // The first needs no loop to be set up, and is often the only one.
    if (!see_other(table, arguments, kForm.leading(), seen)) return false;
    forget_loads();
    for (size_t i = table.counts[0] - 1; i != kForm.leading(); --i) {
      if (!see_other(table, arguments, i, seen)) return false;
    }
  }
  return true;
}

// The first tensor decides a call's device, so there must be one in front.
template <Form kForm>
[[gnu::always_inline]] inline bool are_on_lane(const Table& table, const oy_value* arguments,
                                               const Lane& lane) {
  const uint64_t ticket = lane.ticket;
#pragma GCC unroll 4
  for (size_t i = 0; i != kForm.tensors; ++i) {
    if (!has_ticket(arguments[i].as_tensor, ticket)) return false;
  }
  if constexpr (kForm.list) {
    for (const oy_value& item : items_of(arguments[0])) {
      if (!has_ticket(item.as_tensor, ticket)) return false;
    }
  }
  for (size_t i = kForm.leading(); kForm.more && i < table.tensors_end; ++i) {
    const oy_value& argument = arguments[i];
    if (argument.tag == OY_TAG_TENSOR && !has_ticket(argument.as_tensor, ticket)) return false;
  }
  return kForm.leading() > 0;
}

[[gnu::always_inline]] inline bool is_freely_written(const oy_tensor* tensor) {
  if ((tensor->flags & OY_TENSOR_READ_ONLY) != 0) [[unlikely]] {
    return false;
  }
  return !TensorObject::from(tensor).hides_history;
}

// All that is needed after the kernel returns lies here, so that no register has to be saved.
struct Errand {
  // Its own members are left uninitialised.
  template <class... Args>
  explicit Errand(const Args&... of_call) : call(of_call...) {}

  template <bool kHasResult>
  [[gnu::always_inline]] bool succeeds(const Kernel& kernel, const oy_value* arguments) {
    call.written[0].tag = OY_TAG_UNSET;
    oy_value& surplus = call.written[kHasResult ? 1 : 0];
    surplus.tag = OY_TAG_UNSET;
    try {
      oy_error* error = kernel.function(&call, arguments, call.written.data());
      if (error == nullptr && surplus.tag == OY_TAG_UNSET &&
          (!kHasResult || is_plainly(call.table.result_tags, call.written[0]))) [[likely]] {
        return true;
      }
      outcome = error;
    } catch (...) {
      outcome = escaped_exception();
    }
    return false;
  }

  oy_value* results;    // if the schema has one
  ThreadState* thread;  // if the call is outermost
  oy_error* outcome;    // if the kernel did not simply succeed
  alignas(16) Activation call;
};

template <bool kHasResult, bool kIsOutermost>
[[gnu::cold, gnu::noinline]] oy_error* recover_from(Errand& errand) {
  if constexpr (kIsOutermost) errand.thread->outermost_kernel.table = nullptr;
  oy_error* outcome = recover(errand.call, errand.outcome, errand.call.traits,
                              kHasResult ? errand.results : nullptr);
  if constexpr (kIsOutermost) errand.thread->end_call();
  return outcome;
}

// One call on its way through an entrance. An outermost one ends the thread's call too, which lets
// call() jump to it and saves a stack frame.
template <Form kForm, bool kIsOutermost>
struct Passage {
  // An outermost call takes its steering from the thread instead.
  [[gnu::always_inline]] oy_error* enter(Steering given) {
    if (!see_arguments<kForm>(table, arguments, seen) ||
        (kForm.writes && !is_freely_written(written_tensor()))) [[unlikely]] {
      return leave(given);
    }
    const Steering steering = kIsOutermost ? steering_of(thread, table) : given;
    seen.traits = (seen.traits | steering.added) & steering.kept;
    const Traits keys = seen.traits & table.stops;
    if (keys != bit(kCpuSlot)) [[unlikely]] {
      if constexpr (kForm.list || kForm.more) {
        return resume_off_cpu(table, arguments, thread, wanted(), seen.traits, seen.dtypes);
      }
      forget_loads();
      return enter_off_cpu(keys);
    }
    const Kernel& kernel = *table.first_on_cpu;
    if (!has_only_doubts(kernel, 0)) [[unlikely]] {
      return leave();
    }
    return run<false>(kernel, keys);
  }

  // In one function with the call on cpu, its loops would make that save six registers.
  [[gnu::noinline]] static oy_error* resume_off_cpu(const Table& table, const oy_value* arguments,
                                                    ThreadState& thread, oy_value* results,
                                                    Traits traits, DTypeBits dtypes) {
    const Passage passage{table, arguments, thread, results, {traits, dtypes}};
    return passage.enter_off_cpu(traits & table.stops);
  }

  [[gnu::always_inline]] oy_error* enter_off_cpu(Traits keys) const {
    const Kernel* kernel = nullptr;
    Traits harmless = 0;  // kernels that only call others, and those for meta, need no stream
    if (const Lane& lane = thread.lane; keys == lane.key) [[likely]] {
      if (!are_on_lane<kForm>(table, arguments, lane)) [[unlikely]] {
        return leave();
      }
      kernel = *table.candidates_at(lane.entry);
      if (has_only_doubts(*kernel, keys, lane.other_dtypes)) [[likely]] {
        return run<true>(*kernel, keys);
      }
      harmless = keys | kOffCpu;
    } else {
      kernel = &first_candidate(table, keys);
      if (keys == bit(kMetaSlot) && !has_live_modes()) harmless = keys | kOffCpu;
    }
    if (!has_only_doubts(*kernel, harmless)) [[unlikely]] {
      return leave();
    }
    return run<false>(*kernel, keys);
  }

  // Whether the kernel takes the dtypes, and would turn the call away for just these traits.
  [[gnu::always_inline]] bool has_only_doubts(const Kernel& kernel, Traits expected,
                                              DTypeBits lacking = 0) const {
    if ((seen.traits & kernel.leaves_fast_path) != expected) [[unlikely]] {
      return false;
    }
    return __builtin_expect((seen.dtypes & (kernel.doubtful_dtypes | lacking)) == 0, 1) != 0;
  }

  template <bool kOnLane>
  [[gnu::always_inline]] oy_error* run(const Kernel& kernel, Traits keys) const {
    if (kForm.writes && (kIsOutermost || (seen.traits & kRedispatched) == 0)) {
      TensorObject::from(written_tensor()).shared_storage().version.count_write();
    }
    if constexpr (kIsOutermost && kOnLane) thread.outermost_kernel = {&table, keys};
    Errand errand(table, kernel, arguments, keys, seen, nullptr);
    if constexpr (kOnLane) errand.call.stream = thread.lane.native_stream;
    if constexpr (kForm.has_result) errand.results = results;
    if constexpr (kIsOutermost) errand.thread = &thread;

    bool is_done = false;
    if constexpr (kOnLane && !kIsOutermost) {
      const RunningDevice running(thread, table, keys);
      is_done = errand.succeeds<kForm.has_result>(kernel, arguments);
    } else {
      is_done = errand.succeeds<kForm.has_result>(kernel, arguments);
    }
    if (!is_done) [[unlikely]] {
      return recover_from<kForm.has_result, kIsOutermost>(errand);
    }
    if constexpr (kForm.has_result) copy_value(*errand.results, errand.call.written[0]);
    if constexpr (kIsOutermost && kOnLane) errand.thread->outermost_kernel.table = nullptr;
    if constexpr (kIsOutermost) errand.thread->end_call();
    return nullptr;
  }

  [[gnu::always_inline]] oy_error* leave(Steering steering) const {
    return kIsOutermost ? enter_flexibly_and_end(table, arguments, thread, wanted())
                        : enter_flexibly(table, arguments, thread, wanted(), steering);
  }
  // Once the arguments have passed, their steered traits say all that the steering did.
  [[gnu::always_inline]] oy_error* leave() const { return leave({seen.traits, seen.traits}); }

  [[gnu::always_inline]] oy_value* wanted() const { return kForm.has_result ? results : nullptr; }

  [[gnu::always_inline]] const oy_tensor* written_tensor() const {
    return arguments[table.written_argument].as_tensor;
  }

  const Table& table;
  const oy_value* arguments;
  ThreadState& thread;
  oy_value* results;
  Seen seen{};
};

template <Form kForm>
oy_error* enter_nested(const Table& table, const oy_value* arguments, ThreadState& thread,
                       oy_value* results, Steering steering) {
  return Passage<kForm, false>{table, arguments, thread, results}.enter(steering);
}

template <Form kForm>
oy_error* enter_outermost(const Table& table, const oy_value* arguments, ThreadState& thread,
                          oy_value* results) {
  return Passage<kForm, true>{table, arguments, thread, results}.enter({});
}

template <Form kForm>
constexpr Entrances kBoth = {enter_nested<kForm>, enter_outermost<kForm>};

template <size_t kTensors, bool kList, bool kWrites>
Entrances entrances_for(const Form& form) {
  if (form.more) {
    return form.has_result ? kBoth<Form{kTensors, kList, true, kWrites, true}>
                           : kBoth<Form{kTensors, kList, true, kWrites, false}>;
  }
  return form.has_result ? kBoth<Form{kTensors, kList, false, kWrites, true}>
                         : kBoth<Form{kTensors, kList, false, kWrites, false}>;
}

constexpr Entrances kFlexible = {enter_flexibly, enter_flexibly_and_end};

}  // namespace

Entrances choose_entrances(const Definition& definition) {
  const std::vector<Parameter>& arguments = definition.schema.arguments;
  const auto tags = std::span(definition.plain_tags).first(arguments.size());
  const std::vector<uint32_t>& written = definition.written_arguments;

  Form form{.writes = !written.empty(), .has_result = !definition.schema.results.empty()};
  while (form.tensors < std::min(tags.size(), kMaxLeadingTensors) &&
         tags[form.tensors] == kOnlyTensor) {
    ++form.tensors;
  }
  form.list = !tags.empty() && item_tags_of(arguments[0].type) == kOnlyTensor;
  form.more = form.leading() < tags.size();

  const bool writes_plainly =
      written.size() == 1 && tags[written[0]] == kOnlyTensor && form.tensors > 0;
  if (definition.schema.results.size() > 1 || (form.writes && !writes_plainly) ||
      std::ranges::count(tags.subspan(form.leading()), 0U) > 0) {
    return kFlexible;
  }
  if (form.list) return entrances_for<0, true, false>(form);
  constexpr std::array kReading = {entrances_for<0, false, false>, entrances_for<1, false, false>,
                                   entrances_for<2, false, false>, entrances_for<3, false, false>};
  constexpr std::array kWriting = {entrances_for<1, false, true>, entrances_for<2, false, true>,
                                   entrances_for<3, false, true>};
  static_assert(kWriting.size() == kMaxLeadingTensors);
  return (form.writes ? kWriting.at(form.tensors - 1) : kReading.at(form.tensors))(form);
}

}  // namespace opyard::core
