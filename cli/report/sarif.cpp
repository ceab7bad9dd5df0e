#include "cli/report/sarif.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <span>

#include "core/audit/audit.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

namespace fs = std::filesystem;
using core::Finding;
using core::FindingKind;
using core::Json;

// GitHub refuses a file with more.
constexpr size_t kMostResults = 25'000;

std::string_view meaning_of(FindingKind kind) {
  switch (kind) {
    case FindingKind::PluginFailed:
      return "A plugin did not load.";
    case FindingKind::Conflict:
      return "Two owners claim one name, or two kernels tie.";
    case FindingKind::SchemaMismatch:
      return "A kernel was written for another schema.";
    case FindingKind::DanglingImpl:
      return "Nobody defines a kernel's operator, or provides its key.";
    case FindingKind::LockDrift:
      return "The deployment differs from its lock file.";
    case FindingKind::WorkloadMissing:
      return "The device cannot run an operator of the workload.";
    case FindingKind::WorkloadFallback:
      return "The device would run an operator of the workload by fallback.";
    case FindingKind::WorkloadCopies:
      return "A run of the workload would copy more than its inputs and outputs.";
    case FindingKind::WorkloadUndelegated:
      return "A node of the workload is left out of a delegate's parts.";
    case FindingKind::WorkloadUnaudited:
      return "The workload cannot be read, loaded or followed to its end.";
    case FindingKind::NoKernel:
      return "An operator has no kernel that can run.";
    case FindingKind::NoMeta:
      return "An operator's shapes cannot be worked out without data.";
    case FindingKind::UnusedRule:
      return "A rule of the manifest has no effect.";
    case FindingKind::Stub:
      return "A kernel is a placeholder.";
    case FindingKind::NoBackward:
      return "An operator has no backward.";
    case FindingKind::Shadowed:
      break;
  }
  return "Another kernel wins over this one.";
}

Json text_object(std::string_view text) { return Json::object({{"text", text}}); }

Json rules(const Wording& wording) {
  Json list = Json::list();
  for (size_t i = 0; i < core::kFindingKindNames.size(); ++i) {
    const auto kind = static_cast<FindingKind>(i);
    const std::string_view advice = wording.advice_for(kind);
    const Json level = Json::object({{"level", to_string(core::severity_of(kind))}});
    list.add(Json::object(
        {{"id", to_string(kind)},
         {"shortDescription", text_object(meaning_of(kind))},
         {"fullDescription", text_object(fmt::format("{} {}", meaning_of(kind), advice))},
         {"help", text_object(advice)},
         {"defaultConfiguration", level}}));
  }
  return list;
}

// In SARIF's plain text, {0} is a placeholder and [text](address) is a link.
Json message_of(std::string_view raw) {
  const bool may_link = raw.find("](") != std::string_view::npos;
  std::string text;
  for (const char c : core::printable(raw)) {
    if (c == '{' || c == '}') text += c;
    if (may_link && (c == '[' || c == ']' || c == '\\')) text += '\\';
    text += c;
  }
  return text_object(text);
}

std::string percent_encoded(std::string_view path) {
  std::string uri;
  for (const char c : path) {
    const bool is_plain = core::is_identifier(std::string{'_', c}) ||
                          std::string_view("/.-~").find(c) != std::string_view::npos;
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

struct Place {
  std::string uri;
  int32_t line = 1;
  bool is_in_repository = false;

  Json to_json() const {
    const Json location = Json::object({{"artifactLocation", Json::object({{"uri", uri}})},
                                        {"region", Json::object({{"startLine", line}})}});
    return Json::object({{"physicalLocation", location}});
  }
};

// `source` is "FILE:LINE" or "FILE". Code scanning cannot show a file through a link.
Place place_of(std::string source) {
  Place place;
  if (const size_t colon = source.rfind(':'); colon != std::string::npos && colon > 0) {
    const char* end = source.data() + source.size();
    if (std::from_chars(source.data() + colon + 1, end, place.line).ptr == end) source.erase(colon);
    place.line = std::max(place.line, 1);
  }
  std::error_code absent;
  fs::path path = fs::canonical(source, absent);
  if (absent) path = fs::path(source).lexically_normal();
  const fs::path inner = path.lexically_relative(fs::current_path(absent));
  if (!inner.empty() && *inner.begin() != "..") path = inner;
  place.is_in_repository = path == inner && fs::is_regular_file(path, absent);
  place.uri = (path.is_absolute() ? "file://" : "") + percent_encoded(path.native());
  return place;
}

// The same from run to run, wherever the finding's line moves. It is FNV-1a.
uint64_t identity_of(const Finding& finding) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : fmt::format("{}\n{}\n{}\n{}", to_string(finding.kind),
                                              finding.plugin, finding.op, finding.key)) {
    hash = (hash ^ byte) * 0x100000001B3;
  }
  return hash;
}

class ResultWriter {
 public:
  ResultWriter(const loader::Inspection& inspection, const std::string& manifest,
               const Wording& wording)
      : manifest_(place_of(manifest)), noun_(wording.capitalised()) {
    for (const core::PluginReport& plugin : inspection.plugins) {
      if (plugin.source.empty()) continue;
      const Place entry = place_of(plugin.source);
      if (entry.is_in_repository || !manifest_.is_in_repository) entries_[plugin.name] = entry;
    }
  }

  Json result_of(const Finding& finding) {
    const uint64_t identity = identity_of(finding);
    const std::string owner =
        finding.plugin.empty() ? "" : fmt::format("{} \"{}\": ", noun_, finding.plugin);
    const std::string hash = fmt::format("{:016x}:{}", identity, ++seen_[identity]);
    Json result =
        Json::object({{"ruleId", to_string(finding.kind)},
                      {"ruleIndex", static_cast<size_t>(finding.kind)},
                      {"level", to_string(finding.severity)},
                      {"message", message_of(owner + finding.message)},
                      {"partialFingerprints", Json::object({{"primaryLocationLineHash", hash}})},
                      {"properties", Json::object({{"op", finding.op},
                                                   {"key", finding.key},
                                                   {"plugin", finding.plugin},
                                                   {"source", finding.source},
                                                   {"suggestion", finding.suggestion}})}});
    // A vendor's source is seldom in the repository, but the line that loads the plugin is.
    const auto entry = entries_.find(finding.plugin);
    const Place& loader = entry != entries_.end() ? entry->second : manifest_;
    const Place own = finding.source.empty() ? loader : place_of(finding.source);
    const bool moves = !own.is_in_repository && loader.is_in_repository;
    result.set("locations", Json::list({(moves ? loader : own).to_json()}));
    if (moves) result.set("relatedLocations", Json::list({own.to_json()}));
    return result;
  }

 private:
  Place manifest_;
  std::string noun_;
  std::map<std::string, Place> entries_;  // where the manifest lists each plugin
  std::map<uint64_t, size_t> seen_;
};

}  // namespace

std::string format_sarif(const loader::Inspection& inspection, const std::string& manifest,
                         const Wording& wording) {
  const size_t count = inspection.findings.size();
  ResultWriter writer(inspection, manifest, wording);
  Json results = Json::list();
  for (const Finding& each : std::span(inspection.findings).first(std::min(count, kMostResults))) {
    results.add(writer.result_of(each));
  }
  Json invocation = Json::object({{"executionSuccessful", true}});
  if (count > kMostResults) {
    const std::string text = fmt::format(
        "These are the gravest {} of {} findings. --format json has all.", kMostResults, count);
    const Json notice = Json::object({{"level", "warning"}, {"message", message_of(text)}});
    invocation.set("toolExecutionNotifications", Json::list({notice}));
  }
  const Json driver = Json::object({{"name", "opyard"},
                                    {"version", OPYARD_VERSION},
                                    {"semanticVersion", OPYARD_VERSION},
                                    {"rules", rules(wording)}});
  const Json run = Json::object({{"tool", Json::object({{"driver", driver}})},
                                 {"invocations", Json::list({invocation})},
                                 {"results", std::move(results)}});
  const Json log = Json::object({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                                 {"version", "2.1.0"},
                                 {"runs", Json::list({run})}});
  return log.indented() + '\n';
}

}  // namespace opyard::cli
