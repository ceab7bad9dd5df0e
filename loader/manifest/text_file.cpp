#include "loader/manifest/text_file.hpp"

#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <utility>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/system/descriptor.hpp"

namespace opyard::loader {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr size_t kMaxLines = 4'000'000;
constexpr std::string_view kMark = "\xEF\xBB\xBF";

[[noreturn]] void fail_to_read(std::string_view name, std::string_view why) {
  core::fail(OY_IO_ERROR, "cannot read {}: {}", name, why);
}

std::string explain(int error) {
  if (error == ENOENT) return "the file does not exist.";
  if (error == EISDIR) return "it is a folder, not a file.";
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
  return bytes;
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

// Nothing if the bytes are not text in that encoding.
std::optional<std::string> to_utf8(std::string_view bytes, std::string_view encoding) {
  std::string text;
  if (encoding == "UTF-8") {
    if (bytes.starts_with(kMark)) bytes.remove_prefix(kMark.size());
    text = std::exchange(bytes, {});
  } else {
    text = convert(bytes, std::string(encoding).c_str(), "UTF-8");
  }
  if (!bytes.empty() || text.find('\0') != std::string::npos) return std::nullopt;
  size_t length = 0;
  char before = 0;
  for (const char c : text) {
    if (c != '\n' || before != '\r') text[length++] = c == '\r' ? '\n' : c;
    before = c;
  }
  text.resize(length);
  return text;
}

// Files that were joined with cat have a mark at the start of a later line.
bool has_stray_mark(const std::string& text) {
  return text.starts_with(kMark) || text.find('\n' + std::string(kMark)) != std::string::npos;
}

// `file` is empty for text that cannot be converted in place.
[[noreturn]] void advise_conversion(std::string_view name, const fs::path& file,
                                    std::string_view encoding, const std::string& text) {
  const bool is_read = encoding == "UTF-8" || encoding == "UTF-16";
  const std::string problem =
      is_read
          ? "it has a byte-order mark after its start."
          : fmt::format("it seems to be {}. Text must be UTF-8, or UTF-16 with a byte-order mark.",
                        encoding);
  std::string filter = encoding == "UTF-8" ? "cat" : fmt::format("iconv -f {} -t UTF-8", encoding);
  if (has_stray_mark(text)) filter += R"( | LC_ALL=C sed -E 's/(^|\r)(\xEF\xBB\xBF)+/\1/g')";
  if (file.empty()) {
    fail_to_read(name, fmt::format("{} Pass it through this command:\n  {}\nThen try again.",
                                   problem, filter));
  }
  fs::path copy = file.parent_path() / ('.' + file.filename().native() + ".old");
  for (std::error_code ignored; fs::exists(copy, ignored);) copy += ".old";
  // The test keeps a second run from converting the converted text.
  fail_to_read(
      name, fmt::format("{0} This command converts it:\n"
                        "  test ! -e {2} && cp -p {1} {2} && ({3}) < {2} > {1}\n"
                        "It first copies the file to {4}.",
                        problem, core::shell_word(file.native()), core::shell_word(copy.native()),
                        filter, copy.filename().native()));
}

// Only for the advice: which encoding to name to iconv, for bytes that have NULs.
std::string_view likely_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return bytes.starts_with('\0') ? "UTF-16BE" : "UTF-16LE";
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

std::string decode_text(std::string_view bytes, std::string_view name, const fs::path& file) {
  if (bytes.size() > kMaxTextBytes) fail_too_large(name, std::to_string(bytes.size()));
  const bool is_wide = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const std::string_view encoding = is_wide ? "UTF-16" : "UTF-8";
  std::optional<std::string> decoded = to_utf8(bytes, encoding);
  if (!decoded) {
    if (const auto text = to_utf8(bytes, likely_encoding(bytes));
        text && bytes.substr(0, 4).find('\0') != std::string_view::npos) {
      advise_conversion(name, file, likely_encoding(bytes), *text);
    }
    fail_to_read(
        name, is_wide ? "it starts as UTF-16 text, and cannot be decoded as that. Save it as UTF-8."
                      : "it holds NUL bytes, so it is not a text file. Is it the right file?");
  }
  std::string& text = *decoded;
  if (has_stray_mark(text)) advise_conversion(name, file, encoding, text);
  const size_t lines = std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
  if (lines > kMaxLines) {
    fail_to_read(name, fmt::format("it has {} lines, and the limit is {}. Is it the right file?",
                                   lines, kMaxLines));
  }
  return std::move(text);
}

std::string read_text(const fs::path& path) {
  const Descriptor file = open_existing(path, O_RDONLY);
  if (!file) fail_to_read(path.native(), explain(errno));
  std::error_code ignored;
  return decode_text(read_all(file.get(), path.native()), path.native(),
                     fs::is_regular_file(path, ignored) ? fs::canonical(path, ignored) : "");
}

std::string read_standard_input() {
  return decode_text(read_all(STDIN_FILENO, "standard input"), "standard input");
}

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
