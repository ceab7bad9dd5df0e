#include "cli/gen/selection.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "cli/gen/kernel_list.hpp"
#include "cli/gen/yaml.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/run/workload.hpp"
#include "program/workload_request.hpp"

namespace opyard::cli::gen {
namespace {

using core::Parameter;
using core::Schema;
using core::SchemaKind;

constexpr size_t kMaxNames = 200'000;
constexpr auto kSelectionKeys = std::to_array<std::string_view>(
    {"operators", "include_all_operators", "build_features", "custom_classes", "debug_info",
     "et_kernel_metadata", "include_all_non_op_selectives", "kernel_metadata"});
constexpr auto kOperatorKeys = std::to_array<std::string_view>(
    {"include_all_overloads", "debug_info", "is_root_operator", "is_used_for_training", "name"});

// A file that is missing must not pass for an operator, as "ops.txt" would for aten::ops.txt.
bool is_file_name(const std::string& source) {
  const std::string extension = std::filesystem::path(source).extension();
  std::error_code ignored;
  return source.find('/') != std::string::npos || has_yaml_name(source) || extension == ".txt" ||
         extension == ".csv" || extension == ".pte" || std::filesystem::exists(source, ignored);
}

// A list of names has no colon but those of "::", and no name starts with a dash or a bracket.
bool looks_like_yaml(const std::string& text) {
  const std::vector<loader::NumberedLine> lines = loader::schema_lines(text);
  if (lines.empty()) return false;
  const std::string first = lines.front().text + ' ';
  return first.find(": ") != std::string::npos || first.find_first_of("-[{%") == 0;
}

// The arguments that a functional operator has in common with its in-place and out= variants.
std::vector<std::pair<std::string, bool>> inputs_of(const Schema& schema) {
  constexpr std::array<std::string_view, 4> kOptions = {"dtype", "layout", "device", "pin_memory"};
  std::vector<std::pair<std::string, bool>> inputs;
  for (const Parameter& argument : schema.arguments) {
    const bool is_option = std::ranges::count(kOptions, argument.name) > 0;
    if (argument.keyword_only && (argument.is_written() || is_option)) continue;
    inputs.emplace_back(argument.name, holds_tensors(argument.type));
  }
  return inputs;
}

bool is_variant_of(const Schema& variant, const Schema& functional) {
  const bool is_in_place = kind_of(variant) == SchemaKind::InPlace;
  return kind_of(variant) != SchemaKind::Functional && variant.name.ns == functional.name.ns &&
         variant.name.base == functional.name.base + (is_in_place ? "_" : "") &&
         kind_of(functional) != SchemaKind::Out && inputs_of(variant) == inputs_of(functional);
}

}  // namespace

bool Selection::Name::matches(const core::OperatorName& other) const {
  return has_all_overloads ? name.ns == other.ns && name.base == other.base : name == other;
}

void Selection::add(const std::string& source, core::Runtime& deployment) {
  if (loader::is_program(source)) return add_program(source, deployment);
  knows_dtypes_ = false;
  const size_t before = names_.size();
  if (source != "-" && !is_file_name(source)) {
    add_names(source, {"--select"});
  } else {
    const std::string text =
        source == "-" ? loader::read_standard_input() : loader::read_text(source);
    const std::string file = source == "-" ? "<stdin>" : source;
    if (looks_like_yaml(text)) return add_yaml(text, file);
    for (const auto& [number, line] : loader::schema_lines(text)) add_names(line, {file, number});
  }
  if (names_.size() == before) {
    refuse({"--select"}, "\"{}\" names no operator. Give some, as in add.out,aten::mm.", source);
  }
}

void Selection::add_program(const std::string& file, core::Runtime& deployment) {
  const core::graph::Workload workload =
      survey_program(deployment, loader::read_pt2(file), Device::cpu());
  for (const core::graph::OperatorUse& use : workload.uses) called_.insert(use.op);
  called_.insert(workload.calls_on_numbers.begin(), workload.calls_on_numbers.end());
  dtypes_.insert(workload.dtypes.begin(), workload.dtypes.end());
  if (workload.remark.empty()) return;
  knows_dtypes_ = false;
  warnings_.push_back(
      fmt::format("{}: {}\n  Name what is missing with another --select.", file, workload.remark));
}

void Selection::add_yaml(const std::string& text, const std::string& file) {
  const Yaml root = Yaml::parse(text, file);
  if (root.is_list()) {
    for (const Yaml& item : root.items("")) add_name(item.text("a name"), item.text_place());
    return;
  }
  const Record record(root, "a selected_operators.yaml", kSelectionKeys);
  if (const std::optional<Yaml> all = record["include_all_operators"]) {
    has_everything_ |= all->truth();
  }
  const std::optional<Yaml> operators = record["operators"];
  if (!operators) return;
  for (const auto& [name, place, value] : operators->fields("a map from names to their flags")) {
    const std::optional<Yaml> all =
        Record(value, "an operator's flags", kOperatorKeys)["include_all_overloads"];
    add_name(name, place, !all || all->truth());
  }
}

void Selection::add_names(const std::string& text, const Place& start) {
  constexpr const char* kGaps = ",; \t\n\"'";
  for (size_t at = text.find_first_not_of(kGaps); at != std::string::npos;) {
    const size_t end = text.find_first_of(kGaps, at);
    add_name(text.substr(at, end - at), {start.file, start.line, static_cast<uint32_t>(at + 1)});
    at = text.find_first_not_of(kGaps, end);
  }
}

void Selection::add_name(const std::string& text, const Place& place, bool may_have_all_overloads) {
  if (names_.size() == kMaxNames) refuse(place, "a selection has at most {} names.", kMaxNames);
  // As Python spells them: torch.ops.aten.add.Tensor, aten.add.Tensor or aten.add.
  constexpr std::string_view kOps = "torch.ops.";
  std::string name = text.starts_with(kOps) ? text.substr(kOps.size()) : text;
  const auto dots = std::ranges::count(name, '.');
  const bool is_dotted = name != text || name.starts_with("aten.") || dots == 2;
  if (is_dotted && dots > 0 && name.find("::") == std::string::npos) {
    name.replace(name.find('.'), 1, "::");
  }
  const bool has_overload = name.find('.') != std::string::npos;
  names_.push_back({place, operator_name_at(place, name), may_have_all_overloads && !has_overload});
}

bool Selection::keeps(const core::OperatorName& name, const Schema* schema) const {
  const auto names_it = [&](const Name& each) { return each.matches(name); };
  if (has_everything_ || std::ranges::any_of(names_, names_it)) return true;
  if (called_.contains(to_string(name))) return true;
  if (schema == nullptr || kind_of(*schema) != SchemaKind::Out) return false;
  const std::string stem = name.ns + "::" + name.base;
  return std::ranges::any_of(called_, [&](const std::string& called) {
    if (called != stem && !called.starts_with(stem + '.')) return false;
    const std::optional<Schema> functional = schemas_.find(called);
    return !functional || is_variant_of(*schema, *functional);
  });
}

std::vector<std::string> Selection::warnings_for(
    const std::vector<core::OperatorName>& operators) const {
  std::vector<std::string> warnings = warnings_;
  for (const Name& given : names_) {
    if (std::ranges::any_of(operators, [&](const auto& op) { return given.matches(op); })) continue;
    core::NearestName nearest(to_string(given.name));
    for (const core::OperatorName& op : operators) nearest.consider(to_string(op));
    warnings.push_back(fmt::format("{}: {} selects nothing.{}", to_string(given.place),
                                   to_string(given.name), core::did_you_mean(nearest.best())));
  }
  return warnings;
}

std::set<std::string> Selection::with_functional_forms() const {
  std::set<std::string> kept;
  for (const auto& [name, definition] : schemas_.definitions()) {
    if (!keeps(definition.schema.name, nullptr)) continue;
    kept.insert(name);
    for (const auto& [other_name, other] : schemas_.definitions()) {
      if (is_variant_of(definition.schema, other.schema)) kept.insert(other_name);
    }
  }
  return kept;
}

}  // namespace opyard::cli::gen
