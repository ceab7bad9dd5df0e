// What a plugin will define and implement: the entries of its lists, joined with their schemas.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/gen/kernel_list.hpp"
#include "cli/gen/schema_book.hpp"
#include "cli/gen/selection.hpp"

namespace opyard::cli::gen {

enum class Outcome { Implemented, Defined, NoSchema, NotSelected };

// One that has code has a schema.
struct PlannedOperator : Entry {
  Outcome outcome = Outcome::Implemented;

  bool has_code() const { return outcome == Outcome::Implemented || outcome == Outcome::Defined; }
};

struct PluginPlan {
  std::vector<PlannedOperator> operators;  // sorted by namespace, and then as listed
  std::vector<std::string> warnings;
};

// With no selection, it keeps all. Throws OY_IO_ERROR for entries that contradict each other or a
// definition.
PluginPlan plan_plugin(const std::vector<Entry>& entries, const SchemaBook& schemas,
                       const Selection* selection);

}  // namespace opyard::cli::gen
