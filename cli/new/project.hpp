// The files of a new plugin project, made from those in templates/.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace opyard::cli {

struct ProjectOptions {
  std::string name;
  std::string language = "c";
  bool device = false;
  bool is_async = false;
  bool is_delegate = false;  // only with `device`
};

class Project {
 public:
  // `prefix` is the folder of the opyard that it will be built against.
  Project(const ProjectOptions& options, const std::filesystem::path& prefix);

  // Makes the folder, which must not exist. If that fails, it throws and leaves nothing.
  void write(const std::filesystem::path& folder) const;

  std::vector<std::string> file_names() const;

  // Those of its README, to be run in its folder.
  std::vector<std::string> first_commands() const;

 private:
  std::map<std::string, std::string> files_;  // the text of each, by name
};

}  // namespace opyard::cli
