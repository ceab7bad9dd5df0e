// The files of torch.export.save().
#pragma once

#include <filesystem>

#include "program/formats/archive.hpp"
#include "program/model/program.hpp"

namespace opyard::loader {

// Nothing is unpickled, and no weight is read yet: the program keeps the file open for that. Throws
// OY_IO_ERROR for a file that is damaged, inconsistent or of another version, and
// OY_NOT_IMPLEMENTED for a node that opyard cannot run.
core::graph::Program read_pt2(const std::filesystem::path& path,
                              WeightMode mode = WeightMode::Owned);
core::graph::Program read_pt2(std::shared_ptr<const LentBytes> memory);

}  // namespace opyard::loader
