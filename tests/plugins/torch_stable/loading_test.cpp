// How libraries are found, checked and linked.
#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <string>

#include "tests/plugins/torch_stable/fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;

class TorchStableLoading : public testing::Test {
 protected:
  template <class... Parts>
  static void expect_refusal(const fs::path& library, const Parts&... parts) {
    EXPECT_THAT([&] { stable_runtime({library}); },
                Fails(OY_PLUGIN_FAILED, "cannot load the library " + library.string(), parts...));
  }

  static bool is_loaded(const char* name) {
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  }

  TempDir dir;
};

TEST_F(TorchStableLoading, NamesWhatIsWrongWithAFile) {
  const std::string whole = read_file(stable_fixture());
  std::string foreign = whole;
  foreign[offsetof(Elf64_Ehdr, e_machine)] ^= 1;
  mkfifo((dir.path() / "pipe.so").c_str(), 0600);
  expect_refusal(dir.path() / "absent.so", "No such file", "the manifest's folder");
  expect_refusal(dir.path(), "not a regular file");
  expect_refusal(dir.path() / "pipe.so", "not a regular file");
  expect_refusal(dir.write("empty.so", ""), "not an ELF file");
  expect_refusal(dir.write("text.so", "import torch\n"), "not an ELF file");
  expect_refusal(dir.write("half.so", whole.substr(0, 9000)), "truncated");
  expect_refusal(dir.write("foreign.so", foreign), "another processor");
  expect_refusal(compile_library(dir, "plain.so", "int x;"), "does not use PyTorch's stable ABI");
}

TEST_F(TorchStableLoading, NeedsAListOfFiles) {
  EXPECT_THAT([] { Runtime::from_text("[plugins.torch_stable]"); },
              Fails(OY_PLUGIN_FAILED, "options = { libraries = ["));
  EXPECT_THAT([] { Runtime::from_text("[plugins.torch_stable]\noptions.libraries = [3]"); },
              Fails(OY_PLUGIN_FAILED, "\"libraries\" must be of type str[]"));
  EXPECT_THAT([] { stable_runtime({"a.so"}); },
              Fails(OY_PLUGIN_FAILED, "option \"libraries\"", "\"a.so\" is relative"));
}

TEST_F(TorchStableLoading, NamesEachFunctionThatItLacksBeforeAnyCodeRuns) {
  const std::string source = R"(
    int torch_time_travel(), aoti_torch_cpu_mm_out(), torch_optional() __attribute__((weak));
    __attribute__((constructor)) static void crash(void) { __builtin_trap(); })";
  expect_refusal(
      compile_stable(dir, "a.so", "a::f",
                     "torch_time_travel() + aoti_torch_cpu_mm_out() + torch_optional()", source),
      "lacks: aoti_torch_cpu_mm_out, torch_time_travel. Upgrade");
}

TEST_F(TorchStableLoading, RefusesTheUnstableAbiByName) {
  expect_refusal(compile_stable(dir, "a.so", "a::f", "_ZN2at4_ops4relu4callERKNS_6TensorE()",
                                "int _ZN2at4_ops4relu4callERKNS_6TensorE();"),
                 "libtorch's C++ ABI, which is not stable: at::_ops::relu::call.");
  // std::string::at() of libstdc++'s old ABI is not in the namespace `at`.
  const fs::path old =
      compile_stable(dir, "b.so", "b::f", "1", "void _ZNSs2atEm(), *at = _ZNSs2atEm;");
  EXPECT_EQ(answer_of(stable_runtime({old}), "b::f"), 1);
}

TEST_F(TorchStableLoading, NamesAMissingDependencyWhichMayThenBeListed) {
  const fs::path helper = compile_library(dir, "libhelper.so", "int help() { return 4; }");
  const fs::path library =
      compile_stable(dir, "a.so", "a::f", "help()", "int help();", "libhelper.so");
  const fs::path moved = dir.copy(helper, "elsewhere/renamed.so");
  fs::remove(helper);
  expect_refusal(library, "libhelper.so: cannot open", "list its file in \"libraries\"");
  EXPECT_EQ(answer_of(stable_runtime({library, moved}), "a::f"), 4);
  expect_refusal(compile_stable(dir, "b.so", "b::f", "lost()", "int lost();"),
                 "undefined symbol: lost");
}

TEST_F(TorchStableLoading, FindsADependencyThroughOrigin) {
  compile_library(dir, "libs/libbeside.so", "int help() { return 5; }");
  for (const std::string tags : {"enable", "disable"}) {
    const fs::path library =
        compile_stable(dir, "package/" + tags + ".so", "a::f", R"(((int (*)())dlsym(0, "help"))())",
                       "void* dlsym(void*, const char*);",
                       "-L../libs -lbeside -Wl,-rpath,'$ORIGIN/../libs',--" + tags + "-new-dtags");
    EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 5);
  }
}

TEST_F(TorchStableLoading, FindsADependencyThatNoRpathOfTheCopyCouldName) {
  compile_library(dir, "10:30/libdated.so", "int dated() { return 6; }");
  compile_library(dir, "10:30/libs/libnamed.so", "int named() { return 10; }",
                  "-Wl,-soname,'$ORIGIN/libs/libnamed.so'");
  const fs::path library = compile_stable(dir, "10:30/a.so", "a::f", "dated() + named()",
                                          "int dated(), named();", "libdated.so libs/libnamed.so");
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 16);
}

TEST_F(TorchStableLoading, DoesNotTakeADependencysFunctionForPythons) {
  compile_library(dir, "libpyramid.so", "int PyramidLevels() { return 4; }");
  const fs::path library = compile_stable(dir, "a.so", "a::f", "PyramidLevels()",
                                          "int PyramidLevels();", "libpyramid.so");
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 4);
}

// As torchcodec's operators do, which need its core.
TEST_F(TorchStableLoading, LibrariesThatNeedOneAnotherShareOneCopy) {
  const fs::path core = compile_stable(dir, "libcore.so", "one::core", "++shared + 100 * ++local",
                                       "int shared; __thread int local;");
  const fs::path top =
      compile_stable(dir, "top.so", "one::top", "++shared + 100 * ++local",
                     "extern int shared; extern __thread int local;", "libcore.so");
  const Runtime found = stable_runtime({top});
  EXPECT_EQ(answer_of(found, "one::core"), 101);
  EXPECT_EQ(answer_of(found, "one::top"), 202);
  EXPECT_EQ(answer_of(stable_runtime({top, core, top}), "one::core"), 303);
  EXPECT_FALSE(is_loaded("libcore.so"));
}

TEST_F(TorchStableLoading, LoadsWithoutCudaAndKeepsItsRuntimeFromALaterPyTorch) {
  dir.write("versions", "libcudart.so.99 { global: *; };");
  const fs::path cudart = compile_library(
      dir, "libcudart.so.99", "int cudaFree() { return 0; } void __cudaRegisterFatBinary() {}",
      "-Wl,--version-script=versions");
  const fs::path library = compile_stable(dir, "a.so", "a::f", "cudaFree(0)", R"(
    int cudaFree(); void** __cudaRegisterFatBinary();
    __attribute__((constructor)) static void enrol(void) { __cudaRegisterFatBinary(); })",
                                          "libcudart.so.99");
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 0);
  EXPECT_FALSE(is_loaded("libcudart.so.99"));
  fs::remove(cudart);
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 35);  // cudaErrorInsufficientDriver
}

// As vLLM's deep_gemm does.
TEST_F(TorchStableLoading, BringsTheCudaLibrariesThatALibraryLeavesToLibtorch) {
  compile_library(dir, "libtorch_cuda.so", "int x;");
  compile_library(dir, "libcudart.so.98", "int x;");
  const fs::path library =
      compile_stable(dir, "a.so", "a::f", "cublasLtCreate()", "int cublasLtCreate();",
                     "libtorch_cuda.so libcudart.so.98");
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 35);  // cudaErrorInsufficientDriver
  compile_library(dir, "libcublas.so.98", "int cublasLtCreate() { return 0; }");
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 0);
}

// This libtorch counts the registrations that it gets, and lends its symbols to every library.
TEST_F(TorchStableLoading, StaysOutOfTheWayOfALibtorchThatComesBeforeOrAfter) {
  compile_library(dir, "libtorch_cpu.so", R"(
    int registered;
    void aoti_torch_library_init_fragment() {} void aoti_torch_library_init_impl() {}
    void aoti_torch_library_def() {} void aoti_torch_library_impl() { ++registered; }
    int aoti_torch_dtype_float32() { return -1; })");
  const auto compile = [&](const char* name) {
    return compile_stable(dir, name, "a::f", "counted()",
                          "int aoti_torch_dtype_float32(), calls;"
                          "int counted() { return 10 * aoti_torch_dtype_float32() + ++calls; }",
                          "libtorch_cpu.so");
  };
  const fs::path early = compile("early.so");
  const Runtime before = stable_runtime({early});
  EXPECT_FALSE(is_loaded("libtorch_cpu.so") || is_loaded("early.so"));

  void* theirs = dlopen(early.c_str(), RTLD_NOW | RTLD_GLOBAL);
  const Runtime after = stable_runtime({compile("late.so")});
  EXPECT_EQ(*static_cast<int*>(dlsym(theirs, "registered")), 1);
  EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(theirs, "counted"))(), -9);
  EXPECT_EQ(answer_of(before, "a::f"), 61);
  EXPECT_EQ(answer_of(after, "a::f"), 61);
}

TEST_F(TorchStableLoading, SuppliesWhatALibraryExpectsOfPyTorchsProcess) {
  const std::string source = R"(
    #include <string.h>
    int omp_in_parallel(), PyModule_Create2();
    void _ZSt21ios_base_library_initv(), *streams = _ZSt21ios_base_library_initv;
    int PyInit_a() { return PyModule_Create2(); }
    void replace() __asm__(
        "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE15_M_replace_coldEPcmPKcmm");
    static int replaces(void) {
      char text[16] = "abcdef";
      replace(0, text + 1, 2L, text + 2, 4L, 3L);
      return strcmp(text, "acdefdef") == 0;
    })";
  const fs::path library =
      compile_stable(dir, "a.so", "a::f", "replaces() + omp_in_parallel()", source);
  EXPECT_EQ(answer_of(stable_runtime({library}), "a::f"), 1);
}

TEST_F(TorchStableLoading, AnExceptionFromAConstructorFailsOnlyThePlugin) {
  const fs::path library = compile_stable(dir, "a.so", "a::f", "1", R"(
    void aoti_torch_check();
    __attribute__((constructor)) static void insist(void) {
      aoti_torch_check(0, "insist", "a.c", 3, "no licence");
    })",
                                          "-fexceptions");
  expect_refusal(library, "no licence (in insist, a.c:3)");
  EXPECT_EQ(answer_of(stable_runtime({compile_stable(dir, "a.so", "a::f", "2")}), "a::f"), 2);
}

TEST_F(TorchStableLoading, AConstructorMayThrowATypeOfItsOwn) {
  const auto throwing = [&](const char* name, const std::string& value) {
    dir.write("throws.cpp", R"(
      #include <exception>
      struct Own : std::exception { const char* what() const noexcept { return "no key"; } };
      int never = (throw )" + value +
                                ", 0);");
    return compile_stable(dir, name, "a::f", "1", "", "throws.cpp -lstdc++");
  };
  expect_refusal(throwing("own.so", "Own()"), "no key");
  expect_refusal(throwing("int.so", "13"), "not a std::exception");
}

TEST_F(TorchStableLoading, ThePluginAlsoWorksAsAVendorsFile) {
  const fs::path plugin = dir.copy(build_dir() / "lib/opyard/plugins/libtorch_stable.so", "own.so");
  compile_stable(dir, "libpart.so", "a::part", "1", "int part() { return 6; }");
  const fs::path library =
      compile_stable(dir, "a.so", "a::f", "part()", "int part();", "libpart.so");
  const Runtime runtime =
      Runtime::from_text(stable_manifest({library}) + "path = '" + plugin.string() + "'");
  EXPECT_EQ(answer_of(runtime, "a::f"), 6);
}

}  // namespace
}  // namespace opyard::test
