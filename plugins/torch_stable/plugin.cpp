// Loads libraries that were built for PyTorch's stable ABI, and registers what they register.
#include <array>
#include <filesystem>
#include <memory>
#include <opyard/plugin.hpp>
#include <string>
#include <vector>

#include "common/fail.hpp"
#include "torch_stable/calls/kernel.hpp"
#include "torch_stable/calls/scope.hpp"
#include "torch_stable/linking/loaded_library.hpp"

namespace opyard::torch_stable {
namespace {

std::vector<std::filesystem::path> listed_files(const Library& root) {
  const auto texts = root.option<std::vector<std::string>>("libraries");
  if (!texts) {
    common::fail(OY_INVALID_ARGUMENT, "it needs the files to load, as in {}",
                 R"(options = { libraries = ["torchvision/_C_stable.so"] }.)");
  }
  return {texts->begin(), texts->end()};
}

void replay(const std::shared_ptr<Session>& session, const LoadedLibrary& library) {
  for (const auto& block : library.blocks) {
    if (block->is_closed) continue;
    // The source is a file on the machine that built the library, so it says little by itself.
    const std::string file = library.path.filename().string() + '(' + block->file + ')';
    const Source source(file.c_str(), block->line);
    const Library target = session->root.open(block->kind, block->ns, block->key, source);
    for (const Block::Definition& definition : block->definitions) {
      target.def(definition.schema, definition.tags, source);
    }
    for (const Block::Impl& impl : block->impls) {
      const Kernel kernel(session, library, block->key, impl.function);
      target.impl(impl.name, block->key, kernel, {.flags = kernel.flags()}, source);
    }
  }
}

void open_torch_stable(const Library& root) {
  const std::vector<std::filesystem::path> files = listed_files(root);
  const std::shared_ptr<Session> session = Session::open(root);
  const Scope for_constructors(*session, {});
  for (const LoadedLibrary* library : load_libraries(files)) {
    if (!library->absent_cuda.empty()) {
      root.log(OY_LOG_INFO, library->path.string() + " is loaded without " + library->absent_cuda +
                                ", so its CUDA kernels cannot run");
    }
    replay(session, *library);
  }
}

}  // namespace
}  // namespace opyard::torch_stable

// As OPYARD_PLUGIN would write it, but with an option that names files.
const oy_plugin* oy_plugin_query(uint32_t /*host_abi_major*/) {
  static constexpr auto kOptions = opyard::detail::null_terminated("libraries", "threads");
  static constexpr auto kFileOptions = opyard::detail::null_terminated("libraries");
  static constexpr oy_plugin kPlugin = {
      OY_PLUGIN_HEADER,
      .name = "torch_stable",
      .version = OPYARD_VERSION,
      .options = kOptions.data(),
      .open = opyard::detail::open_plugin<opyard::torch_stable::open_torch_stable>,
      .file_options = kFileOptions.data()};
  return &kPlugin;
}
