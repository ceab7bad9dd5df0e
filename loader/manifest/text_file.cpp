#include "loader/manifest/text_file.hpp"

#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/support/fail.hpp"
#include "loader/system/open_file.hpp"

namespace opyard::loader {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxLines = 4'000'000;
constexpr std::string_view kBom = "\xEF\xBB\xBF";

[[noreturn]] void fail_to_read(std::string_view name, std::string_view why) {
  core::fail(OY_IO_ERROR, "cannot read {}: {}", name, why);
}

std::string explain(int error) {
  if (error == ENOENT) return "the file does not exist.";
  if (error == EISDIR) return "it is a folder, not a file.";
  if (error == kLonelyPipe) return std::string(kNoWriter);
  return errno_text(error) + ".";
}

[[noreturn]] void fail_too_large(std::string_view name, std::string_view size) {
  fail_to_read(name, fmt::format("it has {} bytes, and the limit for a text file is {} MiB. Is it "
                                 "the right file?",
                                 size, kMaxTextBytes >> 20U));
}

std::string read_all(int descriptor, std::string_view name) {
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
      std::cmp_greater(status.st_size, kMaxTextBytes)) {
    fail_too_large(name, std::to_string(status.st_size));
  }
  std::string bytes;
  std::array<char, 16384> chunk;
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, chunk.data(), chunk.size()))) {
    if (count < 0) fail_to_read(name, explain(errno));
    bytes.append(chunk.data(), count);
    if (bytes.size() > kMaxTextBytes) fail_too_large(name, fmt::format("over {}", kMaxTextBytes));
  }
  return decode_text(bytes, name);
}

// By the BOM, or else by the zeros that a first character in ASCII has. Null for 8-bit text.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  if (bytes.size() < 2 || (bytes[0] == 0) == (bytes[1] == 0)) return nullptr;
  return bytes[1] == 0 ? "UTF-16LE" : "UTF-16BE";
}

// Converts as much as is valid, and leaves the rest in `bytes`.
std::string convert(std::string_view& bytes, const char* from, const char* to) {
  std::string text(4 * bytes.size(), '\0');
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(converter) == -1) return "";
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  bytes.remove_prefix(bytes.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

std::string with_plain_lines(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    // Files that were joined with cat have a BOM at the start of a later line too.
    if ((result.empty() || result.back() == '\n') && text.substr(i).starts_with(kBom)) {
      i += kBom.size() - 1;
    } else if (text[i] != '\r') {
      result += text[i];
    } else if (!text.substr(i).starts_with("\r\n")) {
      result += '\n';
    }
  }
  return result;
}

std::string_view without_comment(std::string_view line) {
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (quote == 0) {
      if (line[i] == '#') return line.substr(0, i);
      if (line[i] == '"' || line[i] == '\'') quote = line[i];
    } else if (line[i] == '\\') {
      ++i;
    } else if (line[i] == quote) {
      quote = 0;
    }
  }
  return line;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view name) {
  if (bytes.size() > kMaxTextBytes) fail_too_large(name, std::to_string(bytes.size()));
  std::string converted;
  if (const char* encoding = wide_encoding(bytes)) {
    converted = convert(bytes, encoding, "UTF-8");
    if (!bytes.empty()) {
      fail_to_read(name, fmt::format("it starts as {} text, and cannot be decoded as that. Save "
                                     "it as UTF-8.",
                                     encoding));
    }
    bytes = converted;
  }
  if (bytes.find('\0') != std::string_view::npos) {
    fail_to_read(name, "it holds NUL bytes, so it is not a text file. Is it the right file?");
  }
  std::string text = with_plain_lines(bytes);
  const size_t lines = std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
  if (lines > kMaxLines) {
    fail_to_read(name, fmt::format("it has {} lines, and the limit is {}. Is it the right file?",
                                   lines, kMaxLines));
  }
  return text;
}

std::string read_text(const std::filesystem::path& path) {
  const Descriptor file = open_to_read(path);
  if (!file) fail_to_read(path.native(), explain(errno));
  return read_all(file.get(), path.native());
}

std::string read_standard_input() { return read_all(STDIN_FILENO, "standard input"); }

std::vector<NumberedLine> schema_lines(std::string_view text) {
  std::vector<NumberedLine> lines;
  for (uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::string_view schema = trimmed(without_comment(line));
    if (schema.empty()) continue;
    const auto indent = static_cast<size_t>(schema.data() - line.data());
    lines.push_back({number, std::string(indent, ' ').append(schema)});
  }
  return lines;
}

size_t find_invalid_utf8(std::string_view text) {
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  if (std::all_of(text.begin(), text.end(), is_ascii)) return std::string_view::npos;
  std::string_view rest = text;
  convert(rest, "UTF-8", "WCHAR_T");  // built into the C library, unlike the other converters
  return rest.empty() ? std::string_view::npos : text.size() - rest.size();
}

}  // namespace opyard::loader
