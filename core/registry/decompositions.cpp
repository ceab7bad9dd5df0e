#include "core/registry/decompositions.hpp"

#include <algorithm>
#include <bitset>
#include <set>
#include <unordered_map>

#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/definition.hpp"

namespace opyard::core {
namespace {

// One bit for each of kNamedDTypes.
using DTypeSet = std::bitset<kNamedDTypes.size()>;

DTypeSet set_of(DTypeList dtypes) {
  DTypeSet set;
  for (size_t i = 0; i < set.size(); ++i) set[i] = std::ranges::count(dtypes, kNamedDTypes[i]) > 0;
  return set;
}

DTypeSet set_of(DType dtype) { return set_of({&dtype, 1}); }

DTypeSet set_or_all(const std::optional<std::vector<DType>>& dtypes) {
  return dtypes ? set_of(*dtypes) : ~DTypeSet();
}

// Those in which a kernel computes, as opposed to those of its indices or masks.
DTypeSet main_dtypes(const Kernel& kernel, const Key& device) {
  const AcceptedDTypes accepted(kernel, device);
  if (!kernel.dtypes.empty() || kernel.argument_dtypes.empty()) {
    return set_or_all(accepted.general());
  }
  const std::vector<Parameter>& parameters = kernel.op->definition->schema.arguments;
  DTypeSet any;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (holds_tensors(parameters[i].type)) any |= set_or_all(accepted.of(i));
  }
  return any;
}

// The kernel's lists for single arguments, without the dtypes that the device lacks.
std::vector<StatedDTypes> argument_dtypes_on(const Key& device, const Kernel& kernel) {
  const std::vector<DType>& has = device.declaration->dtypes;
  std::vector<StatedDTypes> lists = kernel.argument_dtypes;
  if (has.empty() || kernel.falls_back()) return lists;
  for (StatedDTypes& list : lists) {
    if (list.dtypes.empty()) list.dtypes = has;
    std::erase_if(list.dtypes, [&](DType each) { return std::ranges::count(has, each) == 0; });
  }
  return lists;
}

// A device without int64 or int32 cannot be given an index, for example.
bool can_be_given_arguments(const Key& device, const Kernel& kernel) {
  const std::vector<DType>& has = device.declaration->dtypes;
  return has.empty() || std::ranges::none_of(argument_dtypes_on(device, kernel),
                                             [](const auto& list) { return list.dtypes.empty(); });
}

std::shared_ptr<const Kernel> copy_for(const Key& device, const Kernel& kernel,
                                       std::vector<DType> dtypes) {
  auto copy = std::make_shared<Kernel>();
  copy->function = kernel.function;
  copy->state = kernel.state;
  copy->leaves_fast_path = kernel.leaves_fast_path;
  copy->flags = kernel.flags;
  copy->is_decomposition = true;
  copy->dtypes = std::move(dtypes);
  copy->argument_dtypes = argument_dtypes_on(device, kernel);
  summarise_dtypes(*copy);
  copy->needs = kernel.needs;
  copy->origin = kernel.origin;
  copy->op = kernel.op;
  copy->key = kernel.key;
  copy->copy_of = &kernel;
  copy->chosen_for = &device;
  return copy;
}

class Chooser {
 public:
  Chooser(std::span<OperatorEntry* const> operators, const Key& device) : device_(device) {
    for (const OperatorEntry* op : operators) {
      if (op->definition == nullptr || exclusion_on(device, *op) != nullptr) continue;
      for (const Kernel* kernel : op->kernels) {
        if (!kernel->is_decomposition || !kernel->is_callable() || kernel->falls_back()) continue;
        if (!can_be_given_arguments(device, *kernel)) continue;
        Option option{kernel, &row_of(*op), main_dtypes(*kernel, device)};
        for (const Need& need : kernel->needs) option.needs.push_back(&row_of(*need.op));
        options_.push_back(std::move(option));
      }
    }
    // In rounds, so that the decomposition with the fewest levels of others below it wins.
    while (choose_once([](const Row& row) { return ~row.served; })) {
    }
    // What is left serves the calls that the device's own kernels decline.
    choose_once([](const Row& row) { return row.native & ~row.decomposed; });
  }

  void append_choices(const OperatorEntry& op, Decompositions& choices) const {
    if (const auto row = rows_.find(&op); row != rows_.end()) {
      for (const Option* option : row->second.chosen) {
        std::vector<DType> dtypes;
        for (size_t i = 0; i < kNamedDTypes.size(); ++i) {
          if (option->chosen[i]) dtypes.push_back(kNamedDTypes[i]);
        }
        choices.push_back(copy_for(device_, *option->kernel, std::move(dtypes)));
      }
    }
    for (const Kernel* kernel : op.kernels) {
      if (!kernel->is_decomposition || !kernel->is_callable() || !kernel->falls_back()) continue;
      choices.push_back(copy_for(device_, *kernel, kernel->dtypes));
    }
  }

 private:
  struct Option;
  struct Row {
    DTypeSet native;
    DTypeSet decomposed;
    DTypeSet served;  // by either, when the round began
    std::vector<const Option*> chosen;
    size_t visited_in = 0;
  };
  struct Option {
    const Kernel* kernel;
    Row* row;
    DTypeSet stated;
    std::vector<Row*> needs;
    DTypeSet chosen;
  };

  Row& row_of(const OperatorEntry& op) {
    const auto [entry, is_new] = rows_.try_emplace(&op);
    Row& row = entry->second;
    if (!is_new || op.definition == nullptr) return row;
    for (const Kernel* kernel : op.kernels) {
      if (kernel->key != &device_ || !kernel->is_callable() || kernel->falls_back()) continue;
      if (kernel->is_fallthrough()) break;
      if (can_be_given_arguments(device_, *kernel)) row.native |= main_dtypes(*kernel, device_);
    }
    row.served = row.native;
    return row;
  }

  // The dtypes of the calls for which the device has all that the option needs.
  DTypeSet possible(const Option& option) const {
    DTypeSet dtypes = option.stated;
    for (size_t i = 0; i < option.needs.size() && dtypes.any(); ++i) {
      const Need& need = option.kernel->needs[i];
      const DTypeSet& has = option.needs[i]->served;
      const DTypeSet narrow_ones = (has & float32_).any() ? narrow_ : DTypeSet();
      if (need.dtype) {
        if ((has & set_of(*need.dtype)).none()) dtypes.reset();
      } else if ((need.flags & OY_NEED_WIDENED) != 0) {
        // An operator may be its own need, for the calls that it widens.
        dtypes &= narrow_ones | (option.needs[i] != option.row ? has & ~narrow_ : DTypeSet());
      } else if ((need.flags & OY_NEED_FOR_CASTING) != 0) {
        dtypes &= ~narrow_ | (has & narrow_ones);
      } else {
        dtypes &= has;
      }
    }
    return dtypes;
  }

  static bool only_widens(const Option& option, size_t need) {
    const Need& stated = option.kernel->needs[need];
    return option.needs[need] == option.row && !stated.dtype &&
           (stated.flags & OY_NEED_WIDENED) != 0;
  }

  bool leads_to(const Option& option, const Row* goal) {
    for (size_t i = 0; i < option.needs.size(); ++i) {
      if (only_widens(option, i)) continue;
      Row* next = option.needs[i];
      if (next == goal) return true;
      if (std::exchange(next->visited_in, search_) == search_) continue;
      for (const Option* below : next->chosen) {
        if (leads_to(*below, goal)) return true;
      }
    }
    return false;
  }

  template <class Wanted>
  bool choose_once(const Wanted& wanted) {
    bool has_chosen = false;
    for (Option& option : options_) {
      Row& row = *option.row;
      const DTypeSet gain = wanted(row) & ~row.decomposed & possible(option);
      if (gain.none()) continue;
      ++search_;
      if (option.chosen.none() && leads_to(option, &row)) continue;
      if (option.chosen.none()) row.chosen.push_back(&option);
      option.chosen |= gain;
      row.decomposed |= gain;
      has_chosen = true;
    }
    for (auto& [op, row] : rows_) row.served |= row.decomposed;
    return has_chosen;
  }

  const Key& device_;
  const DTypeSet float32_ = set_of(DType::Float32);
  const DTypeSet narrow_ = ~(float32_ | set_of(DType::Float64));
  std::unordered_map<const OperatorEntry*, Row> rows_;
  std::vector<Option> options_;  // by operator, and then in the order in which kernels win
  size_t search_ = 0;
};

}  // namespace

std::vector<Decompositions> choose_decompositions(std::span<OperatorEntry* const> operators,
                                                  const KeyLayout& layout) {
  std::vector<Decompositions> choices(operators.size());
  for (const Key* key : layout.keys) {
    if (!key->is_added_device()) continue;
    const Chooser chooser(operators, *key);
    for (size_t i = 0; i < operators.size(); ++i) {
      if (operators[i]->definition != nullptr) chooser.append_choices(*operators[i], choices[i]);
    }
  }
  return choices;
}

bool are_same_choices(const Decompositions& a, const Decompositions& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one->copy_of == other->copy_of && one->chosen_for == other->chosen_for &&
           one->dtypes == other->dtypes;
  });
}

std::vector<std::string> names_of_needs(const Kernel& decomposition) {
  const bool casts =
      decomposition.dtypes.empty() || std::ranges::any_of(decomposition.dtypes, [](DType each) {
        return each != DType::Float32 && each != DType::Float64;
      });
  std::set<std::string> names;
  for (const Need& need : decomposition.needs) {
    if (casts || (need.flags & OY_NEED_FOR_CASTING) == 0) names.insert(need.name);
  }
  return {names.begin(), names.end()};
}

const OperatorPattern* exclusion_on(const Key& device, const OperatorEntry& op) {
  for (const OperatorPattern& pattern : device.declaration->origin.owner->settings.exclude) {
    if (pattern.matches(op.full_name)) return &pattern;
  }
  for (const Kernel* kernel : op.kernels) {
    if (kernel->key == &device && kernel->excluded_by != nullptr) return kernel->excluded_by;
  }
  return nullptr;
}

}  // namespace opyard::core
