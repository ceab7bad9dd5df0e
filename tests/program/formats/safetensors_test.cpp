#include "tests/programs/files.hpp"
#include "tests/support/pipe.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

using namespace std::string_literals;

class Safetensors : public testing::Test {
 protected:
  Tensors read(const std::string& header, const std::string& data) const {
    const uint64_t length = header.size();
    return tensors_in(folder.write(
        "a.safetensors", std::string(reinterpret_cast<const char*>(&length), 8) + header + data));
  }

  TempDir folder;
};

TEST_F(Safetensors, ReadsTensorsInAnyOrder) {
  const Tensors tensors = read(
      R"({"b":{"dtype":"I16","shape":[1,2],"data_offsets":[3,7]},"__metadata__":{"format":"pt"},)"
      R"("none":{"dtype":"F32","shape":[0,2],"data_offsets":[3,3]},)"
      R"("a":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]}}  )",
      "\0\1\7\x01\x02\xff\xff"s);
  ASSERT_EQ(tensors.size(), 3);
  EXPECT_EQ(layout_of(tensors.at("b")), "int16 [1, 2] [2, 1]");
  EXPECT_TRUE(holds(tensors.at("b"), {513, -1}));
  EXPECT_EQ(static_cast<const char*>(tensors.at("a").data())[2], 1);
  EXPECT_EQ(sizes_of(tensors.at("none")), (Ints{0, 2}));
}

TEST_F(Safetensors, WritesAlignedDataInRowMajorOrder) {
  const std::filesystem::path path = folder.path() / "a.safetensors";
  const Tensor columns =
      tensor_of({2, 2}, {1, 2, 3, 4}, DType::UInt8).as_strided({2, 2}, {1, 2}, 0);
  loader::write_safetensors({{{"a", columns}, {"b", tensor_of({}, {5}, DType::Int32)}}}, path);
  EXPECT_EQ(read_file(path),
            "\x70\0\0\0\0\0\0\0"s
            R"({"b":{"dtype":"I32","shape":[],"data_offsets":[0,4]},)"
            R"("a":{"dtype":"U8","shape":[2, 2],"data_offsets":[4,8]}}    )"
            "\5\0\0\0\1\3\2\4");
  for (const DType dtype : kNamedDTypes) {
    const Tensor tensor = vector_of({1, 0, 1}, dtype);
    loader::write_safetensors({{{"a", tensor}}}, path);
    expect_same(tensors_in(path), {{"a", tensor}});
  }
  EXPECT_THAT([&] { loader::write_safetensors({{{"a", meta_twin(columns)}}}, path); },
              Fails(OY_INVALID_ARGUMENT, "on meta"));
}

TEST_F(Safetensors, RefusesWhatIsInconsistent) {
  const auto one = [](const std::string& shape, const std::string& offsets,
                      const std::string& name = "a") {
    return '"' + name + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets +
           '}';
  };
  for (const auto& [members, message] : std::vector<std::pair<std::string, const char*>>{
           {one("[3]", "[0,3]"), "truncated"},
           {one("[1000000000000000]", "[0,1000000000000000]"), "truncated"},
           {one("[1]", "[0,1]"), "more data"},
           {one("[3]", "[0,2]"), "takes 3 bytes"},
           {one("[-2]", "[0,2]"), "no possible shape"},
           {one("[0,4294967296,4294967296]", "[0,0]"), "no possible shape"},
           {one('[' + repeat("1,", 64) + "2]", "[0,2]"), "65 dimensions, and the limit is 64"},
           {one(std::string(256, '['), ""), "nested more than 256 deep"},
           {one("[2.5]", "[0,2]"), "a.shape[0] should be a whole number"},
           {one("[1]", "[1,2]"), "follows a gap"},
           {one("[2]", "[0]"), "two numbers"},
           {one("[2]", "[0,2]") + ',' + one("[1]", "[1,2]", "b"), "overlaps"},
           {one("[1]", "[0,1]") + ',' + one("[1]", "[1,2]"), "occurs twice"},
           {R"("a":{"dtype":"F8_E4M3"})", "F8_E4M3"},
           {"]", "broken"}}) {
    EXPECT_THAT([&] { read('{' + members + '}', "xy"); },
                Fails(OY_IO_ERROR, "a.safetensors: ", message));
  }
  for (const auto& [bytes, message] :
       {std::pair{""s, "not a safetensors"},
        {"version https://", "not a safetensors"},
        {"\x01\xe1\xf5\x05\0\0\0\0"s, "100000001 bytes, and the limit is 100000000"},
        {"\x93NUMPY\1\0"s, "NAME=FILE"},
        {"\x10\0\0\0\0\0\0\0{}"s, "within its header"}}) {
    EXPECT_THAT([&] { tensors_in(folder.write("b", bytes)); }, Fails(OY_IO_ERROR, message));
  }
}

TEST_F(Safetensors, DoesNotWaitForMoreThanMemoryCouldHold) {
  const std::string bytes =
      fmt::format(R"({0}{{"a":{{"dtype":"U8","shape":[{1}],"data_offsets":[0,{1}]}}}}{2:255})",
                  "\xff\0\0\0\0\0\0\0"s, 1'000'000'000'000'000'000, "");
  const Pipe pipe;  // it stays open
  ASSERT_EQ(write(pipe.writer.get(), bytes.data(), bytes.size()), std::ssize(bytes));
  EXPECT_THAT([&] { tensors_in(path_of(pipe.reader)); },
              Fails(OY_IO_ERROR, "needs 1000000000000000000 bytes, and this machine's memory"));
}

}  // namespace
}  // namespace opyard::test
