#include <random>

#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

constexpr const char* kWeights = "model_weights_config.json";

class DamagedPrograms : public Programs {
 protected:
  std::function<void()> loading(const std::filesystem::path& path) const {
    return [this, path] { Program(runtime, path); };
  }

  // Whatever comes of it, it is no crash, and no exception but ours.
  bool runs(const std::filesystem::path& path, const std::string& name) const {
    try {
      Instance(Program(runtime, path)).run(tensors_in(program_file(name + ".inputs.safetensors")));
      return true;
    } catch (const Error& error) {
      EXPECT_NE(error.code(), OY_INTERNAL) << error.what();
      return false;
    }
  }

  TempDir folder;
};

TEST_F(DamagedPrograms, ATruncatedFileIsRefusedAtAnyLength) {
  const std::string bytes = read_file(program_file("layers.pt2"));
  for (size_t length = 2; length + 22 < bytes.size(); length += 53) {
    EXPECT_THAT(loading(folder.write("cut.pt2", bytes.substr(0, length))),
                Fails(OY_IO_ERROR, "cut.pt2: "));
  }
  EXPECT_THAT(loading(folder.write("cut.pt2", bytes.substr(0, 5000))),
              Fails(OY_IO_ERROR, "truncated"));
}

TEST_F(DamagedPrograms, AChangedGraphFailsItsChecksum) {
  std::string bytes = read_file(program_file("layers.pt2"));
  bytes.replace(bytes.find("aten.relu."), 10, "aten.tanh.");
  EXPECT_THAT(loading(folder.write("a.pt2", bytes)), Fails(OY_IO_ERROR, "model.json", "checksum"));
}

TEST_F(DamagedPrograms, AnArchiveThatWasZippedAgainStillRuns) {
  const Unzipped file("layers");
  for (const int level : {0, 9}) expect_recorded_outputs({runtime, file.zip(level)}, "layers");
}

TEST_F(DamagedPrograms, OnlyANewerMinorVersionIsRead) {
  const auto changed = [&](const char* from, const char* to, const char* member) {
    EXPECT_NE(std::string(from), to);
    return [=, this] { Program(runtime, Unzipped("layers").replace(from, to, member).zip()); };
  };
  EXPECT_THAT(changed(R"("major": 8)", R"("major": 9)", "model.json"),
              Fails(OY_IO_ERROR, "version 9.", "Upgrade opyard"));
  EXPECT_THAT(changed(R"("major": 8)", R"("major": 7)", "model.json"),
              Fails(OY_IO_ERROR, "newer PyTorch"));
  EXPECT_THAT(changed("0", "1", "archive_version"), Fails(OY_IO_ERROR, "archive_version is \"1\""));
  EXPECT_THAT(changed("little", "big", "byteorder"), Fails(OY_IO_ERROR, "byteorder is \"big\""));
  Unzipped file("layers");
  file.replace(R"("minor": )", R"("novelty": [{}], "minor": 1)");
  expect_recorded_outputs({runtime, file.zip()}, "layers");
}

TEST_F(DamagedPrograms, NoTextInAStackTraceIsTakenForJson) {
  Unzipped file("layers");
  file.replace(R"("metadata": {)", R"("metadata": {"a": "\"}, \"metadata\": {\\", "b": "}", )");
  expect_recorded_outputs({runtime, file.zip()}, "layers");
}

TEST_F(DamagedPrograms, MissingMembersAreNamed) {
  for (const auto& [member, message] : {std::pair{"weight_1", "lacks layers/data/weights/weight_1"},
                                        {kWeights, kWeights},
                                        {"models/model.json", "holds no exported program"},
                                        {"archive_format", "lacks archive_format"}}) {
    Unzipped file("layers");
    file.remove(member);
    EXPECT_THAT(loading(file.zip()), Fails(OY_IO_ERROR, message));
  }
}

TEST_F(DamagedPrograms, NothingIsUnpickled) {
  Unzipped file("layers");
  file.member("sample_inputs/model.pt") = "no pickle at all";
  expect_recorded_outputs({runtime, file.zip()}, "layers");
  file.replace(R"("use_pickle": false)", R"("use_pickle": true)", kWeights);
  EXPECT_THAT(loading(file.zip()), Fails(OY_IO_ERROR, "config.first is a pickle"));
}

TEST_F(DamagedPrograms, WeightsMustFitTheirDataAndTheGraph) {
  Unzipped shortened("layers");
  shortened.member("weight_1").pop_back();
  EXPECT_THAT(loading(shortened.zip()), Fails(OY_IO_ERROR, "does not fit its data", "31"));
  for (const auto& [from, to, message] : std::vector<std::array<const char*, 3>>{
           {R"("storage_offset": {"as_int": 0})", R"("storage_offset": {"as_int": 1})",
            "does not fit"},
           {R"("storage_offset": {"as_int": 0})", R"("storage_offset": {"as_int": -1})",
            "does not fit"},
           {R"("as_int": 4)", R"("as_int": 9223372036854775807)", "does not fit"},
           {R"("as_int": 4)", R"("as_int": -4)", "is negative"},
           {R"("as_int": 4)", R"("as_int": 3)",
            "needs float32 [4, 8], but \"first\" is stored as float32 [3, 8]"},
           {R"("dtype": 7)", R"("dtype": 4)", "is stored as int32"},
           {R"("dtype": 7)", R"("dtype": 10)", "a complex dtype"},
           {R"("layout": 7)", R"("layout": 1)", "is not strided"},
           {R"("first")", R"("other")", "has no \"first\""}}) {
    EXPECT_THAT(loading(Unzipped("layers").replace(from, to, kWeights).zip()),
                Fails(OY_IO_ERROR, message));
  }
}

TEST_F(DamagedPrograms, ABoolIsEither0Or1) {
  Unzipped file("packed");
  file.member("constants/tensor_0")[0] = 2;
  EXPECT_THAT(loading(file.zip()), Fails(OY_IO_ERROR, "tensor_0", "neither 0 nor 1"));
}

TEST_F(DamagedPrograms, AnInconsistentGraphIsRefusedAtLoad) {
  struct Case {
    const char* name;
    const char* from;
    const char* to;
    oy_code code;
    const char* message;
  };
  for (const Case& each : std::vector<Case>{
           {"layers", R"("nodes": [)", R"("nodes": [[)", OY_IO_ERROR,
            "broken or cut short at byte"},
           {"layers", R"("nodes": [)", R"("nodes": [1, )", OY_IO_ERROR,
            "graph_module.graph.nodes[0] should be an object"},
           {"layers", R"("arg": {"as_tensor": {"name": "x"}})",
            R"("arg": {"as_tensor": {"name": "relu"}})", OY_IO_ERROR, "uses \"relu\" before"},
           {"layers", R"("outputs": [{"as_tensor": {"name": "relu"}})",
            R"("outputs": [{"as_tensor": {"name": "mm"}})", OY_IO_ERROR,
            "defines \"mm\" a second time"},
           {"layers", R"("arg": {"as_tensor": {"name": "x"}})", R"("arg": {"as_complex": {}})",
            OY_IO_ERROR, "cannot pass"},
           {"layers", R"("arg": {"as_tensor": {"name": "x"}})", R"("arg": {"as_string": "x"})",
            OY_TYPE_MISMATCH, "\"self\" that is no Tensor"},
           {"layers", R"("name": "mat2")", R"("name": "mat3")", OY_TYPE_MISMATCH,
            "\"mat3\", which the operator lacks"},
           {"layers", "aten.relu.default", "aten.mm.default", OY_TYPE_MISMATCH,
            "lacks the argument \"mat2\""},
           {"layers", R"({"name": "relu"}}])", R"({"name": "relu"}}, {"as_none": true}])",
            OY_TYPE_MISMATCH, "has 2 results"},
           {"layers", "aten.relu.default", "aten..", OY_IO_ERROR, "no operator's name"},
           {"layers", "torch.ops.aten.relu.default", "os.system", OY_NOT_IMPLEMENTED,
            "a Python function"},
           {"layers", R"("output_specs": [)", R"("output_specs": [{"user_output": {}}, )",
            OY_IO_ERROR, "lists 2, but the graph has 1"},
           {"layers", R"({"user_input")", R"({"custom_obj")", OY_IO_ERROR, "pickled object"},
           {"branches", "higher_order.cond", "higher_order.while_loop", OY_NOT_IMPLEMENTED,
            "while_loop"},
           {"cache.core", R"("buffer_name": "total"}})", R"("buffer_name": "none"}})", OY_IO_ERROR,
            "writes to \"none\""},
           {"guarded", R"("guards_code": [)", R"("guards_code": ["L['q'].size()[0] > 1", )",
            OY_IO_ERROR, "cannot be checked"},
           {"guarded", R"("guards_code": [)", R"x("guards_code": ["exec(1)", )x", OY_IO_ERROR,
            "cannot be read"}}) {
    EXPECT_THAT(loading(Unzipped(each.name).replace(each.from, each.to).zip()),
                Fails(each.code, "changed.pt2: ", each.message));
  }
  Unzipped nested("layers");
  nested.member("models/model.json") = std::string(100'000, '[');
  EXPECT_THAT(loading(nested.zip()), Fails(OY_IO_ERROR, "nested"));
}

TEST_F(DamagedPrograms, NoChangedByteOfTheArchiveCrashes) {
  const std::string bytes = read_file(program_file("layers.pt2"));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::string changed = bytes;
    // The directory is at the end.
    changed[bytes.size() - 1 - (random() % (trial % 2 == 0 ? 1200 : bytes.size()))] =
        static_cast<char>(random());
    refused += runs(folder.write("a.pt2", changed), "layers") ? 0 : 1;
  }
  EXPECT_GT(refused, 100);
}

TEST_F(DamagedPrograms, NoWordOfTheGraphInAnothersPlaceCrashes) {
  std::mt19937 random(1);
  for (const char* name : {"dynamic", "branches", "data_dependent"}) {
    Unzipped file(name);
    const std::string text = file.member("models/model.json");
    const auto is_in_word = [](char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
    std::vector<std::string_view> words;
    for (auto word = text.begin();
         (word = std::find_if(word, text.end(), is_in_word)) != text.end();) {
      const auto end = std::find_if_not(word, text.end(), is_in_word);
      words.emplace_back(std::exchange(word, end), end);
    }
    int refused = 0;
    for (int trial = 0; trial < 400; ++trial) {
      const std::string_view word = words[random() % words.size()];
      std::string_view other = words[random() % words.size()];
      // One of its own sort gets past the first checks.
      while (trial % 4 != 0 && (std::isdigit(word[0]) != std::isdigit(other[0]) ||
                                word.starts_with("as_") != other.starts_with("as_"))) {
        other = words[random() % words.size()];
      }
      file.member("models/model.json") =
          std::string(text).replace(word.data() - text.data(), word.size(), other);
      refused += runs(file.zip(), name) ? 0 : 1;
    }
    EXPECT_GT(refused, 50) << name;
  }
}

}  // namespace
}  // namespace opyard::test
