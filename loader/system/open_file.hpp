// Opens a file that a user has named, which may be a pipe.
#pragma once

#include <cerrno>
#include <filesystem>
#include <string_view>

#include "loader/system/descriptor.hpp"

namespace opyard::loader {

// open() waits for ever on a named pipe that nothing has open at its other end. These wait for two
// seconds, and then fail with this errno. Once that end is open, it may be as slow as it likes.
inline constexpr int kLonelyPipe = EPIPE;
inline constexpr std::string_view kNoWriter =
    "it is a pipe, and no program opened it for writing within 2 seconds. Start the writer first.";
inline constexpr std::string_view kNoReader =
    "it is a pipe, and no program opened it for reading within 2 seconds. Start the reader first.";

// On failure there is no descriptor, and errno says why. Neither creates or truncates a file.
Descriptor open_to_read(const std::filesystem::path& path);
Descriptor open_to_write(const std::filesystem::path& path);

}  // namespace opyard::loader
