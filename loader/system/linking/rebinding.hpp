// Changes what the symbols of a library are bound to, after the linker and before any of it runs.
#pragma once

#include <span>
#include <string_view>

#include "loader/system/linking/loaded_object.hpp"

namespace opyard::loader {

struct Rebinding {
  std::span<const LoadedObject> fresh;     // a plugin and its own libraries, just loaded
  std::span<const LoadedObject> earlier;   // its own libraries that were loaded before
  std::span<const LoadedObject> programs;  // those of the earlier that the program loaded
  std::span<const LoadedObject> rivals;    // those of other plugins and editions, and namesakes
  bool is_lazy = false;
};

// The linker prefers a symbol of the program, or of any library that was opened with RTLD_GLOBAL,
// to the plugin's own of that name. This gives the plugin its own. Unlike RTLD_DEEPBIND, it leaves
// alone what the C and C++ runtimes define, such as malloc, and inline functions and variables
// unless they are a rival's.
void prefer_own_symbols(const Rebinding& libraries);

// Sends the library's calls of a function that it imports to another.
void redirect_import(const LoadedObject& object, std::string_view name, void* function);

}  // namespace opyard::loader
