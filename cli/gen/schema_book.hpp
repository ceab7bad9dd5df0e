// The schemas that a list's entries can refer to by name.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/gen/place.hpp"
#include "core/registry/runtime.hpp"
#include "core/schema/schema.hpp"

namespace opyard::cli::gen {

class SchemaBook {
 public:
  struct Definition {
    core::Schema schema;
    std::string origin;  // for messages
  };

  // The deployment may hold an earlier build of the very plugin that is being generated, whose
  // definitions are about to be replaced. It is known by its name, or by the lists that it cites.
  SchemaBook(const core::Runtime& deployment, const std::string& plugin,
             const std::vector<std::string>& lists);

  // One schema a line, or a YAML list of `func` entries, as PyTorch's native_functions.yaml is.
  void read(const std::string& file);

  const std::map<std::string, Definition>& definitions() const { return definitions_; }

  // From a file, or else from the deployment.
  std::optional<core::Schema> find(const std::string& name) const;

 private:
  struct Line {
    Place place;
    std::string text;
  };

  std::map<std::string, Definition> definitions_;
  std::map<std::string, std::vector<Line>> lines_;
};

}  // namespace opyard::cli::gen
