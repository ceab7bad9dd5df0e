#include <charconv>
#include <filesystem>
#include <ranges>

#include "cli/commands/deployment.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/lower.hpp"
#include "program/run/delegation/compiled_part.hpp"
#include "program/run/delegation/shared_weights.hpp"
#include "program/run/inputs.hpp"

namespace opyard::cli {
namespace {

using namespace core::graph;

std::vector<std::string> pieces_of(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(text, separator)) {
    pieces.emplace_back(piece.begin(), piece.end());
  }
  return pieces;
}

// `shapes` is as "x=2x16,n=3". An input that it leaves out has the shape of the export.
Bindings symbols_for(const Program& program, const std::string& shapes) {
  const auto refuse = [&] {
    return UsageError(fmt::format(
        "--shapes {} cannot be read. Give each input as NAME=2x16, with commas between.", shapes));
  };
  std::vector<core::Value> inputs = example_inputs(program);
  for (const std::string& each : pieces_of(shapes, ',')) {
    const size_t equals = each.rfind('=');
    if (equals == std::string::npos) throw refuse();
    std::vector<int64_t> sizes;
    for (const std::string& digits : pieces_of(each.substr(equals + 1), 'x')) {
      const char* end = digits.data() + digits.size();
      const auto [stop, error] = std::from_chars(digits.data(), end, sizes.emplace_back());
      if (error != std::errc() || stop != end) throw refuse();
    }
    core::Value& input = inputs[find_input(program, each.substr(0, equals))];
    const bool is_tensor = input.get().tag == OY_TAG_TENSOR;
    if (!is_tensor && sizes.size() != 1) throw refuse();
    input = is_tensor ? boxed(meta_tensor(sizes, from_c(input.get().as_tensor->dtype), {}))
                      : core::Value::adopt(oy_value_int(sizes[0]));
  }
  std::vector<oy_value> lent(inputs.size());
  for (size_t i = 0; i < lent.size(); ++i) {
    const oy_tag tag = tag_of(program.graph.values, program.inputs[i].operand);
    const bool has_no_example = inputs[i].get().tag == OY_TAG_UNSET &&
                                program.inputs[i].operand.kind == Operand::Kind::Computed;
    lent[i] = has_no_example ? oy_value_tagged(tag, 0) : inputs[i].get();  // a float or a bool
  }
  return check_inputs(program, lent);
}

struct Blob {
  const Part* part;
  std::string shapes;  // empty unless it is for those alone
  Provenance provenance;
};

Blob make_blob(core::Runtime& runtime, Device device, const Part& part, const std::string& shapes,
               const Bindings& symbols, const core::CacheSettings& cache) try {
  Provenance provenance = CompiledPart(runtime, device, part, symbols, cache).provenance;
  if (provenance.blob.empty())
    throw Error(OY_PLUGIN_FAILED, "it cannot be saved: " + provenance.unsaved);
  return {&part, part.has_variants() ? shapes : "", std::move(provenance)};
} catch (const Error& error) {
  core::fail(OY_PLUGIN_FAILED, "{} has no blob{}: {}", part.name,
             shapes.empty() ? "" : " for " + shapes, error.what());
}

const char* status_of(const Blob& blob) {
  return blob.provenance.is_from_cache ? "cached" : "compiled";
}

std::string blobs_as_text(const std::vector<Blob>& blobs) {
  std::vector<std::vector<std::string>> table = {{"PART", "NODES", "SHAPES", "STATUS", "FILE"}};
  std::string remarks;
  for (const Blob& blob : blobs) {
    const Part& part = *blob.part;
    const char* otherwise = part.symbols.empty() || part.has_variants() ? "as exported" : "any";
    table.push_back({part.name, std::to_string(part.program.graph.body.nodes.size()),
                     blob.shapes.empty() ? otherwise : blob.shapes, status_of(blob),
                     blob.provenance.blob});
    if (blob.provenance.passed_by.empty()) continue;
    remarks += fmt::format("{} was compiled again: {}.\n", part.name, blob.provenance.passed_by);
  }
  return format_table(table) + remarks;
}

core::Json blob_as_json(const Blob& blob) {
  return core::Json::object({{"part", blob.part->name},
                             {"plugin", blob.part->delegate->name},
                             {"shapes", blob.shapes},
                             {"status", status_of(blob)},
                             {"file", blob.provenance.blob},
                             {"remark", blob.provenance.passed_by}});
}

}  // namespace

ExitStatus run(const CompileOptions& options) {
  Program program = loader::read_pt2(options.program);
  const core::Runtime::Handle runtime = load_deployment(options);
  const Device device =
      RuntimeRef(&core::kHost, runtime.get()).device(options.device.value_or("cpu"));
  core::CacheSettings cache =
      runtime->read([](const core::Registry& registry) { return registry.deployment.cache; });
  cache.is_read_only = false;  // that is for the processes that run
  if (options.out)
    cache.folder = options.out->empty() ? "" : std::filesystem::absolute(*options.out);
  if (cache.folder.empty()) {
    throw UsageError(
        "there is no folder for the blobs. Give one with --out, or in the manifest, as "
        "`folder` under [cache].");
  }
  std::vector<std::pair<std::string, Bindings>> all_shapes;
  for (const std::string& shapes :
       options.shapes.empty() ? std::vector{std::string()} : options.shapes) {
    all_shapes.emplace_back(shapes, symbols_for(program, shapes));
  }
  {
    Catalog catalog(*runtime, device);
    lower(catalog, program, core::Dialect::Execution);
  }
  if (program.parts.empty()) {
    core::fail(OY_NOT_FOUND, "no delegate takes any node of {} on {}. `opyard lower` {}.",
               program.name, to_string(&core::kHost, device),
               program.left_out.empty() ? "shows none for that device, which --device chooses"
                                        : "says why");
  }
  share_weights_with_parts(program);
  std::vector<Blob> blobs;
  for (const std::shared_ptr<Part>& part : program.parts) {
    const std::vector<Weight> read_once = read_weights(*part, *runtime);
    for (const auto& [shapes, symbols] : all_shapes) {
      blobs.push_back(make_blob(*runtime, device, *part, shapes, symbols, cache));
      if (!part->has_variants()) break;
    }
  }
  print(options.wants_json()
            ? core::Json::report({{"blobs", core::Json::list(blobs, blob_as_json)}}).indented() +
                  '\n'
            : blobs_as_text(blobs));
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
