// The files of torch.export.save().
#pragma once

#include <filesystem>

#include "core/graph/program.hpp"

namespace opyard::loader {

enum class WeightMode { Owned, Mapped };

// Nothing is unpickled. Throws OY_IO_ERROR for a file that is damaged, inconsistent or of another
// version, and OY_NOT_IMPLEMENTED for a node that opyard cannot run.
core::graph::Program read_pt2(const std::filesystem::path& path,
                              WeightMode mode = WeightMode::Owned);

}  // namespace opyard::loader
