#include "cli/gen/schema_book.hpp"

#include <algorithm>

#include "cli/gen/kernel_list.hpp"
#include "cli/gen/yaml.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli::gen {

SchemaBook::SchemaBook(const core::Runtime& deployment, const std::string& plugin,
                       const std::vector<std::string>& lists) {
  deployment.read([&](const core::Registry& registry) {
    registry.for_each_defined([&](const core::OperatorEntry& op) {
      const core::Origin& origin = op.definition->origin;
      const bool is_own = std::ranges::count(lists, origin.file) > 0 ||
                          (origin.plugin() == plugin && has_yaml_name(origin.file));
      if (!is_own) definitions_[op.full_name] = {op.definition->schema, origin.describe()};
    });
  });
}

// Only the names are parsed here: PyTorch's own lists have some schemas that opyard does not take.
void SchemaBook::read(const std::string& file) {
  const auto add = [&](const Place& place, const std::string& schema) {
    const size_t start = std::min(schema.find_first_not_of(' '), schema.size());
    const std::string name = schema.substr(start, schema.find_first_of(" (", start) - start);
    const Place at_name{place.file, place.line, place.column + static_cast<uint32_t>(start)};
    lines_[to_string(operator_name_at(at_name, name))].push_back({place, schema});
  };
  const std::string text = loader::read_text(file);
  if (!has_yaml_name(file)) {
    for (const auto& [number, schema] : loader::schema_lines(text)) add({file, number, 1}, schema);
    return;
  }
  for (const Yaml& entry : Yaml::parse(text, file).items("a list of entries with func")) {
    for (const auto& [key, place, value] : entry.fields("an entry with func")) {
      if (key == "func") add(value.text_place(), value.text("a schema"));
    }
  }
}

std::optional<core::Schema> SchemaBook::find(const std::string& name) const {
  if (const auto found = lines_.find(name); found != lines_.end()) {
    const Line& first = found->second.front();
    core::Schema schema = schema_at(first.place, first.text);
    for (const auto& [place, text] : found->second) {
      if (schema_at(place, text) == schema) continue;
      refuse(place, "{} has another schema at {}. Remove one of the two.", name,
             to_string(first.place));
    }
    return schema;
  }
  const auto definition = definitions_.find(name);
  if (definition == definitions_.end()) return std::nullopt;
  return definition->second.schema;
}

}  // namespace opyard::cli::gen
