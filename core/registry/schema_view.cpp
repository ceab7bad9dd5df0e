#include "core/registry/schema_view.hpp"

#include "core/registry/definition.hpp"

namespace opyard::core {

SchemaView::SchemaView(const Definition& definition)
    : oy_schema{}, schema_(definition.schema), text_(to_string(schema_)), tags_(definition.tags) {
  for (const Parameter& argument : schema_.arguments) add(argument);
  for (const Parameter& result : schema_.results) add(result);
  struct_size = sizeof(oy_schema);
  text = text_.c_str();
  argument_count = static_cast<uint32_t>(schema_.arguments.size());
  result_count = static_cast<uint32_t>(schema_.results.size());
  arguments = pointers_.data();
  results = pointers_.data() + argument_count;
  for (const std::string& tag : tags_) tag_pointers_.push_back(tag.c_str());
  tag_pointers_.push_back(nullptr);
  tags = tag_pointers_.data();
}

bool SchemaView::shows(const Definition& definition) const {
  return schema_ == definition.schema && tags_ == definition.tags;
}

void SchemaView::add(const Parameter& parameter) {
  ParameterView& view = parameters_.emplace_back();
  view.type_text = to_string(parameter.type);
  view.value = default_value(parameter);
  view.struct_size = sizeof(oy_parameter);
  view.name = parameter.name.c_str();
  view.type = view.type_text.c_str();
  view.alias = parameter.alias.c_str();
  view.default_value = view.value.get().tag != OY_TAG_UNSET ? &view.value.get() : nullptr;
  view.flags = (parameter.keyword_only ? OY_PARAMETER_KEYWORD_ONLY : 0) |
               (parameter.is_written() ? OY_PARAMETER_WRITTEN : 0);
  pointers_.push_back(&view);
}

}  // namespace opyard::core
