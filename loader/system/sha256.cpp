#include "loader/system/sha256.hpp"

#include <openssl/evp.h>
#include <openssl/opensslv.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/support/fail.hpp"
#include "core/support/forks.hpp"
#include "loader/system/system_library.hpp"

namespace opyard::loader {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 18;

void require_success(bool succeeded) {
  if (succeeded) return;
  core::fail(OY_PLUGIN_FAILED,
             "its SHA-256 cannot be checked: OpenSSL failed to compute it. Check openssl.cnf.");
}

}  // namespace

std::string sha256_of(const InputFile& file) {
  const core::ForkDelay in_openssl;
  // Linking it would add over a millisecond to the start of every program, pinned hash or not.
  const SystemLibrary library(fmt::format("libcrypto.so.{}", OPENSSL_SHLIB_VERSION),
                              OY_PLUGIN_FAILED, "its SHA-256 cannot be checked",
                              "Install OpenSSL.");
#define OPYARD_CRYPTO(name) library.function<decltype(name)>(#name)
  const auto new_context = OPYARD_CRYPTO(EVP_MD_CTX_new);
  const auto free_context = OPYARD_CRYPTO(EVP_MD_CTX_free);
  const auto algorithm = OPYARD_CRYPTO(EVP_sha256);
  const auto begin = OPYARD_CRYPTO(EVP_DigestInit_ex);
  const auto update = OPYARD_CRYPTO(EVP_DigestUpdate);
  const auto finish = OPYARD_CRYPTO(EVP_DigestFinal_ex);
#undef OPYARD_CRYPTO

  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(new_context(), free_context);
  require_success(context && begin(context.get(), algorithm(), nullptr) == 1);
  for (uint64_t offset = 0; offset < file.size(); offset += kChunkBytes) {
    const std::string chunk = file.read(offset, std::min(kChunkBytes, file.size() - offset));
    require_success(update(context.get(), chunk.data(), chunk.size()) == 1);
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  require_success(finish(context.get(), digest.data(), nullptr) == 1);

  std::string text;
  for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace opyard::loader
