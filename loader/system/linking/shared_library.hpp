#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "loader/system/input_file.hpp"
#include "loader/system/linking/libraries.hpp"

namespace opyard::loader {

struct Resident;

// One use of a loaded library, with every symbol bound and none made global. Safe on any thread.
class SharedLibrary {
 public:
  // None of its code runs unless it is a whole library for this processor, has the pinned hash (if
  // that is not empty) and exports the symbol.
  //
  // Unchanged files give the same mapping again. If the file or one of its own libraries has been
  // replaced or overwritten, there is a new one, and the old one goes on as it was.
  //
  // Throws OY_PLUGIN_FAILED with a reason that reads on from "cannot load plugin X from PATH: ",
  // and that says how to mend it.
  SharedLibrary(const std::filesystem::path& absolute_path, const std::string& pinned_sha256,
                const char* symbol, Libraries libraries = Libraries::Own);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  void* address() const { return address_; }  // the symbol's

  // Whether loading that path now would give this mapping.
  bool is_same_as(const std::filesystem::path& path) const;

  // Lets the mapping go with its last use. Otherwise it stays for good.
  void allow_unmapping();

 private:
  std::shared_ptr<Resident> resident_;
  void* address_ = nullptr;
};

// Throws as above unless the file has this hash.
void check_hash(const InputFile& file, const std::string& pinned_sha256);

}  // namespace opyard::loader
