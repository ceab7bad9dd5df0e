// Splits PTX into words and marks.
#pragma once

#include <cstdint>
#include <string_view>

namespace opyard::ptx {

// A word includes its dots, as in `ld.global.L2::128B.f32` or `%tid.x`.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { next(); }

  std::string_view peek() const { return token_; }  // empty at the end
  std::string_view next();
  bool take(std::string_view token);
  void expect(std::string_view token);
  void skip_past(std::string_view token);

  bool is_at_number() const;
  uint64_t number();  // the bits, if it is written as a float

 private:
  void skip_blanks();

  std::string_view token_;
  std::string_view rest_;
};

}  // namespace opyard::ptx
