// The functions of <opyard/runtime.h> that make, free and inspect a runtime.
#include <opyard/runtime.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/audit/audit.hpp"
#include "core/audit/explanation_report.hpp"
#include "core/audit/findings_report.hpp"
#include "core/registry/library.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/not_found.hpp"
#include "core/support/abi.hpp"
#include "core/support/json.hpp"
#include "core/tensor/value.hpp"
#include "loader/plugin/deploy.hpp"
#include "loader/plugin/live_deployment.hpp"
#include "loader/plugin/log_sink_scope.hpp"
#include "loader/plugin/stderr_log.hpp"

namespace {

using namespace opyard;

core::Log::Sink sink_for(const oy_runtime_options& options) {
  if (options.log == nullptr) return loader::stderr_log();
  return [log = options.log, context = options.log_context](oy_log_level level,
                                                            const std::string& message) {
    const loader::LogSinkScope scope;
    log(context, level, message.c_str());
  };
}

class OwnedAudit : public oy_audit {
 public:
  explicit OwnedAudit(std::vector<core::Finding> found)
      : oy_audit{}, found_(std::move(found)), text_(core::findings_as_json(found_).indented()) {
    views_.reserve(found_.size());
    for (const core::Finding& each : found_) {
      // Both names are string literals, and so end in a NUL.
      views_.push_back({&to_string(each.kind).front(), &to_string(each.severity).front(),
                        each.op.c_str(), each.key.c_str(), each.plugin.c_str(), each.source.c_str(),
                        each.message.c_str(), each.suggestion.c_str()});
      pointers_.push_back(&views_.back());
    }
    findings = pointers_.data();
    finding_count = pointers_.size();
    json = text_.c_str();
  }

 private:
  std::vector<core::Finding> found_;
  std::string text_;
  std::vector<oy_finding> views_;
  std::vector<const oy_finding*> pointers_;
};

}  // namespace

const char* oy_version() { return OPYARD_VERSION; }

const oy_host* oy_host_table() { return &core::kHost; }

oy_error* oy_runtime_new(const oy_runtime_options* options, oy_runtime** out) {
  return core::guarded([&] {
    core::required(out, "the out-parameter");
    const oy_runtime_options given = options != nullptr
                                         ? core::read_struct(options, "oy_runtime_options")
                                         : oy_runtime_options{};
    loader::ManifestSource source = loader::find_manifest(core::if_given(given.manifest_path),
                                                          core::if_given(given.manifest_text));
    if (given.find_plugin != nullptr) {
      source.find_plugin = [given](const std::string& name) {
        return core::text_or_empty(given.find_plugin(given.find_context, name.c_str()));
      };
    }
    *out = loader::deploy(source, sink_for(given)).release();
  });
}

void oy_runtime_free(oy_runtime* runtime) {
  const core::Runtime::Handle owned(static_cast<core::Runtime*>(runtime));
}

oy_library* oy_runtime_library(oy_runtime* runtime) {
  return runtime != nullptr ? &core::Runtime::from(runtime).program_library() : nullptr;
}

oy_error* oy_runtime_operators(oy_runtime* runtime, const char* prefix,
                               void (*visit)(void* context, const oy_operator* op), void* context) {
  return core::guarded([&] {
    if (visit == nullptr) core::fail(OY_INVALID_ARGUMENT, "the function to call is NULL.");
    const std::string_view start = core::text_or_empty(prefix);
    std::vector<const core::OperatorEntry*> found;
    core::Runtime::from(core::required(runtime, "the runtime")).read([&](const auto& registry) {
      registry.for_each_defined([&](const core::OperatorEntry& op) {
        if (op.full_name.starts_with(start)) found.push_back(&op);
      });
    });
    std::ranges::sort(found, {}, &core::OperatorEntry::full_name);
    for (const core::OperatorEntry* op : found) visit(context, op);
  });
}

oy_error* oy_runtime_explain(oy_runtime* runtime, const char* op, oy_value* text) {
  return core::guarded([&] {
    core::required(text, "the out-parameter");
    const std::string name = core::canonical_operator_name(core::required(op, "the operator"));
    const std::string words = core::explanations_as_text(
        {core::Runtime::from(core::required(runtime, "the runtime")).read([&](const auto& all) {
          const core::OperatorEntry* entry = all.find(name);
          if (entry == nullptr || entry->definition == nullptr) core::refuse_undefined(all, name);
          return core::explain(all, *entry);
        })});
    const auto length = static_cast<uint32_t>(words.size());
    *text = core::Value::copy_of(oy_value_string(words.data(), length)).release();
  });
}

oy_error* oy_runtime_audit(oy_runtime* runtime, const oy_audit** out) {
  return core::guarded([&] {
    core::required(out, "the out-parameter");
    *out = new OwnedAudit(
        core::Runtime::from(core::required(runtime, "the runtime")).read(core::audit));
  });
}

void oy_audit_free(const oy_audit* audit) { delete static_cast<const OwnedAudit*>(audit); }
