#include "tests/program/formats/zip_writer.hpp"

#include <zip.h>

#include <fstream>
#include <memory>
#include <stdexcept>

namespace opyard::test {

// In memory first: on the disk libzip would rename, and some paths are no names in a folder.
void write_zip(const std::filesystem::path& path, const Members& members, int level) {
  const auto require = [&](bool has_succeeded) {
    if (!has_succeeded) throw std::runtime_error("cannot write " + path.string());
  };
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_t* archive = zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr);
  require(archive != nullptr);
  zip_source_keep(memory.get());
  for (const auto& [name, bytes] : members) {
    const zip_int64_t index = zip_file_add(
        archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    require(index >= 0);
    zip_set_file_compression(archive, index, level > 0 ? ZIP_CM_DEFLATE : ZIP_CM_STORE, level);
  }
  zip_stat_t written{};
  require(zip_close(archive) == 0 && zip_source_stat(memory.get(), &written) == 0);
  std::string bytes(written.size, '\0');
  require(zip_source_open(memory.get()) == 0 &&
          zip_source_read(memory.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  zip_source_close(memory.get());
  require((std::ofstream(path, std::ios::binary) << bytes).flush().good());
}

}  // namespace opyard::test
