#include "loader/system/linking/shared_library.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <iostream>
#include <span>
#include <thread>

#include "core/support/text.hpp"
#include "loader/system/elf_check.hpp"
#include "loader/system/sha256.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Answer = int (*)();

std::string fixture(const char* name) { return read_file(fs::path(FIXTURE_DIR) / name); }

Answer load(const fs::path& path, const std::string& sha256 = "") {
  return reinterpret_cast<Answer>(loader::SharedLibrary(path, sha256, "answer").address());
}

std::string with_header(std::string bytes, void (*change)(Elf64_Ehdr&)) {
  Elf64_Ehdr header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  change(header);
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

std::string without_sections(std::string bytes) {
  return with_header(std::move(bytes), [](Elf64_Ehdr& header) {
    header.e_shoff = 0;
    header.e_shnum = header.e_shstrndx = 0;
  });
}

class SharedLibrary : public testing::Test {
 protected:
  // A new file takes the name, as with mv.
  fs::path install(const std::string& bytes) const {
    fs::path path = dir_.path() / "libplugin.so";
    fs::rename(dir_.write("new", bytes), path);
    return path;
  }

  static bool code_ran() { return std::getenv("FIXTURE_RAN") != nullptr; }

  // Why the file is refused, which must be before any of its code runs.
  static std::string refusal(const fs::path& path, const std::string& sha256 = "",
                             const char* symbol = "answer") {
    try {
      const loader::SharedLibrary library(path, sha256, symbol);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), OY_PLUGIN_FAILED);
      EXPECT_FALSE(code_ran());
      return error.what();
    }
    return "it loaded";
  }

  TempDir dir_;
  ScopedEnv trace_{"FIXTURE_RAN", std::nullopt};
};

TEST_F(SharedLibrary, LoadsAndKeepsItsSymbolsToItself) {
  EXPECT_EQ(load(install(fixture("libone.so")))(), 1);
  EXPECT_TRUE(code_ran());
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "answer"), nullptr);
}

TEST_F(SharedLibrary, NeedsNeitherSectionsNorAGnuHashTable) {
  EXPECT_EQ(load(install(without_sections(fixture("libtwo.so"))))(), 2);
}

TEST_F(SharedLibrary, WhatIsNoFileHasItsOwnMessage) {
  const fs::path& dir = dir_.path();
  fs::create_symlink("gone.so", dir / "link.so");
  fs::create_symlink("loop.so", dir / "loop.so");
  ASSERT_EQ(mkfifo((dir / "pipe.so").c_str(), 0600), 0);
  EXPECT_THAT(refusal(dir / "gone.so"), HasAll("the file does not exist"));
  EXPECT_THAT(refusal(dir / "link.so"), HasAll("symbolic link to gone.so"));
  EXPECT_THAT(refusal(dir / "loop.so"), HasAll("cannot be read", "symbolic links"));
  EXPECT_THAT(refusal(dir), HasAll("it is a folder"));
  EXPECT_THAT(refusal(dir / "pipe.so"), HasAll("not a regular file"));
  EXPECT_THAT(refusal("libone.so"), HasAll("not absolute"));
}

TEST_F(SharedLibrary, AnUnreadableFileSaysSo) {
  const fs::path path = install(fixture("libone.so"));
  fs::permissions(path, fs::perms::none);
  const auto try_as_user = [&] {
    if (geteuid() == 0 && setuid(65534) != 0) _exit(1);  // root can read any file
    std::cerr << refusal(path);
    _exit(0);
  };
  EXPECT_EXIT(try_as_user(), testing::ExitedWithCode(0), "cannot be read .Permission denied.");
}

TEST_F(SharedLibrary, SaysWhatAFileIsInstead) {
  const std::string good = fixture("libone.so");
  const std::pair<std::string, const char*> cases[] = {
      {"", "the file is empty"},
      {fixture("libarchive.a"), "a static archive"},
      {"int answer(void) { return 1; }\n", "a text file"},
      {"/* GNU ld script */\nGROUP ( libx.so.1 )\n", "a linker script"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"},
      {"MZ\x90\0\3"s, "a Windows DLL"},
      {"\xCF\xFA\xED\xFE\x0C\0\0\1"s, "Mach-O"},
      {"\x1F\x8B\x08\0"s, "a gzip archive"},
      {std::string(4096, '\0'), "it is not an ELF shared library"},
      {read_file(OBJECT_FILE), "an object file"},
      {fixture("child"), "an executable"},
      {with_header(good, [](Elf64_Ehdr& h) { h.e_type = ET_EXEC; }), "an executable"},
      {with_header(good, [](Elf64_Ehdr& h) { h.e_phnum = 0; }), "no dynamic symbol table"},
      {with_header(good, [](Elf64_Ehdr& h) { h.e_phentsize = 1; }), "damaged"},
      {with_header(good, [](Elf64_Ehdr& h) { h.e_ident[EI_CLASS] = ELFCLASS32; }), "(32-bit)"},
  };
  for (const auto& [bytes, message] : cases) EXPECT_THAT(refusal(install(bytes)), HasAll(message));
}

TEST_F(SharedLibrary, NamesBothProcessors) {
  const auto for_s390 = with_header(fixture("libone.so"), [](Elf64_Ehdr& header) {
    header.e_ident[EI_DATA] = ELFDATA2MSB;
    header.e_machine = EM_S390 << 8;
  });
  EXPECT_THAT(refusal(install(for_s390)),
              testing::ContainsRegex("s390 .64-bit, big-endian., .* runs on (x86-64|AArch64)"));
  const auto for_riscv =
      with_header(fixture("libone.so"), [](Elf64_Ehdr& header) { header.e_machine = EM_RISCV; });
  EXPECT_THAT(refusal(install(for_riscv)), HasAll("another processor, RISC-V (64-bit)"));
}

TEST_F(SharedLibrary, AFileCutAnywhereIsTruncated) {
  const std::string good = fixture("libone.so");
  const fs::path path = install(good);
  for (auto size = std::ssize(good) - 1; size > 0; size -= size > 100 ? 61 : 1) {
    fs::resize_file(path, size);
    ASSERT_THAT(refusal(path), HasAll("truncated: it has " + std::to_string(size) + " bytes"));
  }
  EXPECT_THAT(refusal(install(without_sections(good).substr(0, 1500))), HasAll("truncated"));
}

TEST_F(SharedLibrary, TheChecksSurviveDamagedTables) {
  const std::string good = fixture("libone.so");
  int refused = 0;
  for (size_t offset = 0; offset + 4 <= good.size(); offset += 4) {
    if (offset >= 1024 && good.compare(offset, 4, "\0\0\0\0"s) == 0) continue;
    const loader::InputFile file(install(std::string(good).replace(offset, 4, "\xFF\xFF\xFF\xFF")));
    try {
      loader::check_shared_object(file);
      loader::check_exports(file, "answer");
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 20);
}

TEST_F(SharedLibrary, ALibraryWithoutTheSymbolIsNeverInitialised) {
  const fs::path path = install(fixture("libone.so"));
  EXPECT_THAT(refusal(path, "", "answe"), HasAll("not an opyard plugin", "does not export answe."));
  EXPECT_THAT(refusal(path, "", "setenv"), HasAll("does not export setenv"));  // only imported
  EXPECT_THAT(refusal(install(fixture("libmangled.so"))), HasAll("_Z6answerv", "extern \"C\""));
}

TEST_F(SharedLibrary, HashesMatchThePublishedVectors) {
  EXPECT_EQ(loader::sha256_of(loader::InputFile(install("abc"))),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(loader::sha256_of(loader::InputFile(install(std::string(1000000, 'a')))),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST_F(SharedLibrary, OnlyThePinnedFileLoads) {
  const fs::path path = install(fixture("libone.so"));
  const std::string actual = loader::sha256_of(loader::InputFile(path));
  const std::string other(64, '0');
  EXPECT_THAT(refusal(path, other), HasAll("SHA-256 is " + actual, "pins " + other));
  EXPECT_EQ(load(path, core::to_upper(actual))(), 1);
  EXPECT_THAT([&] { load(path, other); }, Fails(OY_PLUGIN_FAILED, "SHA-256"));
}

TEST_F(SharedLibrary, AnUndefinedSymbolFailsAtOnceAndTheFileCanBeMended) {
  const fs::path path = install(fixture("libundefined.so"));
  EXPECT_THAT(refusal(path), HasAll("refused it: undefined symbol: from_dependency. Link"));
  dir_.write(path, fixture("libone.so"));
  EXPECT_EQ(load(path)(), 1);
}

TEST_F(SharedLibrary, AMissingLibraryIsNamedAndOriginFindsItAfterAReplacement) {
  EXPECT_THAT(refusal(install(fixture("libdependent.so"))),
              HasAll("libdependency.so: cannot open shared object file", "LD_LIBRARY_PATH"));
  EXPECT_EQ(load(install(fixture("libone.so")))(), 1);
  dir_.write("deps/libdependency.so", fixture("libdependency.so"));
  EXPECT_EQ(load(install(fixture("libdependent.so")))(), 3);
}

TEST_F(SharedLibrary, AnUnchangedFileIsMappedOnce) {
  const fs::path path = install(fixture("libone.so"));
  fs::create_symlink(path, dir_.path() / "alias.so");
  const Answer first = load(path);
  EXPECT_EQ(load(path), first);
  EXPECT_EQ(load(dir_.path() / "alias.so"), first);
}

TEST_F(SharedLibrary, AReplacedFileIsLoadedAndTheOldOneStaysMapped) {
  const Answer first = load(install(fixture("libone.so")));
  for (int round = 0; round < 10; ++round) {
    EXPECT_EQ(load(install(fixture("libtwo.so")))(), 2);
    EXPECT_EQ(load(install(fixture("libone.so")))(), 1);
  }
  EXPECT_EQ(first(), 1);
}

TEST_F(SharedLibrary, AReplacedFileIsLoadedThoughTheProgramOpenedTheOldOneItself) {
  ASSERT_NE(dlopen(install(fixture("libone.so")).c_str(), RTLD_NOW), nullptr);
  EXPECT_EQ(load(install(fixture("libtwo.so")))(), 2);
}

TEST_F(SharedLibrary, ALibraryThatMayBeUnmappedGoesWithItsLastUseAndFreesItsName) {
  const fs::path path = install(fixture("libone.so"));
  const auto is_mapped = [&] {
    return read_file("/proc/self/maps").find(path) != std::string::npos;
  };
  {
    const loader::SharedLibrary first(path, "", "answer");
    loader::SharedLibrary(path, "", "answer").allow_unmapping();
    EXPECT_TRUE(is_mapped());
  }
  EXPECT_FALSE(is_mapped());
  dir_.write(path, fixture("libtwo.so"));
  EXPECT_EQ(load(path)(), 2);
}

TEST_F(SharedLibrary, ALibraryThatTheProgramHoldsTooIsNotTakenForUnmapped) {
  const fs::path path = install(fixture("libone.so"));
  ASSERT_NE(dlopen(path.c_str(), RTLD_NOW), nullptr);
  loader::SharedLibrary(path, "", "answer").allow_unmapping();
  EXPECT_EQ(load(install(fixture("libtwo.so")))(), 2);
}

TEST_F(SharedLibrary, ThreadsGetOneMapping) {
  const fs::path path = install(fixture("libone.so"));
  std::array<Answer, 8> answers{};
  std::vector<std::thread> threads;
  threads.reserve(answers.size());
  for (Answer& answer : answers) threads.emplace_back([&] { answer = load(path); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(answers, testing::Each(load(path)));
}

// Sets a value of the dynamic section.
std::string with_dynamic(std::string bytes, int64_t tag, uint64_t value) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(bytes.data());
  const std::span segments(reinterpret_cast<Elf64_Phdr*>(&bytes[header->e_phoff]), header->e_phnum);
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  auto* entry = reinterpret_cast<Elf64_Dyn*>(&bytes[dynamic->p_offset]);
  while (entry->d_tag != tag) ++entry;
  entry->d_un.d_val = value;
  return bytes;
}

TEST_F(SharedLibrary, ReadsNoHugeTableFromASparseFile) {
  const fs::path path = install(with_dynamic(fixture("libone.so"), DT_STRSZ, 500'000'000'000));
  fs::resize_file(path, 1'000'000'000'000);
  EXPECT_THAT(refusal(path), HasAll("500000000000 bytes", "256 MiB"));
}

TEST_F(SharedLibrary, FollowsNoEndlessHashChain) {
  // The table takes the place of a note, in the first segment, where addresses are offsets.
  std::string bytes = fixture("libone.so");
  const size_t start = bytes.find("GNU");
  bytes = with_dynamic(bytes, DT_GNU_HASH, start);
  const std::array<uint32_t, 5> table = {1, 1, 0, 0, 100'000};  // one bucket, far into the zeros
  std::memcpy(&bytes[start], table.data(), sizeof(table));
  const fs::path path = install(bytes);
  fs::resize_file(path, 1'000'000'000'000);
  EXPECT_THAT(refusal(path), HasAll("a chain of its hash table does not end"));
}

}  // namespace
}  // namespace opyard::test
