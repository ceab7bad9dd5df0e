#include "core/schema/schema.hpp"

#include <fmt/core.h>

#include <opyard/cxx/error.hpp>

#include "cli/commands/commands.hpp"
#include "cli/report/output.hpp"
#include "core/support/json.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli {

ExitStatus run(const SchemaOptions& options) {
  using core::Json;
  const bool piped = options.file == "-";
  const std::string text = piped ? loader::read_standard_input() : loader::read_text(options.file);
  Json entries = Json::list();
  ExitStatus status = ExitStatus::Fine;
  for (const auto& line : loader::schema_lines(text)) {
    Json entry = Json::object({{"line", line.number}});
    try {
      const core::Schema schema = core::parse_schema(line.text);
      entry.set("schema", to_string(schema));
      entry.set("kind", to_string(kind_of(schema)));
      if (!options.wants_json()) print(to_string(schema) + '\n');
    } catch (const Error& error) {
      // The rest of the message shows the line again, and the output has one line for each.
      const std::string_view whole = error.what();
      const std::string_view message = whole.substr(0, whole.find('\n'));
      entry.set("error", message);
      status = ExitStatus::FoundProblem;
      if (!options.wants_json()) {
        print(fmt::format("error: {}:{}: {}\n", piped ? "<stdin>" : options.file, line.number,
                          message));
      }
    }
    entries.add(std::move(entry));
  }
  if (options.wants_json()) {
    print(Json::report({{"schemas", entries}}).indented() + '\n');
  }
  return status;
}

}  // namespace opyard::cli
