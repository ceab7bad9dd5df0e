#include "tests/program/fixture.hpp"

#include "program/formats/archive.hpp"

namespace opyard::test {

Unzipped::Unzipped(const std::string& name) {
  const loader::Archive archive(program_file(name + ".pt2"));
  for (const auto& [member, place] : archive.members()) {
    members_[member] = archive.read(member).bytes;
  }
}

Members::iterator Unzipped::find(std::string_view ending) {
  for (auto member = members_.begin(); member != members_.end(); ++member) {
    if (member->first.ends_with(ending)) return member;
  }
  throw std::runtime_error("no member ends with " + std::string(ending));
}

std::string& Unzipped::member(std::string_view ending) { return find(ending)->second; }

void Unzipped::remove(std::string_view ending) { members_.erase(find(ending)); }

Unzipped& Unzipped::replace(std::string_view from, std::string_view to, std::string_view ending) {
  std::string& text = member(ending);
  const size_t place = text.find(from);
  if (place == std::string::npos) throw std::runtime_error("no " + std::string(from));
  text.replace(place, from.size(), to);
  return *this;
}

std::filesystem::path Unzipped::zip(int level) const {
  std::filesystem::path path = folder_.path() / "changed.pt2";
  std::filesystem::remove(path);
  write_zip(path, members_, level);
  return path;
}

void Programs::expect_recorded_outputs(const Program& program, const std::string& name) {
  const std::vector<Tensor> outputs =
      Instance(program).run(tensors_in(program_file(name + ".inputs.safetensors")));
  Tensors named;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].defined()) named[program.outputs()[i]->name] = outputs[i];
  }
  expect_same(named, tensors_in(program_file(name + ".expected.safetensors")));
}

}  // namespace opyard::test
