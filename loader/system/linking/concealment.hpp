// Before it looks at the disk, the dynamic linker answers a request with any loaded library of that
// name, and then with any of that inode. That gives a plugin another vendor's library, or the old
// contents of a file that was overwritten. dlopen has no flag against it, and dlmopen would bring a
// second C library, for at most 15 plugins.
//
// So for the length of one dlopen, the names and inodes that must not match are blanked in glibc's
// own records. Their layout is private, and is therefore checked before each use.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "loader/system/input_file.hpp"
#include "loader/system/linking/loaded_object.hpp"

namespace opyard::loader {

// Whether the linker would give this library for that name or path.
bool answers_to(const LoadedObject& object, std::string_view name);

// False if the linker says that it mapped the library from another file.
bool may_be_from(const LoadedObject& object, FileId file);

// Lives while the linker is locked, and then puts all back.
class Concealment {
 public:
  Concealment() = default;
  Concealment(const Concealment&) = delete;
  Concealment& operator=(const Concealment&) = delete;
  ~Concealment();

  // These give false if the C library's records are not as expected. The library keeps its path,
  // which dladdr and debuggers read.
  bool hide_names(const LoadedObject& object);
  bool hide_inode(const LoadedObject& object, FileId file);

 private:
  struct Edit {
    LoadedObject object;
    void* place;
    uintptr_t before;
  };

  void overwrite(const LoadedObject& object, void* place, uintptr_t value);

  std::vector<Edit> edits_;
};

}  // namespace opyard::loader
