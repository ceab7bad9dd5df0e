#include "cli/gen/yaml_limits.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#include "cli/gen/place.hpp"

namespace opyard::cli::gen {
namespace {

using YAML::anchor_t;
using YAML::Mark;

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxValues = 5'000'000;
constexpr size_t kMaxScalarBytes = size_t{256} << 20U;

class Meter final : public YAML::EventHandler {
 public:
  explicit Meter(const std::string& file) : file_(file) {}

  // yaml-cpp takes a stray comma for an empty document, stays there, and does so for ever.
  void OnDocumentStart(const Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      refuse(place_at(mark), "this is not YAML: no value can start here. Remove this character.");
    }
    anchored_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const Mark& mark, anchor_t anchor) override { OnScalar(mark, "", anchor, ""); }

  void OnScalar(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                const std::string& value) override {
    add(mark, anchored_[anchor] = {1, value.size()});
  }

  void OnAlias(const Mark& mark, anchor_t anchor) override {
    const auto size = anchored_.find(anchor);
    if (size == anchored_.end()) {
      refuse(place_at(mark), "this alias stands inside the value that it names. Write it out.");
    }
    add(mark, size->second);
  }

  void OnSequenceStart(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnMapStart(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Size {
    size_t values = 0;
    size_t bytes = 0;
  };

  Place place_at(const Mark& mark) const {
    return {file_, static_cast<uint32_t>(mark.line + 1), static_cast<uint32_t>(mark.column + 1)};
  }

  void add(const Mark& mark, Size size) {
    total_.values += size.values;
    total_.bytes += size.bytes;
    if (total_.values <= kMaxValues && total_.bytes <= kMaxScalarBytes) return;
    refuse(place_at(mark),
           "with its aliases written out, the file has {} values and {} bytes of text up to here. "
           "The limits are {} and {} MiB.",
           total_.values, total_.bytes, kMaxValues, kMaxScalarBytes >> 20U);
  }

  void open(const Mark& mark, anchor_t anchor) {
    if (open_.size() == kMaxDepth) {
      refuse(place_at(mark), "this is nested more than {} deep. Flatten it.", kMaxDepth);
    }
    open_.emplace_back(anchor, total_);
    add(mark, {1, 0});
  }

  void close() {
    const auto [anchor, before] = open_.back();
    anchored_[anchor] = {total_.values - before.values, total_.bytes - before.bytes};
    open_.pop_back();
  }

  const std::string& file_;
  int document_start_ = -1;
  Size total_;
  std::vector<std::pair<anchor_t, Size>> open_;  // each with the total before it
  std::map<anchor_t, Size> anchored_;            // of values that have ended; 0 is no anchor
};

}  // namespace

void check_yaml_limits(const std::string& text, const std::string& file) {
  // yaml-cpp holds all that is in brackets before it reports any of it.
  const size_t separators =
      std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ','; });
  if (separators > kMaxValues) {
    refuse({file}, "it has {} commas and brackets, and the limit is {}. Split it.", separators,
           kMaxValues);
  }
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  Meter meter(file);
  while (parser.HandleNextDocument(meter)) {
  }
}

}  // namespace opyard::cli::gen
