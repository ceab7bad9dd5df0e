#include "tests/support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace opyard::test {
namespace fs = std::filesystem;
namespace {

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name.c_str(), value->c_str(), 1);
  } else {
    unsetenv(name.c_str());
  }
}

// The variables are for test programs that were carried to another machine.
fs::path folder_from(const char* variable, const char* as_built) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : as_built;
}

}  // namespace

fs::path source_dir() { return folder_from("OPYARD_TEST_SOURCE_DIR", OPYARD_SOURCE_DIR); }
fs::path build_dir() { return folder_from("OPYARD_TEST_BUILD_DIR", OPYARD_BUILD_DIR); }

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> oracle_lines(std::string_view name) {
  std::ifstream file(source_dir().parent_path() / "shared/oracle" / name);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "opyard tést XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempDir::write(const fs::path& name, std::string_view bytes) const {
  fs::path target = path_ / name;
  fs::create_directories(target.parent_path());
  std::ofstream file(target, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + target.string());
  return target;
}

fs::path TempDir::copy(const fs::path& from, const fs::path& name) const {
  return write(name, read_file(from));
}

ScopedEnv::ScopedEnv(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)) {
  if (const char* before = std::getenv(name_.c_str())) before_ = before;
  set_variable(name_, value);
}

ScopedEnv::~ScopedEnv() { set_variable(name_, before_); }

}  // namespace opyard::test
