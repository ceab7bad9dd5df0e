// Which files open as programs, and what the others are called.
#include <sys/stat.h>

#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

using namespace std::string_literals;

class Archives : public Programs {
 protected:
  std::function<void()> loading(const std::filesystem::path& path) const {
    return [this, path] { Program(runtime, path); };
  }

  std::filesystem::path zip(const Members& members, int level = 0) const {
    std::filesystem::path path = scratch.path() / "made.pt2";
    write_zip(path, members, level);
    return path;
  }

  // The members of layers.pt2, with this in the place of their folder.
  static Members layers_in(const std::string& folder) {
    const Unzipped file("layers");
    Members moved;
    for (const auto& [name, bytes] : file.members()) {
      moved[folder + name.substr(name.find('/') + 1)] = bytes;
    }
    return moved;
  }

  TempDir scratch;
};

TEST_F(Archives, OpenInAnyFolderOrInNone) {
  for (const std::string folder : {"", "./", "outer/layers/", "a/models/b c/é/"}) {
    SCOPED_TRACE(folder);
    Members members = layers_in(folder);
    members.insert({{folder + "data/", ""},
                    {folder + ".DS_Store", "x"},
                    {folder + "extra/archive_format", "a file of the user's"},
                    {folder + "models/._other.json", "x"},
                    {"__MACOSX/" + folder + "._archive_format", "x"}});
    for (const int level : {0, 6}) {
      for (const uint64_t flags : {0, int{OY_PROGRAM_MAP_WEIGHTS}}) {
        expect_recorded_outputs({runtime, zip(members, level), Device::cpu(), flags}, "layers");
      }
    }
  }
}

TEST_F(Archives, OpenWithTheSeparatorsOfWindows) {
  Members members;
  for (const auto& [name, bytes] : layers_in("outer/layers/")) {
    std::string changed = name;
    std::ranges::replace(changed, '/', '\\');
    members[changed] = bytes;
  }
  expect_recorded_outputs({runtime, zip(members, 6)}, "layers");
}

TEST_F(Archives, NeitherOfTwoExportsIsChosen) {
  Members members = layers_in("runs/new/");
  members.merge(layers_in("runs/old/"));
  EXPECT_THAT(loading(zip(members)), Fails(OY_IO_ERROR, "several", "runs/new/", "runs/old/"));
}

TEST_F(Archives, AnotherKindOfArchiveIsNamed) {
  const auto pt2_with = [](Members members) {
    members.insert({{"m/archive_format", "pt2"}, {"m/archive_version", "0"}});
    return members;
  };
  for (const auto& [members, kind, advice] :
       std::vector<std::tuple<Members, const char*, const char*>>{
           {{{"serialized_exported_program.json", "{}"}, {"version", "8.7"}},
            "PyTorch 2.7 or older",
            "2.9 or newer"},
           {pt2_with({{"m/models/model.json", "{}"}, {"m/data/weights/model.pt", ""}}),
            "PyTorch 2.8", "2.9 or newer"},
           {pt2_with({{"m/data/aotinductor/model/a.so", ""}}), "AOTInductor",
            "instead of compiling"},
           {{{"m/data.pkl", ""}}, "torch.save() or TorchScript", "torch.export.save()"},
           {{{"arr_0.npy", ""}}, ".npz", "torch.export.save()"},
           {{{"run/model.pt2", ""}, {"run/x.npy", ""}}, "holds run/model.pt2", "Unzip it"},
           {{{"notes.txt", ""}}, "no .pt2 file", "torch.export.save()"}}) {
    EXPECT_THAT(loading(zip(members)), Fails(OY_IO_ERROR, "made.pt2: ", kind, advice));
  }
}

TEST_F(Archives, AnotherKindOfFileIsNamed) {
  for (const auto& [bytes, message] : std::vector<std::pair<std::string, const char*>>{
           {"", "is empty"},
           {"1,2,3\n", "not a zip"},
           {"\x08\x0a\x12\x07pytorch", "an ONNX model"},
           {"\x93NUMPY\1\0"s, "a .npy file"},
           {"\x80\2\0\0\0\0\0\0{\"a\""s, "a safetensors file"},
           {"\x80\2\x8a\x0a", "pickle"},
           {"GGUF\3\0\0\0"s, "GGUF"},
           {"\x1c\0\0\0ET12"s, ".pte"},
           {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
           {"<!DOCTYPE html>", "a web page"},
           {"\x1f\x8b\x08", "gunzip"},
           {std::string(257, '\0') + "ustar", "a tar archive"}}) {
    EXPECT_THAT(loading(scratch.write("a.pt2", bytes)), Fails(OY_IO_ERROR, "a.pt2: ", message));
  }
}

TEST_F(Archives, WhatIsNoFileIsNamed) {
  const std::filesystem::path& folder = scratch.path();
  EXPECT_THAT(loading(folder / "none.pt2"), Fails(OY_IO_ERROR, "none.pt2", "No such file"));
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(loading(folder / "pipe"), Fails(OY_IO_ERROR, "a pipe", "Copy it to a file"));
  EXPECT_THAT(loading(folder), Fails(OY_IO_ERROR, "it is a folder", "torch.export.save()"));
  scratch.write("model/archive_format", "pt2");
  EXPECT_THAT(loading(folder), Fails(OY_IO_ERROR, "it is a folder", "Zip the folder"));
  const std::filesystem::path file = scratch.write("model.pt2", "");
  EXPECT_THAT(loading(folder), Fails(OY_IO_ERROR, "it is a folder", file.string()));
}

}  // namespace
}  // namespace opyard::test
