// A real runtime with real plugin files, taken through a history by the public API alone.
#pragma once

#include <opyard/runtime.hpp>

#include "tests/loader/model/fixtures/hollow.h"
#include "tests/loader/model/model.hpp"
#include "tests/support/files.hpp"

namespace opyard::test::model {

// Its functions answer as those of Model do.
class Subject {
 public:
  // The folder is for files of definitions. The first runtime has an empty manifest.
  explicit Subject(const TempDir& folder);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  oy_code take(const Step& step);

  Outcome outcome_of(const Call& call);
  std::multiset<std::string> findings() const;
  std::set<std::string> loaded_plugins() const;
  // Those whose states have not been destroyed.
  size_t kernel_count() const { return ran_.use_count() - 1; }

 private:
  // What a plugin's open() will do next.
  struct File {
    hollow_opener opener{};
    Subject* subject = nullptr;
    Plugin plugin;
  };
  // One of the two.
  struct Own {
    oy_registration id = 0;
    oy_library* library = nullptr;
  };

  Own add(oy_library* library, const Entry& entry);
  void release(size_t place);
  void install(const Plugin& plugin);
  std::string settings_of(const Plugin& plugin, int edition);
  void deploy(const Manifest& manifest, bool restarts);
  void change(const Step& step);
  std::optional<Tensor> argument_on(Name backend, const Call& call) const;

  const TempDir& folder_;
  std::shared_ptr<std::vector<int>> ran_;  // each kernel's state holds it
  std::map<Name, File> files_;
  std::map<Name, int> editions_;  // in each plugin's options
  int last_edition_ = 0;
  std::vector<Own> own_;
  Runtime runtime_;
};

}  // namespace opyard::test::model
