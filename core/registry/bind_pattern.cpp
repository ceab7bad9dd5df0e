// Library::bind_pattern(). A pattern is registered as a CompositeImplicitAutograd kernel, so that
// it is staged, excluded, audited and released like any other.
#include <opyard/pattern.h>

#include "core/registry/hooks.hpp"
#include "core/registry/library.hpp"
#include "core/registry/pattern_rules.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

Fragment read_fragment(const char* text, std::string_view field) {
  try {
    return parse_fragment(text);
  } catch (const Error& error) {
    fail(error.code(), "in the {}, {}", field, error.what());
  }
}

std::shared_ptr<Pattern> read_pattern(const oy_pattern& descriptor) {
  auto pattern = std::make_shared<Pattern>();
  pattern->equivalent =
      read_fragment(required(descriptor.pattern, "oy_pattern.pattern"), "pattern");
  if (!text_or_empty(descriptor.replacement).empty()) {
    pattern->replacement = read_fragment(descriptor.replacement, "replacement");
  }
  for (const char* const* name = descriptor.constants; name != nullptr && *name != nullptr;
       ++name) {
    pattern->constants.emplace_back(*name);
  }
  return pattern;
}

}  // namespace

oy_registration Library::bind_pattern(const oy_pattern& descriptor) {
  auto kernel = std::make_unique<Kernel>();
  kernel->origin = origin_at(descriptor.file, descriptor.line);
  std::shared_ptr<Pattern> pattern;
  std::unique_ptr<Definition> definition;
  OperatorName name;
  located(kernel->origin, [&] {
    const std::string_view op = required(descriptor.op, "oy_pattern.op");
    pattern = read_pattern(descriptor);
    if (op.find('(') == std::string_view::npos) {
      name = parse_operator_name(op);
      return qualify(name);
    }
    definition = make_definition(kernel->origin, parse_schema(op), nullptr);
    name = definition->schema.name;
    if (const std::string why = objection_to(*pattern, definition->schema); !why.empty()) {
      fail(OY_TYPE_MISMATCH, "the pattern does not fit: {}", why);
    }
  });
  describe_kernel({.flags = OY_KERNEL_SYMBOLIC, .function = kHooks.evaluate_fragment}, *kernel);
  kernel->state = &pattern->equivalent;
  kernel->pattern = pattern;

  const oy_registration defined = definition != nullptr ? add_definition(std::move(definition)) : 0;
  kernel->companion = defined;
  try {
    return add_kernel(std::move(kernel), name, "", [&](const Kernel& added, Registry& registry) {
      for (const graph::Node& call : pattern->equivalent.graph.body.nodes) {
        pattern->equivalent.operators.push_back(&registry.intern(call.op));
      }
      // While plugins open, what it calls may be defined later. The audit looks then.
      if (owner_.phase != Owner::Phase::Live) return;
      located(added.origin, [&] { require_callable(registry, *pattern); });
    });
  } catch (...) {
    release(defined);
    throw;
  }
}

}  // namespace opyard::core
