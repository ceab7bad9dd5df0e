#include "core/registry/table.hpp"

#include "core/registry/hooks.hpp"
#include "core/registry/precedence.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// It turns every call away from the fast path, which so needs no test for a missing kernel.
const Kernel* end_of_candidates() {
  static const Kernel* const kernel = new Kernel;
  return kernel;
}

void describe_arguments(const Definition& definition, Table& table) {
  if (definition.writes_arguments) table.written_argument = definition.written_arguments.front();
  for (size_t i = 0; i < table.argument_count; ++i) {
    if (holds_tensors(definition.schema.arguments[i].type)) table.tensors_end = i + 1;
    table.takes_a_device |= has_tag(definition.plain_tags[i], OY_TAG_DEVICE);
  }
}

}  // namespace

const Kernel* find_lone_half(const OperatorEntry& op) {
  for (const Kernel* kernel : op.kernels) {
    if (kernel->role == Role::Backward) return op.save == nullptr ? kernel : nullptr;
  }
  return op.save;
}

std::unique_ptr<const Table> build_table(const OperatorEntry& op, const KeyLayout& layout) {
  const Definition& definition = *op.definition;
  auto table = std::make_unique<Table>();
  table->host = &kHost;
  table->op = &op;
  table->argument_count = static_cast<uint32_t>(definition.schema.arguments.size());
  table->result_count = static_cast<uint32_t>(definition.schema.results.size());
  table->counts = {table->argument_count, table->result_count};
  const Entrances entrances = kHooks.choose_entrances(definition);
  table->entrance = entrances.nested;
  table->outermost_entrance = entrances.outermost;
  if (table->result_count > 0) table->result_tags = definition.plain_tags[table->argument_count];
  table->save = op.save;
  table->lone_half = find_lone_half(op);
  // So that the mistake shows in the first call, and not only when someone trains.
  table->always = layout.always | (table->lone_half != nullptr ? bit(kAutogradSlot) : 0);
  table->plain_tags = definition.plain_tags.data();
  table->definition = &definition;
  describe_arguments(definition, *table);
  table->layout = &layout;
  table->decompositions = op.decompositions;

  // An entry without candidates starts at 0.
  std::vector<const Kernel*>& candidates = table->candidates;
  candidates.reserve(2 * layout.keys.size());
  candidates.push_back(end_of_candidates());
  table->stops = bit(kAutogradSlot);
  for (const Key* key : layout.keys) {
    const size_t start = candidates.size();
    append_candidates(op, *key, candidates);
    const bool served = candidates.size() > start;
    const bool falls_through = served && candidates[start]->is_fallthrough();
    if (key->slot >= 0 && !falls_through) table->stops |= bit(key->slot);
    if (!served) continue;
    table->starts.at(entry_of(*key)) = static_cast<uint32_t>(start);
    candidates.push_back(end_of_candidates());
  }
  table->note_first_on_cpu();
  return table;
}

}  // namespace opyard::core
