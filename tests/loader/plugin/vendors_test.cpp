// Plugins as vendors ship them: with libraries of their own, and built with any flags.
#include <cfenv>

#include "tests/loader/plugin/fixture.hpp"
#include "tests/support/libraries.hpp"

namespace opyard::test {
namespace {

class Vendors : public SiteTest {
 protected:
  Vendors() { site.add("[plugins.acme]\npath = 'libacme.so'"); }

  std::filesystem::path compile_helper(const std::string& folder, int number) const {
    return compile_library(site, folder + "libhelp.so.1",
                           fmt::format("int help(void) {{ return {}; }}", number));
  }

  // acme::f() gives what its library does. Each of its other entries changes the rounding.
  std::filesystem::path compile_acme() const {
    return compile_library(site, "libacme.so", R"c(
      #include <fenv.h>
      #include <opyard/plugin.h>
      static oy_error* f(const oy_call* call, const oy_value* arguments, oy_value* results) {
        results[0] = oy_value_int(help());
        return NULL;
      }
      static oy_error* start(const oy_host* host, oy_library* library, void** state) {
        fesetround(FE_UPWARD);
        host->define(library, OY_DESCRIBE(oy_definition, .schema = "acme::f() -> int"), NULL);
        return host->implement(library, OY_DESCRIBE(oy_kernel, .op = "acme::f", .function = f), 0);
      }
      static void stop(void* state) { fesetround(FE_DOWNWARD); }
      const oy_plugin* oy_plugin_query(uint32_t major) {
        static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "acme", .open = start,
                                         .close = stop};
        fesetround(FE_TOWARDZERO);
        return &plugin;
      })c",
                           "libhelp.so.1 -lm -include help.h");
  }

 private:
  const std::filesystem::path header_ = site.write("help.h", "int help(void);");
};

TEST_F(Vendors, AManifestsReloadOpensAPluginWhoseLibraryHasChanged) {
  const auto helper = compile_helper("", 1);
  const auto plugin = compile_acme();
  const Runtime runtime = load();
  const Operator f = runtime.op("acme::f");
  copy_over(compile_helper("next/", 2), helper);
  EXPECT_EQ(f.call<int64_t>(), 1);
  runtime.reload();
  EXPECT_EQ(f.call<int64_t>(), 2);

  resize_file(helper, 100);
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_PLUGIN_FAILED, "libhelp.so.1", "truncated"));
  resize_file(plugin, 0);
  EXPECT_THAT([&] { runtime.reload_plugin("acme"); }, Fails(OY_PLUGIN_FAILED, "empty"));
  EXPECT_EQ(f.call<int64_t>(), 2);
}

TEST_F(Vendors, OpeningAndClosingLeaveTheFloatingPointModeAsItWas) {
  compile_helper("", 1);
  compile_acme();
  const Runtime runtime = load();
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  runtime.unload_plugin("acme");
  EXPECT_EQ(runtime.collect(), 0);
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

}  // namespace
}  // namespace opyard::test
