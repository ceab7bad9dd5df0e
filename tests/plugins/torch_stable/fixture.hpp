// Runtimes with the torch_stable plugin, and small libraries for it that are compiled from C.
#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "tests/plugins/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/libraries.hpp"

namespace opyard::test {

inline std::filesystem::path stable_fixture(const char* name = "libstable_library.so") {
  return build_dir() / "tests/fixtures/torch_stable" / name;
}

// It ends in the plugin's table.
inline std::string stable_manifest(std::initializer_list<std::filesystem::path> libraries) {
  std::string list;
  for (const std::filesystem::path& path : libraries) list += "'" + path.string() + "', ";
  return fmt::format(
      "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n[plugins.torch_stable]\n"
      "options = {{ threads = 3, libraries = [{}] }}\n",
      list);
}

inline Runtime stable_runtime(std::initializer_list<std::filesystem::path> libraries) {
  return Runtime::from_text(stable_manifest(libraries));
}

// With the operator `OP() -> int`, which gives `expression`. `source` comes first, and `runs`
// counts how often the constructor has run.
inline std::filesystem::path compile_stable(const TempDir& dir, const std::filesystem::path& name,
                                            std::string_view op, std::string_view expression,
                                            std::string_view source = "",
                                            std::string_view flags = "") {
  constexpr std::string_view kText = R"({0}
    int aoti_torch_library_init_fragment(), aoti_torch_library_init_impl();
    int aoti_torch_library_def(), aoti_torch_library_impl();
    static int runs;
    static void *definitions, *impls;
    static void kernel(long* stack) {{ stack[0] = {1}; }}
    __attribute__((constructor)) static void start(void) {{
      ++runs;
      aoti_torch_library_init_fragment("_", "small.c", 1, &definitions);
      aoti_torch_library_def(definitions, "{2}() -> int");
      aoti_torch_library_init_impl("_", "CompositeExplicitAutograd", "small.c", 2, &impls);
      aoti_torch_library_impl(impls, "{2}", kernel);
    }})";
  return compile_library(dir, name, fmt::format(kText, source, expression, op),
                         fmt::format("-std=gnu11 {}", flags));
}

inline int64_t answer_of(const Runtime& runtime, const std::string& op) {
  return runtime.op(op).call<int64_t>();
}

// With the operators of library.cpp.
class TorchStable : public testing::Test {
 protected:
  template <class R = Tensor, class... Args>
  R own(const std::string& name, const Args&... args) const {
    return runtime.op("own::" + name).call<R>(args...);
  }

  Runtime runtime = stable_runtime({stable_fixture()});
};

}  // namespace opyard::test
