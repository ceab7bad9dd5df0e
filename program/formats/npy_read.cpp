#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "loader/system/input_stream.hpp"
#include "program/formats/elements.hpp"
#include "program/formats/npy.hpp"
#include "program/formats/npy_header.hpp"

namespace opyard::loader {
namespace {

std::string describe(const NpyHeader& header) {
  return fmt::format("its {} array of shape {}", to_string(header.dtype), to_string(header.shape));
}

size_t count_bytes(const InputStream& file, const NpyHeader& header) {
  // An empty array still needs strides, so a 0 does not excuse the other sizes.
  auto bytes = static_cast<int64_t>(element_size(header.dtype));
  for (const int64_t size : header.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      file.refuse(fmt::format("{} is too large to exist, so the header is damaged. Save it again.",
                              describe(header)));
    }
  }
  return std::ranges::count(header.shape, 0) > 0 ? 0 : static_cast<size_t>(bytes);
}

void require_bytes(const InputStream& file, const NpyHeader& header, size_t needed,
                   uint64_t found) {
  if (found >= needed) return;
  file.refuse(fmt::format(
      "it is truncated: {} needs {} bytes, and {} follow the header. Copy or save the file again.",
      describe(header), needed, found));
}

void require_end(InputStream& file, const NpyHeader& header) {
  const std::string more = file.read(kNpyMagic.size());
  if (more == kNpyMagic) file.refuse("it holds several arrays. Save each to a file of its own.");
  if (!more.empty()) {
    file.refuse(
        fmt::format("stray bytes follow {}. Copy the file again as binary, or save it again.",
                    describe(header)));
  }
}

Tensor allocate(const oy_host* host, const NpyHeader& header) {
  std::vector<int64_t> strides;
  if (header.fortran_order) {
    int64_t stride = 1;
    for (const int64_t size : header.shape) {
      strides.push_back(stride);
      stride *= std::max<int64_t>(size, 1);
    }
  }
  return Tensor::create(host, Tensor::describe(header.shape, header.dtype, strides));
}

template <class Word, class Swap>
void swap_words(std::span<char> bytes, Swap swap) {
  for (Word& word : std::span(reinterpret_cast<Word*>(bytes.data()), bytes.size() / sizeof(Word))) {
    word = swap(word);
  }
}

void make_native(std::span<char> bytes, const NpyHeader& header) {
  if (header.dtype == DType::Bool) normalise_bools(bytes);
  if (!header.swapped) return;
  const size_t width = element_size(header.dtype);
  if (width == 2) swap_words<uint16_t>(bytes, [](uint16_t x) { return __builtin_bswap16(x); });
  if (width == 4) swap_words<uint32_t>(bytes, [](uint32_t x) { return __builtin_bswap32(x); });
  if (width == 8) swap_words<uint64_t>(bytes, [](uint64_t x) { return __builtin_bswap64(x); });
}

}  // namespace

Tensor read_npy(const oy_host* host, const std::filesystem::path& path) {
  InputStream file(path);
  const NpyHeader header = read_npy_header(file);
  const size_t size = count_bytes(file, header);

  // The header's claim is checked before it costs memory, and a pipe shows its size only when read.
  const bool piped = !file.remaining();
  if (!piped) require_bytes(file, header, size, *file.remaining());
  file.require_memory(size);
  const std::string received = piped ? file.read(size) : "";
  if (piped) require_bytes(file, header, size, received.size());

  Tensor tensor = allocate(host, header);
  const std::span bytes(static_cast<char*>(tensor.data()), size);
  if (piped) {
    std::ranges::copy(received, bytes.begin());
  } else {
    require_bytes(file, header, size, file.read_into(bytes));  // it may have shrunk meanwhile
  }
  require_end(file, header);
  make_native(bytes, header);
  return tensor;
}

}  // namespace opyard::loader
