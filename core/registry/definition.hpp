// An operator's definition, with what calls need from its schema worked out beforehand.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "core/registry/owner.hpp"
#include "core/schema/schema.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

struct Kernel;
struct OperatorEntry;

// One bit for each oy_tag.
using TagSet = uint32_t;

constexpr bool has_tag(TagSet tags, oy_tag tag) { return tag < 32 && ((tags >> tag) & 1U) != 0; }

// Whether the value has one of the tags, and no null pointer.
[[gnu::always_inline]] inline bool is_plainly(TagSet tags, const oy_value& value) {
  return has_tag(tags, value.tag) && (value.as_tensor != nullptr || value.tag < OY_TAG_TENSOR);
}

struct Definition {
  Definition(Origin origin, Schema schema);

  // Whether these are its types, as in oy_kernel.signature.
  bool has_signature(std::string_view signature) const;
  // Whether the kernel stated nothing that differs from this definition.
  bool suits(const Kernel& kernel) const;
  bool writes(size_t argument) const { return std::ranges::count(written_arguments, argument) > 0; }

  Origin origin;
  Schema schema;
  std::vector<std::string> tags;
  bool is_custom = false;
  OperatorEntry* op = nullptr;

  // For each argument and then each result, the tags that fit without a look inside the value.
  std::vector<TagSet> plain_tags;
  std::vector<Value> defaults;    // unset where an argument has none; empty if none has one
  size_t required_arguments = 0;  // all after these have defaults
  std::vector<uint32_t> written_arguments;
  bool writes_arguments = false;
  mutable std::atomic<const oy_schema*> view{nullptr};  // once someone has asked; `op` owns it
};

// What a kernel was written for, to be shown beside the definition that it does not suit.
std::string expectation_of(const Kernel& kernel);

// Unset if the parameter has no default, or none that a value can hold.
Value default_value(const Parameter& parameter);

}  // namespace opyard::core
