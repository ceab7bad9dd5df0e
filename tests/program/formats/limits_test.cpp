#include <sys/mman.h>

#include "program/formats/json_tree.hpp"
#include "program/formats/pt2_program.hpp"
#include "tests/program/fixture.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

template <class... Parts>
void expect_refused(const std::filesystem::path& path, const Parts&... parts) {
  EXPECT_THAT([&] { loader::read_pt2(path); }, Fails(OY_IO_ERROR, path.string(), parts...));
}

std::filesystem::path zip_with(Unzipped& file, std::string_view start, const std::string& added) {
  return file.replace(start, std::string(start) + added).zip();
}

template <class... Numbers>
std::string packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

TEST(ProgramLimits, Members) {
  // After a byte of padding: a zip64 directory's end, and the locator of that.
  const uint64_t members = 1'000'001;
  const std::string end = "PK\6\6" + packed(44UL, 0, 0, 0, members, members, 0UL, 0UL);
  const std::string locator = "PK\6\7" + packed(0, 1UL, 1);
  expect_refused(TempDir().write("a.pt2", 'P' + end + locator),
                 "1000001 members, and the limit is 1000000");
}

TEST(ProgramLimits, UnpackedBytes) {
  Unzipped file("guarded");
  file.member("models/model.json").append(size_t{64} << 20U, ' ');
  expect_refused(file.zip(1), "model.json, its members unpack to 6711", "is 67108864");
}

TEST(ProgramLimits, BytesOfJson) {
  constexpr size_t kSize = size_t{4} << 30U;
  void* untouched = mmap(nullptr, kSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(untouched, MAP_FAILED);
  EXPECT_THAT([&] { loader::JsonTree({static_cast<char*>(untouched), kSize}, "a.json"); },
              Fails(OY_IO_ERROR, "a.json: ", "4294967296 bytes", "4 GiB"));
  munmap(untouched, kSize);
}

TEST(ProgramLimits, Nodes) {
  Unzipped file("guarded");
  expect_refused(zip_with(file, R"("nodes": [)", repeat("0,", 2'000'000)), "graph.nodes has 200000",
                 "the limit is 2000000");
}

TEST(ProgramLimits, NestedSubgraphs) {
  const auto nested = [](size_t depth) {
    return repeat(R"({"target": "torch.ops.higher_order.wrap_with_set_grad_enabled", "outputs": [],
                      "inputs": [{"arg": {}}, {"arg": {"as_graph": {"graph": {
                      "tensor_values": {}, "inputs": [], "outputs": [], "nodes": [)",
                  depth) +
           repeat("]}}}}]}", depth) + ',';
  };
  Unzipped file("guarded");
  EXPECT_EQ(loader::read_pt2(zip_with(file, R"("nodes": [)", nested(16))).inputs.size(), 2);
  expect_refused(zip_with(file, R"("nodes": [)", nested(17)), "subgraphs more than 16 deep");
}

TEST(ProgramLimits, Dimensions) {
  Unzipped file("guarded");
  expect_refused(zip_with(file, R"("sizes": [)", repeat(R"({"as_int": 1},)", 64)),
                 "65 dimensions, and the limit is 64");
}

TEST(ProgramLimits, Guards) {
  Unzipped file("guarded");
  expect_refused(zip_with(file, R"("guards_code": [)", repeat(R"("True",)", 100'000)),
                 "100003 guards, and the limit is 100000");
}

TEST(ProgramLimits, ArgumentsAndResults) {
  Unzipped file("guarded");
  const std::string tree = R"({\"type\": \"t\", \"children_spec\": [)" + repeat("{},", 100'000);
  file.replace(R"("out_spec":)", R"("out_spec": "[1, )" + tree + R"({}]}]", "was":)");
  expect_refused(file.zip(), "out_spec: ", "limit of 100000 arguments or results");
}

TEST(ProgramLimits, BytesOfAnArgumentsPath) {
  Unzipped file("guarded");
  expect_refused(zip_with(file, R"("forward_arg_names": [")", std::string(1024, 'x')),
                 "a path of 1025 bytes, and the limit is 1024");
}

}  // namespace
}  // namespace opyard::test
