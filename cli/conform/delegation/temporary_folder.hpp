#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/support/fail.hpp"

namespace opyard::cli::conform {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_((std::filesystem::temp_directory_path() / "opyard-XXXXXX").string()) {
    if (mkdtemp(path_.data()) != nullptr) return;
    core::fail(OY_IO_ERROR, "cannot make a folder like {}. Set TMPDIR to one of your own.", path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace opyard::cli::conform
