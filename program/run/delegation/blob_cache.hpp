// The folder in which delegates' blobs are kept. A file there appears whole or not at all, and is
// never changed, so processes need no lock to share it.
#pragma once

#include <filesystem>
#include <opyard/cxx/tensor.hpp>
#include <string>

#include "core/support/policy.hpp"
#include "program/run/delegation/blob_key.hpp"

namespace opyard::core::graph {

class BlobCache {
 public:
  explicit BlobCache(CacheSettings settings) : settings_(std::move(settings)) {}

  struct Found {
    Tensor blob;            // undefined if there is none to use
    std::string why_not;    // empty if this part has never had one
    bool is_fault = false;  // as damage is, and an upgrade is not
  };
  Found find(const BlobKey& key) const;

  // Then removes the blobs that have gone unused the longest, until the rest fit. Throws.
  void store(const BlobKey& key, const Tensor& blob) const;

  std::filesystem::path path_of(const BlobKey& key) const;

 private:
  void trim(const std::filesystem::path& kept) const;

  CacheSettings settings_;
};

}  // namespace opyard::core::graph
