// Loads a plugin as its files are now, with its own libraries whatever else the process has loaded,
// and into memory that no later write to those files can reach. What the plugin opens afterwards
// with dlopen is loaded in the same way.
#pragma once

#include <memory>

#include "loader/system/linking/residents.hpp"

namespace opyard::loader {

// The result has a handle. It is an earlier one if no file has changed since. Throws OY_NOT_FOUND
// with the linker's own words, or OY_PLUGIN_FAILED.
std::shared_ptr<Resident> load_isolated(Residents& residents, LibraryFile plugin,
                                        Libraries libraries);

}  // namespace opyard::loader
