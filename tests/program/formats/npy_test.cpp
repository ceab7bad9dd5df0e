#include "program/formats/npy.hpp"

#include <opyard/runtime.h>

#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/pipe.hpp"

namespace opyard::loader {
namespace {
using namespace std::string_literals;
using test::Fails;
using testing::ElementsAre;

std::string dictionary(const std::string& descr, const std::string& shape, bool fortran = false) {
  return "{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

std::string npy(const std::string& header, const std::string& data = "", char major = 1) {
  std::string bytes = "\x93NUMPY"s + major + '\0';
  for (int i = 0; i < (major == 1 ? 2 : 4); ++i) bytes += static_cast<char>(header.size() >> 8 * i);
  return bytes + header + data;
}

std::vector<int64_t> list(IntList numbers) { return {numbers.begin(), numbers.end()}; }

std::string bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.numel() * element_size(tensor.dtype())};
}

// A vector whose bytes count up from 0.
Tensor counting(int64_t size, DType dtype) {
  Tensor tensor = empty(oy_host_table(), {size}, dtype);
  auto* bytes = static_cast<uint8_t*>(tensor.data());
  std::iota(bytes, bytes + (size * element_size(dtype)), uint8_t{0});
  return tensor;
}

class Npy : public testing::Test {
 protected:
  Tensor read(const std::string& bytes) const {
    return read_npy(oy_host_table(), dir.write(path.filename(), bytes));
  }

  Tensor round_trip(const Tensor& tensor) const {
    write_npy(tensor, path);
    return read_npy(oy_host_table(), path);
  }

  void expect_refusal(const std::string& bytes, const std::string& what,
                      const std::string& advice = "again") const {
    EXPECT_THAT([&] { read(bytes); }, Fails(OY_IO_ERROR, path.string() + ": ", what, advice));
  }

  test::TempDir dir;
  std::filesystem::path path = dir.path() / "x.npy";
};

TEST_F(Npy, ReadsEachFormatIntoAlignedMemory) {
  for (const char major : {'\1', '\2', '\3'}) {
    const std::string padding(major == 1 ? 300 : 70000, ' ');
    const Tensor tensor =
        read(npy(dictionary("<f4", "(1, 2)") + padding + '\n', "\0\0\xc0\x3f\0\0\0\xc0"s, major));
    EXPECT_THAT(list(tensor.sizes()), ElementsAre(1, 2));
    EXPECT_EQ(tensor.values<float>()[0], 1.5F);
    EXPECT_EQ(tensor.values<float>()[1], -2.0F);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 64, 0U);
  }
}

TEST_F(Npy, ReadsEachDtypeInBothByteOrders) {
  const std::vector<std::pair<std::string, DType>> types = {
      {"u1", DType::UInt8}, {"i1", DType::Int8},    {"i2", DType::Int16},   {"i4", DType::Int32},
      {"i8", DType::Int64}, {"f2", DType::Float16}, {"f4", DType::Float32}, {"f8", DType::Float64}};
  for (const auto& [code, dtype] : types) {
    const size_t width = element_size(dtype);
    const std::string data = "abcdefgh"s.substr(0, width) + "ABCDEFGH"s.substr(0, width);
    for (const char* order : {"<", "=", "|", ""}) {
      const Tensor tensor = read(npy(dictionary(order + code, "(2,)"), data));
      EXPECT_EQ(tensor.dtype(), dtype);
      EXPECT_EQ(bytes_of(tensor), data);
    }
    EXPECT_EQ(bytes_of(read(npy(dictionary(">" + code, "(2,)"), data))),
              "hgfedcba"s.substr(8 - width) + "HGFEDCBA"s.substr(8 - width));
  }
}

TEST_F(Npy, MakesEveryTrueByteOne) {
  const Tensor tensor = read(npy(dictionary("|b1", "(4,)"), "\0\1\2\xff"s));
  EXPECT_EQ(tensor.dtype(), DType::Bool);
  EXPECT_EQ(bytes_of(tensor), "\0\1\1\1"s);
}

TEST_F(Npy, FortranOrderBecomesStrides) {
  const Tensor tensor = read(npy(dictionary("|u1", "(2, 3, 2)", true), "abcdefghijkl"));
  EXPECT_THAT(list(tensor.strides()), ElementsAre(1, 2, 6));
  EXPECT_EQ(bytes_of(tensor), "abcdefghijkl");
  EXPECT_EQ(bytes_of(round_trip(tensor)), "agciekbhdjfl");
}

TEST_F(Npy, ReadsAndWritesScalarsAndEmptyArrays) {
  for (const bool fortran : {false, true}) {
    const Tensor scalar = round_trip(read(npy(dictionary(">i2", "()", fortran), "\1\2")));
    EXPECT_EQ(scalar.dim(), 0);
    EXPECT_EQ(scalar.values<int16_t>()[0], 258);
    const Tensor none = round_trip(read(npy(dictionary(">f8", "(3, 0, 2)", fortran))));
    EXPECT_THAT(list(none.sizes()), ElementsAre(3, 0, 2));
  }
}

TEST_F(Npy, ReadsHeadersAsOtherWritersSpellThem) {
  for (const char* header : {
           "{u'descr': u'|u1', u'fortran_order': False, u'shape': (1L, 3L), }\n",
           R"({"shape":(1,3),"fortran_order":False,"descr":"<u1"})",
           " { 'fortran_order' : False ,\n\t'descr' : 'u1' , 'shape' : ( 1 , 3 , ) } \r\n",
       }) {
    EXPECT_THAT(list(read(npy(header, "abc")).sizes()), ElementsAre(1, 3)) << header;
  }
}

TEST_F(Npy, PassesThroughAPipe) {
  const Tensor sent = counting(700000, DType::Int32);  // more than any buffer on the way
  test::Pipe pipe;
  const std::jthread writer([&] {
    write_npy(sent, test::path_of(pipe.writer));
    pipe.writer.reset();
  });
  EXPECT_TRUE(bytes_of(read_npy(oy_host_table(), test::path_of(pipe.reader))) == bytes_of(sent));
}

TEST_F(Npy, ReadsStandardInput) {
  test::Pipe pipe;
  write_npy(counting(3, DType::UInt8), test::path_of(pipe.writer));
  pipe.writer.reset();
  const Descriptor saved(dup(STDIN_FILENO));
  dup2(pipe.reader.get(), STDIN_FILENO);
  EXPECT_EQ(bytes_of(read_npy(oy_host_table(), "/dev/stdin")), "\0\1\2"s);
  dup2(saved.get(), STDIN_FILENO);
}

TEST_F(Npy, ChecksTheSizeBeforeAllocating) {
  oy_host host = *oy_host_table();
  host.tensor_new = [](const oy_tensor_spec*, oy_tensor**) {
    return oy_host_table()->error_new(OY_INTERNAL, "it allocated");
  };
  const std::string bytes = npy(dictionary("<f4", "(10000, 10000)"), "12345");
  test::Pipe pipe;
  ASSERT_EQ(write(pipe.writer.get(), bytes.data(), bytes.size()), std::ssize(bytes));
  pipe.writer.reset();
  for (const std::string& source : {dir.write("x", bytes).string(), test::path_of(pipe.reader)}) {
    EXPECT_THAT([&] { read_npy(&host, source); },
                Fails(OY_IO_ERROR, source, "needs 400000000 bytes, and 5 follow"));
  }
}

TEST_F(Npy, LimitsItsHeader) {
  expect_refusal(npy(std::string(1'048'577, ' '), "", 2),
                 "1048577 bytes, and the limit is 1048576");
}

TEST_F(Npy, DoesNotWaitForMoreThanMemoryCouldHold) {
  const std::string bytes = npy(dictionary("<f4", "(1000000000, 1000000000)"));
  const test::Pipe pipe;  // it stays open
  ASSERT_EQ(write(pipe.writer.get(), bytes.data(), bytes.size()), std::ssize(bytes));
  EXPECT_THAT([&] { read_npy(oy_host_table(), test::path_of(pipe.reader)); },
              Fails(OY_IO_ERROR, "needs 4000000000000000000 bytes, and this machine's memory"));
}

TEST_F(Npy, ExplainsBadPaths) {
  const oy_host* host = oy_host_table();
  EXPECT_THAT([&] { read_npy(host, path); }, Fails(OY_IO_ERROR, path, "no such file"));
  EXPECT_THAT([&] { read_npy(host, "absent.npy"); },
              Fails(OY_IO_ERROR, "absent.npy: ", std::filesystem::current_path()));
  EXPECT_THAT([&] { read_npy(host, dir.path()); }, Fails(OY_IO_ERROR, dir.path(), "a folder"));
  EXPECT_THAT([&] { read_npy(host, ""); }, Fails(OY_IO_ERROR, "is empty"));
}

TEST_F(Npy, NamesOtherKindsOfFile) {
  expect_refusal("", "it is empty");
  expect_refusal("PK\3\4 and so on", ".npz", "numpy.save");
  expect_refusal("\x80\4\x95 and so on", "pickle", "numpy.save");
  expect_refusal("\x1f\x8b\x08 and so on", "compressed", "gunzip");
  expect_refusal("version 1\noid sha256:00\n", "Git LFS", "git lfs pull");
  expect_refusal("1,2\n", "not a .npy file", "numpy.save");
  expect_refusal(npy(dictionary("|u1", "()"), "a", 4), "format is 4.0");
}

TEST_F(Npy, RefusesAFileCutAnywhereOrTooLong) {
  const std::string whole = npy(dictionary("<i2", "(2,)"), "abcd");
  for (size_t size = 1; size < whole.size(); ++size) {
    expect_refusal(whole.substr(0, size), "truncated");
  }
  expect_refusal(whole + '\n', "stray bytes follow its int16 array of shape [2]");
  expect_refusal(whole + whole, "several arrays", "a file of its own");
}

TEST_F(Npy, SaysHowToConvertOtherDtypes) {
  const auto with = [](const char* descr) { return npy(dictionary(descr, "(0,)")); };
  expect_refusal(with("|O"), "pickled", "numbers");
  expect_refusal(with("<c8"), "complex", "x.real");
  expect_refusal(with("<U5"), "strings", "numbers");
  expect_refusal(with("|S5"), "byte strings", "numbers");
  expect_refusal(with("<u2"), "uint16", "astype(\"int32\")");
  expect_refusal(with(">u8"), "uint64", "astype(\"int64\")");
  expect_refusal(with("<f16"), "a float of a width", "astype(\"float64\")");
  expect_refusal(with("<M8[ns]"), "dates", "astype(\"int64\")");
  expect_refusal(with("<V2"), "bfloat16", "astype(\"float32\")");
  expect_refusal(with(""), "does not know", "astype");
  expect_refusal(npy("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (0,)}"),
                 "structured", "each field");
}

TEST_F(Npy, RefusesImpossibleShapes) {
  const auto with = [](const std::string& shape) { return npy(dictionary("<f4", shape)); };
  expect_refusal(with("(4294967296, 4294967296)"), "too large to exist");
  expect_refusal(with("(4611686018427387904,)"), "too large to exist");
  expect_refusal(with("(0, 4294967296, 4294967296)"), "too large to exist");
  expect_refusal(with("(99999999999999999999,)"), "expected a size");
  expect_refusal(with("(-1,)"), "expected a size");
  std::string zeros;
  for (int i = 0; i < OY_MAX_DIMS; ++i) zeros += "0, ";
  EXPECT_EQ(round_trip(read(with("(" + zeros + ")"))).dim(), OY_MAX_DIMS);
  expect_refusal(with("(" + zeros + "0)"), "more than 64 dimensions", "Reshape");
}

TEST_F(Npy, PointsIntoADamagedHeader) {
  expect_refusal(npy(""), "character 1: expected \"{\"");
  expect_refusal(npy("{'descr': '<f4', 'shape': ()}"), "the key 'fortran_order'");
  expect_refusal(npy("{'shape': (), 'shape': ()}"), "once each");
  expect_refusal(npy("{'fortran_order': 0}"), "character 19: expected True or False");
  expect_refusal(npy("{'descr"), "quotation marks");
  expect_refusal(npy(dictionary("<f4", "(2.5,)")), "expected \")\"");
  expect_refusal(npy(dictionary("<f4", "(0,)") + "x"), "only spaces");
}

TEST_F(Npy, AFileWithChangedBytesIsReadInFullOrRefused) {
  const std::string whole = npy(dictionary("<i2", "(2, 3)"), "abcdefghijkl");
  const std::string alphabet = "0123456789(),' {}<>|ifL\0\xff"s;
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = alphabet[random() % alphabet.size()];
    std::filesystem::remove(path);  // overwriting makes some file systems wait for the disk
    try {
      EXPECT_EQ(bytes_of(read(bytes)).size(), 12U) << bytes;
      ++accepted;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), OY_IO_ERROR) << error.what();
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST_F(Npy, WritesTheBytesThatNumPyDoes) {
  const auto padded = [](const std::string& header) {
    return header + std::string(117 - header.size(), ' ') + '\n';
  };
  write_npy(counting(2, DType::Int16), path);
  EXPECT_EQ(test::read_file(path), npy(padded(dictionary("<i2", "(2,)")), "\0\1\2\3"s));
  write_npy(counting(2, DType::Bool).as_strided({2, 1}, {}, 0), path);
  EXPECT_EQ(test::read_file(path), npy(padded(dictionary("|b1", "(2, 1)")), "\0\1"s));
}

TEST_F(Npy, WritesViewsOfEachDtype) {
  for (const DType dtype : kNamedDTypes) {
    if (dtype == DType::BFloat16 || dtype == DType::Bool) continue;
    const Tensor base = counting(12, dtype);
    const auto elements = [&](std::initializer_list<size_t> indices) {
      const size_t width = element_size(dtype);
      std::string bytes;
      for (const size_t i : indices) bytes += bytes_of(base).substr(i * width, width);
      return bytes;
    };
    EXPECT_EQ(round_trip(base).dtype(), dtype);
    EXPECT_EQ(bytes_of(round_trip(base.as_strided({2}, {1}, 5))), elements({5, 6}));
    EXPECT_EQ(bytes_of(round_trip(base.as_strided({2, 2}, {1, 4}, 3))), elements({3, 7, 4, 8}));
    EXPECT_EQ(bytes_of(round_trip(base.as_strided({2, 2}, {0, 2}, 1))), elements({1, 3, 1, 3}));
  }
}

TEST_F(Npy, WritesAViewLargerThanItsBuffer) {
  constexpr int kRows = 301;
  constexpr int kColumns = 499;
  const Tensor base = empty(oy_host_table(), {kColumns, kRows}, DType::Int32);
  std::iota(base.mutable_values<int32_t>().begin(), base.mutable_values<int32_t>().end(), 0);
  const Tensor copy = round_trip(base.as_strided({kRows, kColumns}, {1, kRows}, 0));
  for (int i = 0; i < kRows * kColumns; ++i) {
    ASSERT_EQ(copy.values<int32_t>()[i], (i % kColumns * kRows) + (i / kColumns));
  }
}

TEST_F(Npy, RefusesToWriteWhatNumPyCannotHold) {
  dir.write("x.npy", "old");
  EXPECT_THAT([&] { write_npy(counting(2, DType::BFloat16), path); },
              Fails(OY_TYPE_MISMATCH, path, "bfloat16", "Cast it to float32"));
  EXPECT_THAT([&] { write_npy(empty(oy_host_table(), {2}, DType::Int8, Device::meta()), path); },
              Fails(OY_INVALID_ARGUMENT, path, "on meta", "cpu"));
  EXPECT_EQ(test::read_file(path), "old");
}

}  // namespace
}  // namespace opyard::loader
