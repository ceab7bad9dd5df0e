// A JSON value, for the sources that write reports or talk to a child process. Only json.cpp
// compiles nlohmann's templates, which would add seconds to every unit that used them.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::core {

class Json {
 public:
  struct Member;

  Json();  // null
  Json(bool truth);
  Json(int64_t number);
  Json(uint64_t number);
  Json(int32_t number) : Json(int64_t{number}) {}
  Json(uint32_t number) : Json(int64_t{number}) {}
  Json(double number);
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : Json(list(items)) {}

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  // Its members keep their order.
  static Json object(std::initializer_list<Member> members = {});
  // An object that starts with the "version" of the reports' format.
  static Json report(std::initializer_list<Member> members);
  static Json list(std::initializer_list<Json> items = {});

  template <class Range, class Convert = std::identity>
  static Json list(const Range& items, const Convert& convert = {}) {
    Json all = list();
    for (const auto& item : items) all.add(std::invoke(convert, item));
    return all;
  }

  void add(Json item);
  void set(std::string_view key, Json value);

  // In both, bytes that are not UTF-8, which a plugin or a path may hold, become U+FFFD. The text
  // is safe to print, and printable() leaves it as it is.
  std::string on_one_line() const;
  std::string indented() const;

  // These throw a std::exception for text that is not JSON, or a value of another kind.
  static Json parse(std::string_view text);
  std::vector<Json> take_items();
  std::string as_text() const;
  int64_t as_int() const;
  double as_float() const;

 private:
  struct Value;

  std::unique_ptr<Value> value_;
};

struct Json::Member {
  std::string_view key;
  mutable Json value;  // so that it can be moved out of an initializer_list
};

}  // namespace opyard::core
