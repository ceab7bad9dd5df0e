// A 128-bit XXH3 hash. It tells accidental changes at the speed of memory, and is no defence
// against deliberate ones: sha256.hpp is for those.
#pragma once

#include <string>
#include <string_view>

namespace opyard::loader {

class Digest {
 public:
  // Where one piece ends and the next begins counts too.
  Digest& add(std::string_view bytes);
  // 32 hexadecimal digits.
  std::string text() const;

 private:
  std::string pieces_;  // the hash of each
};

}  // namespace opyard::loader
