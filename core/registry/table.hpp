// One operator's dispatch table. It never changes: a registration replaces it.
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/registry/definition.hpp"
#include "core/registry/kernel.hpp"
#include "core/registry/keys.hpp"
#include "core/registry/operator_entry.hpp"

namespace opyard::core {

struct Table;
struct ThreadState;

// A call's traits are (those of its tensors | added) & kept.
struct Steering {
  Traits added;
  Traits kept;
};

// Checks a whole list of arguments and runs the call.
using Entrance = oy_error* (*)(const Table& table, const oy_value* arguments, ThreadState& thread,
                               oy_value* results, Steering steering);

// The same for a call that its thread has just begun, which it then ends.
using OutermostEntrance = oy_error* (*)(const Table& table, const oy_value* arguments,
                                        ThreadState& thread, oy_value* results);

struct Entrances {
  Entrance nested;
  OutermostEntrance outermost;
};

struct Table {
  // The candidates for an entry. The list ends with a kernel for which is_end() holds.
  const Kernel* const* candidates_at(size_t entry) const { return &candidates[starts[entry]]; }
  static bool is_end(const Kernel* kernel) {
    return kernel->function == nullptr && !kernel->is_fallthrough();
  }

  // Comes after each change of `candidates` or `starts`.
  void note_first_on_cpu() { first_on_cpu = *candidates_at(slot_entry(kCpuSlot)); }

  // How every oy_call of this operator begins.
  size_t struct_size = sizeof(oy_call);
  const oy_host* host = nullptr;
  const OperatorEntry* op = nullptr;
  uint32_t argument_count = 0;
  uint32_t result_count = 0;

  std::array<size_t, 2> counts{};  // the two above, as wide as a caller's
  Entrance entrance = nullptr;
  OutermostEntrance outermost_entrance = nullptr;
  Traits always = 0;
  Traits stops = 0;  // the keys that do not simply fall through
  const Kernel* first_on_cpu = nullptr;
  const TagSet* plain_tags = nullptr;
  TagSet result_tags = 0;       // those of its first result
  bool takes_a_device = false;  // an argument may be a Device
  size_t written_argument = 0;  // the first, if any
  size_t tensors_end = 0;       // no argument from this one on holds a tensor
  std::vector<const Kernel*> candidates;
  std::vector<std::shared_ptr<const Kernel>> decompositions;  // among them
  const Definition* definition = nullptr;
  const KeyLayout* layout = nullptr;
  const Kernel* save = nullptr;
  const Kernel* lone_half = nullptr;  // a backward without a save_for_backward, or the reverse
  std::array<uint32_t, kTableEntries> starts{};
};

// A backward without a save_for_backward, or the reverse; else null.
const Kernel* find_lone_half(const OperatorEntry& op);

// The operator must have a definition.
std::unique_ptr<const Table> build_table(const OperatorEntry& op, const KeyLayout& layout);

}  // namespace opyard::core
