#include "loader/system/file_kind.hpp"

#include <algorithm>
#include <array>

namespace opyard::loader {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  FileKind kind;
};

constexpr FileKind kWebPage = {"a web page", "Download the file itself, not the page about it."};
constexpr FileKind kPickle = {"a Python pickle, which opyard never loads"};

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "\x93NUMPY", {"a .npy file", "", FileKind::Family::Npy}},
    {0, "GGUF", {"a GGUF model"}},
    {4, "ET12", {"an ExecuTorch program (.pte)"}},
    {4, "TFL3", {"a TensorFlow Lite model"}},
    {0, "\x89HDF", {"an HDF5 file"}},
    {0, "\177ELF", {"a compiled program or library"}},
    {0, "\x80\2", kPickle},
    {0, "\x80\3", kPickle},
    {0, "\x80\4", kPickle},
    {0, "\x80\5", kPickle},
    {0, "version ", {"a Git LFS pointer", "Run \"git lfs pull\"."}},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<!doctype", kWebPage},
    {0, "<html", kWebPage},
    {0, "\x1f\x8b", {"compressed with gzip", "Unpack it with gunzip."}},
    {0, "BZh", {"compressed with bzip2", "Unpack it with bunzip2."}},
    {0, "\3757zXZ", {"compressed with xz", "Unpack it with unxz."}},
    {0, "\x28\xb5\x2f\xfd", {"compressed with zstd", "Unpack it with unzstd."}},
    {0, "7z\xbc\xaf", {"a 7-Zip archive", "Unpack it with 7z."}},
    {257, "ustar", {"a tar archive", "Unpack it with tar."}},
});

std::string_view bytes_from(std::string_view start, size_t offset) {
  return start.substr(std::min(offset, start.size()));
}

// The length of its header, which is under 4 GiB, and then that header's JSON.
bool is_safetensors(std::string_view start) {
  return bytes_from(start, 4).starts_with("\0\0\0\0{"sv);
}

// Protocol Buffers have no signature. A model starts with its small ir_version, in field 1, and
// another field of ModelProto follows.
bool is_onnx(std::string_view start) {
  return start.size() > 2 && start[0] == '\x08' && start[1] > 0 && start[1] < ' ' &&
         "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(start[2]) != std::string_view::npos;
}

// A zip archive starts with the header of its first member.
std::string_view first_member(std::string_view start) {
  constexpr size_t kNameLength = 26;
  constexpr size_t kName = 30;
  if (start.size() < kName) return {};
  return start.substr(kName, static_cast<uint8_t>(start[kNameLength]));
}

}  // namespace

std::optional<FileKind> kind_of_zip(std::string_view member) {
  const auto zip = [](std::string_view name) { return FileKind{name, "", FileKind::Family::Zip}; };
  if (member.ends_with(".npy")) return zip("a NumPy .npz archive");
  if (member.ends_with("data.pkl")) return zip("an archive from torch.save() or TorchScript");
  if (member.ends_with("model.weights.h5")) return zip("a Keras model");
  return std::nullopt;
}

std::optional<FileKind> kind_of_file(std::string_view start) {
  // First, since the length of its header may look like any signature.
  if (is_safetensors(start)) {
    return FileKind{"a safetensors file", "", FileKind::Family::Safetensors};
  }
  if (start.starts_with("PK")) {
    return kind_of_zip(first_member(start))
        .value_or(
            FileKind{"a zip archive, such as a .npz, .pt or .pt2 file", "", FileKind::Family::Zip});
  }
  for (const auto& [offset, bytes, kind] : kSignatures) {
    if (bytes_from(start, offset).starts_with(bytes)) return kind;
  }
  if (is_onnx(start)) return FileKind{"an ONNX model"};
  return std::nullopt;
}

}  // namespace opyard::loader
