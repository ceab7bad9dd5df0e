// A file that is written whole or not at all.
#pragma once

#include <filesystem>
#include <string_view>

#include "loader/system/descriptor.hpp"

namespace opyard::loader {

// Writes beside the target, and renames at commit(); without that, the target stays as it was. A
// symbolic link is followed, and a replaced file keeps its permissions. What cannot be replaced (a
// pipe, a device, /dev/stdout wherever it leads) is written directly. Failures throw OY_IO_ERROR.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Not buffered.
  void write(std::string_view bytes);

  // Does all that can fail for want of space, so that several files can be committed together.
  void prepare();
  void commit();

 private:
  void open_target();
  void create_temporary();
  // `create` takes a path, and gives false with errno set.
  template <class Create>
  void name_temporary(const Create& create);
  [[noreturn]] void refuse(int error) const;

  std::filesystem::path path_;       // as given, for messages
  std::filesystem::path target_;     // where its links lead
  std::filesystem::path temporary_;  // empty if there is none to remove
  bool is_replacing_ = false;
  Descriptor descriptor_;
};

}  // namespace opyard::loader
