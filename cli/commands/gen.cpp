#include <algorithm>
#include <array>

#include "cli/commands/commands.hpp"
#include "cli/commands/deployment.hpp"
#include "cli/gen/plugin_sources.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

using core::Json;
using gen::Outcome;

constexpr std::array kOutcomeNames = {"implemented", "defined", "no-schema", "not-selected"};

// Without --name, the plugin is called after its first list.
std::string plugin_name(const GenOptions& options) {
  if (options.name && !core::is_identifier(*options.name)) {
    throw UsageError(
        fmt::format("--name \"{}\" must be letters, digits and underscores, and must "
                    "not start with a digit.",
                    *options.name));
  }
  if (options.name || options.lists.empty()) return options.name.value_or("");
  std::string name = std::filesystem::path(options.lists.front()).stem();
  for (char& c : name) c = core::is_identifier(std::string{'_', c}) ? c : '_';
  return core::is_identifier(name) ? name : '_' + name;
}

void require_usable(const GenOptions& options) {
  if (options.lists.empty() && (options.selections.empty() || options.stubs)) {
    throw UsageError("name a kernel list, as in `opyard gen kernels.yaml`.");
  }
  if (!core::is_identifier(options.key)) {
    throw UsageError(fmt::format("--key \"{}\" is not a key, as CPU or NPU is.", options.key));
  }
  if (options.out.empty()) throw UsageError("--out needs a folder. Write . for this one.");
}

// Those of which a selection can choose.
std::vector<core::OperatorName> offered(const std::vector<gen::Entry>& entries,
                                        const gen::SchemaBook& schemas, bool has_lists) {
  std::vector<core::OperatorName> names;
  std::ranges::transform(entries, std::back_inserter(names), &gen::Entry::name);
  if (has_lists) return names;
  for (const auto& [name, each] : schemas.definitions()) names.push_back(each.schema.name);
  return names;
}

void print_json(const gen::PluginPlan& plan, const std::vector<gen::GeneratedFile>& files,
                const std::filesystem::path& folder) {
  const auto file_as_json = [&](const gen::GeneratedFile& file) {
    return Json::object({{"path", (folder / file.name).string()}, {"changed", file.was_changed}});
  };
  const auto operator_as_json = [](const gen::PlannedOperator& op) {
    return Json::object({{"op", to_string(op.name)},
                         {"status", kOutcomeNames.at(static_cast<size_t>(op.outcome))},
                         {"source", fmt::format("{}:{}", op.place.file, op.place.line)},
                         {"kernels", Json::list(op.kernels, &gen::Kernel::full_name)}});
  };
  const Json report = Json::report({{"files", Json::list(files, file_as_json)},
                                    {"operators", Json::list(plan.operators, operator_as_json)},
                                    {"warnings", plan.warnings}});
  print(report.indented() + '\n');
}

void print_text(const gen::PluginPlan& plan, const std::vector<gen::GeneratedFile>& files,
                const std::filesystem::path& folder) {
  for (const gen::PlannedOperator& op : plan.operators) {
    if (op.outcome != Outcome::NoSchema) continue;
    print(fmt::format("{}: {} has no schema.\n", to_string(op.place), to_string(op.name)));
  }
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(plan.operators, outcome, &gen::PlannedOperator::outcome);
  };
  if (count(Outcome::NoSchema) > 0) {
    print("Those are left out. Give their schemas with --schemas FILE, or under `func:`.\n");
  }
  if (!plan.operators.empty()) {
    print(fmt::format("{}: {} implemented, {} defined, {} without a schema, {} not selected.\n",
                      core::count_of(plan.operators.size(), "operator"),
                      count(Outcome::Implemented), count(Outcome::Defined),
                      count(Outcome::NoSchema), count(Outcome::NotSelected)));
  }
  for (const gen::GeneratedFile& file : files) {
    print(
        fmt::format("{} {}\n", file.was_changed ? "Wrote" : "Kept", (folder / file.name).string()));
  }
}

}  // namespace

ExitStatus run(const GenOptions& options) {
  require_usable(options);
  const std::string plugin = plugin_name(options);
  std::vector<gen::Entry> entries;
  for (const std::string& list : options.lists) {
    std::ranges::move(gen::read_kernel_list(list, options.key), std::back_inserter(entries));
  }

  const core::Runtime::Handle deployment = load_deployment(options);
  gen::SchemaBook schemas(*deployment, plugin, options.lists);
  for (const std::string& file : options.schema_files) schemas.read(file);
  gen::Selection selection(schemas);
  for (const std::string& source : options.selections) selection.add(source, *deployment);

  const bool has_lists = !options.lists.empty();
  gen::PluginPlan plan =
      gen::plan_plugin(entries, schemas, options.selections.empty() ? nullptr : &selection);
  std::ranges::move(selection.warnings_for(offered(entries, schemas, has_lists)),
                    std::back_inserter(plan.warnings));
  std::vector<gen::GeneratedFile> files =
      has_lists ? gen::plugin_sources(plan, {plugin, options.key, options.stubs, !options.no_entry})
                : std::vector{gen::selection_header(selection)};
  gen::write_files(options.out, files, options.force);
  if (!options.wants_json()) {
    for (const std::string& warning : plan.warnings) deployment->log(OY_LOG_WARNING, warning);
  }
  (options.wants_json() ? print_json : print_text)(plan, files, options.out);
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
