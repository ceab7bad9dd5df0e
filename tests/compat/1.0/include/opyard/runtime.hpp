// The embedder's C++ API: an owning runtime on top of <opyard/plugin.hpp>. Link with -lopyard.
#pragma once

#include <opyard/runtime.h>

#include <memory>
#include <new>
#include <optional>
#include <opyard/plugin.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opyard {

// A library that closes when it goes out of scope, and keeps its runtime alive until then.
class [[nodiscard]] ScopedLibrary : public Library {
 public:
  ScopedLibrary(Library library, std::shared_ptr<oy_runtime> runtime) noexcept
      : Library(library), runtime_(std::move(runtime)) {}
  ScopedLibrary(ScopedLibrary&&) noexcept = default;
  ScopedLibrary& operator=(ScopedLibrary&&) = delete;
  ~ScopedLibrary() { close(); }

  void close() noexcept {
    if (runtime_ == nullptr) return;
    Library::close();
    runtime_.reset();
  }

 private:
  std::shared_ptr<oy_runtime> runtime_;
};

// Owns a report, and so the findings and the text that it gives.
class Audit {
 public:
  explicit Audit(const oy_audit* owned) noexcept : audit_(owned, oy_audit_free) {}

  std::span<const oy_finding* const> findings() const noexcept {
    return {audit_->findings, audit_->finding_count};
  }
  std::string_view json() const noexcept { return audit_->json; }

 private:
  std::unique_ptr<const oy_audit, void (*)(const oy_audit*)> audit_;
};

// An oy_plugin_info that owns its text.
struct PluginInfo {
  std::string name;
  std::string path;
  std::string version;
  std::string status;
  std::string reason;
};

namespace detail {

inline std::vector<PluginInfo> plugins_of(oy_runtime* runtime) {
  struct Listing {
    std::vector<PluginInfo> plugins;
    bool is_whole = true;
  } listing;
  const auto add = [](void* context, const oy_plugin_info* each) noexcept {
    auto& list = *static_cast<Listing*>(context);
    try {
      list.plugins.push_back({each->name, each->path, each->version, each->status, each->reason});
    } catch (const std::bad_alloc&) {
      list.is_whole = false;
    }
  };
  check(oy_runtime_plugins(runtime, add, &listing));
  if (!listing.is_whole) throw std::bad_alloc();
  return std::move(listing.plugins);
}

}  // namespace detail

// Copies share one runtime, which closes with the last of them.
class Runtime : public RuntimeRef {
 public:
  // From $OPYARD_MANIFEST, or else the built-in manifest.
  Runtime() : Runtime(oy_runtime_options{}) {}
  explicit Runtime(const oy_runtime_options& options)
      : RuntimeRef(oy_host_table(), create(options)), owned_(get(), oy_runtime_free) {}

  static Runtime from_file(const std::string& manifest_path) {
    oy_runtime_options options{};
    options.manifest_path = manifest_path.c_str();
    return Runtime(options);
  }
  static Runtime from_text(const std::string& manifest_text) {
    oy_runtime_options options{};
    options.manifest_text = manifest_text.c_str();
    return Runtime(options);
  }

  // With no arguments: a fragment that takes any namespace and any key.
  ScopedLibrary library(LibraryKind kind = LibraryKind::Fragment, const std::string& ns = {},
                        const std::string& key = {}, Source source = Source()) const {
    return {Library(oy_runtime_library(get())).open(kind, ns, key, source), owned_};
  }

  // Each of these is one transaction, as <opyard/runtime.h> describes.
  void load_plugin(const std::string& name, const std::optional<std::string>& path = {},
                   const std::optional<std::string>& settings = {}) const {
    check(oy_runtime_load_plugin(get(), name.c_str(), path ? path->c_str() : nullptr,
                                 settings ? settings->c_str() : nullptr));
  }
  void unload_plugin(const std::string& name) const {
    check(oy_runtime_unload_plugin(get(), name.c_str()));
  }
  void reload_plugin(const std::string& name) const {
    check(oy_runtime_reload_plugin(get(), name.c_str()));
  }
  void reload() const { check(oy_runtime_reload(get(), nullptr, nullptr)); }
  void reload_file(const std::string& manifest_path) const {
    check(oy_runtime_reload(get(), manifest_path.c_str(), nullptr));
  }
  void reload_text(const std::string& manifest_text) const {
    check(oy_runtime_reload(get(), nullptr, manifest_text.c_str()));
  }

  // Gives how many unloaded plugins are still open.
  size_t collect() const noexcept { return oy_runtime_collect(get()); }

  std::vector<PluginInfo> plugins() const { return detail::plugins_of(get()); }

  Audit audit() const {
    const oy_audit* report = nullptr;
    check(oy_runtime_audit(get(), &report));
    return Audit(report);
  }

 private:
  static oy_runtime* create(oy_runtime_options options) {
    options.struct_size = sizeof options;
    oy_runtime* runtime = nullptr;
    check(oy_runtime_new(&options, &runtime));
    return runtime;
  }

  std::shared_ptr<oy_runtime> owned_;
};

}  // namespace opyard
