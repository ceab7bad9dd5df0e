// Cuts a loaded library loose from its file. Writing to a file changes every mapping of it, and
// truncating it, as cp does first, discards even the pages that the process has written to.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>

#include "loader/system/descriptor.hpp"
#include "loader/system/linking/loaded_object.hpp"

namespace opyard::loader {

// None if the system forbids it, or limits files to fewer bytes.
Descriptor new_memory_file(const char* name, size_t bytes) noexcept;

// Puts a copy in the place of each page that is mapped from the file, with the same address and
// protection. No other thread may be writing to them. What the system refuses stays as it is.
void copy_to_private_pages(const LoadedObject& object);

// The linker knows a library by its inode, which the file system would give to another file as soon
// as nothing maps this one. The result maps a page of it that is never read.
std::shared_ptr<void> reserve_inode(const std::filesystem::path& path);

}  // namespace opyard::loader
