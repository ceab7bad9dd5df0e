#pragma once

#include <filesystem>
#include <string>

#include "loader/system/input_file.hpp"

namespace opyard::loader {

struct Mapping;

// One use of a mapped library, with every symbol bound and none made global. Safe on any thread.
class SharedLibrary {
 public:
  // None of its code runs unless it is a whole library for this processor, has the pinned hash (if
  // that is not empty) and exports the symbol.
  //
  // An unchanged file gives the same mapping again, and a new file moved to the same path a new
  // one. A file that was overwritten in place while mapped is refused: that ruins the mapping.
  //
  // Throws OY_PLUGIN_FAILED with a reason that reads on from "cannot load plugin X from PATH: ",
  // and that says how to mend it.
  SharedLibrary(const std::filesystem::path& absolute_path, const std::string& pinned_sha256,
                const char* symbol);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  void* address() const { return address_; }  // the symbol's
  const FileVersion& version() const;

  // Lets the mapping go with its last use. Otherwise it stays for good.
  void allow_unmapping();

 private:
  Mapping* mapping_ = nullptr;
  void* address_ = nullptr;
};

// Throws as above unless the file has this hash.
void check_hash(const InputFile& file, const std::string& pinned_sha256);

}  // namespace opyard::loader
