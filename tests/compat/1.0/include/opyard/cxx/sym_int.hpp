// A size that is a plain number or a symbol.
#pragma once

#include <opyard/abstract.h>

#include <algorithm>
#include <cstdint>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/types.hpp>
#include <span>
#include <string>

namespace opyard {

// Plain numbers are computed inline. A symbol is borrowed from its FakeMode, as a string_view is
// from its string. Overflow throws, and so does a comparison that the ranges cannot decide.
class SymInt {
 public:
  SymInt() noexcept = default;
  SymInt(int64_t number) : bits_(number) {
    if (is_symbolic()) [[unlikely]] {
      refuse(OY_OUT_OF_RANGE, number, " is too small for a size or an index");
    }
  }
  static SymInt from_c(oy_sym_int bits) noexcept {
    SymInt size;
    size.bits_ = bits;
    return size;
  }
  oy_sym_int get() const noexcept { return bits_; }

  const oy_symbol* symbol() const noexcept { return oy_symbol_of(bits_); }
  bool is_symbolic() const noexcept { return static_cast<uint64_t>(bits_) >> 56U == kSymbolByte; }

  // The plain number. Throws for a symbol.
  int64_t value() const {
    if (is_symbolic()) [[unlikely]] {
      refuse_symbol();
    }
    return bits_;
  }

  // The inclusive range; OY_UNBOUNDED, or its negative, where it has no end.
  int64_t min() const noexcept { return is_symbolic() ? symbol()->min : bits_; }
  int64_t max() const noexcept { return is_symbolic() ? symbol()->max : bits_; }

  friend SymInt operator+(SymInt a, SymInt b) {
    int64_t sum = 0;
    const bool is_quick = are_plain(a, b) && !__builtin_add_overflow(a.bits_, b.bits_, &sum);
    return is_quick ? SymInt(sum) : compute(OY_SYM_ADD, a, b);
  }
  friend SymInt operator-(SymInt a, SymInt b) {
    int64_t rest = 0;
    const bool is_quick = are_plain(a, b) && !__builtin_sub_overflow(a.bits_, b.bits_, &rest);
    return is_quick ? SymInt(rest) : compute(OY_SYM_SUB, a, b);
  }
  friend SymInt operator*(SymInt a, SymInt b) {
    int64_t product = 0;
    const bool is_quick = are_plain(a, b) && !__builtin_mul_overflow(a.bits_, b.bits_, &product);
    return is_quick ? SymInt(product) : compute(OY_SYM_MUL, a, b);
  }
  // These two round down, as Python's // and % do.
  friend SymInt operator/(SymInt a, SymInt b) {
    return a.bits_ >= 0 && b.bits_ > 0 ? from_c(a.bits_ / b.bits_) : compute(OY_SYM_DIV, a, b);
  }
  friend SymInt operator%(SymInt a, SymInt b) {
    return a.bits_ >= 0 && b.bits_ > 0 ? from_c(a.bits_ % b.bits_) : compute(OY_SYM_MOD, a, b);
  }

  // Unlike std::min and std::max, these need not decide which is larger.
  friend SymInt sym_min(SymInt a, SymInt b) {
    return are_plain(a, b) ? from_c(std::min(a.bits_, b.bits_)) : compute(OY_SYM_MIN, a, b);
  }
  friend SymInt sym_max(SymInt a, SymInt b) {
    return are_plain(a, b) ? from_c(std::max(a.bits_, b.bits_)) : compute(OY_SYM_MAX, a, b);
  }

  friend bool operator==(SymInt a, SymInt b) { return decide<OY_SYM_EQ>(a, b); }
  friend bool operator!=(SymInt a, SymInt b) { return decide<OY_SYM_NE>(a, b); }
  friend bool operator<(SymInt a, SymInt b) { return decide<OY_SYM_LT>(a, b); }
  friend bool operator<=(SymInt a, SymInt b) { return decide<OY_SYM_LE>(a, b); }
  friend bool operator>(SymInt a, SymInt b) { return decide<OY_SYM_GT>(a, b); }
  friend bool operator>=(SymInt a, SymInt b) { return decide<OY_SYM_GE>(a, b); }

  // False where the comparison would throw: for a choice in which either way is right.
  friend bool known_equal(SymInt a, SymInt b) { return decide<OY_SYM_EQ, kProve>(a, b); }
  friend bool known_unequal(SymInt a, SymInt b) { return decide<OY_SYM_NE, kProve>(a, b); }
  friend bool known_less(SymInt a, SymInt b) { return decide<OY_SYM_LT, kProve>(a, b); }
  friend bool known_at_most(SymInt a, SymInt b) { return decide<OY_SYM_LE, kProve>(a, b); }

 private:
  using Question = decltype(oy_abstract_api::compare) oy_abstract_api::*;
  static constexpr Question kProve = &oy_abstract_api::prove;
  static constexpr uint64_t kSymbolByte = OY_SYMBOL_BYTE;

  static bool are_plain(SymInt a, SymInt b) noexcept {
    return __builtin_expect(static_cast<long>(!a.is_symbolic() && !b.is_symbolic()), 1) != 0;
  }
  static const oy_abstract_api& table_of(SymInt a, SymInt b) noexcept {
    return *(a.is_symbolic() ? a : b).symbol()->mode->host->abstract;
  }

  template <uint32_t kRelation, Question kQuestion = &oy_abstract_api::compare>
  static bool decide(SymInt a, SymInt b) {
    if (!are_plain(a, b)) return ask(kQuestion, kRelation, a, b);
    if constexpr (kRelation == OY_SYM_EQ) return a.bits_ == b.bits_;
    if constexpr (kRelation == OY_SYM_NE) return a.bits_ != b.bits_;
    if constexpr (kRelation == OY_SYM_LT) return a.bits_ < b.bits_;
    if constexpr (kRelation == OY_SYM_LE) return a.bits_ <= b.bits_;
    return kRelation == OY_SYM_GT ? a.bits_ > b.bits_ : a.bits_ >= b.bits_;
  }

  [[gnu::noinline]] static bool ask(Question question, uint32_t relation, SymInt a, SymInt b) {
    int answer = 0;
    check((table_of(a, b).*question)(relation, a.bits_, b.bits_, &answer));
    return answer != 0;
  }

  [[gnu::noinline]] static SymInt compute(uint32_t operation, SymInt a, SymInt b) {
    if (are_plain(a, b)) return compute_plain(operation, a.bits_, b.bits_);
    oy_sym_int result = 0;
    check(table_of(a, b).compute(operation, a.bits_, b.bits_, &result));
    return from_c(result);
  }

  // What is left for here is an overflow, or a division that involves a negative number or 0.
  static SymInt compute_plain(uint32_t operation, int64_t a, int64_t b) {
    if (operation >= OY_SYM_DIV && b == 0) refuse(OY_INVALID_ARGUMENT, a, " is divided by 0");
    if (operation < OY_SYM_DIV || (a == INT64_MIN && b == -1)) {
      const std::string rest = {' ', "+-x/%"[operation], ' '};
      refuse(OY_LIMIT_EXCEEDED, a, (rest + std::to_string(b) + " does not fit in 64 bits").c_str());
    }
    const bool rounds = a % b != 0 && (a < 0) != (b < 0);
    return operation == OY_SYM_DIV ? (a / b) - (rounds ? 1 : 0) : (a % b) + (rounds ? b : 0);
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse(oy_code code, int64_t number,
                                                            const char* problem) {
    throw Error(code, std::to_string(number) + problem);
  }
  [[noreturn, gnu::cold, gnu::noinline]] void refuse_symbol() const {
    throw Error(OY_DATA_DEPENDENT,
                std::string("a plain number is needed, but the size is ") + symbol()->text);
  }

  oy_sym_int bits_;
};

using SymIntList = std::span<const SymInt>;

// "3", "u0 + u1".
inline std::string to_string(SymInt size) {
  return size.is_symbolic() ? size.symbol()->text : std::to_string(size.get());
}

// "[u0, 3]".
inline std::string to_string(SymIntList sizes) {
  std::string text = "[";
  for (const SymInt size : sizes) text += (text.size() > 1 ? ", " : "") + to_string(size);
  return text + ']';
}

namespace detail {

// A SymInt is laid out as an oy_sym_int, so a list passes either way without a copy.
inline SymIntList as_sym_ints(const oy_sym_int* sizes, size_t count) noexcept {
  return {reinterpret_cast<const SymInt*>(sizes), count};
}
inline IntList bits_of(SymIntList sizes) noexcept {
  return {reinterpret_cast<const oy_sym_int*>(sizes.data()), sizes.size()};
}

}  // namespace detail
}  // namespace opyard
