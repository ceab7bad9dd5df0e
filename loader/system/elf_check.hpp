// What can be known about a shared library without running any of it. Both functions throw
// OY_PLUGIN_FAILED, worded as for SharedLibrary.
#pragma once

#include <string_view>

#include "loader/system/input_file.hpp"

namespace opyard::loader {

// That the file is a whole ELF shared object for this processor.
void check_shared_object(const InputFile& file);

// That a file which passed the check above defines and exports `symbol` itself.
void check_exports(const InputFile& file, std::string_view symbol);

}  // namespace opyard::loader
