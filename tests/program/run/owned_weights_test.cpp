// A loaded program needs its file no more, and holds a packed weight once.
#include "program/formats/pt2_program.hpp"
#include "program/model/stored_bytes.hpp"
#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

class OwnedWeights : public Programs {
 protected:
  std::filesystem::path copy_of(const std::string& name) const {
    return scratch.write("model.pt2", read_file(program_file(name + ".pt2")));
  }

  std::filesystem::path with_a_flipped_bit(const std::string& name, const char* member) const {
    std::string bytes = read_file(program_file(name + ".pt2"));
    bytes[bytes.find(Unzipped(name).member(member)) + 1] ^= 1;
    return scratch.write("model.pt2", bytes);
  }

  static bool is_open(const std::filesystem::path& path) {
    std::error_code closed;
    for (const auto& link : std::filesystem::directory_iterator("/proc/self/fd")) {
      if (std::filesystem::read_symlink(link, closed) == path) return true;
    }
    return false;
  }

  TempDir scratch;
};

TEST_F(OwnedWeights, OutliveTheContentOfTheirFile) {
  for (const std::string name : {"layers", "fusions", "packed"}) {
    for (const uint64_t flags : {0, int{OY_PROGRAM_NO_OPTIMIZE}}) {
      const std::filesystem::path path = copy_of(name);
      const Program program(runtime, path, Device::cpu(), flags);
      EXPECT_FALSE(is_open(path));
      scratch.write("model.pt2", std::string(std::filesystem::file_size(path), 'x'));
      expect_recorded_outputs(program, name);
      std::filesystem::resize_file(path, 0);
      expect_recorded_outputs(program, name);
    }
  }
}

TEST_F(OwnedWeights, OutliveTheBytesThatTheyWereLoadedFrom) {
  for (const std::string name : {"layers", "packed"}) {
    std::string content = read_file(program_file(name + ".pt2"));
    const Program program(runtime, std::as_bytes(std::span(content)));
    std::ranges::fill(content, 'x');
    expect_recorded_outputs(program, name);
  }
}

TEST_F(OwnedWeights, BytesAreCheckedAsAFileIsAndCannotBeMapped) {
  const std::string damaged = read_file(with_a_flipped_bit("layers", "weight_1"));
  const auto loading = [&](size_t size, uint64_t flags) {
    return [&, size, flags] {
      Program(runtime, std::as_bytes(std::span(damaged).first(size)), Device::cpu(), flags);
    };
  };
  EXPECT_THAT(loading(damaged.size(), 0), Fails(OY_IO_ERROR, "program in memory", "checksum"));
  EXPECT_THAT(loading(damaged.size() / 2, 0), Fails(OY_IO_ERROR, "truncated"));
  EXPECT_THAT(loading(0, 0), Fails(OY_IO_ERROR, "empty"));
  EXPECT_THAT(loading(damaged.size(), OY_PROGRAM_MAP_WEIGHTS), Fails(OY_INVALID_ARGUMENT, "path"));
}

TEST_F(OwnedWeights, IncludeTheBuffersThatANewInstanceStartsWith) {
  const std::filesystem::path path = copy_of("cache");
  const Program program(runtime, path);
  std::filesystem::resize_file(path, 0);
  Instance instance(program);
  instance(vector_of({1, 1, 1}));
  EXPECT_TRUE(holds(instance(vector_of({1, 1, 1}))[0], {12, 24, 36}));
}

TEST_F(OwnedWeights, AreTestedAgainstTheirChecksumsUnlessMappedOrOnMeta) {
  const std::filesystem::path path = with_a_flipped_bit("layers", "weight_1");
  EXPECT_THAT([&] { Program(runtime, path); },
              Fails(OY_IO_ERROR, "model.pt2: ", "weight_1", "checksum"));
  EXPECT_NO_THROW(Program(runtime, path, Device::cpu(), OY_PROGRAM_MAP_WEIGHTS));
  EXPECT_NO_THROW(Program(runtime, path, Device::meta()));
}

TEST_F(OwnedWeights, LargeOnesAreReadAndCheckedInParallel) {
  // The loader starts threads for storages of this size. The weights are at their beginnings.
  const std::string padding(size_t{9} << 20U, 'p');
  Unzipped file("layers");
  file.member("weight_0") += padding;
  file.member("weight_1") += padding;
  const std::filesystem::path path = file.zip();
  expect_recorded_outputs(Program(runtime, path), "layers");

  std::string bytes = read_file(path);
  bytes[bytes.rfind("pppppppp")] ^= 1;
  EXPECT_THAT([&] { Program(runtime, scratch.write("model.pt2", bytes)); },
              Fails(OY_IO_ERROR, "weight_", "checksum"));
}

TEST_F(OwnedWeights, AWriteDuringTheLoadIsAnError) {
  for (const size_t size : {size_t{0}, size_t{100'000}}) {
    const core::graph::Program program = loader::read_pt2(copy_of("layers"));
    scratch.write("model.pt2", std::string(size, 'x'));
    EXPECT_THAT([&] { program.weights[0].stored->read(); },
                Fails(OY_IO_ERROR, "written to while it was being read"));
  }
}

TEST_F(OwnedWeights, APackedOneIsPutTogetherAgainForTheNodesThatWereFused) {
  const std::string others = "[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\n";
  for (const std::string name : {"packed", "packed.core"}) {
    SCOPED_TRACE(name);
    const Runtime own = Runtime::from_text(others);
    const std::filesystem::path path = copy_of(name);
    const Program fused(own, path, Device::cpu());
    const Program plain(own, path, Device::cpu(), OY_PROGRAM_NO_OPTIMIZE);
    std::filesystem::resize_file(path, 0);
    own.reload_text(others + R"(exclude = ["cpu::*"])");
    expect_recorded_outputs(fused, "packed");
    const Tensors inputs = tensors_in(program_file("packed.inputs.safetensors"));
    EXPECT_EQ(values_of(Instance(fused).run(inputs)[0]), values_of(Instance(plain).run(inputs)[0]));
  }
}

TEST_F(OwnedWeights, OneThatCannotBePackedStaysAsItWas) {
  const ScopedLibrary library = runtime.library();
  library.impl("cpu::pack_linear", key::CPU,
               [](const Tensor&, const std::optional<Tensor>&, bool) -> std::tuple<Tensor, Tensor> {
                 throw Error(OY_KERNEL_FAILED, "not today");
               });
  for (const char* name : {"packed", "packed.core"}) expect_recorded_outputs(load(name), "packed");
}

}  // namespace
}  // namespace opyard::test
