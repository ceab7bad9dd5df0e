// Kernel lists, selections, schema files, lists of operators, and the samples of `opyard conform`.
#include "cli/conform/sample_book.hpp"
#include "cli/conform/tensor_literal.hpp"
#include "cli/gen/kernel_list.hpp"
#include "cli/gen/plugin_sources.hpp"
#include "core/support/abi.hpp"
#include "loader/manifest/text_file.hpp"
#include "program/workload_request.hpp"
#include "tests/fuzz/seeds.hpp"
#include "tests/support/files.hpp"

namespace opyard::fuzz {
namespace {

using namespace cli;

core::Runtime& empty_runtime() {
  static const core::Runtime::Handle runtime = core::Runtime::create(nullptr);
  return *runtime;
}

// On to the C++ that it stands for.
void kernel_list(std::string_view bytes) {
  const gen::SchemaBook schemas(empty_runtime(), "acme", {});
  const auto entries = gen::read_kernel_list(scratch_file("a.yaml", bytes), "CPU");
  plugin_sources(plan_plugin(entries, schemas, nullptr), {"acme", "CPU", true});
}

void selection(std::string_view bytes) {
  const gen::SchemaBook schemas(empty_runtime(), "acme", {});
  gen::Selection selected(schemas);
  selected.add(scratch_file("a.txt", bytes), empty_runtime());
  selected.warnings_for({{"aten", "add", "out"}});
}

void schema_file(std::string_view bytes) {
  gen::SchemaBook schemas(empty_runtime(), "acme", {});
  schemas.read(scratch_file(bytes.starts_with('-') ? "a.yaml" : "a.txt", bytes));
  schemas.find("aten::add.out");
}

void operator_list(std::string_view bytes) {
  loader::read_workload(scratch_file("a.txt", bytes), "cpu");
}

// The built-in book takes too long to read for each input, so a few sets stand in for it.
void samples(std::string_view bytes) {
  conform::SampleBook book("unary = float32[2,3] | int64[]\nfloat = float16 | float32");
  book.read(loader::decode_text(bytes, "a.samples"), "a.samples");
}

// With no plugin loaded, a word that is accepted gets as far as copying its values into place.
void tensor_literal(std::string_view word) {
  constexpr int64_t kQuickToFill = 4096;
  std::mt19937_64 random(1);
  try {
    conform::read_tensor_literal(word, {&core::kHost, &empty_runtime()}, random, kQuickToFill);
  } catch (const Error& error) {
    if (error.code() != OY_NOT_FOUND) throw;
  }
}

Inputs sample_lines() {
  Inputs lines;
  const auto add_folder = [&](const std::string& folder) {
    for (const std::string& text : contents_of(folder, ".samples")) {
      for (loader::NumberedLine& line : loader::schema_lines(text)) lines.push_back(line.text);
    }
  };
  add_folder("cli/conform");
  add_folder("plugins/common");
  for (const std::filesystem::path& family : files_in("plugins/aten", "")) {
    add_folder("plugins/aten/" + family.filename().string());
  }
  return lines;
}

Inputs tensor_words() {
  Inputs words;
  for (const std::string& line : sample_lines()) {
    for (const std::string& word : conform::words_of(line)) {
      if (word.find("32[") != std::string::npos) words.push_back(word);
    }
  }
  return words;
}

Inputs yaml_seeds() {
  return joined({contents_of("tests/cli/gen", ".yaml"), code_blocks_in("docs/codegen.md", "yaml")});
}

Inputs name_seeds() {
  return joined({literals_in("tests/cli/gen/selection_test.cpp", "::"),
                 {"operators:\n  aten::add.out: {include_all_overloads: false}\n",
                  "- &a add.out\n- *a\n", "torch.ops.aten.add.Tensor # once\naten::mm(Tensor)\n"}});
}

}  // namespace

Target lists() {
  return {
      {"kernel list", kernel_list, yaml_seeds},
      {"selection", selection, name_seeds},
      {"schema file", schema_file,
       [] { return joined({contents_of("configs", ".schemas"), yaml_seeds()}); }},
      {"operator list", operator_list, name_seeds},
      {"samples", samples, sample_lines},
      {"tensor literal", tensor_literal, tensor_words},
  };
}

}  // namespace opyard::fuzz
