// Tells what a file is from its first bytes, so that a reader can name one that it cannot read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace opyard::loader {

inline constexpr size_t kBytesThatTellAKind = 512;

struct FileKind {
  enum class Family : uint8_t { Npy, Safetensors, Zip, Other };

  std::string_view name;  // "an ONNX model"
  // How to get at the real file, if this one only wraps it or stands in for it.
  std::string_view remedy{};
  Family family = Family::Other;
};

std::optional<FileKind> kind_of_file(std::string_view start);

// The kind of a zip archive that has a member of this name.
std::optional<FileKind> kind_of_zip(std::string_view member);

}  // namespace opyard::loader
