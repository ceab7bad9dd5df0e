#include "torch_stable/abi/registration.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "common/fail.hpp"
#include "torch_stable/abi/functions.hpp"

namespace opyard::torch_stable {
namespace {

using BlockHandle = std::shared_ptr<Block>*;

thread_local Blocks* recorded_blocks = nullptr;

// The stable headers do not look at the status, so this must not fail.
BlockHandle open_block(LibraryKind kind, const char* ns, const char* key, const char* file,
                       uint32_t line) {
  const auto block = std::make_shared<Block>();
  block->kind = kind;
  block->ns = ns;
  block->key = key != nullptr && std::string_view(key) != "CatchAll" ? key : "";
  block->file = file != nullptr ? file : "";
  block->line = line;
  if (recorded_blocks != nullptr) recorded_blocks->push_back(block);
  return new std::shared_ptr(block);
}

Block& recording(BlockHandle handle) {
  if (recorded_blocks != nullptr && std::ranges::count(*recorded_blocks, *handle) > 0) {
    return **handle;
  }
  common::fail(OY_NOT_IMPLEMENTED,
               "a library can register operators only in its static constructors. Use "
               "STABLE_TORCH_LIBRARY and its like.");
}

void define(BlockHandle block, const char* schema, std::span<const int32_t> numbers) {
  Tags tags;
  for (const int32_t number : numbers) {
    if (number < 0 || number >= std::ssize(kTags)) {
      common::fail(OY_INVALID_ARGUMENT, "{} is not the number of a tag.", number);
    }
    tags.emplace_back(kTags[number]);
  }
  recording(block).definitions.push_back({schema, std::move(tags)});
}

}  // namespace

Recorder::Recorder(Blocks& blocks) { recorded_blocks = &blocks; }

Recorder::~Recorder() { recorded_blocks = nullptr; }

void add_registration(Functions& functions) {
  functions.add("aoti_torch_library_init_def",
                [](const char* ns, const char* file, uint32_t line, BlockHandle* out) {
                  *out = open_block(LibraryKind::Def, ns, nullptr, file, line);
                });
  functions.add("aoti_torch_library_init_fragment",
                [](const char* ns, const char* file, uint32_t line, BlockHandle* out) {
                  *out = open_block(LibraryKind::Fragment, ns, nullptr, file, line);
                });
  functions.add(
      "aoti_torch_library_init_impl",
      [](const char* ns, const char* key, const char* file, uint32_t line, BlockHandle* out) {
        *out = open_block(LibraryKind::Impl, ns, key, file, line);
      });
  functions.add("aoti_torch_delete_library_object", [](BlockHandle block) {
    if (block != nullptr) (*block)->is_closed = true;
    delete block;
  });

  functions.add("aoti_torch_library_def",
                [](BlockHandle block, const char* schema) { define(block, schema, {}); });
  functions.add("torch_library_def_with_tags",
                [](BlockHandle block, const char* schema, const int32_t* tags, int32_t count) {
                  define(block, schema, {tags, static_cast<size_t>(std::max(count, 0))});
                });
  functions.add("aoti_torch_library_impl",
                [](BlockHandle block, const char* name, BoxedFunction function) {
                  recording(block).impls.push_back({name, function});
                });
  functions.add("torch_library_impl",
                [](BlockHandle block, const char* name, BoxedFunction function,
                   uint64_t /*version*/) { recording(block).impls.push_back({name, function}); });
  // It tells PyTorch which Python module has the fake kernels, and opyard cannot run those.
  functions.add("torch_library_set_python_module",
                [](BlockHandle /*block*/, const char* /*module*/, const char* /*context*/) {});
}

}  // namespace opyard::torch_stable
