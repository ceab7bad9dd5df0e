// Text files: UTF-8 with or without a byte-order mark, or UTF-16 with one, with any line ending.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::loader {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20U;

// The text in UTF-8, without its mark, and with "\n" between lines. Bytes that are not UTF-8 are
// kept. Throws OY_IO_ERROR, "cannot read NAME: why", for what is not such text. If that could be
// converted, the error gives the command, which rewrites `file` if that absolute path is given.
std::string decode_text(std::string_view bytes, std::string_view name,
                        const std::filesystem::path& file = {});

// Reads a file or a pipe to its end and decodes it; "-" is no different from any other name.
// Throws OY_IO_ERROR, "cannot read PATH: why".
std::string read_text(const std::filesystem::path& path);
std::string read_standard_input();

struct NumberedLine {
  uint32_t number = 0;  // from 1
  std::string text;
};

// The lines of decoded text that hold a schema: without comments, which start with a "#" outside
// quotes, and without blank lines. An indent stays, as spaces, so that errors give true columns.
std::vector<NumberedLine> schema_lines(std::string_view text);

// Where the first byte that is not part of a UTF-8 character lies, or npos.
size_t find_invalid_utf8(std::string_view text);

}  // namespace opyard::loader
