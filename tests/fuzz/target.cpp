#include "tests/fuzz/target.hpp"

#include <sys/mman.h>

#include <map>
#include <opyard/cxx/error.hpp>
#include <stdexcept>

#include "loader/system/descriptor.hpp"
#include "tests/support/files.hpp"

namespace opyard::fuzz {

bool run(const Target& target, std::string_view input) {
  if (input.empty()) return false;
  try {
    target[static_cast<uint8_t>(input.front() - '0') % target.size()].parse(input.substr(1));
    return true;
  } catch (const Error& error) {
    if (error.code() == OY_INTERNAL || error.code() == OY_OUT_OF_MEMORY) throw;
    return false;
  }
}

Inputs seeds_of(const Target& target, size_t parser) {
  Inputs seeds = target[parser].seeds();
  for (std::string& seed : seeds) seed.insert(0, 1, static_cast<char>('0' + parser));
  return seeds;
}

void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error("it is not true that " + std::string(property));
}

const std::filesystem::path& scratch_folder() {
  static const test::TempDir folder;
  return folder.path();
}

std::filesystem::path scratch_file(const std::string& name, std::string_view bytes) {
  static std::map<std::string, loader::Descriptor> files;
  std::filesystem::path path = scratch_folder() / name;
  loader::Descriptor& file = files[name];
  if (!file) {
    file.reset(memfd_create(name.c_str(), MFD_CLOEXEC));
    std::filesystem::create_symlink("/proc/self/fd/" + std::to_string(file.get()), path);
  }
  require(ftruncate(file.get(), 0) == 0 &&
              (bytes.empty() ||
               pwrite(file.get(), &bytes.front(), bytes.size(), 0) == std::ssize(bytes)),
          "the scratch file can be written");
  return path;
}

}  // namespace opyard::fuzz
