// What a lock file holds, and its text, which is TOML.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/audit/inventory.hpp"
#include "loader/manifest/document.hpp"
#include "loader/manifest/manifest.hpp"

namespace opyard::cli::lock {

inline constexpr int kFormatVersion = 1;
inline constexpr std::string_view kHeader = "# Written by `opyard lock`";
// Only the lock of a PyTorch process has this setting, which lists the modules that were imported.
// Its plugins are Python packages, and its keys and schemas are PyTorch's.
inline constexpr const char* kTorchSetting = "torch";
// Stands for core::standard_dtypes().
inline constexpr std::string_view kStandardDTypes = "standard";

struct LockedPlugin {
  // Each value as TOML, by its key: "version", "sha256", "options.threads".
  std::map<std::string, std::string> settings;
  // The hash of each library that lies beside it, as TOML, by the library's name.
  std::map<std::string, std::string> libraries;
  int32_t priority = 0;
  bool optional = false;

  // Only some processors can load it, so nothing that it registers is in the lock.
  bool is_unopened() const { return settings.contains("requires_cpu"); }
  // Whether it may serve operators whose winners do not show it. A delegate may take any.
  bool has_unseen_work() const { return is_unopened() || settings.contains("delegates"); }
};

struct Lock {
  // The manifest's own, as TOML, by their keys. Release 1.0 recorded none, and neither a plugin's
  // libraries nor whether it is optional.
  std::map<std::string, std::string> settings;
  std::map<std::string, LockedPlugin> plugins;
  std::map<std::string, std::string> routes;  // from a pattern to a plugin
  core::Inventory inventory;                  // without `backends`

  bool is_from_first_release() const { return settings.empty(); }
  bool is_of_torch() const { return settings.contains(kTorchSetting); }
};

struct LockFile {
  Lock lock;
  loader::Node document;

  // "FILE:LINE" of the last of these nested keys that the file has.
  std::string source_of(std::initializer_list<std::string_view> keys) const;
};

std::string write_lock(const Lock& lock);

// The one spelling of a value that a lock file has.
std::string to_toml(const loader::OptionValue& value);
std::string to_toml(const std::string& text);
std::string to_toml(const std::vector<std::string>& texts);
std::string option_key(const std::string& name);

// Throws OY_IO_ERROR or OY_BAD_MANIFEST.
LockFile read_lock(const std::string& path);

}  // namespace opyard::cli::lock
