#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <opyard/cxx/devices.hpp>
#include <opyard/cxx/operator.hpp>
#include <set>

#include "cli/call/overloads.hpp"
#include "cli/commands/deployment.hpp"
#include "cli/report/values.hpp"
#include "core/support/abi.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"
#include "program/formats/npy.hpp"

namespace opyard::cli {
namespace {

using core::Json;
using core::Value;

// All that CLI11 did not know comes here, mistyped options too.
std::vector<std::string> argument_words(std::vector<std::string> words) {
  const auto separator = std::find(words.begin(), words.end(), "--");
  for (auto word = words.begin(); word != separator; ++word) {
    if (!word->starts_with("--")) continue;
    throw UsageError(
        fmt::format("there is no option {}. An operator's argument is written name=value.\n"
                    "  See `opyard call --help`.",
                    *word));
  }
  if (separator != words.end()) words.erase(separator);
  return words;
}

// Numbers stay where they are, as they do in PyTorch.
Value moved_to(Device device, const oy_value& value, const RuntimeRef& runtime) {
  return core::map_tensors(value, [&](oy_tensor* handle) {
    Tensor tensor = Tensor::share(handle);
    const bool stays = tensor.device() == device || tensor.device() == Device::meta() ||
                       tensor.is_wrapped_number();
    if (!stays) tensor = runtime.op("aten::_to_copy")(tensor, std::nullopt, std::nullopt, device);
    return tensor.release();
  });
}

void place_on(Device device, BoundCall& call, const RuntimeRef& runtime) {
  // Starts it here, where a failure is not buried under the kernels that would have met it.
  DeviceRef(runtime, device).info();
  const std::vector<core::Parameter>& parameters = call.op->definition->schema.arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    Value& argument = call.arguments[i];
    const bool chooses_device =
        argument.get().tag == OY_TAG_NONE && to_string(parameters[i].type) == "Device?";
    argument = chooses_device ? Value::adopt(oy_value_device(to_c(device)))
                              : moved_to(device, argument.get(), runtime);
  }
}

// Lists of tensors are laid out flat, so that each tensor can have its own --out.
std::vector<Value> results_of(const BoundCall& call, const RuntimeRef& runtime) {
  std::vector<oy_value> arguments;
  arguments.reserve(call.arguments.size());
  for (const Value& argument : call.arguments) arguments.push_back(argument.get());
  std::vector<oy_value> returned(call.op->definition->schema.results.size());
  check(core::kHost.call(call.op, arguments.data(), arguments.size(), returned.data(),
                         returned.size()));
  std::vector<Value> owned(returned.size());
  std::transform(returned.begin(), returned.end(), owned.begin(), Value::adopt);

  std::vector<Value> results;
  for (const Value& result : owned) {
    const oy_value& value = result.get();
    const bool holds_tensors =
        value.tag == OY_TAG_LIST && value.count > 0 && value.as_list[0].tag == OY_TAG_TENSOR;
    for (const oy_value& item : holds_tensors ? core::items_of(value) : std::span(&value, 1)) {
      results.push_back(moved_to(Device::cpu(), item, runtime));
    }
  }
  return results;
}

// Devices such as /dev/null can take any number of results; a file would keep only the last.
void require_distinct(const std::vector<std::string>& files) {
  std::set<std::filesystem::path> seen;
  for (const std::string& file : files) {
    std::error_code error;
    if (file == "-" || std::filesystem::is_other(file, error)) continue;
    const auto path =
        std::filesystem::weakly_canonical(std::filesystem::absolute(file, error), error);
    if (!error && !seen.insert(path).second) {
      throw UsageError(fmt::format("--out names {} twice. Give each result its own file.", file));
    }
  }
}

void write_results(const std::vector<Value>& results, const std::vector<std::string>& files) {
  if (files.size() != results.size()) {
    throw UsageError(fmt::format("the call has {}, but --out is given {}. Nothing was written.",
                                 core::count_of(results.size(), "result"),
                                 core::count_of(files.size(), "time")));
  }
  std::vector<loader::NpyOutput> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const oy_value& result = results[i].get();
    if (result.tag != OY_TAG_TENSOR && !detail::Convert<Scalar>::fits(result)) {
      throw UsageError(fmt::format("{} cannot hold result {}, which is {}. Leave out --out.",
                                   files[i], i, core::describe(result)));
    }
    outputs.push_back({result.tag == OY_TAG_TENSOR ? value_as<Tensor>(result)
                                                   : wrap_number(&core::kHost, Scalar(result)),
                       files[i] == "-" ? "/dev/stdout" : files[i]});
  }
  const TrueStandardOutput restored;
  loader::write_npy(outputs);
}

}  // namespace

ExitStatus run(const CallOptions& options) {
  const std::vector<std::string> words = argument_words(options.arguments);
  require_distinct(options.outputs);
  const core::Runtime::Handle deployment = load_deployment(options);
  const RuntimeRef runtime(&core::kHost, deployment.get());
  BoundCall call = bind_call(*deployment, options.op, words);
  if (options.device) place_on(runtime.device(*options.device), call, runtime);
  const std::vector<Value> results = results_of(call, runtime);

  const bool to_files = !options.outputs.empty();
  if (to_files) write_results(results, options.outputs);
  if (options.wants_json()) {
    Json list = Json::list();
    for (const Value& result : results) list.add(value_as_json(result.get(), !to_files));
    const Json report = Json::report({{"op", call.op->full_name}, {"results", std::move(list)}});
    print(report.on_one_line() + '\n');
  } else if (!to_files) {
    for (const Value& result : results) print(value_as_text(result.get()) + '\n');
  }
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
