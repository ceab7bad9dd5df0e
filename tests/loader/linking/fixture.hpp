#pragma once

#include <gmock/gmock.h>

#include "loader/system/linking/shared_library.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/libraries.hpp"

namespace opyard::test {

class LinkingTest : public testing::Test {
 protected:
  using Path = std::filesystem::path;
  using Function = int (*)();

  // Its answer() opens libhelp.so.1 each time, and is -1 if that fails.
  static constexpr const char* kOpener = R"(
    #include <dlfcn.h>
    int answer(void) {
      void* library = dlopen("libhelp.so.1", RTLD_LAZY);
      return library ? ((int (*)(void))dlsym(library, "ask"))() : -1;
    })";

  Path compile(const Path& name, std::string_view source, std::string_view flags = "") const {
    return compile_library(dir, name, source, flags);
  }

  // Both of its functions give the number, ask() by calling the other.
  Path compile_helper(const Path& folder, int number, const Path& name = "libhelp.so.1") const {
    return compile(folder / name, fmt::format("int number = {}; int help(void) {{ return number; }}"
                                              "int ask(void) {{ return help(); }}",
                                              number));
  }

  // Its answer() gives the expression.
  Path compile_plugin(const Path& folder, std::string_view expression,
                      std::string_view flags = "") const {
    return compile(
        folder / "libplugin.so",
        fmt::format("int help(void), middle(void); int answer(void) {{ return {}; }}", expression),
        flags);
  }

  // Its plugin reaches the helper only through another library.
  Path compile_indirect_plugin(const Path& folder) const {
    compile(folder / "libmiddle.so", "int help(void); int middle(void) { return help(); }",
            "libhelp.so.1");
    return compile_plugin(folder, "middle()", "libmiddle.so");
  }

  static Function answer_of(const Path& plugin) {
    return reinterpret_cast<Function>(loader::SharedLibrary(plugin, "", "answer").address());
  }

  TempDir dir;
};

}  // namespace opyard::test
