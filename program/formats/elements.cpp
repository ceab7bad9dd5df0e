#include "program/formats/elements.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/support/fail.hpp"

namespace opyard::loader {
namespace {

// Writes a tensor with gaps or in another order, through a buffer of bounded size.
template <size_t Width>
void write_strided(AtomicFile& file, const Tensor& tensor) {
  constexpr int64_t kChunk = int64_t{1} << 16U;  // elements
  const auto* data = static_cast<const char*>(tensor.data());
  const IntList sizes = tensor.sizes();
  const IntList strides = tensor.strides();
  std::vector<int64_t> index(sizes.size());
  int64_t offset = 0;
  std::string buffer;
  for (int64_t left = tensor.numel(); left > 0; left -= kChunk) {
    buffer.resize(static_cast<size_t>(std::min(left, kChunk)) * Width);
    for (size_t i = 0; i < buffer.size(); i += Width) {
      std::memcpy(&buffer[i], data + (static_cast<size_t>(offset) * Width), Width);
      for (size_t d = sizes.size(); d-- > 0;) {
        if (++index[d] < sizes[d]) {
          offset += strides[d];
          break;
        }
        offset -= strides[d] * (sizes[d] - 1);
        index[d] = 0;
      }
    }
    file.write(buffer);
  }
}

}  // namespace

void require_on_cpu(const Tensor& tensor, const std::filesystem::path& path) {
  if (tensor.device().type != OY_DEVICE_CPU) {
    const bool meta = tensor.device().type == OY_DEVICE_META;
    core::fail(OY_INVALID_ARGUMENT, "{}: cannot write a tensor that is on {}. {}", path.string(),
               to_string(tensor.host(), tensor.device()),
               meta ? "It has a shape but no data: compute it on cpu." : "Copy it to cpu first.");
  }
}

void write_elements(AtomicFile& file, const Tensor& tensor) {
  const size_t width = element_size(tensor.dtype());
  if (tensor.is_contiguous()) {
    const size_t size = static_cast<size_t>(tensor.numel()) * width;
    file.write({static_cast<const char*>(tensor.data()), size});
    return;
  }
  if (width == 1) write_strided<1>(file, tensor);
  if (width == 2) write_strided<2>(file, tensor);
  if (width == 4) write_strided<4>(file, tensor);
  if (width == 8) write_strided<8>(file, tensor);
}

}  // namespace opyard::loader
