// The C++ API over <opyard/pattern.h>, which describes the language of patterns.
//
//   opyard::bind_pattern_to_op(library, "acme::add_relu(Tensor a, Tensor b) -> Tensor",
//                              "aten::relu(aten::add.Tensor(a, b))");
#pragma once

#include <opyard/pattern.h>

#include <optional>
#include <opyard/plugin.hpp>
#include <string>
#include <vector>

namespace opyard {

// As in oy_pattern.
struct PatternOptions {
  std::string replacement{};
  std::vector<std::string> constants{};
};

inline oy_registration bind_pattern_to_op(const Library& library, const std::string& schema_or_name,
                                          const std::string& pattern,
                                          const PatternOptions& options = {},
                                          Source source = Source()) {
  const std::vector<const char*> constants = detail::c_strings(options.constants);
  auto descriptor = detail::describe<oy_pattern>(source);
  descriptor.op = schema_or_name.c_str();
  descriptor.pattern = pattern.c_str();
  descriptor.replacement = options.replacement.c_str();
  descriptor.constants = constants.data();
  return detail::submit(library.host()->patterns->bind_pattern_to_op, library.get(), descriptor);
}

// The first pattern that is bound to the operator, if there is one.
inline std::optional<std::string> equivalent(const Operator& op) {
  detail::Results<std::optional<std::string>> text(op.get()->host);
  check(op.get()->host->patterns->equivalent(op.get(), text.data()));
  return text.take();
}

enum class Dialect : oy_dialect {
  ATen = OY_DIALECT_ATEN,
  Edge = OY_DIALECT_EDGE,
  Backend = OY_DIALECT_BACKEND,
  Execution = OY_DIALECT_EXECUTION,
};

// Throws unless the operator is defined and belongs to the dialect.
inline Operator find_in_dialect(Dialect dialect, const RuntimeRef& runtime,
                                const std::string& name) {
  const oy_operator* found = nullptr;
  check(runtime.host()->patterns->dialect_find(runtime.get(), static_cast<oy_dialect>(dialect),
                                               name.c_str(), &found));
  return Operator(found);
}

}  // namespace opyard
