#include "program/formats/pt2_program.hpp"

#include <algorithm>
#include <set>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "program/formats/call_structure.hpp"
#include "program/formats/guard_sources.hpp"
#include "program/formats/pt2_graph.hpp"
#include "program/formats/pt2_layout.hpp"
#include "program/formats/pt2_types.hpp"
#include "program/formats/pt2_weights.hpp"

namespace opyard::loader {
namespace {

using namespace core::graph;

constexpr int64_t kSchemaMajor = 8;
constexpr size_t kMaxGuards = 100'000;

void require_schema(const Archive& archive, const JsonValue& version) {
  const int64_t major = version["major"].as_int();
  if (major == kSchemaMajor) return;
  archive.refuse(fmt::format("its schema has version {}.{}, and this opyard reads {}.x. {}", major,
                             version["minor"].as_int(), kSchemaMajor,
                             major > kSchemaMajor
                                 ? "Upgrade opyard, or export with an older PyTorch."
                                 : "Export it again with a newer PyTorch."));
}

Expression expression_at(const JsonValue& place, std::string_view text) {
  try {
    return parse_expression(text);
  } catch (const Error& error) {
    place.refuse(fmt::format("cannot be read: {}", error.what()));
  }
}

Expression read_size(const JsonValue& sym_int) {
  const JsonValue size = sym_int.only_member();
  if (size.key() != "as_expr") return Expression::of(size.as_int());
  return expression_at(size, size["expr_str"].as_text());
}

class ProgramReader {
 public:
  ProgramReader(const std::shared_ptr<const Archive>& archive, const Pt2Layout& layout,
                const JsonValue& json)
      : json_(json),
        module_(json["graph_module"]),
        weights_(archive, layout.weights),
        constants_(archive, layout.constants),
        program_{.name = archive->path().string()},
        reader_(module_["graph"], program_.graph.values) {}

  Program run() && {
    read_inputs();
    Block& body = program_.graph.body;
    body.outputs = reader_.read_into(body.nodes);
    const std::vector<JsonValue> specs = specs_for("output_specs", body.outputs.size());
    const std::vector<JsonValue> arguments = module_["graph"]["outputs"].items();
    for (size_t i = 0; i < specs.size(); ++i) {
      read_output(specs[i].only_member(), arguments[i], body.outputs[i]);
    }
    read_call_structure(module_, program_);
    read_ranges();
    read_guards();
    return std::move(program_);
  }

 private:
  std::vector<JsonValue> specs_for(std::string_view key, size_t count) const {
    const JsonValue list = module_["signature"][key];
    std::vector<JsonValue> specs = list.items();
    if (specs.size() != count) {
      list.refuse(fmt::format("lists {}, but the graph has {}", specs.size(), count));
    }
    return specs;
  }

  const ValueInfo& tensor_for(const JsonValue& spec, const Operand& operand) const {
    if (tag_of(program_.graph.values, operand) != OY_TAG_TENSOR) {
      spec.refuse("stands for a tensor, but the graph has none in its place");
    }
    return program_.graph.values[operand.value];
  }

  void read_inputs() {
    for (const JsonValue& spec : module_["signature"]["input_specs"].items()) {
      const JsonValue kind = spec.only_member();
      if (kind.key() == "custom_obj") kind.refuse("is a pickled object, which opyard never reads");
      if (kind.key() == "token") {
        kind.refuse("orders side effects. Save the program without run_decompositions()");
      }
    }
    const std::vector<Operand> operands = reader_.define_inputs();
    const std::vector<JsonValue> specs = specs_for("input_specs", operands.size());
    for (size_t i = 0; i < specs.size(); ++i) {
      const JsonValue spec = specs[i].only_member();
      if (spec.key() == "parameter") {
        read_weight(spec, operands[i], weights_);
      } else if (spec.key() == "buffer") {
        read_weight(spec, operands[i], spec["persistent"].as_bool() ? weights_ : constants_);
      } else if (spec.key() == "tensor_constant") {
        read_weight(spec, operands[i], constants_);
      } else if (spec.key() == "user_input" || spec.key() == "constant_input") {
        program_.inputs.push_back(read_input(spec, operands[i]));
      } else {
        spec.refuse("is a kind of input that this opyard does not know");
      }
    }
  }

  void read_weight(const JsonValue& spec, const Operand& operand, WeightFolder& folder) {
    const ValueInfo& info = tensor_for(spec, operand);
    if (spec["arg"]["name"].as_text() != info.name) {
      spec.refuse(fmt::format("is not for \"{}\", which the graph has in its place", info.name));
    }
    const std::string& name = spec[fmt::format("{}_name", spec.key())].as_text();
    Weight weight = folder.weight(name, operand.value);
    const Tensor& tensor = weight.tensor;
    const std::vector<int64_t> sizes = read_example_sizes(reader_.meta_of(info.name)["sizes"]);
    if (tensor.dtype() != info.dtype || !std::ranges::equal(tensor.sizes(), sizes)) {
      spec.refuse(fmt::format("needs {} {}, but \"{}\" is stored as {} {}", to_string(info.dtype),
                              to_string(sizes), name, to_string(tensor.dtype()),
                              to_string(tensor.sizes())));
    }
    program_.weights.push_back(std::move(weight));
  }

  Input read_input(const JsonValue& spec, const Operand& operand) {
    Input input{.operand = operand};
    if (operand.kind == Operand::Kind::Constant) {
      const std::optional<JsonValue> name = spec.find("name");
      input.name = name ? name->as_text() : fmt::format("input{}", program_.inputs.size());
      return input;
    }
    const ValueInfo& info = program_.graph.values[operand.value];
    input.name = info.name;
    if (info.tag == OY_TAG_INT) {
      const JsonValue number = module_["graph"]["sym_int_values"][info.name];
      input.sizes = {read_size(number)};
      input.example_sizes = {read_example(number)};
      const Term* symbol = input.sizes[0].only(Term::Kind::Symbol);
      if (symbol != nullptr && number["as_expr"]["expr_str"].as_text() ==
                                   fmt::format("Symbol('{}', integer=True)", symbol->symbol)) {
        signed_symbols_.insert(symbol->symbol);
      }
    } else if (info.tag == OY_TAG_TENSOR) {
      const JsonValue meta = reader_.meta_of(info.name);
      for (const JsonValue& size : meta["sizes"].items()) input.sizes.push_back(read_size(size));
      input.example_sizes = read_example_sizes(meta["sizes"]);
      for (const JsonValue& each : meta["strides"].items()) {
        input.strides.push_back(read_size(each));
      }
      if (const auto offset = meta.find("storage_offset")) {
        input.storage_offset = read_size(*offset);
      }
    }
    return input;
  }

  void read_output(const JsonValue& spec, const JsonValue& argument, const Operand& operand) {
    Output& output = program_.outputs.emplace_back();
    if (operand.kind == Operand::Kind::List) spec.refuse("should not be a list");
    if (const std::optional<JsonValue> tensor = argument.find("as_tensor")) {
      output.sizes = read_sizes(reader_.meta_of((*tensor)["name"].as_text())["sizes"]);
    }
    output.is_wide_int = argument.only_member().wide_digits() != nullptr;
    constexpr std::string_view kMutation = "_mutation";
    if (!spec.key().ends_with(kMutation)) return;  // losses and gradients are answers too
    tensor_for(spec, operand);
    const std::string_view kind = spec.key().substr(0, spec.key().size() - kMutation.size());
    const std::string& name = spec[fmt::format("{}_name", kind)].as_text();
    if (kind == "user_input") {
      const auto input = std::ranges::find(program_.inputs, name, &Input::name);
      if (input != program_.inputs.end()) {
        tensor_for(spec, input->operand);
        output.written_to = input->operand.value;
      }
    } else if (const auto weight = std::ranges::find(program_.weights, name, &Weight::name);
               weight != program_.weights.end()) {
      output.written_to = weight->value;
    }
    if (!output.written_to) spec.refuse(fmt::format("writes to \"{}\", which is no input", name));
  }

  // Export lists 0 as the bound of an int argument without having assumed it. Whatever it did
  // assume of one is among the guards.
  bool may_be_negative(const Expression& size) const {
    const Term* symbol = size.only(Term::Kind::Symbol);
    return symbol != nullptr && signed_symbols_.contains(symbol->symbol);
  }

  void read_ranges() {
    const auto bound = [](const std::optional<JsonValue>& number) {
      const bool binds = number && number->wide_digits() == nullptr;
      return binds ? std::optional(number->as_int()) : std::nullopt;
    };
    for (const JsonValue& entry : json_["range_constraints"].members()) {
      Range range{expression_at(entry, entry.key()), bound(entry.find("min_val")),
                  bound(entry.find("max_val"))};
      if (range.min == 0 && may_be_negative(range.size)) range.min.reset();
      program_.ranges.push_back(std::move(range));
    }
  }

  void read_guards() {
    const std::optional<JsonValue> guards = json_.find("guards_code");
    if (!guards) return;
    GuardSources sources(program_);
    for (const JsonValue& text : guards->items(kMaxGuards, "guards")) {
      Expression guard = expression_at(text, text.as_text());
      try {
        if (!sources.resolve(guard)) continue;
      } catch (const Error& error) {
        text.refuse(fmt::format("cannot be checked: {}", error.what()));
      }
      program_.guards_read_strides |= reads_layout(guard);
      program_.guards.push_back(std::move(guard));
    }
  }

  JsonValue json_;
  JsonValue module_;
  WeightFolder weights_;
  WeightFolder constants_;
  Program program_;
  GraphReader reader_;
  std::set<std::string> signed_symbols_;
};

Program read_program(const std::shared_ptr<const Archive>& archive) {
  const Pt2Layout layout = find_layout(*archive);
  const auto json = read_json(*archive, layout.graph);
  require_schema(*archive, json->root()["schema_version"]);
  try {
    return ProgramReader(archive, layout, json->root()).run();
  } catch (const Error& error) {
    if (error.code() == OY_IO_ERROR) throw;
    core::fail(error.code(), "{}: {}", archive->path().string(), error.what());
  }
}

}  // namespace

Program read_pt2(const std::filesystem::path& path, WeightMode mode) {
  return read_program(std::make_shared<const Archive>(path, mode));
}

Program read_pt2(std::shared_ptr<const LentBytes> memory) {
  return read_program(std::make_shared<const Archive>(std::move(memory)));
}

}  // namespace opyard::loader
