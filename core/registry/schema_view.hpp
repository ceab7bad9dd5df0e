#pragma once

#include <opyard/plugin.h>

#include <deque>
#include <string>
#include <vector>

#include "core/schema/schema.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

struct Definition;

// A definition as the C API shows it. It owns all that it points to.
class SchemaView : public oy_schema {
 public:
  explicit SchemaView(const Definition& definition);
  SchemaView(const SchemaView&) = delete;
  SchemaView& operator=(const SchemaView&) = delete;

  bool shows(const Definition& definition) const;

 private:
  struct ParameterView : oy_parameter {
    std::string type_text;
    Value value;
  };

  void add(const Parameter& parameter);

  Schema schema_;
  std::string text_;
  std::vector<std::string> tags_;
  std::vector<const char*> tag_pointers_;
  std::deque<ParameterView> parameters_;
  std::vector<const oy_parameter*> pointers_;
};

}  // namespace opyard::core
