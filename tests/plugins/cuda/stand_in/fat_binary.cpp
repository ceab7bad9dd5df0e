#include "tests/plugins/cuda/stand_in/fat_binary.hpp"

#include <fatbinary_section.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::stand_in {
namespace {

// NVIDIA does not document these two. They are as CUDA 13.0 writes them.
struct Header {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t content_bytes;
};

struct Entry {
  static constexpr uint16_t kPtx = 1;

  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t content_bytes;
  uint32_t compressed_bytes;  // 0 if it is stored as it is
  uint32_t unknown[2];
  uint32_t architecture;
};

template <class T>
T read(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

std::string text_of(const Entry& entry, const char* content) {
  if (entry.compressed_bytes == 0) return {content, strnlen(content, entry.content_bytes)};
  const auto bytes = ZSTD_getFrameContentSize(content, entry.compressed_bytes);
  if (bytes < ZSTD_CONTENTSIZE_ERROR) {
    std::string text(bytes, '\0');
    if (ZSTD_decompress(text.data(), bytes, content, entry.compressed_bytes) == bytes) return text;
  }
  ptx::unsupported("this compression. Build with -DCMAKE_CUDA_FLAGS=-Xfatbin=-compress=false");
}

}  // namespace

std::string ptx_in(const void* wrapper) {
  const auto* start =
      reinterpret_cast<const char*>(static_cast<const __fatBinC_Wrapper_t*>(wrapper)->data);
  const auto header = read<Header>(start);
  const char* const end = start + header.header_bytes + header.content_bytes;
  Entry newest{};
  const char* content = nullptr;
  for (const char* at = start + header.header_bytes; at < end;) {
    const auto entry = read<Entry>(at);
    if (entry.kind == Entry::kPtx && entry.architecture > newest.architecture) {
      newest = entry;
      content = at + entry.header_bytes;
    }
    at += entry.header_bytes + entry.content_bytes;
  }
  if (content == nullptr) {
    ptx::unsupported("machine code. Give CMAKE_CUDA_ARCHITECTURES one without `-real`, for PTX");
  }
  return text_of(newest, content);
}

}  // namespace opyard::stand_in
