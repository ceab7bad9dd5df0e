#include <array>
#include <deque>
#include <vector>

#include "core/support/fail.hpp"
#include "program/formats/elements.hpp"
#include "program/formats/npy.hpp"
#include "program/formats/npy_header.hpp"

namespace opyard::loader {
namespace {

std::string header_for(const Tensor& tensor, const std::filesystem::path& path) {
  require_on_cpu(tensor, path);
  std::optional<std::string> header = format_npy_header(tensor.dtype(), tensor.sizes());
  if (!header) {
    core::fail(OY_TYPE_MISMATCH, "{}: opyard cannot write {} to a .npy file. Cast it to {} first.",
               path.string(), to_string(tensor.dtype()),
               to_c(tensor.dtype()).code == OY_DTYPE_UINT ? "int64" : "float32");
  }
  return std::move(*header);
}

}  // namespace

void write_npy(std::span<const NpyOutput> outputs) {
  std::vector<std::string> headers;
  headers.reserve(outputs.size());
  for (const auto& [tensor, path] : outputs) headers.push_back(header_for(tensor, path));
  std::deque<AtomicFile> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    AtomicFile& file = files.emplace_back(outputs[i].path);
    file.write(headers[i]);
    write_elements(file, outputs[i].tensor);
  }
  for (AtomicFile& file : files) file.prepare();
  for (AtomicFile& file : files) file.commit();
}

void write_npy(const Tensor& tensor, const std::filesystem::path& path) {
  write_npy(std::array{NpyOutput{tensor, path}});
}

}  // namespace opyard::loader
