#include "cli/gen/registrations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/gen/cxx_text.hpp"
#include "cli/gen/signature.hpp"

namespace opyard::cli::gen {
namespace {

// Generated code names all of these through `support::`, which no parameter can hide.
constexpr std::string_view kChoosing = R"(
template <class Test>
bool each(const opyard::Tensor& tensor, const Test& test) {
  return test(tensor);
}
template <class T, class Test>
bool each(const std::vector<T>& list, const Test& test);
template <class T, class Test>
bool each(const std::optional<T>& value, const Test& test) {
  return !value || each(*value, test);
}
template <class T, class Test>
bool each(const std::vector<T>& list, const Test& test) {
  for (const T& item : list) {
    if (!each(item, test)) return false;
  }
  return true;
}

// Whether all their tensors have the same one of these dtypes.
template <class... Arguments>
bool share_dtype(std::initializer_list<opyard::DType> dtypes, const Arguments&... arguments) {
  for (const opyard::DType dtype : dtypes) {
    const auto has_it = [dtype](const opyard::Tensor& tensor) { return tensor.dtype() == dtype; };
    if ((each(arguments, has_it) && ...)) return true;
  }
  return false;
}

// Whether all their tensors lie without gaps in this order of dimensions, outermost first.
template <class... Arguments>
bool have_order(std::initializer_list<int> order, const Arguments&... arguments) {
  const auto has_it = [order](const opyard::Tensor& tensor) {
    if (tensor.dim() != std::ssize(order)) return false;
    std::int64_t stride = 1;
    for (auto dim = std::rbegin(order); dim != std::rend(order) && tensor.numel() != 0; ++dim) {
      if (tensor.size(*dim) != 1 && tensor.stride(*dim) != stride) return false;
      stride *= tensor.size(*dim);
    }
    return true;
  };
  return (each(arguments, has_it) && ...);
}
)";

constexpr std::string_view kStubbing = R"(
[[maybe_unused]] constexpr std::uint32_t kStub = OY_KERNEL_STUB;

template <class Kernel>
bool is_written(Kernel* kernel) {
  return kernel != nullptr;
}

template <class Kernel>
Kernel* written_or(Kernel* kernel, Kernel* stub) {
  return is_written(kernel) ? kernel : stub;
}

// Without a schema there is no kernel to call. This is registered so that the audit lists it.
[[maybe_unused]] oy_error* lacks_schema(const opyard::Call& call, oy_value* /*results*/) {
  return call.host()->declined;
}
)";

std::string source_of(const Place& place) {
  return fmt::format("opyard::Source({}, {})", literal(place.file), place.line);
}

template <class Dtypes>
std::string dtype_list(const Dtypes& dtypes) {
  std::vector<std::string> constants;
  std::ranges::transform(dtypes, std::back_inserter(constants), dtype_constant);
  return fmt::format("{{{}}}", fmt::join(constants, ", "));
}

std::ptrdiff_t tensor_count(const PlannedOperator& op) {
  return std::ranges::count_if(op.schema->arguments, core::holds_tensors, &core::Parameter::type);
}

// Those of all its kernels, if they leave no tensor free. The dispatcher then declines the rest by
// itself, and an audit of a workload can tell.
std::set<DType> declared_dtypes(const PlannedOperator& op) {
  std::set<DType> dtypes;
  for (const Kernel& kernel : op.kernels) {
    if (std::ssize(kernel.arguments) != tensor_count(op)) return {};
    for (const auto& [arguments, values] : kernel.dtypes)
      dtypes.insert(values.begin(), values.end());
  }
  return dtypes;
}

// The code of one operator.
class OperatorCode {
 public:
  OperatorCode(const PlannedOperator& op, std::string wrapper, const SourceOptions& options)
      : op_(op),
        signature_(signature_of(*op.schema, op.place)),
        wrapper_(std::move(wrapper)),
        options_(options) {}

  std::string wrapper() const {
    if (op_.kernels.empty()) return "";
    std::string text =
        "\n// " + commented(to_string(*op_.schema)) + '\n' +
        wrapped(signature_.result + ' ' + wrapper_ + '(', signature_.parameters(), ") {");
    for (const Kernel& kernel : op_.kernels) {
      if (kernel.is_general()) return text + call_of(kernel, "  ") + "}\n";
      text += fmt::format("  if ({}) {{\n{}  }}\n", condition_of(kernel), call_of(kernel, "    "));
    }
    return text + "  return opyard::decline;\n}\n";
  }

  std::string registration() const {
    const std::string schema = literal(to_string(*op_.schema));
    std::string text;
    if (op_.outcome == Outcome::Defined) {
      std::vector<std::string> tags;
      std::ranges::transform(op_.tags, std::back_inserter(tags), literal);
      const std::string list = fmt::format("opyard::Tags{{{}}}", fmt::join(tags, ", "));
      text = wrapped("  library.def(", {schema, list, source_of(op_.place)}, ");");
    }
    if (op_.kernels.empty()) return text;

    // Without a tensor, a call never comes to a backend's key.
    const bool has_no_backend = op_.outcome == Outcome::Defined && tensor_count(op_) == 0;
    std::string key = literal(has_no_backend ? "CompositeExplicitAutograd" : options_.key);
    std::vector<std::string> fields;
    if (const std::set<DType> dtypes = declared_dtypes(op_); !dtypes.empty()) {
      fields.push_back(".dtypes = " + dtype_list(dtypes));
    }
    fields.push_back(".schema = " + schema);
    if (options_.has_stubs) {
      fields.push_back(".flags = " + are_written(" && ") + " ? 0 : support::kStub");
      // An operator that has only stubs serves on every device, so that a model can be traced.
      if (op_.outcome == Outcome::Defined) {
        key = fmt::format("{} ? {} : \"CompositeImplicitAutograd\"", are_written(" || "), key);
      }
    }
    return text +
           wrapped("  library.impl(",
                   {literal(to_string(op_.name)), key, '&' + wrapper_,
                    fmt::format("{{{}}}", fmt::join(fields, ",\n       ")), source_of(op_.place)},
                   ");");
  }

 private:
  // Its type tells it from other kernels of the same name.
  std::string with_type(std::string_view helper) const {
    return fmt::format("support::{}<decltype(generated_operators::{})>", helper, wrapper_);
  }

  std::string are_written(const char* conjunction) const {
    std::vector<std::string> tests;
    tests.reserve(op_.kernels.size());
    for (const Kernel& kernel : op_.kernels) {
      tests.push_back(fmt::format("{}(::{})", with_type("is_written"), kernel.full_name()));
    }
    return fmt::format("{}", fmt::join(tests, conjunction));
  }

  std::string call_of(const Kernel& kernel, const std::string& indent) const {
    const std::string name = kernel.full_name();
    if (!options_.has_stubs)
      return wrapped(indent + "return ::" + name + '(', signature_.names, ");");
    const std::string choice = fmt::format("{0}return {1}(\n{0}    ::{2}, ::opyard_stubs::{2})(",
                                           indent, with_type("written_or"), name);
    return wrapped(choice, signature_.names, ");");
  }

  std::string names_of(const std::vector<std::string>& arguments) const {
    std::string text;
    for (const std::string& argument : arguments) text += ", " + signature_.name_of.at(argument);
    return text;
  }

  std::string condition_of(const Kernel& kernel) const {
    std::vector<std::string> tests;
    tests.reserve(kernel.dtypes.size() + kernel.dim_orders.size());
    for (const auto& [arguments, dtypes] : kernel.dtypes) {
      tests.push_back("support::share_dtype(" + dtype_list(dtypes) + names_of(arguments) + ')');
    }
    for (const auto& [arguments, orders] : kernel.dim_orders) {
      std::vector<std::string> each;
      each.reserve(orders.size());
      for (const DimOrder& order : orders) {
        each.push_back(fmt::format("support::have_order({{{}}}{})", fmt::join(order, ", "),
                                   names_of(arguments)));
      }
      const std::string any = fmt::format("{}", fmt::join(each, " ||\n       "));
      tests.push_back(each.size() > 1 ? '(' + any + ')' : any);
    }
    return fmt::format("{}", fmt::join(tests, " &&\n      "));
  }

  const PlannedOperator& op_;
  Signature signature_;
  std::string wrapper_;
  const SourceOptions& options_;
};

struct NamespaceCode {
  std::string wrappers;
  std::string registrations;
};

std::map<std::string, NamespaceCode> code_by_namespace(const PluginPlan& plan,
                                                       const SourceOptions& options) {
  std::map<std::string, NamespaceCode> all;
  Scope scope;
  for (const PlannedOperator& op : plan.operators) {
    const auto& [ns, base, overload] = op.name;
    if (op.has_code()) {
      const std::string name =
          fmt::format("call_{}_{}{}{}", ns, base, overload.empty() ? "" : "_", overload);
      const OperatorCode code(op, scope.add(name, "other_"), options);
      all[ns].wrappers += code.wrapper();
      all[ns].registrations += code.registration();
    } else if (op.outcome == Outcome::NoSchema && options.has_stubs) {
      all[ns].registrations +=
          wrapped("  library.impl(",
                  {literal(to_string(op.name)), literal(options.key), "&support::lacks_schema",
                   "{.flags = support::kStub}", source_of(op.place)},
                  ");");
    }
  }
  std::erase_if(all, [](const auto& each) { return each.second.registrations.empty(); });
  return all;
}

}  // namespace

std::string registrations(const PluginPlan& plan, const SourceOptions& options) {
  const bool chooses = std::ranges::any_of(plan.operators, [](const PlannedOperator& op) {
    return op.has_code() && !op.kernels.empty() && !op.kernels.front().is_general();
  });
  std::string text = "namespace {\nnamespace generated_operators {\n";
  if (chooses || options.has_stubs) {
    text += fmt::format("\nnamespace support {{\n{}{}\n}}  // namespace support\n",
                        chooses ? kChoosing : "", options.has_stubs ? kStubbing : "");
  }
  std::string opening;
  for (const auto& [ns, code] : code_by_namespace(plan, options)) {
    text += fmt::format(
        "\n// ---- {0}\n{1}\nvoid register_{0}(const opyard::Library& library) {{\n{2}}}\n", ns,
        code.wrappers, code.registrations);
    opening += fmt::format(
        "  generated_operators::register_{}(library.open(opyard::LibraryKind::Fragment, {}));\n",
        ns, literal(ns));
  }
  text += fmt::format(R"(
}}  // namespace generated_operators
}}  // namespace

void register_{}_kernels([[maybe_unused]] const opyard::Library& library) {{
{}}}
)",
                      options.plugin, opening);
  if (!options.has_entry) return text;
  return text +
         fmt::format("\nOPYARD_PLUGIN(library, {}, nullptr) {{ register_{}_kernels(library); }}\n",
                     literal(options.plugin), options.plugin);
}

}  // namespace opyard::cli::gen
