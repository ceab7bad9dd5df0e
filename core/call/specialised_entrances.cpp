// The entrances that are compiled for the common forms of schema. They take no lock, allocate
// nothing, and write to no memory that another thread reads often. Whatever they do not expect,
// they hand to enter_flexibly() before any side effect.
#include <algorithm>
#include <array>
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

[[gnu::always_inline]] inline bool see_tensor(const oy_value& value, Seen& seen) {
  if (value.tag != OY_TAG_TENSOR || value.as_tensor == nullptr) [[unlikely]] {
    return false;
  }
  seen.add(value.as_tensor);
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
    for (size_t i = list.count; i != 0; --i) {
      if (!see_tensor(list.as_list[i - 1], seen)) return false;
    }
  }
  if constexpr (kForm.more) {
    size_t i = kForm.leading();
    do {
      if (!is_plainly(table.plain_tags[i], arguments[i])) [[unlikely]] {
        return false;
      }
      if (arguments[i].tag == OY_TAG_TENSOR) [[unlikely]] {
        seen.add(arguments[i].as_tensor);
      }
    } while (++i != table.counts[0]);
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
  return (tensor->flags & OY_TENSOR_READ_ONLY) == 0 && !TensorObject::from(tensor).hides_history;
}

[[gnu::always_inline]] inline oy_error* invoke(const Kernel& kernel, Activation& call,
                                               const oy_value* arguments) {
  try {
    return kernel.function(&call, arguments, call.written.data());
  } catch (...) {
    return escaped_exception();
  }
}

// One call on its way through an entrance. An outermost one ends the thread's call too, which lets
// call() jump to it and saves a stack frame.
template <Form kForm, bool kIsOutermost>
struct Passage {
  [[gnu::always_inline]] oy_error* enter() {
    if (!see_arguments<kForm>(table, arguments, seen)) [[unlikely]] {
      return leave();
    }
    const Steering steering = kIsOutermost ? steering_of(thread, table) : given;
    seen.traits = (seen.traits | steering.added) & steering.kept;
    const Traits keys = seen.traits & table.stops;
    const Kernel& kernel = first_candidate(table, keys);
    if ((seen.dtypes & kernel.doubtful_dtypes) != 0 ||
        (kForm.writes && !is_freely_written(written_tensor()))) [[unlikely]] {
      return leave();
    }

    const Traits doubts = seen.traits & kernel.leaves_fast_path;
    if (doubts != 0) {
      const Lane& lane = thread.lane;
      if (keys == lane.key && are_on_lane<kForm>(table, arguments, lane)) [[likely]] {
        if (doubts == keys && (seen.dtypes & lane.other_dtypes) == 0) [[likely]] {
          return run<true>(kernel, keys);
        }
      } else if (keys != bit(kMetaSlot) || has_live_modes()) {
        return leave();
      }
      // Kernels that only call others, and those for meta, need no stream.
      if (doubts != (keys | kOffCpu)) return leave();
    }
    return run<false>(kernel, keys);
  }

  template <bool kOnLane>
  [[gnu::always_inline]] oy_error* run(const Kernel& kernel, Traits keys) const {
    if (kForm.writes && (kIsOutermost || (seen.traits & kRedispatched) == 0)) {
      TensorObject::from(written_tensor()).shared_storage().version.count_write();
    }
    Activation call(table, kernel, arguments, keys, seen,
                    kOnLane ? thread.lane.native_stream : nullptr);
    constexpr size_t kResults = kForm.has_result ? 1 : 0;
    if constexpr (kForm.has_result) call.results = results;
    call.written[0].tag = OY_TAG_UNSET;
    call.written[kResults].tag = OY_TAG_UNSET;

    oy_error* outcome = nullptr;
    if constexpr (kOnLane) {
      const RunningDevice running(thread, *table.layout, keys);
      outcome = invoke(kernel, call, arguments);
    } else {
      outcome = invoke(kernel, call, arguments);
    }
    if (outcome != nullptr || call.written[kResults].tag != OY_TAG_UNSET ||
        (kForm.has_result && !is_plainly(call.table.result_tags, call.written[0]))) [[unlikely]] {
      outcome = recover(call, outcome, call.traits, kForm.has_result ? call.results : nullptr);
    } else if constexpr (kForm.has_result) {
      copy_value(*call.results, call.written[0]);
    }
    if constexpr (kIsOutermost) thread.end_call();
    return outcome;
  }

  [[gnu::always_inline]] oy_error* leave() const {
    oy_value* const wanted = kForm.has_result ? results : nullptr;
    return kIsOutermost ? enter_flexibly_and_end(table, arguments, thread, wanted)
                        : enter_flexibly(table, arguments, thread, wanted, given);
  }

  [[gnu::always_inline]] const oy_tensor* written_tensor() const {
    return arguments[table.written_argument].as_tensor;
  }

  const Table& table;
  const oy_value* arguments;
  ThreadState& thread;
  oy_value* results;
  Steering given{};  // unless it is outermost
  Seen seen{};
};

template <Form kForm>
oy_error* enter_nested(const Table& table, const oy_value* arguments, ThreadState& thread,
                       oy_value* results, Steering steering) {
  return Passage<kForm, false>{table, arguments, thread, results, steering}.enter();
}

template <Form kForm>
oy_error* enter_outermost(const Table& table, const oy_value* arguments, ThreadState& thread,
                          oy_value* results) {
  return Passage<kForm, true>{table, arguments, thread, results}.enter();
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
