// Deployments of fixtures/edition.c, whose file is replaced as an upgrade would replace it.
#pragma once

#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "tests/loader/plugin/fixture.hpp"

namespace opyard::test {

class EditionTest : public SiteTest {
 protected:
  EditionTest() { install(1); }

  std::filesystem::path file() const { return site.path() / "libedition.so"; }

  // A "resident" is the same plugin, but does not let the host unmap it.
  void install(int edition, std::string_view build = "edition") const {
    rename(site.copy(fixture(fmt::format("{}{}", build, edition)), "new.so"), file());
  }

  // `keys` go into the plugin's table.
  Runtime load_edition(const std::string& keys = "") {
    rewrite(keys);
    return load();
  }
  void rewrite(const std::string& keys) const {
    site.write("site.toml", "[plugins.edition]\npath = 'libedition.so'\n" + keys);
  }

  static int64_t answer(const Runtime& runtime, const std::string& op = "answer") {
    return runtime.op("edition::" + op).call<int64_t>();
  }

  // Everything that can be seen of a runtime's registrations and plugins.
  static std::string picture_of(const Runtime& runtime) {
    std::string picture(runtime.audit().json());
    for (const PluginInfo& each : runtime.plugins()) {
      picture += fmt::format("{} {} {}\n", each.name, each.version, each.status);
    }
    const auto explain = [](void* text, const oy_operator* op) {
      oy_value words{};
      check(oy_runtime_explain(op->runtime, op->name, &words));
      static_cast<std::string*>(text)->append(words.as_string, words.count);
      op->host->value_release(&words);
    };
    check(oy_runtime_operators(runtime.get(), "", explain, &picture));
    return picture;
  }

  // How many versions of the file the process has mapped.
  size_t mapped_files() const {
    std::set<std::string> inodes;
    std::ifstream maps("/proc/self/maps");
    for (std::string range, access, offset, device, inode, name;
         getline(maps >> range >> access >> offset >> device >> inode, name);) {
      if (name.find(file().string()) != std::string::npos) inodes.insert(inode);
    }
    return inodes.size();
  }

  // The states that plugins have made and not yet been told to free, their own among them.
  std::atomic<int> states{0};

 private:
  ScopedEnv counter_{"EDITION_COUNTER", fmt::format("{}", static_cast<void*>(&states))};
};

}  // namespace opyard::test
