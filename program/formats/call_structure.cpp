#include "program/formats/call_structure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::loader {
namespace {

using core::graph::Input;
using core::graph::Program;
using Words = std::vector<std::string>;

// Each leaf has a copy of the keys above it.
constexpr size_t kMaxLeaves = 100'000;
constexpr size_t kMaxPathBytes = 1024;

// As Python writes it. JSON has a list for a tuple, and an object for a member of an enum.
std::string key_text(const JsonValue& key) {
  if (key.is_text()) return quoted_key(key.as_text());
  if (key.is_null()) return "None";
  if (key.is_object()) {
    const std::string& type = key["fqn"].as_text();
    return fmt::format("{}.{}", type.substr(type.find_last_of(":.") + 1), key["name"].as_text());
  }
  if (key.is_list()) {
    Words items;
    for (const JsonValue& item : key.items()) items.push_back(key_text(item));
    return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
  }
  const std::string text = key.to_json();
  return text == "true" ? "True" : text == "false" ? "False" : text;
}

Words subscripts(const JsonValue& keys) {
  Words steps;
  for (const JsonValue& key : keys.items()) steps.push_back('[' + key_text(key) + ']');
  return steps;
}

Words attributes(const JsonValue& fields) {
  Words steps;
  for (const JsonValue& field : fields.items()) steps.push_back('.' + field.as_text());
  return steps;
}

// A tree is kept as text, which holds [protocol, tree].
JsonValue root_of(const JsonTree& tree) {
  const std::vector<JsonValue> parts = tree.root().items();
  if (parts.size() != 2) tree.root().refuse("should be a protocol and a tree");
  return parts[1];
}

// Finds the path of each leaf in the trees of torch.utils._pytree.
class PathFinder {
 public:
  explicit PathFinder(std::optional<JsonValue> namedtuples) : namedtuples_(namedtuples) {}

  void add_leaves(const JsonValue& tree, const std::string& path) {
    if (path.size() > kMaxPathBytes) {
      tree.refuse(
          fmt::format("has a path of {} bytes, and the limit is {}", path.size(), kMaxPathBytes));
    }
    if (paths.size() == kMaxLeaves) {
      tree.refuse(fmt::format("is past the limit of {} arguments or results", kMaxLeaves));
    }
    if (!tree.find("type")) return paths.push_back(path);
    const std::vector<JsonValue> children = tree["children_spec"].items();
    const Words steps = named_steps(tree);
    for (size_t i = 0; i < children.size(); ++i) {
      const bool is_named = steps.size() == children.size();
      add_leaves(children[i], path + (is_named ? steps[i] : fmt::format("[{}]", i)));
    }
  }

  Words paths;

 private:
  // Dicts, and classes such as the outputs of transformers, list their keys. A dataclass lists the
  // fields that are set, and then those that are None. Others go by position.
  Words named_steps(const JsonValue& tree) const try {
    const std::optional<JsonValue> context = tree.find("context");
    if (!context) return {};
    if (!context->is_text()) return subscripts((*context)["dict_context"]);
    const std::string& type = tree["type"].as_text();
    if (type == "collections.namedtuple" && namedtuples_) {
      return attributes((*namedtuples_)[context->as_text()]["field_names"]);
    }
    if (context->as_text() == "null") return {};
    const JsonTree listed(context->as_text(), "");
    const std::vector<JsonValue> items = listed.root().items();
    const bool is_dataclass = !core::to_lower(type).ends_with("dict") && items.size() == 2 &&
                              items[0].is_list() && items[1].is_list();
    return is_dataclass ? attributes(items[0]) : subscripts(listed.root());
  } catch (const Error&) {
    return {};  // each class keeps there what it likes
  }

  std::optional<JsonValue> namedtuples_;
};

// Gives false, and changes nothing, unless the tree has a leaf for each input.
bool place_inputs(const JsonValue& tree, const std::vector<JsonValue>& names, PathFinder finder,
                  std::vector<Input>& inputs) {
  const std::vector<JsonValue> args_and_kwargs = tree["children_spec"].items();
  if (args_and_kwargs.size() != 2) return false;
  std::vector<JsonValue> arguments = args_and_kwargs[0]["children_spec"].items();
  const size_t positional_count = arguments.size();
  std::ranges::copy(args_and_kwargs[1]["children_spec"].items(), std::back_inserter(arguments));
  if (arguments.size() != names.size()) return false;
  std::vector<size_t> owners;
  for (size_t i = 0; i < arguments.size(); ++i) {
    finder.add_leaves(arguments[i], names[i].as_text());
    owners.resize(finder.paths.size(), i);
  }
  if (owners.size() != inputs.size()) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].path = std::move(finder.paths[i]);
    inputs[i].argument = names[owners[i]].as_text();
    inputs[i].is_keyword = owners[i] >= positional_count;
  }
  return true;
}

// Export makes names by mangling paths: K and k become k and k_1. The model's own names come first.
void prefer_paths_as_names(std::vector<Input>& inputs) {
  std::multiset<std::string_view> paths;
  for (const Input& input : inputs) paths.insert(input.path);
  for (Input& input : inputs) {
    const bool is_better = input.path == input.argument || paths.contains(input.name);
    if (is_better && paths.count(input.path) == 1) input.name = input.path;
  }
}

// Gives false, and numbers the answers, unless there is a path for each.
bool place_answers(const Words& paths, std::vector<core::graph::Output>& outputs) {
  const auto is_answer = [](const core::graph::Output& output) { return !output.written_to; };
  const bool fits = std::ranges::count_if(outputs, is_answer) == std::ssize(paths);
  size_t position = 0;
  for (core::graph::Output& output : outputs) {
    if (!is_answer(output)) continue;
    output.path = fits ? paths[position] : fmt::format("[{}]", position);
    ++position;
  }
  return fits;
}

std::optional<JsonValue> signature_of(const JsonValue& module) {
  for (const JsonValue& entry : module["module_call_graph"].items()) {
    const std::optional<JsonValue> signature = entry.find("signature");
    if (signature && entry["fqn"].as_text().empty()) return signature;
  }
  return std::nullopt;
}

}  // namespace

std::string quoted_key(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '\'';
}

void read_call_structure(const JsonValue& module, Program& program) {
  for (Input& input : program.inputs) input.path = input.argument = input.name;
  const std::optional<JsonValue> signature = signature_of(module);
  if (!signature) {
    place_answers({}, program.outputs);
    return;
  }
  const std::optional<JsonValue> namedtuples = module.find("treespec_namedtuple_fields");
  const std::optional<JsonValue> names = signature->find("forward_arg_names");
  const JsonTree in_spec((*signature)["in_spec"].as_text(), program.name + ": in_spec");
  const JsonTree out_spec((*signature)["out_spec"].as_text(), program.name + ": out_spec");
  const bool inputs_fit =
      place_inputs(root_of(in_spec), names ? names->items() : std::vector<JsonValue>(),
                   PathFinder(namedtuples), program.inputs);
  prefer_paths_as_names(program.inputs);
  PathFinder answers(namedtuples);
  answers.add_leaves(root_of(out_spec), "");
  const bool answers_fit = place_answers(answers.paths, program.outputs);
  program.call_structure =
      fmt::format(R"({{"in_spec": {}, "out_spec": {}, "forward_arg_names": {}, )"
                  R"("treespec_namedtuple_fields": {}}})",
                  inputs_fit ? root_of(in_spec).to_json() : "null",
                  answers_fit ? root_of(out_spec).to_json() : "null",
                  names ? names->to_json() : "[]", namedtuples ? namedtuples->to_json() : "{}");
}

}  // namespace opyard::loader
