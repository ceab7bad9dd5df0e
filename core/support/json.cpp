#include "core/support/json.hpp"

#include <nlohmann/json.hpp>

#include "core/support/text.hpp"

namespace opyard::core {
namespace {

constexpr int kReportVersion = 1;

}  // namespace

struct Json::Value {
  nlohmann::ordered_json json;

  std::string text(int indent) const {
    return printable_json(json.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace));
  }
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool truth) : Json() { value_->json = truth; }
Json::Json(int64_t number) : Json() { value_->json = number; }
Json::Json(uint64_t number) : Json() { value_->json = number; }
Json::Json(double number) : Json() { value_->json = number; }
Json::Json(std::string_view text) : Json() { value_->json = text; }

Json::Json(const Json& other) : value_(std::make_unique<Value>(*other.value_)) {}
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_ = std::move(other.value_);
  return *this;
}

Json Json::object(std::initializer_list<Member> members) {
  Json all;
  all.value_->json = nlohmann::ordered_json::object();
  for (const Member& member : members) all.set(member.key, std::move(member.value));
  return all;
}

Json Json::report(std::initializer_list<Member> members) {
  Json all = object({{"version", kReportVersion}});
  for (const Member& member : members) all.set(member.key, std::move(member.value));
  return all;
}

Json Json::list(std::initializer_list<Json> items) {
  Json all;
  all.value_->json = nlohmann::ordered_json::array();
  for (const Json& item : items) all.add(item);
  return all;
}

void Json::add(Json item) { value_->json.push_back(std::move(item.value_->json)); }

void Json::set(std::string_view key, Json value) {
  value_->json[std::string(key)] = std::move(value.value_->json);
}

std::string Json::on_one_line() const { return value_->text(-1); }
std::string Json::indented() const { return value_->text(2); }

Json Json::parse(std::string_view text) {
  Json parsed;
  parsed.value_->json = nlohmann::ordered_json::parse(text);
  return parsed;
}

std::vector<Json> Json::take_items() {
  std::vector<Json> items;
  for (auto& item : value_->json.get_ref<nlohmann::ordered_json::array_t&>()) {
    items.emplace_back().value_->json = std::move(item);
  }
  return items;
}

std::string Json::as_text() const { return value_->json.get<std::string>(); }
int64_t Json::as_int() const { return value_->json.get<int64_t>(); }
double Json::as_float() const { return value_->json.get<double>(); }

}  // namespace opyard::core
