// Which operators a plugin keeps.
#pragma once

#include <opyard/cxx/types.hpp>
#include <set>
#include <string>
#include <vector>

#include "cli/gen/place.hpp"
#include "cli/gen/schema_book.hpp"
#include "core/registry/runtime.hpp"
#include "core/schema/schema.hpp"

namespace opyard::cli::gen {

class Selection {
 public:
  explicit Selection(const SchemaBook& schemas) : schemas_(schemas) {}

  // `source` is a .pt2 file, a selected_operators.yaml, a file of names, "-" for standard input, or
  // the names themselves. Throws OY_IO_ERROR.
  void add(const std::string& source, core::Runtime& deployment);

  // Whether it keeps that operator. `schema` is null if it is not known.
  bool keeps(const core::OperatorName& name, const core::Schema* schema) const;

  // Of programs that could not be followed, and of names that stand for none of these operators.
  std::vector<std::string> warnings_for(const std::vector<core::OperatorName>& operators) const;

  // The operators that it keeps of the deployment's, and the functional forms of those.
  std::set<std::string> with_functional_forms() const;

  // Only programs tell which dtypes occur. With a name, any may.
  bool has_dtype(DType dtype) const { return !knows_dtypes_ || dtypes_.contains(dtype); }

 private:
  struct Name {
    Place place;
    core::OperatorName name;
    bool has_all_overloads = false;

    bool matches(const core::OperatorName& other) const;
  };

  void add_program(const std::string& file, core::Runtime& deployment);
  void add_yaml(const std::string& text, const std::string& file);
  void add_names(const std::string& text, const Place& start);
  void add_name(const std::string& text, const Place& place, bool may_have_all_overloads = true);

  const SchemaBook& schemas_;
  bool has_everything_ = false;
  std::vector<Name> names_;
  std::set<std::string> called_;  // by programs
  std::set<DType> dtypes_;
  bool knows_dtypes_ = true;
  std::vector<std::string> warnings_;
};

}  // namespace opyard::cli::gen
