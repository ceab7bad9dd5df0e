#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <opyard/cxx/error.hpp>

#include "cli/lock/compatibility.hpp"
#include "cli/lock/drift.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::lock {
namespace {

using core::BoundPattern;
using core::Finding;
using core::OperatorRecord;
using core::Serving;
using core::Severity;
using core::Winner;
using core::Winners;

const Winner* winner_for(const Winners& winners, const std::string& dtype) {
  const auto found = std::ranges::find_if(winners, [&](const Winner& each) {
    return each.dtypes.empty() || std::ranges::binary_search(each.dtypes, dtype);
  });
  return found != winners.end() ? &*found : nullptr;
}

std::string describe(const Winner* winner) {
  if (winner == nullptr) return "nobody";
  if (winner->serving == Serving::Decomposed) {
    return fmt::format("the decomposition of \"{}\" into {}", winner->plugin,
                       core::list_in_words(winner->into));
  }
  const bool is_native = winner->serving == Serving::Native;
  return fmt::format("the {} of \"{}\"", is_native ? "kernel" : to_string(winner->serving),
                     winner->plugin);
}

std::string definer_of(const OperatorRecord& op) {
  return op.defined_by.empty() ? "the manifest" : fmt::format("\"{}\"", op.defined_by);
}

std::string incompatibility_of(const OperatorRecord& old, const OperatorRecord& now) {
  try {
    return incompatibility(core::parse_schema(old.schema), core::parse_schema(now.schema));
  } catch (const Error&) {
    return "it has a type that only PyTorch knows, so no change is taken to be safe";
  }
}

// The dtypes whose calls went to one winner, and go to another.
struct Handover {
  const Winner* from;
  const Winner* to;
  std::vector<std::string> dtypes;  // empty if it is all that either has
};

std::vector<Handover> handovers_between(const Winners& before, const Winners& after) {
  std::set<std::string> dtypes(core::standard_dtypes().begin(), core::standard_dtypes().end());
  for (const Winners* side : {&before, &after}) {
    for (const Winner& each : *side) dtypes.insert(each.dtypes.begin(), each.dtypes.end());
  }
  std::map<std::pair<std::string, std::string>, Handover> by_parties;
  for (const std::string& dtype : dtypes) {
    const Winner* from = winner_for(before, dtype);
    const Winner* to = winner_for(after, dtype);
    if (describe(from) == describe(to)) continue;
    by_parties.try_emplace({describe(from), describe(to)}, Handover{from, to})
        .first->second.dtypes.push_back(dtype);
  }
  std::vector<Handover> handovers;
  for (auto& [parties, handover] : by_parties) {
    if (handover.dtypes.size() == dtypes.size()) handover.dtypes.clear();
    handovers.push_back(std::move(handover));
  }
  return handovers;
}

class OperatorComparer {
 public:
  OperatorComparer(const LockFile& file, const Lock& now)
      : file_(file), before_(file.lock.inventory), after_(now.inventory), now_(now) {}

  std::vector<Finding> run() && {
    for (const std::string& key : names_in(before_.added_keys, after_.added_keys)) compare_key(key);
    for (const std::string& name : names_in(before_.operators, after_.operators)) {
      const OperatorRecord* old = find_in(before_.operators, name);
      const OperatorRecord* now = find_in(after_.operators, name);
      const OperatorRecord& either = old != nullptr ? *old : *now;
      const OperatorRecord untouched{.schema = either.schema, .defined_by = either.defined_by};
      const OperatorRecord* absent = is_pytorchs(either) ? &untouched : nullptr;
      compare_operator(name, old != nullptr ? old : absent, now != nullptr ? now : absent);
    }
    return std::move(findings_);
  }

 private:
  Finding& add(const std::string& op, std::string plugin, std::string source, std::string message) {
    return findings_.emplace_back(Finding{.kind = core::FindingKind::LockDrift,
                                          .severity = Severity::Error,
                                          .op = op,
                                          .plugin = std::move(plugin),
                                          .source = std::move(source),
                                          .message = std::move(message)});
  }

  // Such an operator is listed only while a package has a kernel for it, and with only those.
  bool is_pytorchs(const OperatorRecord& op) const {
    return now_.is_of_torch() && op.defined_by == "torch";
  }

  bool is_on_both_sides(const std::string& key) const {
    return before_.added_keys.contains(key) == after_.added_keys.contains(key);
  }

  // One finding stands for every operator's winner there.
  void compare_key(const std::string& key) {
    if (is_on_both_sides(key)) return;
    const bool is_new = after_.added_keys.contains(key);
    const core::Inventory& side = is_new ? after_ : before_;
    std::map<Serving, size_t> counts;
    for (const auto& [name, op] : side.operators) {
      if (const Winners* winners = find_in(op.winners, key)) ++counts[winners->front().serving];
    }
    const std::string& plugin = side.added_keys.at(key);
    const bool is_locked = file_.lock.plugins.contains(plugin);
    add("", plugin, is_locked ? file_.source_of({"plugins", plugin, "keys"}) : file_.source_of({}),
        fmt::format("the key {} is {}. Its operators: {} native, {} composite, {} decomposed, {} "
                    "by fallback.",
                    key, is_new ? "new" : "gone", counts[Serving::Native],
                    counts[Serving::Composite], counts[Serving::Decomposed],
                    counts[Serving::Fallback]))
        .key = key;
  }

  void compare_operator(const std::string& name, const OperatorRecord* old,
                        const OperatorRecord* now) {
    if (now == nullptr) {
      add(name, old->defined_by, file_.source_of({"operators", name}),
          fmt::format("the schema {} is gone.", old->schema));
      return;
    }
    if (old == nullptr) {
      add(name, now->defined_by, file_.source_of({}),
          fmt::format("the schema {} is new.", now->schema))
          .severity = Severity::Note;
      compare_fusions(name, {}, now->fusions);
      return;
    }
    if (old->schema != now->schema) compare_schemas(name, *old, *now);
    if (old->defined_by != now->defined_by) {
      add(name, now->defined_by, file_.source_of({"operators", name, "defined_by"}),
          fmt::format("{} was defined by {}, and is now defined by {}.", name, definer_of(*old),
                      definer_of(*now)))
          .severity = Severity::Note;
    }
    for (const std::string& key : names_in(old->winners, now->winners)) {
      if (is_on_both_sides(key)) compare_winners(name, key, *old, *now);
    }
    compare_fusions(name, old->fusions, now->fusions);
  }

  void compare_schemas(const std::string& name, const OperatorRecord& old,
                       const OperatorRecord& now) {
    const std::string why = incompatibility_of(old, now);
    add(name, now.defined_by, file_.source_of({"operators", name, "schema"}),
        fmt::format("the schema of {} has changed {}.\nwas: {}\nnow: {}", name,
                    why.empty() ? "compatibly" : "incompatibly: " + why, old.schema, now.schema))
        .severity = why.empty() ? Severity::Note : Severity::Error;
  }

  void compare_winners(const std::string& name, const std::string& key, const OperatorRecord& old,
                       const OperatorRecord& now) {
    static const Winners none;
    const Winners& before = old.winners.contains(key) ? old.winners.at(key) : none;
    const Winners& after = now.winners.contains(key) ? now.winners.at(key) : none;
    if (before == after) return;
    const auto party = [&](const Winner* winner) {
      return winner == nullptr && is_pytorchs(now) ? "left to PyTorch" : describe(winner);
    };
    for (const auto& [from, to, dtypes] : handovers_between(before, after)) {
      const bool falls_back = to != nullptr && to->serving == Serving::Fallback &&
                              (from == nullptr || from->serving != Serving::Fallback);
      // A plugin that has gone is the cause, so that one allow entry can cover all that follows.
      const bool is_loss =
          to == nullptr || (from != nullptr && !now_.plugins.contains(from->plugin));
      add(name, is_loss ? from->plugin : to->plugin,
          file_.source_of({"operators", name, "on", key}),
          fmt::format("{} for {} on {}{}: it was {}, and is now {}.",
                      falls_back ? "a fallback has appeared" : "the winner has changed", name, key,
                      dtypes.empty() ? "" : " with " + core::list_in_words(dtypes, "or"),
                      party(from), party(to)))
          .key = key;
    }
  }

  void compare_fusions(const std::string& name, const std::vector<BoundPattern>& before,
                       const std::vector<BoundPattern>& after) {
    const auto report = [&](const BoundPattern& fusion, std::string_view what) {
      const bool is_locked = before_.operators.contains(name);
      add(name, fusion.plugin,
          is_locked ? file_.source_of({"operators", name, "fusions"}) : file_.source_of({}),
          fmt::format("a fusion to {} {}: {}", name, what, fusion.pattern));
    };
    const auto has_pattern = [](const std::vector<BoundPattern>& all, const BoundPattern& one) {
      return std::ranges::any_of(all, [&](const BoundPattern& each) {
        return each.plugin == one.plugin && each.pattern == one.pattern;
      });
    };
    for (const BoundPattern& fusion : before) {
      if (!has_pattern(after, fusion)) report(fusion, "is gone");
    }
    for (const BoundPattern& fusion : after) {
      if (std::ranges::binary_search(before, fusion)) continue;
      report(fusion,
             has_pattern(before, fusion) ? "has other constants or another replacement" : "is new");
    }
  }

  const LockFile& file_;
  const core::Inventory& before_;
  const core::Inventory& after_;
  const Lock& now_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_operator_drift(const LockFile& file, const Lock& now) {
  return OperatorComparer(file, now).run();
}

}  // namespace opyard::cli::lock
