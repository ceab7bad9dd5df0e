#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <opyard/cxx/library.hpp>
#include <string>

#include "core/registry/library.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core::graph {

// A dispatch layer that sees each of this thread's calls, nested ones too, while this object lives.
class ScopedLayer {
 public:
  using Fallback = std::function<oy_error*(const Call& call, oy_value* results)>;

  ScopedLayer(Runtime& runtime, const std::string& name, Fallback fallback)
      : library_(opyard::Library(&runtime.program_library()).open(LibraryKind::Fragment, "").get(),
                 kHost.library_close) {
    const opyard::Library library(library_.get());
    library.add_layer(name);
    library.fallback(name, std::move(fallback));
    included_.emplace(&kHost, &runtime, oy_thread_keys{library.runtime().key(name), 0});
  }

  oy_library* library() const { return library_.get(); }

 private:
  std::unique_ptr<oy_library, void (*)(oy_library*)> library_;
  std::optional<KeyGuard> included_;
};

}  // namespace opyard::core::graph
