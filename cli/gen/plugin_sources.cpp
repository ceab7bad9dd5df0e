#include "cli/gen/plugin_sources.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "cli/gen/cxx_text.hpp"
#include "cli/gen/registrations.hpp"
#include "cli/gen/signature.hpp"

namespace opyard::cli::gen {
namespace {

// One C++ function, which may serve several operators.
struct Function {
  const Kernel* kernel;
  Signature signature;
  std::vector<const PlannedOperator*> operators;
};

using Namespaces = std::map<std::string, std::vector<Function>>;

Namespaces functions_of(const PluginPlan& plan) {
  Namespaces all;
  std::map<std::pair<std::string, std::vector<std::string>>, size_t> places;  // by name and types
  for (const PlannedOperator& op : plan.operators) {
    if (!op.has_code()) continue;
    const Signature signature = signature_of(*op.schema, op.place);
    for (const Kernel& kernel : op.kernels) {
      std::vector<Function>& functions = all[kernel.cxx_namespace];
      const auto [place, is_new] =
          places.try_emplace({kernel.full_name(), signature.types}, functions.size());
      const auto same = functions.begin() + static_cast<ptrdiff_t>(place->second);
      if (is_new) {
        functions.push_back({&kernel, signature, {&op}});
      } else if (same->signature.result != signature.result) {
        refuse(kernel.place, "{} has the same arguments at {}, but other results. Rename one.",
               kernel.full_name(), to_string(same->kernel->place));
      } else if (same->operators.back() != &op) {
        same->operators.push_back(&op);
      }
    }
  }
  return all;
}

// Calls `write` for each function, within its namespace.
template <class Write>
std::string in_namespaces(const Namespaces& all, std::string_view outer, const Write& write) {
  std::string text;
  for (const auto& [name, functions] : all) {
    text += fmt::format("\nnamespace {}{} {{\n", outer, name);
    for (const Function& function : functions) {
      text += '\n';
      for (const PlannedOperator* op : function.operators) {
        text += "// " + commented(to_string(*op->schema)) + '\n';
      }
      text += write(function);
    }
    text += fmt::format("\n}}  // namespace {}{}\n", outer, name);
  }
  return text;
}

std::string declaration_of(const Function& function) {
  const Signature& signature = function.signature;
  return wrapped(signature.result + ' ' + function.kernel->function + '(', signature.parameters(),
                 ");");
}

std::string stub_of(const Function& function) {
  const Signature& signature = function.signature;
  const PlannedOperator& op = *function.operators.front();
  std::vector<std::string> parameters = signature.types;
  for (size_t i = 0; i < parameters.size(); ++i) parameters[i] += " /*" + signature.names[i] + "*/";

  std::vector<std::string> values;
  for (const std::string& argument : stub_results(*op.schema, op.place)) {
    const std::string& name = signature.name_of.at(argument);
    const auto index =
        static_cast<size_t>(std::ranges::find(signature.names, name) - signature.names.begin());
    parameters[index] = signature.types[index] + ' ' + name;
    values.push_back(signature.owned(index));
  }
  return wrapped("inline " + signature.result + ' ' + function.kernel->function + '(', parameters,
                 ") {") +
         (values.size() > 1 ? wrapped("  return std::tuple(", values, ");")
                            : fmt::format("  return {};\n", values.empty() ? "{}" : values[0])) +
         "}\n";
}

std::string kernels_header(const Namespaces& functions, const SourceOptions& options) {
  return fmt::format(R"(//
// The plugin's kernels. Define each in a file of your own. One that does not take a call may
// `return opyard::decline;` before any side effect.
#pragma once

#include <cstdint>
#include <opyard/plugin.hpp>

// A kernel that is missing is then an error when the plugin is linked, not when it is loaded.
#pragma GCC visibility push(hidden)

void register_{0}_kernels(const opyard::Library& library);
{1}
#pragma GCC visibility pop
)",
                     options.plugin, in_namespaces(functions, "", declaration_of));
}

std::string stubs_header(const Namespaces& functions) {
  return R"(//
// Placeholders. Each stands in for the kernel of its name in kernels.hpp until you define that one.
#pragma once

#include "kernels.hpp"
)" + in_namespaces(functions, "opyard_stubs::", stub_of);
}

std::string weak_declarations(const Namespaces& functions) {
  std::string text;
  for (const auto& [name, each] : functions) {
    text += fmt::format("namespace {} {{\n", name);
    for (const Function& function : each) {
      const std::string start = function.signature.result + ' ' + function.kernel->function + '(';
      text += wrapped("[[gnu::weak]] " + start, function.signature.types, ");");
    }
    text += fmt::format("}}  // namespace {}\n\n", name);
  }
  return text;
}

}  // namespace

std::vector<GeneratedFile> plugin_sources(const PluginPlan& plan, const SourceOptions& options) {
  const Namespaces functions = functions_of(plan);
  std::vector<GeneratedFile> files = {{"kernels.hpp", kernels_header(functions, options)}};
  std::string start = "#include \"kernels.hpp\"\n\n";
  if (options.has_stubs) {
    files.push_back({"stubs.hpp", stubs_header(functions)});
    start = "#include \"stubs.hpp\"\n\n// Each of these is null until you define it.\n" +
            weak_declarations(functions);
  }
  files.push_back({"registrations.cpp", start + registrations(plan, options)});
  return files;
}

GeneratedFile selection_header(const Selection& selection) {
  std::string operators;
  const std::set<std::string> names = selection.with_functional_forms();
  for (const std::string& name : names) operators += "    " + literal(name) + ",\n";
  std::vector<std::string> dtypes;
  for (const DType dtype : kNamedDTypes) {
    if (selection.has_dtype(dtype)) dtypes.push_back(dtype_constant(dtype));
  }
  const std::string start =
      fmt::format("inline constexpr std::array<opyard::DType, {}> kDTypes = {{", dtypes.size());
  return {"selection.hpp", fmt::format(R"(#pragma once

#include <array>
#include <opyard/cxx/types.hpp>
#include <string_view>

namespace opyard_selection {{

inline constexpr std::array<std::string_view, {}> kOperators = {{
{}}};

{}
}}  // namespace opyard_selection
)",
                                       names.size(), operators, wrapped(start, dtypes, "};"))};
}

}  // namespace opyard::cli::gen
