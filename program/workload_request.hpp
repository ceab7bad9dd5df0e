// The part of an inspection that asks how a device would serve a program or a list of operators.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::loader {

// By its name, or by how it starts. A model of another kind counts, so that reading it names it.
bool is_program(const std::filesystem::path& path);

// `source` is a .pt2 file; or a text file, "-" for standard input, with an operator's name first on
// each line; or the names themselves, with commas between. Throws OY_IO_ERROR.
WorkloadRequest read_workload(const std::string& source, const std::string& device);

// The Survey of the helper process.
WorkloadReport survey_workload(core::Runtime& runtime, const WorkloadRequest& request,
                               std::vector<core::Finding>& findings);

}  // namespace opyard::loader
