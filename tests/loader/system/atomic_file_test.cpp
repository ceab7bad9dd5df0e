#include "loader/system/atomic_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "loader/system/input_stream.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/pipe.hpp"

namespace opyard::loader {
namespace {
namespace fs = std::filesystem;
using test::Fails;
using test::read_file;

void save(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

class AtomicFileTest : public testing::Test {
 protected:
  auto count_files() const { return std::distance(fs::directory_iterator(dir.path()), {}); }

  test::TempDir dir;
  fs::path path = dir.path() / "out";
};

TEST_F(AtomicFileTest, ChangesTheTargetOnlyAtCommit) {
  dir.write("out", "old and longer");
  AtomicFile file(path);
  file.write("n");
  file.write("ew");
  EXPECT_EQ(read_file(path), "old and longer");
  file.commit();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(AtomicFileTest, LeavesNothingWithoutCommit) {
  AtomicFile(path).write("half");
  EXPECT_EQ(count_files(), 0);
}

TEST_F(AtomicFileTest, LeavesNothingIfTheProcessIsKilled) {
  if (!Descriptor(open(dir.path().c_str(), O_WRONLY | O_TMPFILE, 0600))) {
    GTEST_SKIP() << "this file system has no files without a name";
  }
  dir.write("out", "old");
  const auto die_writing = [&] {
    AtomicFile file(path);
    file.write("half");
    raise(SIGKILL);
  };
  EXPECT_EXIT(die_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(AtomicFileTest, LeavesNothingIfItIsOnlyPrepared) {
  {
    AtomicFile file(path);
    file.write("whole");
    file.prepare();
    EXPECT_FALSE(exists(path));
  }
  EXPECT_EQ(count_files(), 0);
}

TEST_F(AtomicFileTest, KeepsTheOldFileWhenAWriteFails) {
  dir.write("out", "old");
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{4096, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  EXPECT_THAT([&] { save(path, std::string(10000, 'x')); }, Fails(OY_IO_ERROR, path, "too large"));
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(AtomicFileTest, NewFilesFollowTheUmaskAndOldOnesKeepTheirPermissions) {
  const mode_t before = umask(027);
  save(path, "a");
  umask(before);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0640});
  fs::permissions(path, fs::perms{0604});
  save(path, "b");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0604});
}

TEST_F(AtomicFileTest, RefusesAReadOnlyFile) {
  if (geteuid() == 0) GTEST_SKIP() << "root may write to any file";
  fs::permissions(dir.write("out", "old"), fs::perms{0444});
  EXPECT_THAT([&] { save(path, "new"); }, Fails(OY_IO_ERROR, path, "permissions"));
  EXPECT_EQ(read_file(path), "old");
}

TEST_F(AtomicFileTest, FollowsLinksEvenToAFileThatIsNotThereYet) {
  fs::create_directory(dir.path() / "sub");
  fs::create_symlink("sub/link", path);
  fs::create_symlink("real", dir.path() / "sub/link");
  for (const char* text : {"first", "second"}) {
    save(path, text);
    EXPECT_EQ(read_file(dir.path() / "sub/real"), text);
    EXPECT_TRUE(fs::is_symlink(path) && fs::is_symlink(dir.path() / "sub/link"));
  }
}

TEST_F(AtomicFileTest, TakesTheLongestNameAndOneWithoutAFolder) {
  const std::string name(255, 'n');
  const fs::path before = fs::current_path();
  fs::current_path(dir.path());
  EXPECT_NO_THROW(save(name, "x"));
  fs::current_path(before);
  EXPECT_EQ(read_file(dir.path() / name), "x");
}

TEST_F(AtomicFileTest, WritesThroughANamedPipe) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const Descriptor both_ends(open(path.c_str(), O_RDWR));
  save(path, "data");
  ASSERT_TRUE(fs::is_fifo(path));
  EXPECT_EQ(InputStream(path).read(4), "data");
}

// As with `--out /dev/stdout >> log`.
TEST_F(AtomicFileTest, AppendsThroughADescriptorThatIsARegularFile) {
  const fs::path log = dir.write("log", "old ");
  const Descriptor appending(open(log.c_str(), O_WRONLY | O_APPEND));
  fs::create_symlink(test::path_of(appending), path);
  save(path, "new");
  EXPECT_EQ(read_file(log), "old new");
}

TEST_F(AtomicFileTest, ExplainsBadPaths) {
  EXPECT_THAT([&] { save(path / "x", ""); }, Fails(OY_IO_ERROR, path / "x", "Make its folder"));
  EXPECT_THAT([&] { save(dir.path(), ""); }, Fails(OY_IO_ERROR, dir.path(), "Name a file in it"));
  EXPECT_THAT([&] { save("", ""); }, Fails(OY_IO_ERROR, "is empty"));
  fs::create_symlink("out", path);
  EXPECT_THAT([&] { save(path, ""); }, Fails(OY_IO_ERROR, path, "symbolic links"));
  EXPECT_EQ(count_files(), 1);
}

}  // namespace
}  // namespace opyard::loader
