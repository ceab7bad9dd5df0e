#include "loader/system/descriptor.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <thread>

#include "tests/support/files.hpp"

namespace opyard::loader {
namespace {

class NamedPipe : public testing::Test {
 protected:
  NamedPipe() { EXPECT_EQ(mkfifo(path.c_str(), 0600), 0); }

  static std::string read_from(const Descriptor& file) {
    std::string bytes(16, '\0');
    bytes.resize(std::max<ssize_t>(0, read(file.get(), bytes.data(), bytes.size())));
    return bytes;
  }

  test::TempDir dir;
  std::filesystem::path path = dir.path() / "pipe";
};

TEST_F(NamedPipe, AWriterMayComeAfterTheReader) {
  const std::jthread writer([&] {
    const Descriptor file(open(path.c_str(), O_WRONLY));
    EXPECT_EQ(write(file.get(), "data", 4), 4);
  });
  EXPECT_EQ(read_from(open_existing(path, O_RDONLY)), "data");
}

TEST_F(NamedPipe, AReaderMayComeAfterTheWriter) {
  const std::jthread reader(
      [&] { EXPECT_EQ(read_from(Descriptor(open(path.c_str(), O_RDONLY))), "data"); });
  EXPECT_EQ(write(open_existing(path, O_WRONLY).get(), "data", 4), 4);
}

TEST_F(NamedPipe, AWriterThatIsStillSilentIsWaitedFor) {
  const Descriptor silent(open(path.c_str(), O_RDWR));
  const Descriptor file = open_existing(path, O_RDONLY);
  ASSERT_TRUE(file);
  EXPECT_EQ(fcntl(file.get(), F_GETFL) & O_NONBLOCK, 0);
}

}  // namespace
}  // namespace opyard::loader
