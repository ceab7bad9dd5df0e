#include "program/formats/npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

namespace opyard::loader {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr size_t kMaxNpyHeader = size_t{1} << 20U;
constexpr std::string_view kSaveAgain = "Save the array again with numpy.save().";

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::Bool},
    {"?", DType::Bool},
    {"u1", DType::UInt8},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"f2", DType::Float16},
    {"f4", DType::Float32},
    {"f8", DType::Float64},
});

struct Explanation {
  std::string_view prefix;
  std::string_view text;
};

// By the start of the type code; the first that fits counts.
constexpr auto kUnsupportedTypes = std::to_array<Explanation>({
    {"O",
     "pickled Python objects, which opyard never loads. Save an array of numbers, with rows of "
     "equal length"},
    {"c", "complex numbers, which opyard has no dtype for. Save x.real and x.imag apart"},
    {"U", "strings, which a tensor cannot hold. Save an array of numbers"},
    {"S", "byte strings, which a tensor cannot hold. Save an array of numbers"},
    {"u2", "uint16, which opyard has no dtype for. Save x.astype(\"int32\")"},
    {"u4", "uint32, which opyard has no dtype for. Save x.astype(\"int64\")"},
    {"u8", "uint64, which opyard has no dtype for. Save x.astype(\"int64\")"},
    {"f1", "a float of a width that opyard has no dtype for. Save x.astype(\"float64\")"},
    {"M", "dates, which a tensor cannot hold. Save x.astype(\"int64\")"},
    {"m", "time spans, which a tensor cannot hold. Save x.astype(\"int64\")"},
    {"V",
     "raw bytes, which is how NumPy saves bfloat16. Save x.astype(\"float32\"). If a program needs "
     "bfloat16, give it a safetensors file instead"},
    {"", "a dtype that opyard does not know. Save x.astype(\"float32\")"},
});

std::string_view explain_type(std::string_view code) {
  const auto fits = [&](const Explanation& entry) { return code.starts_with(entry.prefix); };
  return std::ranges::find_if(kUnsupportedTypes, fits)->text;
}

// Reads the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class DictionaryParser {
 public:
  DictionaryParser(const InputStream& file, std::string_view text)
      : file_(file), size_(text.size()), rest_(text) {}

  NpyHeader parse() {
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    require("{");
    parse_items("}", [&] {
      const std::string_view key = parse_string();
      if (std::erase(missing, key) == 0) damaged("descr, fortran_order and shape once each");
      require(":");
      if (key == "descr") parse_dtype();
      if (key == "fortran_order") header_.fortran_order = parse_bool();
      if (key == "shape") parse_shape();
    });
    if (!missing.empty()) damaged(fmt::format("the key '{}'", missing.front()));
    skip_space();
    if (!rest_.empty()) damaged("only spaces after the \"}\"");
    return header_;
  }

 private:
  template <class ParseItem>
  void parse_items(std::string_view close, const ParseItem& parse_item) {
    while (!accept(close)) {
      parse_item();
      if (accept(",")) continue;
      require(close);
      return;
    }
  }

  void parse_dtype() {
    if (accept("[") || accept("(")) {
      file_.refuse(
          "it holds a structured array, which a tensor cannot hold. Save each field apart, as in "
          "numpy.save(path, x[\"name\"]).");
    }
    std::string_view code = parse_string();
    header_.swapped = code.starts_with(kNativeOrder == '<' ? '>' : '<');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (found == kTypeCodes.end()) {
      file_.refuse(fmt::format("it holds {}.", explain_type(code)));
    }
    header_.dtype = found->dtype;
  }

  void parse_shape() {
    require("(");
    parse_items(")", [&] {
      if (header_.shape.size() == OY_MAX_DIMS) {
        file_.refuse(
            fmt::format("it has more than {} dimensions, the most for a tensor. Reshape it.",
                        header_.shape.size()));
      }
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) damaged("a size from 0 to 2^63 - 1");
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      accept("L");  // Python 2's long
      header_.shape.push_back(size);
    });
  }

  bool parse_bool() {
    if (accept("True")) return true;
    if (!accept("False")) damaged("True or False");
    return false;
  }

  std::string_view parse_string() {
    accept("u");  // Python 2's unicode
    const size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : rest_.npos;
    if (end == rest_.npos) damaged("a string in quotation marks");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) damaged(fmt::format("\"{}\"", token));
  }

  [[noreturn]] void damaged(std::string_view expected) const {
    file_.refuse(fmt::format("its header is damaged at character {}: expected {}. {}",
                             size_ - rest_.size() + 1, expected, kSaveAgain));
  }

  const InputStream& file_;
  size_t size_;
  std::string_view rest_;
  NpyHeader header_;
};

[[noreturn]] void refuse_short_header(const InputStream& file) {
  file.refuse("it is truncated inside its header. Copy or save the file again.");
}

std::string read_header_part(InputStream& file, size_t count) {
  std::string bytes = file.read(count);
  if (bytes.size() < count) refuse_short_header(file);
  return bytes;
}

[[noreturn]] void refuse_other_than_npy(InputStream& file, std::string start) {
  const std::optional<FileKind> kind = file.kind(std::move(start));
  if (!kind) file.refuse("this is not a .npy file. Save the array with numpy.save().");
  std::string_view advice = kind->remedy;
  if (kind->family == FileKind::Family::Safetensors) {
    advice = "Give it to opyard run as --inputs FILE, or save each array with numpy.save().";
  } else if (advice.empty()) {
    advice = "In Python, save each array to a file of its own with numpy.save().";
  }
  file.refuse(fmt::format("this is {}, and not a .npy file. {}", kind->name, advice));
}

// Checks the magic string and the version, and returns the width of the length that follows them.
size_t read_signature(InputStream& file) {
  const std::string start = file.read(kNpyMagic.size() + 2);
  if (start.empty()) file.refuse(fmt::format("it is empty. {}", kSaveAgain));
  if (!kNpyMagic.starts_with(start.substr(0, kNpyMagic.size()))) {
    refuse_other_than_npy(file, start);
  }
  if (start.size() < kNpyMagic.size() + 2) refuse_short_header(file);
  const auto major = static_cast<uint8_t>(start[kNpyMagic.size()]);
  const auto minor = static_cast<uint8_t>(start.back());
  if (major < 1 || major > 3 || minor != 0) {
    file.refuse(fmt::format("its format is {}.{}, and opyard reads 1.0, 2.0 and 3.0. {}", major,
                            minor, kSaveAgain));
  }
  return major == 1 ? 2 : 4;
}

}  // namespace

NpyHeader read_npy_header(InputStream& file) {
  size_t length = 0;
  unsigned shift = 0;
  for (const char byte : read_header_part(file, read_signature(file))) {
    length |= size_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  if (length > file.remaining().value_or(length)) refuse_short_header(file);
  if (length > kMaxNpyHeader) {
    file.refuse(fmt::format("its header has {} bytes, and the limit is {}. {}", length,
                            kMaxNpyHeader, kSaveAgain));
  }
  const std::string text = read_header_part(file, length);
  return DictionaryParser(file, text).parse();
}

std::optional<std::string> format_npy_header(DType dtype, IntList shape) {
  const auto* type = std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype);
  if (type == kTypeCodes.end()) return std::nullopt;
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 element_size(dtype) == 1 ? '|' : kNativeOrder, type->code,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // Format 1.0 has room for any shape. The padding aligns the elements for those who map the file.
  constexpr size_t kAlignment = 64;
  constexpr size_t kPrefix = kNpyMagic.size() + 4;
  text.append(kAlignment - 1 - ((kPrefix + text.size()) % kAlignment), ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xffU),
                                          static_cast<char>(text.size() >> 8U)};
  return std::string(kNpyMagic) + version_and_length + text;
}

}  // namespace opyard::loader
