// .pt2 archives: whole, and with one JSON member mutated inside a sound archive.
#include <algorithm>

#include "program/formats/archive.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/model/stored_bytes.hpp"
#include "tests/fuzz/seeds.hpp"
#include "tests/program/formats/zip_writer.hpp"

namespace opyard::fuzz {
namespace {

using namespace core::graph;
using test::Members;

constexpr std::string_view kFolder = "tests/programs/files";
constexpr std::string_view kGraph = "models/model.json";
constexpr std::string_view kWeights = "model_weights_config.json";
constexpr size_t kLargestSeed = 40'000;

void require_sound(const Block& block, std::vector<bool>& defined) {
  const auto use = [&](ValueId value) { require(defined.at(value), "a used value is defined"); };
  for (const core::graph::Node& node : block.nodes) {
    for (const Argument& argument : node.arguments) for_each_value(argument.operand, use);
    for (const Block& branch : node.branches) require_sound(branch, defined);
    for_each_result(node, [&](ValueId value) { defined.at(value) = true; });
  }
  for (const Operand& output : block.outputs) for_each_value(output, use);
}

void require_within_storage(const Tensor& weight, const Tensor& bytes) {
  if (weight.numel() == 0) return;
  uint64_t last = weight.storage_offset();
  for (size_t dim = 0; dim < weight.sizes().size(); ++dim) {
    last += (weight.sizes()[dim] - 1) * weight.strides()[dim];
  }
  require((last + 1) * element_size(weight.dtype()) <= bytes.get()->storage->bytes,
          "a weight fits its data");
}

void read_program(const std::filesystem::path& path) {
  const Program program = loader::read_pt2(path);
  std::vector<bool> defined(program.graph.values.size());
  for (const Input& input : program.inputs) {
    for_each_value(input.operand, [&](ValueId value) { defined.at(value) = true; });
  }
  for (const Weight& weight : program.weights) {
    defined.at(weight.value) = true;
    require_within_storage(weight.tensor, weight.stored->read());
  }
  require_sound(program.graph.body, defined);
}

void archive(std::string_view bytes) { read_program(scratch_file("a.pt2", bytes)); }

const std::vector<Members>& originals() {
  static const std::vector<Members> all = [] {
    std::vector<Members> programs;
    for (const auto& path : files_in(kFolder, ".pt2")) {
      const loader::Archive archive(path);
      Members& members = programs.emplace_back();
      for (const auto& [name, place] : archive.members()) members[name] = archive.read(name).bytes;
    }
    return programs;
  }();
  return all;
}

// The first byte chooses the program, and the rest takes the place of that member.
template <const std::string_view& Ending>
void member(std::string_view bytes) {
  const size_t program = bytes.empty() ? 0 : static_cast<uint8_t>(bytes[0]) % originals().size();
  bytes.remove_prefix(bytes.empty() ? 0 : 1);
  const std::filesystem::path path = scratch_file("a.pt2", "");
  Members members = originals()[program];
  for (auto& [name, content] : members) {
    if (name.ends_with(Ending)) content = bytes;
  }
  test::write_zip(path, members);
  read_program(path);
}

Inputs without_large(Inputs seeds) {
  std::erase_if(seeds, [](const std::string& seed) { return seed.size() > kLargestSeed; });
  return seeds;
}

template <const std::string_view& Ending>
Inputs member_seeds() {
  Inputs seeds;
  for (size_t program = 0; program < originals().size(); ++program) {
    for (const auto& [name, bytes] : originals()[program]) {
      if (name.ends_with(Ending)) seeds.push_back(static_cast<char>(program) + bytes);
    }
  }
  return without_large(seeds);
}

}  // namespace

Target programs() {
  return {
      {"archive", archive, [] { return without_large(contents_of(kFolder, ".pt2")); }},
      {"graph", member<kGraph>, member_seeds<kGraph>},
      {"weights", member<kWeights>, member_seeds<kWeights>},
  };
}

}  // namespace opyard::fuzz
