// Eight bytes that give the header's length, the header in JSON, and the data without gaps.
#include "program/formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>

#include "core/support/fail.hpp"
#include "loader/system/input_stream.hpp"
#include "program/formats/elements.hpp"
#include "program/formats/json_tree.hpp"

namespace opyard::loader {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMaxHeader = 100'000'000;  // the format's own limit

// In the order of kNamedDTypes.
constexpr std::array<std::string_view, kNamedDTypes.size()> kDTypeNames = {
    "BOOL", "U8", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64"};

struct Entry {
  std::string name;
  DType dtype;
  std::vector<int64_t> sizes;
  int64_t begin;
  int64_t end;
};

Entry read_entry(const JsonValue& json) {
  const JsonValue dtype = json["dtype"];
  const auto* known = std::ranges::find(kDTypeNames, dtype.as_text());
  if (known == kDTypeNames.end()) {
    dtype.refuse(fmt::format("is {}, which opyard does not read", dtype.as_text()));
  }
  const std::vector<JsonValue> offsets = json["data_offsets"].items();
  if (offsets.size() != 2) json["data_offsets"].refuse("should be two numbers");
  Entry entry{std::string(json.key()),
              kNamedDTypes.at(known - kDTypeNames.begin()),
              {},
              offsets[0].as_int(),
              offsets[1].as_int()};

  auto span = static_cast<int64_t>(element_size(entry.dtype));
  const std::vector<JsonValue> sizes = json["shape"].items(OY_MAX_DIMS, "dimensions");
  for (const JsonValue& size : sizes) {
    entry.sizes.push_back(size.as_int());
    if (size.as_int() < 0 ||
        __builtin_mul_overflow(span, std::max<int64_t>(size.as_int(), 1), &span)) {
      json["shape"].refuse("is no possible shape");
    }
  }
  const int64_t bytes = std::ranges::count(entry.sizes, 0) > 0 ? 0 : span;
  if (entry.begin < 0 || entry.end < entry.begin || entry.end - entry.begin != bytes) {
    json.refuse(fmt::format("is {} {}, which takes {} bytes, but lies from {} to {}",
                            to_string(entry.dtype), to_string(entry.sizes), bytes, entry.begin,
                            entry.end));
  }
  return entry;
}

void refuse_other_than_safetensors(InputStream& file, std::string start) {
  const std::optional<FileKind> kind = file.kind(std::move(start));
  if (!kind || kind->family == FileKind::Family::Safetensors) return;
  std::string_view advice = kind->remedy;
  if (kind->family == FileKind::Family::Npy) {
    advice = "Give it as NAME=FILE.";
  } else if (advice.empty()) {
    advice =
        "In Python, save the inputs with the package safetensors, or save each with numpy.save() "
        "and give it as NAME=FILE.npy.";
  }
  file.refuse(fmt::format("it is {}, and not a safetensors file. {}", kind->name, advice));
}

std::vector<Entry> read_header(InputStream& file, const std::filesystem::path& path) {
  const std::string prefix = file.read(sizeof(uint64_t));
  uint64_t length = 0;
  std::memcpy(&length, prefix.data(), prefix.size());
  const bool has_length = prefix.size() == sizeof length && length <= kMaxHeader;
  const std::string text = has_length ? file.read(length) : "";
  if (text.size() < length || text.find('{') != text.find_first_not_of(" \t\r\n")) {
    refuse_other_than_safetensors(file, prefix + text.substr(0, kBytesThatTellAKind));
  }
  if (prefix.size() < sizeof length) file.refuse("it is not a safetensors file.");
  if (length > kMaxHeader) {
    file.refuse(fmt::format(
        "it is not a safetensors file: its header would have {} bytes, and the limit is {}.",
        length, kMaxHeader));
  }
  if (text.size() < length) file.refuse("the file is truncated: it ends within its header.");

  const JsonTree header(text, path.string());
  std::vector<Entry> entries;
  std::set<std::string_view> names;
  for (const JsonValue& member : header.root().members()) {
    if (!names.insert(member.key()).second) member.refuse("occurs twice");
    if (member.key() != "__metadata__") entries.push_back(read_entry(member));
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
  int64_t position = 0;
  for (const Entry& entry : entries) {
    if (entry.begin == std::exchange(position, entry.end)) continue;
    file.refuse(
        fmt::format("the data of \"{}\" overlaps other data, or follows a gap.", entry.name));
  }
  return entries;
}

}  // namespace

std::vector<NamedTensor> read_safetensors(const oy_host* host, const std::filesystem::path& path) {
  InputStream file(path);
  std::vector<NamedTensor> tensors;
  const std::vector<Entry> entries = read_header(file, path);
  const uint64_t claimed = entries.empty() ? 0 : entries.back().end;
  file.require_memory(std::min(claimed, file.remaining().value_or(claimed)));
  for (const Entry& entry : entries) {
    // The header's claim costs no memory until the data has arrived.
    const auto size = static_cast<size_t>(entry.end - entry.begin);
    std::string bytes = file.read(size);
    if (bytes.size() < size) {
      file.refuse(fmt::format("the file is truncated: it ends within \"{}\".", entry.name));
    }
    if (entry.dtype == DType::Bool) normalise_bools(bytes);
    tensors.push_back({entry.name, empty(host, entry.sizes, entry.dtype)});
    std::ranges::copy(bytes, static_cast<char*>(tensors.back().tensor.data()));
  }
  if (!file.read(1).empty()) file.refuse("there is more data than its header describes.");
  return tensors;
}

void write_safetensors(std::span<const NamedTensor> tensors, const std::filesystem::path& path) {
  // With the widest first, each lies aligned for a reader that maps the file.
  std::vector<NamedTensor> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(), [](const NamedTensor& each) {
    return element_size(each.tensor.dtype());
  });
  std::string header;
  size_t position = 0;
  for (const auto& [name, tensor] : ordered) {
    require_on_cpu(tensor, path);
    const auto* known = std::ranges::find(kNamedDTypes, tensor.dtype());
    if (known == kNamedDTypes.end()) {
      core::fail(OY_TYPE_MISMATCH, "{}: opyard cannot write {} to a safetensors file.",
                 path.string(), to_string(tensor.dtype()));
    }
    const size_t end = position + (static_cast<size_t>(tensor.numel()) * element_size(*known));
    header +=
        fmt::format(R"({}"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                    header.empty() ? "" : ",", name, kDTypeNames.at(known - kNamedDTypes.begin()),
                    to_string(tensor.sizes()), std::exchange(position, end), end);
  }
  header = '{' + header + '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');

  AtomicFile file(path);
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.size()});
  file.write(std::string(length.data(), length.size()) + header);
  for (const NamedTensor& each : ordered) write_elements(file, each.tensor);
  file.commit();
}

}  // namespace opyard::loader
