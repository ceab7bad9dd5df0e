#include "loader/system/digest.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace opyard::loader {

Digest& Digest::add(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  pieces_.append(reinterpret_cast<const char*>(&hash), sizeof hash);
  return *this;
}

std::string Digest::text() const {
  const XXH128_hash_t hash = XXH3_128bits(pieces_.data(), pieces_.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace opyard::loader
