// The process's record of the loaded libraries that are plugins, or came with one.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <set>
#include <vector>

#include "loader/system/linking/libraries.hpp"
#include "loader/system/linking/loaded_object.hpp"
#include "loader/system/linking/own_libraries.hpp"

namespace opyard::loader {

// A file as it was when it was loaded.
struct LoadedFile {
  std::filesystem::path path;
  FileVersion version;
};

struct Resident {
  explicit Resident(const LoadedObject& object) : object(object) {}

  bool is_made_from(const FileVersion& version) const;
  // Whether none of its files has changed. A library that is gone is no change: code that is
  // compiled at run time is opened from temporary files.
  bool is_current() const;
  bool is_in_any(const std::set<uint64_t>& others) const;

  LoadedObject object;
  // Its own first, and then those of all the own libraries that it needs or has opened.
  std::vector<LoadedFile> files;
  // Those that it needs and got from its family, whatever their files held by then.
  std::vector<LoadedObject> borrowed;
  SearchPath search_path;
  // A number for each edition of a plugin that uses it. Such a family sees only its own members.
  std::set<uint64_t> families;
  Libraries libraries = Libraries::Own;
  bool is_runtime = false;  // see is_shared_runtime()
  std::shared_ptr<void> inode;

  // For a plugin's own file.
  void* handle = nullptr;
  std::atomic<size_t> users{0};
  std::atomic<bool> may_unmap{false};
};

class Residents {
 public:
  // Runs `work` with the linker locked. It may be nested, and allocates nothing.
  static void use(const std::function<void(Residents&)>& work);

  void forget_unloaded() noexcept;

  // Null if the address is in none.
  std::shared_ptr<Resident> find(const void* address) const;

  // Changes the linker's name for the library from "/a/b.so" to "/a//b.so", for good. That frees
  // the first for a new file, and dladdr still leads to the right folder.
  void respell_path(const LoadedObject& object);

  std::list<std::shared_ptr<Resident>> all;
  uint64_t last_family = 0;
  uint64_t last_spelling = 0;

 private:
  // A caller of dladdr may be holding the text.
  struct OldPath {
    LoadedObject object;
    std::unique_ptr<char, void (*)(void*)> text;
  };

  std::list<OldPath> old_paths_;
};

}  // namespace opyard::loader
