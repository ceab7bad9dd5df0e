#include "loader/program/call_structure.hpp"

#include <algorithm>
#include <span>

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

// Dicts, and classes such as the outputs of transformers, list their keys. Others go by position.
Words subscripts_of(const JsonValue& tree, size_t count) {
  Words subscripts;
  const std::optional<JsonValue> context = tree.find("context");
  if (context && context->is_text()) {
    try {
      const JsonTree keys(context->as_text(), "");
      for (const JsonValue& key : keys.root().items()) {
        std::string text = key.is_text() ? "'" : std::to_string(key.as_int());
        for (const char c : key.is_text() ? key.as_text() : "") {
          text += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
        }
        subscripts.push_back(fmt::format("[{}{}]", text, key.is_text() ? "'" : ""));
      }
    } catch (const Error&) {
      subscripts.clear();  // each class keeps there what it likes
    }
  }
  if (subscripts.size() == count) return subscripts;
  subscripts.clear();
  for (size_t i = 0; i < count; ++i) subscripts.push_back(fmt::format("[{}]", i));
  return subscripts;
}

void add_leaves(const JsonValue& tree, const std::string& path, Words& paths) {
  if (path.size() > kMaxPathBytes) {
    tree.refuse(
        fmt::format("has a path of {} bytes, and the limit is {}", path.size(), kMaxPathBytes));
  }
  if (paths.size() == kMaxLeaves) {
    tree.refuse(fmt::format("is past the limit of {} arguments or results", kMaxLeaves));
  }
  if (!tree.find("type")) return paths.push_back(path);
  const std::vector<JsonValue> children = tree["children_spec"].items();
  const Words subscripts = subscripts_of(tree, children.size());
  for (size_t i = 0; i < children.size(); ++i) add_leaves(children[i], path + subscripts[i], paths);
}

// A tree is kept as text, which holds [protocol, tree].
JsonValue root_of(const JsonTree& tree) {
  const std::vector<JsonValue> parts = tree.root().items();
  if (parts.size() != 2) tree.root().refuse("should be a protocol and a tree");
  return parts[1];
}

Words input_paths(const JsonValue& signature, const std::string& source) {
  const JsonTree tree(signature["in_spec"].as_text(), source + ": in_spec");
  const std::optional<JsonValue> listed = signature.find("forward_arg_names");
  const std::vector<JsonValue> names = listed ? listed->items() : std::vector<JsonValue>();
  Words paths;
  size_t position = 0;
  for (const JsonValue& args_or_kwargs : root_of(tree)["children_spec"].items()) {
    for (const JsonValue& argument : args_or_kwargs["children_spec"].items()) {
      if (position == names.size()) return {};
      add_leaves(argument, names[position++].as_text(), paths);
    }
  }
  return paths;
}

// "L['a'].b[0]" gives L, a, b and 0.
Words words_of(std::string_view path) {
  Words words(1);
  for (const char c : core::to_lower(path)) {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c < 0) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// `source` is such as "L['x']['k']". Attributes and variadic arguments are written in another way
// than in a path, and then go by their words, from which export also makes the input's name.
const Input* input_at(std::string_view source, const Program& program) {
  for (const Input& input : program.inputs) {
    const size_t root = std::min(input.path.find('['), input.path.size());
    if (source == fmt::format("L['{}']{}", input.path.substr(0, root), input.path.substr(root)))
      return &input;
  }
  // A strict export numbers the inputs.
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (source == fmt::format("L['flat_args'][{}]", i)) return &program.inputs[i];
  }
  if (!source.starts_with("L[")) return nullptr;
  const Words all = words_of(source.substr(1));
  const std::span words(all);
  // The first may be the name of a **kwargs.
  for (size_t skipped = 0; skipped < std::min<size_t>(words.size(), 2); ++skipped) {
    for (const auto field : {&Input::path, &Input::name}) {
      for (const Input& input : program.inputs) {
        if (std::ranges::equal(words.subspan(skipped), words_of(input.*field))) return &input;
      }
    }
  }
  return nullptr;
}

std::optional<std::string> resolve(std::string_view symbol, const Program& program) {
  constexpr std::string_view kSize = ".size()[";
  const size_t size = symbol.find(kSize);
  const Input* input = input_at(symbol.substr(0, size), program);
  if (input == nullptr || input->operand.kind != core::graph::Operand::Kind::Computed) return {};
  const bool is_tensor = program.graph.values[input->operand.value].tag == OY_TAG_TENSOR;
  if (!is_tensor) return input->name;
  for (size_t dim = 0; size != std::string_view::npos && dim < input->sizes.size(); ++dim) {
    if (symbol.substr(size) == fmt::format("{}{}]", kSize, dim)) return size_symbol(*input, dim);
  }
  return std::nullopt;
}

}  // namespace

void read_paths(const JsonValue& module, Program& program) {
  Words inputs;
  Words answers;
  for (const JsonValue& entry : module["module_call_graph"].items()) {
    const std::optional<JsonValue> signature = entry.find("signature");
    if (!signature || !entry["fqn"].as_text().empty()) continue;
    inputs = input_paths(*signature, program.name);
    const JsonTree tree((*signature)["out_spec"].as_text(), program.name + ": out_spec");
    add_leaves(root_of(tree), "", answers);
  }
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    Input& input = program.inputs[i];
    input.path = inputs.size() == program.inputs.size() ? inputs[i] : input.name;
  }
  const auto is_answer = [](const core::graph::Output& output) { return !output.written_to; };
  const bool fits = std::ranges::count_if(program.outputs, is_answer) == std::ssize(answers);
  size_t position = 0;
  for (core::graph::Output& output : program.outputs) {
    if (!is_answer(output)) continue;
    output.path = fits ? answers[position] : fmt::format("[{}]", position);
    ++position;
  }
}

bool resolve_guard(core::graph::Expression& guard, const Program& program) {
  for (core::graph::Term& term : guard.terms) {
    if (term.kind != core::graph::Term::Kind::Symbol) continue;
    if (term.symbol.find(".stride()") != std::string::npos ||
        term.symbol.ends_with(".storage_offset()")) {
      return false;
    }
    std::optional<std::string> symbol = resolve(term.symbol, program);
    if (!symbol) core::fail(OY_INVALID_ARGUMENT, "{} is no size of an input", term.symbol);
    term.symbol = std::move(*symbol);
  }
  return true;
}

}  // namespace opyard::loader
