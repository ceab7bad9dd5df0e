// What can be known about a shared library without running any of it. Failures are thrown
// as OY_PLUGIN_FAILED, worded as for SharedLibrary.
#pragma once

#include <elf.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loader/system/input_file.hpp"

namespace opyard::loader {

// That the file is a whole ELF shared object for this processor.
void check_shared_object(const InputFile& file);

// That a file which passed the check above defines and exports `symbol` itself.
void check_exports(const InputFile& file, std::string_view symbol);

// Whether it exports that symbol, or a C++ function of that name.
bool exports_name(const InputFile& file, std::string_view symbol);

// Whether one of its dynamic symbols ends in that name. The linker may store several as one.
bool may_import(const InputFile& file, std::string_view symbol);

// The dynamic linker passes over such a library when it searches a folder.
bool is_for_another_processor(const std::filesystem::path& path);

// That of the binary which this code is part of.
const Elf64_Ehdr& own_elf_header();

struct LinkInfo {
  std::string soname;
  std::vector<std::string> needed;
  std::string rpath;
  std::optional<std::string> runpath;
};

LinkInfo read_link_info(const InputFile& file);

}  // namespace opyard::loader
