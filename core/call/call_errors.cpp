#include "core/call/call_errors.hpp"

#include <algorithm>
#include <vector>

#include "core/call/awareness.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/custom_kernel_rules.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/precedence.hpp"
#include "core/registry/runtime.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/symbolic_values.hpp"

namespace opyard::core {
namespace {

const Runtime& runtime_of(const Table& table) { return Runtime::from(table.op->runtime); }

[[noreturn]] void refuse_call(const Table& table, oy_code code, const std::string& problem) {
  fail(code, "cannot call {}: {}\n  Its schema is {}", table.op->name, problem,
       to_string(table.definition->schema));
}

std::string argument_name(const Table& table, size_t index) {
  return fmt::format("argument \"{}\"", table.definition->schema.arguments[index].name);
}

std::string key_name_at(const Registry& registry, int entry) {
  for (const Key* key : registry.layout().keys) {
    if (entry_of(*key) == entry) return key->name;
  }
  return "a released key";
}

std::string describe_declines(const Table& table, Stop stop, const oy_value* arguments,
                              Traits traits) {
  const std::vector<DTypeUse> uses = dtype_uses({arguments, table.argument_count});
  std::string text;
  for (const auto* next = table.candidates_at(stop.entry); (*next)->function != nullptr; ++next) {
    const Kernel& kernel = **next;
    if ((traits & kSymbolic) != 0 && !takes_symbols(kernel)) {
      text += fmt::format("\n  Passed over {}, {}.", describe_kernel(kernel),
                          describe_unawareness(table, arguments));
      continue;
    }
    text += "\n  Declined by " + describe_kernel(kernel);
    const DeviceSlot* device = table.layout->device_at(stop.key);
    const AcceptedDTypes accepted(kernel, device != nullptr ? &device->dtypes : nullptr);
    if (const DTypeUse* refused = accepted.first_refused(uses)) {
      std::vector<std::string> names;
      for (const DType each : accepted.of(refused->argument).value_or(std::vector<DType>())) {
        names.push_back(to_string(each));
      }
      text += fmt::format(", which takes {} but not {}", list_in_words(names),
                          to_string(refused->dtype));
      if (!kernel.argument_dtypes.empty())
        text += " for " + argument_name(table, refused->argument);
    }
    text += '.';
  }
  return text;
}

std::string describe_registered(const OperatorEntry& op) {
  std::vector<std::string> keys;
  std::string unusable;
  for (const Kernel* kernel : op.kernels) {
    if (kernel->excluded_by != nullptr) {
      unusable +=
          fmt::format("\n  {} excludes {}.", kernel->excluded_by->source, describe_kernel(*kernel));
    } else if (kernel->mismatched) {
      unusable += "\n  Not used: " + describe_mismatch(*kernel, *op.definition);
    } else if (!kernel->stands_back && !kernel->is_decomposition) {
      keys.push_back(kernel->key->name + (kernel->is_fallthrough() ? " (a fallthrough)" : ""));
    }
  }
  std::sort(keys.begin(), keys.end());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  if (keys.empty()) return "\n  It has no usable kernel for any key." + unusable;
  return fmt::format("\n  It has kernels for {}.{}", list_in_words(keys), unusable);
}

}  // namespace

void refuse_argument_count(const Table& table, size_t given) {
  refuse_call(table, OY_TYPE_MISMATCH,
              fmt::format("it takes {}, but was given {}.",
                          count_of(table.argument_count, "argument"), given));
}

void refuse_result_count(const Table& table, size_t room) {
  refuse_call(table, OY_TYPE_MISMATCH,
              fmt::format("it returns {}, but the caller asked for {}.",
                          count_of(table.result_count, "result"), room));
}

void refuse_keyword(const Table& table, std::string_view keyword) {
  NearestName nearest(keyword);
  for (const Parameter& parameter : table.definition->schema.arguments) {
    nearest.consider(parameter.name);
  }
  refuse_call(table, OY_TYPE_MISMATCH,
              fmt::format("it has no argument \"{}\".{}", keyword, did_you_mean(nearest.best())));
}

void refuse_binding(const Table& table, size_t index, std::string_view problem) {
  refuse_call(table, OY_TYPE_MISMATCH, fmt::format("{} {}.", argument_name(table, index), problem));
}

void refuse_argument(const Table& table, size_t index, const oy_value& given) {
  const Type& type = table.definition->schema.arguments[index].type;
  if (has_symbolic_tag(given) && given.as_ints != nullptr && has_symbols(given)) {
    refuse_binding(table, index,
                   fmt::format("must be of type {}, but it is {}. Only SymInt and SymInt[] can "
                               "hold a symbol",
                               to_string(type), describe(given)));
  }
  const bool is_number = given.tag >= OY_TAG_BOOL && given.tag <= OY_TAG_FLOAT;
  refuse_binding(table, index,
                 fmt::format("must be of type {}, but it is {}{}", to_string(type), describe(given),
                             is_number && type.kind == TypeKind::Tensor
                                 ? ". Use a Scalar overload, or make it a tensor with wrap_number()"
                                 : ""));
}

void refuse_read_only(const Table& table, size_t index) {
  refuse_call(table, OY_INVALID_ARGUMENT,
              fmt::format("it writes to {}, which is read-only. Pass a copy.",
                          argument_name(table, index)));
}

void refuse_hidden_write(const Table& table, size_t index) {
  fail(
      OY_GRADIENT_FAILED,
      "{} cannot write in place to {}: it is a view of a tensor that requires grad, but has no "
      "history itself, so the gradient would miss the write.\n  If that is meant, write in no-grad "
      "mode or through aten::detach.",
      table.op->name, argument_name(table, index));
}

void refuse_foreign_tensor(const Table& table, size_t index, const TensorObject& tensor) {
  refuse_call(table, OY_INVALID_ARGUMENT,
              fmt::format("{} is on {}, {}", argument_name(table, index),
                          to_string(&kHost, from_c(tensor.device)),
                          tensor.runtime == table.op->runtime
                              ? "whose backend has been released since the tensor was made."
                              : "in another runtime. Only cpu and meta tensors can pass between "
                                "runtimes."));
}

void refuse_unserved(const Table& table, Stop stop, const oy_value* arguments, Traits traits) {
  throw Error(OY_NOT_IMPLEMENTED, runtime_of(table).read([&](const Registry& registry) {
    const std::string declines = describe_declines(table, stop, arguments, traits);
    std::string where = key_name_at(registry, stop.entry);
    std::string advice;
    if (stop.key == 0) {
      advice = (traits & kBackendKeys) != 0
                   ? "\n  The call fell through its backend's key."
                   : "\n  No tensor gives the call a backend, so it needs a BackendSelect or a "
                     "Composite kernel.";
    }
    if ((stop.key & kDeviceKeys) != 0 && registry.keys.find(where) != nullptr &&
        registry.keys.find(where)->fallback == nullptr) {
      advice =
          "\n  The backend has no fallback. With the host's cpu_fallback, this would run on the "
          "CPU.";
    }
    if ((stop.key & ~kDeviceKeys & kBackendKeys) != 0 &&
        table.op->full_name.starts_with("aten::") && !lists_plugin(registry, to_lower(where))) {
      advice = fmt::format("\n  The manifest does not list [plugins.{}].", to_lower(where));
    }
    if ((traits & kFake) != 0 && stop.key == bit(kMetaSlot) && declines.empty()) {
      advice += "\n  A call in a fake mode needs an abstract impl, which is a kernel for Meta.";
    }
    const Key* key = registry.keys.find(where);
    if (table.definition->is_custom && declines.empty() && key != nullptr &&
        (stop.key != 0 || (traits & kBackendKeys) == 0)) {
      advice = "\n  " + missing_registration(*key);
    }
    return fmt::format("{} has no kernel for {}{}.{}{}{}{}", table.op->name, where,
                       declines.empty() ? "" : " that takes this call", declines, advice,
                       describe_registered(*table.op),
                       describe_absent_plugins(registry.deployment));
  }));
}

void refuse_results(const Table& table, const oy_value* written) {
  const Schema& schema = table.definition->schema;
  std::string problem = "wrote more than " + count_of(table.result_count, "result");
  for (size_t i = table.result_count; i-- > 0;) {
    if (fits(written[i], schema.results[i].type)) continue;
    problem = written[i].tag == OY_TAG_UNSET
                  ? fmt::format("did not write result {}", i)
                  : fmt::format("returned {} as result {}", describe(written[i]), i);
  }
  fail(OY_PLUGIN_FAILED, "the kernel {}.\n  Its schema is {}", problem, to_string(schema));
}

void name_kernel_in(oy_error* error, const Table& table, const Kernel& kernel) noexcept {
  if (is_built_in(kernel)) return;
  free_error(guarded([&] {
    const std::string line = runtime_of(table).read([&](const Registry&) {
      return fmt::format("in {}, {}", table.op->name, describe_kernel(kernel));
    });
    add_context(error, line.c_str());
  }));
}

}  // namespace opyard::core
